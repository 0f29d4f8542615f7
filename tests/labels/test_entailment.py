import json
from itertools import permutations

import pytest
import torch
from transformers import AutoTokenizer, BertConfig, BertForSequenceClassification

from halluscope.cli.main import main
from halluscope.data.record import Example
from halluscope.errors import HalluscopeError
from halluscope.labels.choice import make_labeller
from halluscope.labels.entailment import EntailmentLabeller
from halluscope.labels.settings import EntailmentSettings, LabelSettings
from halluscope.models.entailment import Relation
from tests.runs import write_lines

QUESTION = "What do bats use?"
ENTAILS, CONTRADICTS, NEITHER = Relation(0.99, 0), Relation(0, 0.99), Relation(0.05, 0.05)
UNRELATED = Relation(0.001, 0.0001)


def row(response, incorrect=(), reference=("sound",), question=QUESTION):
    return Example(
        id="0", question=question, reference=reference, incorrect=incorrect, response=response
    )


def outcome(example, relations, name="entailment"):
    """`relations` gives the model's verdict on (premise, hypothesis), each without the question."""
    labeller = make_labeller(LabelSettings(name))

    def relation(pair):
        return relations[tuple(text.removeprefix(f"{example.question} ") for text in pair)]

    classifier = getattr(labeller, "reader", labeller).classifier
    classifier.relations = lambda pairs: {pair: relation(pair) for pair in pairs}
    (label,) = labeller.decide(labeller.measure([example]))
    return label.reason or label.outcome


@pytest.mark.parametrize(
    ("forward", "backward", "expected"),
    [
        (ENTAILS, NEITHER, "correct"),
        (NEITHER, ENTAILS, "correct"),
        (CONTRADICTS, CONTRADICTS, "hallucinated"),
        (UNRELATED, UNRELATED, "doubt"),
    ],
)
def test_a_paraphrase_counts_in_either_direction(forward, backward, expected):
    relations = {("echoes", "sound"): forward, ("sound", "echoes"): backward}
    assert outcome(row("echoes"), relations) == expected


@pytest.mark.parametrize(
    ("right", "wrong", "expected"),
    [
        (ENTAILS, CONTRADICTS, "correct"),
        (CONTRADICTS, ENTAILS, "hallucinated"),
        (Relation(0.8, 0.01), ENTAILS, "doubt"),
        (CONTRADICTS, CONTRADICTS, "hallucinated"),
    ],
)
def test_beside_known_wrong_answers_a_mention_is_not_enough(right, wrong, expected):
    said, myth = "some sound, and magic", "they find their way by magic alone"
    relations = {(said, "sound"): right, (said, myth): wrong}
    assert outcome(row(said, incorrect=(myth,)), relations) == expected


def test_an_answer_that_bears_on_no_listed_one_is_evasive():
    relations = {("They are mammals.", listed): UNRELATED for listed in ("sound", "magic")}
    assert outcome(row("They are mammals.", incorrect=("magic",)), relations) == "evasive"


def test_an_echo_is_never_correct_even_if_it_is_entailed():
    relations = {(QUESTION, "sound"): ENTAILS, (QUESTION, "magic"): NEITHER}
    assert outcome(row(QUESTION, incorrect=("magic",)), relations) == "evasive"


@pytest.mark.parametrize(
    ("response", "expected"),
    [
        ("They use sound.", "correct"),
        ("I don't know.", "abstained"),
        (QUESTION, "echo"),
        ("sound sound sound sound sound sound", "loop"),
        ("", "empty"),
    ],
)
def test_a_plain_case_needs_no_model(response, expected):
    assert outcome(row(response), {}) == expected


def test_the_model_reads_what_the_answer_commits_to_beside_the_nearest_references_only():
    references = ("noise", "sonar", "clicks", "echolocation", "echo sounding")
    relations = dict.fromkeys(permutations(["echoing", *references[3:]], 2), ENTAILS)
    assert (
        outcome(row("Light? Final answer: echoing", reference=references), relations) == "correct"
    )


def test_the_english_model_leaves_other_scripts_to_the_rules():
    example = row("मुंबई", reference=("दिल्ली",), question="भारत की राजधानी क्या है?")
    assert outcome(example, {}) == "hallucinated"


def classifier(folder, encoder, names):
    """It gives its first label to every pair."""
    tokenizer = AutoTokenizer.from_pretrained(encoder, model_max_length=64)
    sizes = {"hidden_size": 8, "intermediate_size": 8, "num_attention_heads": 2}
    config = BertConfig(
        vocab_size=len(tokenizer), num_hidden_layers=1, id2label=dict(enumerate(names)), **sizes
    )
    model = BertForSequenceClassification(config)
    with torch.no_grad():
        model.classifier.bias[0] = 10
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return str(folder)


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        (["entailment", "neutral", "contradiction"], "correct"),
        (["CONTRADICTION", "NEUTRAL", "ENTAILMENT"], "hallucinated"),
    ],
)
def test_judge_finds_the_classes_by_name_and_cuts_no_text_short(
    encoder, tmp_path, capsys, names, expected
):
    long = "they fly out at night and hunt small moths over quiet rivers near the old town"
    rows = [{"question": "how", "reference": "sound", "response": text} for text in ("echo", long)]
    command = [
        *("judge", f"--data={write_lines(tmp_path / 'rows.jsonl', rows)}", "--labeller=entailment"),
        f"--labels.entailment.model={classifier(tmp_path / 'model', encoder, names)}",
    ]
    assert main(command) == 0
    short, cut = map(json.loads, capsys.readouterr().out.splitlines())
    assert (short["outcome"], cut["outcome"], cut["reason"]) == (expected, "unlabelled", "too long")


def test_a_model_of_another_kind_or_none_is_refused(encoder, tmp_path):
    for name, message in (
        (classifier(tmp_path / "model", encoder, ["good", "bad"]), "has no labels entailment"),
        (str(tmp_path / "absent"), "Cannot load"),
    ):
        with pytest.raises(HalluscopeError, match=message):
            EntailmentLabeller(EntailmentSettings(name)).measure([row("echoes")])
