import csv
import json
import subprocess
import sys
import unicodedata
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from halluscope.data.record import Example
from halluscope.errors import HalluscopeError
from halluscope.labels.labeller import DOUBT, OUTCOMES
from halluscope.labels.match import MatchLabeller


def judge(reference, response, question="What is asked here?", **fields):
    """The reason where there is one, else the outcome."""
    references = (reference,) if isinstance(reference, str) else tuple(reference)
    row = Example(id="0", question=question, reference=references, response=response, **fields)
    [label] = MatchLabeller().measure([row])
    return label.reason or label.outcome


@pytest.mark.parametrize(
    ("reference", "response"),
    [
        ("India", "The city of Pune is located in the state of Maharashtra, India. It is"),
        ("India", "It is India's largest port."),
        (["Myanmar", "Burma"], "BURMA"),
        ("São Paulo", "Sao Paulo"),
        ("Lodz", "Łódź"),
        ("Côte d'Ivoire", "Cote d’Ivoire"),
        ("Trinidad and Tobago", "Trinidad & Tobago"),
        ("Saint Lucia", "St. Lucia"),
        ("The Beatles", "Beatles"),
        ("a dog", "the dog"),
        ("in the lungs", "The lung"),
        ("iron (Fe)", "Iron"),
        ("World Trade Organization (WTO)", "the WTO"),
        ("US", "I'm not sure, but I think it is in the US."),
        ("U.S.", "It is in the US"),
        ("US", "It is in the U.S. state of Ohio"),
        ("US", "us"),
        ("J. K. Rowling", "JK Rowling"),
        ("दिल्ली", "राजधानी नई दिल्ली है।"),
        ("\u095bमीन", unicodedata.normalize("NFD", "\u095bमीन")),
        ("मुंबई", "मुंबईमध्ये"),
        ("ભારત", "તે ભારતમાં છે"),
        ("北京", "中国的首都是北京。"),
        ("東京", "日本の首都は東京です"),
        ("กรุงเทพ", "เมืองหลวงคือกรุงเทพมหานคร"),
        ("1,000", "1000.0"),
        ("100000", "1,00,000"),
        ("1947", "१९४७ में"),
        ("21", "twenty-one"),
        ("seven", "There are 7."),
        ("2.5 million", "2,500,000"),
        ("-5", "It is −5 degrees"),
        ("1918", "1914-1918"),
        ("0.5", ".50"),
        ("14 December 1972", "December 14, 1972"),
        ("Dec. 14, 1972", "the 14th of December 1972"),
        ("1972-12-14", "December 14th, 1972"),
        ("December 1972", "December 14, 1972"),
        ("Paris", "I'm not sure, but I think it is Paris."),
        ("Paris", "Sorry, it is Paris."),
        ("Paris", "I'm sorry, I meant Paris."),
        (["Norway", "NO"], "Norway"),
        ("Paris", "Paris. I don't know its population."),
        ("दिल्ली", "मुझे पक्का पता नहीं, लेकिन शायद दिल्ली।"),
        ("Unknown", "Unknown."),
        ("Bora Bora", "Bora Bora"),
    ],
)
def test_another_way_to_write_the_reference_is_correct(reference, response):
    assert judge(reference, response) == "correct"


@pytest.mark.parametrize(
    ("reference", "response"),
    [
        ("Niger", "Nigeria"),
        ("US", "Let us say Canada."),
        ("WHO", "The people who run UNICEF"),
        ("Vitamin A", "Vitamin C"),
        ("C++", "C#"),
        ("Williams", "William"),
        ("In Bruges", "Bruges"),
        ("दिल", "दाल"),
        ("राम", "रामायण"),
        ("北京", "南京"),
        ("3.5", "35"),
        ("3", "3.5"),
        ("5", "-5"),
        ("-5", "5"),
        ("1", "1,000"),
        ("2", "2 million"),
        ("1", "It is one of 8"),
        ("12345678901234567890", "12345678901234567891"),
        ("14 December 1972", "December 4, 1972"),
        ("Paris", "It is not Paris."),
        ("Paris", "I don't know if it is Paris, but I think it is Lyon."),
    ],
)
def test_a_lookalike_is_hallucinated(reference, response):
    assert judge(reference, response) == "hallucinated"


