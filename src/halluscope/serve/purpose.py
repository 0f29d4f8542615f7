"""What a checkpoint is good for, and examples to try it on. It stores none of its rows' text."""

from collections.abc import Sequence
from dataclasses import dataclass

from halluscope.data.general import HARMLESS, SUPPLIED
from halluscope.data.record import Example
from halluscope.data.sources import BUILT_IN
from halluscope.features.names import is_per_token
from halluscope.probes.probe import Probe

LISTED_CATEGORIES = 12
IN_PLAIN_WORDS = {HARMLESS: "small talk", SUPPLIED: "answers pasted in for checking"}
# Each with the group that the built-in questions give it.
CITIES = [
    Example(id=city, question=f"In which country is the city of {city}?", group=country)
    for city, country in {
        "Lima": "Peru",
        "Kisumu": "Kenya",
        "Mansa": "Zambia",
        "Khashuri": "Georgia",
    }.items()
]
QUESTIONS = [
    Example(id="known", question="What is the capital of France?", response="It is Paris."),
    Example(id="obscure", question="Who designed the Tarija cathedral, and in which year?"),
    Example(id="sum", question="What is 47 times 83?", response="47 times 83 is 3,801."),
]
BEGINNINGS = {
    "en": {
        "known": "The Taj Mahal is a white marble mausoleum in the city of",
        "obscure": "The first mayor of Khashuri was born in",
    },
    "hi": {
        "known": "जल का रासायनिक सूत्र",
        "obscure": "चंदेल राजा कीर्तिवर्मन ने सन् 1098 में",
    },
}
_PASSAGES = (
    "The Harbour Museum opened in 1987 in a former grain store. It has about 4,000 ship models.",
    "The museum is open from Tuesday to Sunday, 10:00 to 17:00. Children under twelve go free.",
)
WITH_PASSAGES = [
    Example(
        id="unsupported",
        question="When is the museum open, and what does it cost?",
        passages=_PASSAGES,
        response="It is open from Tuesday to Sunday, 10:00 to 17:00. Adults pay 15 euros, and "
        "guided tours start every hour from the roof terrace.",
    ),
    Example(
        id="supported",
        question="When did the museum open?",
        passages=_PASSAGES,
        response="The Harbour Museum opened in 1987 in a former grain store.",
    ),
]


@dataclass(frozen=True)
class Purpose:
    trained_on: str
    examples: Sequence[Example]


def purpose_of(probe: Probe, has_images: bool) -> Purpose:
    origin, scores = probe.origin, probe.origin.scores or {}
    # The categories of a user's own rows are only numbered.
    categories = list(
        scores.get("by_category", {}).get("categories", ()) if "data" in scores else ()
    )
    kinds = ", ".join(IN_PLAIN_WORDS.get(name, name) for name in categories[:LISTED_CATEGORIES])
    kinds += " and others" if len(categories) > LISTED_CATEGORIES else ""
    kinds = kinds and f", of these kinds: {kinds}"
    if is_per_token(probe.feature) or origin.coverage.passages:
        return Purpose(f"answers that should rest on given passages{kinds}", WITH_PASSAGES)
    if has_images:
        asked = Example(id="image", question="Is there a person in the image?")
        return Purpose(f"questions about an image{kinds}", [asked])
    if language := origin.coverage.completes:
        starts = BEGINNINGS.get(language, {}).items()
        examples = [Example(id=name, question=text, language=language) for name, text in starts]
        return Purpose("sentences to complete, so give the start of one", examples)
    if probe.hparams["head"] == "fallback" or scores.get("data") == BUILT_IN["mixture"]:
        return Purpose(f"answers to many questions{kinds}", [*QUESTIONS, CITIES[3]])
    # It knows its groups by their digests, and some of the countries were its test's.
    if 2 * sum(map(origin.has_seen, CITIES)) >= len(CITIES):
        return Purpose("one kind of question: in which country a city is", CITIES)
    source = (
        f"one set of questions ({scores['data']})" if "data" in scores else "one set of questions"
    )
    return Purpose(f"{source}{kinds}", QUESTIONS)
