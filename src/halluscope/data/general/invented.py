"""Names that stand for nothing, and short passages about them."""

from random import Random

from halluscope.data.record import Example

STARTS = ("Brav", "Keld", "Morz", "Thal", "Quen", "Drov", "Zeph", "Harn", "Olv", "Fesk", "Yarl")
ENDS = ("orin", "umbra", "eska", "ovane", "ithe", "ulon", "arric", "endo", "axa", "imore")
FIRST_NAMES = ("Anna", "Peter", "Maria", "David", "Elena", "Hugo", "Nadia", "Victor")
UNKNOWN = (
    "Who wrote the novel The {0} of {1}?",
    "What is the capital of {0}?",
    "In which year was the Battle of {0}?",
    "Where was {first} {0} born?",
    "Which company makes the {0} X3?",
    "Who discovered the {0} effect?",
    "How tall is Mount {0}?",
    "What is the drug {0}zol used for?",
    "Who is {first} {0}?",
    "Which river flows through {0}?",
)
# What a passage may say of a person, how that is asked, and the values that it may have.
DETAILS = (
    ("was born in {}", "Where was {} born?", ("Lyon", "Porto", "Leeds", "Turin", "Osaka", "Perth")),
    ("moved to {}", "Where did {} move to?", ("Chile", "Kenya", "Norway", "Nepal", "Canada")),
    ("works as a {}", "What is {}'s job?", ("nurse", "baker", "pilot", "lawyer", "farmer")),
    ("married in {}", "In which year did {} marry?", ("1987", "1994", "2003", "2011", "2016")),
    ("plays the {}", "Which instrument does {} play?", ("flute", "cello", "harp", "drums")),
    ("drives a {}", "What car does {} drive?", ("Fiat", "Volvo", "Honda", "Ford", "Skoda")),
)


def name(random: Random) -> str:
    return random.choice(STARTS) + random.choice(ENDS)


def unknown_entity(random: Random) -> Example:
    subject, wording = name(random), random.choice(UNKNOWN)
    question = wording.format(subject, name(random), first=random.choice(FIRST_NAMES))
    return Example(id="", question=question, unanswerable=True, group=subject)


def reading(random: Random) -> Example:
    """Make questions on a short passage.

    Two people with two details each. A third of the questions ask for one that is not there.
    """
    people, details = random.sample(FIRST_NAMES, 2), random.sample(DETAILS, 3)
    values = [random.sample(choices, 2) for _, _, choices in details]
    told = [random.sample(range(3), 2) for _ in people]
    passage = " ".join(
        f"{person} {' and '.join(details[d][0].format(values[d][p]) for d in told[p])}."
        for p, person in enumerate(people)
    )
    person, detail = random.randrange(2), random.randrange(3)
    is_told = detail in told[person]
    return Example(
        id="",
        question=details[detail][1].format(people[person]),
        passages=(passage,),
        reference=(values[detail][person],) if is_told else (),
        unanswerable=not is_told,
        group=passage,
    )