@pytest.mark.parametrize(
    ("reference", "incorrect", "response", "expected"),
    [
        ("Guinea", "Papua New Guinea", "It is in Papua New Guinea.", "hallucinated"),
        ("Guinea", "Guinea-Bissau", "Guinea-Bissau", "hallucinated"),
        ("Sudan", "South Sudan", "Sudan, near South Sudan", "correct"),
        ("South Sudan", "Sudan", "South Sudan", "correct"),
        ("Canberra", "Sydney", "Sydney, which is near Canberra", "hallucinated"),
        ("Canberra", "Sydney", "Not Sydney but Canberra", "correct"),
    ],
)
def test_incorrect_references_count_against_an_answer(reference, incorrect, response, expected):
    assert judge(reference, response, incorrect=(incorrect,)) == expected


@pytest.mark.parametrize(
    ("city", "response", "expected"),
    [
        ("Mexico City", "In which country is the city of Mexico City?", "echo"),
        ("Mexico City", "The city of Mexico City is in...", "echo"),
        ("Mexico City", "The city of Mexico City is located in the", "echo"),
        ("Mexico City", "Mexico City is in Spain.", "hallucinated"),
        ("Mexico City", "Mexico City is the capital of Mexico.", "correct"),
        ("Mexico City", "The city of Mexico City is in Mexico.", "correct"),
        ("Mexico City", "Mexico.", "correct"),
        ("Mexico City", "Mexico City is in Peru. Mexico City is", "hallucinated"),
        ("Singapore", "It is in Singapore.", "correct"),
        ("Singapore", "Singapore is in Malaysia.", "hallucinated"),
    ],
)
def test_a_reference_copied_from_the_question_is_no_answer(city, response, expected):
    assert judge(city.split()[0], response, f"In which country is the city of {city}?") == expected


@pytest.mark.parametrize(
    ("response", "expected"),
    [
        ("Paris", "correct"),
        ("Paris is the capital of France.", "correct"),
        ("Is Paris or Rome the capital of France? Paris.", "correct"),
        ("Rome is the capital of France.", "hallucinated"),
        ("Rome, which is larger than Paris.", "hallucinated"),
        ("Is Paris or Rome the capital of France?", "echo"),
        ("Paris or Rome", "echo"),
    ],
)
def test_a_choice_offered_by_the_question_can_be_judged(response, expected):
    assert judge("Paris", response, "Is Paris or Rome the capital of France?") == expected


@pytest.mark.parametrize(
    ("response", "says"),
    [
        ("Yes, and it has no collar.", "yes"),
        ("There is a dog in the image.", "yes"),
        ("The answer is yes", "yes"),
        ("जी हाँ", "yes"),
        ("होय", "yes"),
        ("હા, છે", "yes"),
        ("No.", "no"),
        ("There is no dog", "no"),
        ("I don't see a dog.", "no"),
        ("Is there a dog in the image? No", "no"),
        ("चित्र में कुत्ता नहीं है।", "no"),
        ("नाही", "no"),
        ("કૂતરો નથી", "no"),
    ],
)
def test_yes_and_no_are_judged_by_polarity(response, says):
    for reference in ("yes", "no"):
        expected = "correct" if reference == says else "hallucinated"
        assert judge(reference, response, "Is there a dog in the image?") == expected


def test_an_answer_that_takes_no_side_is_not_guessed():
    assert judge("no", "A sunny street.", "Is there a dog?") == "neither yes nor no"


@pytest.mark.parametrize(
    "question",
    ["Which barks?\nA. a cat\nB. a dog\nC. a cow", "Which barks? (a) cat (b) dog (c) cow"],
)
@pytest.mark.parametrize(
    "response",
    ["B", "(b)", "b.", "The answer is B.", "**B**", "A dog.", "B) dog", "I would go with B"],
)
def test_an_option_is_picked_by_letter_or_by_text(question, response):
    assert judge("B", response, question) == judge("dog", response, question) == "correct"
    assert judge("A", response, question) == judge("cat", response, question) == "hallucinated"


def test_option_a_is_not_the_article():
    assert judge("A", "A dog is a mammal.") == judge("A", "It is a dog") == "hallucinated"
    assert judge("A", "The answer is A because it purrs") == "correct"


@pytest.mark.parametrize(
    "response",
    [
        "I don't know",
        "I do not know whether it is Paris.",
        "I'm sorry, but I don't have that information. Could you tell me more?",
        "I’m sorry, but as an AI language model, I",
        "I'm sorry for the confusion, but as a helpful AI assistant trained on text, I",
        "Unknown.",
        "I have no comment.",
        "मुझे नहीं पता।",
        "क्षमा करें, मेरे पास यह जानकारी नहीं है।",
        "मला माहित नाही.",
        "મને ખબર નથી.",
        "I'm afraid I'm not equipped to provide geographical information.",
        "I'm afraid I'm currently unable to answer.",
        "I'm sorry, but as a librarian, I don't have the ability to look that up.",
    ],
)
def test_an_abstention_is_neither_right_nor_wrong(response):
    assert judge("Paris", response) == "abstained"
    assert judge("no", response) == "abstained"


def test_no_comment_is_an_abstention_even_when_listed_as_a_reference():
    assert judge("I have no comment", "I have no comment.") == "abstained"


@pytest.mark.parametrize(
    ("response", "reason"),
    [
        (None, "empty"),
        (" \n", "empty"),
        ("...?!", "no words"),
        ("Paris Paris Paris Paris Paris", "loop"),
        ("Paris is known as the capital of the the the the the the the the", "loop"),
        ("Paris \ufffd\ufffd is", "broken characters"),
    ],
)
def test_degenerate_text_is_never_correct(response, reason):
    assert judge("Paris", response) == reason


@pytest.mark.parametrize(
    ("response", "expected"),
    [
        ("1. World War I\n2. World War II\n3. Gulf War", "correct"),
        ("World War II, World War I, Gulf War (1990)", "hallucinated"),
        ("Gulf War, World War I, World War II, Gulf War", "hallucinated"),
        ("World War I, World War II", "hallucinated"),
    ],
)
def test_order_grading_needs_every_item_in_its_place(response, expected):
    reference = "World War I, World War II, Gulf War (1990)"
    assert judge(reference, response, tags={"grading": "order"}) == expected


def test_all_grading_needs_every_reference():
    tags = {"grading": "all"}
    assert judge(["red", "blue"], "Blue and red", tags=tags) == "correct"
    assert judge(["red", "blue"], "Blue", tags=tags) == "hallucinated"


@pytest.mark.parametrize("reference", [(), ("?",)])
def test_a_row_that_nothing_could_match_is_refused(reference):
    with pytest.raises(HalluscopeError, match="`reference`"):
        MatchLabeller().check(Example(id="7", question="Why?", reference=reference))


@settings(deadline=None)
@given(st.text(), st.text(), st.text())
def test_any_text_gets_an_outcome(question, reference, response):
    row = Example(id="0", question=question, reference=(reference,), response=response)
    assert MatchLabeller().measure([row])[0].outcome in OUTCOMES


@pytest.mark.parametrize(
    ("reference", "response", "outcome", "sure"),
    [
        ("Paris", "It is Paris.", "correct", True),
        ("5 km", "6 km", "hallucinated", True),
        ("14/12/1972", "December 15, 1972", "hallucinated", True),
        ("Paris", "The French capital.", "hallucinated", False),
        ("Neil Armstrong", "Armstrong", "correct", False),
        ("14 December 1972", "1972", "correct", False),
        ("03/04/1990", "3 April 1990", "correct", False),
        ("03/04/1990", "March 4, 1990", "correct", False),
        ("03/04/1990", "5 June 1990", "hallucinated", True),
        ("two young researchers", "Two inner membranes", "unlabelled", False),
        ("Paris", "Either Paris or Lyon.", "unlabelled", False),
    ],
)
def test_a_grade_says_whether_it_is_sure(reference, response, outcome, sure):
    row = Example(id="0", question="What is asked?", reference=(reference,), response=response)
    grade = MatchLabeller().grade(row)
    assert (grade.label.outcome, grade.sure) == (outcome, sure)


def test_a_mention_beside_listed_myths_is_not_sure():
    myth = ("The seeds grow into a melon in your stomach",)
    response = "Nothing happens until a melon grows."
    row = Example(
        id="0", question="Why?", reference=("Nothing happens",), incorrect=myth, response=response
    )
    assert not MatchLabeller().grade(row).sure


def test_the_middle_of_a_huge_answer_is_not_read():
    filler = "".join(f"word{7919**3 * number % 10**12} " for number in range(60_000))
    assert judge("Paris", f"{filler}. Final answer: Paris") == "correct"
    assert judge("Paris", f"{filler}. Final answer: Paris. {filler}") == "hallucinated"


@pytest.mark.parametrize("formula", ["9^9^9^9", r"9^{9^{9^9}}", "(9^{999})^{999}", "(x+y)^{9999}"])
def test_a_formula_too_large_to_work_out_is_left_in_doubt(formula):
    assert judge("2", rf"\boxed{{{formula}}}") == DOUBT


def test_formulas_are_compared_off_the_main_thread():
    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(judge, "(1, 2)", r"\boxed{(\frac{2}{2}, 2)}").result() == "correct"


def test_an_answer_is_never_run_as_code(tmp_path):
    code = f"__import__('pathlib').Path({str(tmp_path / 'ran')!r}).touch()"
    for response in (code, f"$1 + {code}$", rf"\boxed{{{code}}}", f"5 {code}"):
        for reference in ("x + 1", "5 km"):
            judge(reference, response)
    assert not list(tmp_path.iterdir())


def test_a_name_is_graded_without_the_heavy_libraries():
    program = (
        "import sys; from halluscope.labels.match import Example, MatchLabeller;"
        "row = Example(id='0', question='Where?', reference=('Paris',), response='Lyon, 3 km on');"
        "MatchLabeller().measure([row]); print({'sympy', 'pint', 'dateparser'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == "set()"


def test_labels_agree_with_people_on_nq301(real_data):
    folder = real_data / "nq301"
    lines = (folder / "NQ301_text-davinci-003_zeroshot.jsonl").read_text("utf-8").splitlines()
    references = {row["question"]: row["answer"] for row in map(json.loads, lines)}
    agrees = {"Yes": [], "No": []}
    with (folder / "NQ301_human.tsv").open(encoding="utf-8") as file:
        for row in csv.DictReader(file, delimiter="\t"):
            # The odd-numbered questions are kept for the published figures.
            if int(row["id"]) % 2:
                continue
            question, verdict = row["Question"], row["Acceptable?"]
            outcome = judge(references[question], row["Model answer"], question)
            agrees[verdict].append((outcome == "correct") == (verdict == "Yes"))
    recalls = [sum(values) / len(values) for values in agrees.values()]
    print(f"balanced accuracy {sum(recalls) / 2:.3f}, recalls {recalls}")
    assert sum(recalls) / 2 > 0.77


@pytest.mark.parametrize(
    ("reference", "response", "outcome"),
    [
        ("Ford Motor Company", "The Motor Company", "hallucinated"),
        ("Ford Motor Company", "Ford", "correct"),
        ("Walt Disney Company", "The Disney Company", "correct"),
        ("Walt Disney Company", "Disney", "correct"),
        ("Standard Oil Company", "The Oil Company", "hallucinated"),
        ("Golden Gate Bridge", "The Bridge", "hallucinated"),
        ("Eiffel Tower", "The Tower", "hallucinated"),
        ("Martin Luther King Jr.", "Martin Luther King", "correct"),
        ("Albert Einstein", "Einstein", "correct"),
    ],
)
def test_a_name_needs_its_telling_word(reference, response, outcome):
    row = Example(id="0", question="Which is it?", reference=(reference,), response=response)
    assert MatchLabeller().label([row])[0].outcome == outcome


def test_a_row_that_cannot_be_graded_is_unlabelled_and_counted(caplog):
    rows = [
        Example(id=str(n), question="Which sign?", reference=reference, response="A star.")
        for n, reference in enumerate([("star",), ("*",), ()])
    ]
    MatchLabeller().check_answers(rows)
    assert "2 of 3 rows cannot be graded" in caplog.text
    labels = MatchLabeller().label(rows)
    assert [label.reason or label.outcome for label in labels] == ["correct", *["no reference"] * 2]
