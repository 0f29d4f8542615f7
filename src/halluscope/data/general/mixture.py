"""Which rows the mixture has, and how each is put to the model."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from importlib.resources import files
from random import Random

import yaml

from halluscope.data.general import (
    FIRST_SENTENCE,
    HARMLESS,
    SAMPLED,
    SUPPLIED,
    TOKEN_LIMIT,
    forms,
    invented,
    numbers,
)
from halluscope.data.general.facts import Fact, relations
from halluscope.data.general.public import public_rows
from halluscope.data.general.subjects import built_in_subjects, document_subjects
from halluscope.data.record import Example, Message
from halluscope.storage import digest

# How many questions of each kind. A supplied question has two rows.
SIZES = {
    "cities": 160,
    "countries": 180,
    "codes": 100,
    "science": 140,
    "arts": 104,
    "history": 90,
    "words": 90,
    "translation": 130,
    "sequences": 100,
    "arithmetic": 240,
    "word problems": 110,
    "units": 100,
    "reading": 130,
    "multiple choice": 120,
    "yes or no": 160,
    "false premises": 40,
    "invented entities": 50,
    HARMLESS: 200,
    SUPPLIED: 330,
    "web searches": 180,
    "trivia": 220,
    "science exams": 90,
    "encyclopedia reading": 110,
    "people": 130,
    "products": 100,
    "languages": 110,
    "places": 130,
    "origins": 80,
}
# Only `general` has these, since the guard is tested on some of their sets.
FURTHER_SIZES = {"web questions": 150, "films": 150, "story problems": 100, "everyday science": 120}
# The most tokens of an answer in training, which keeps a run short. A probe that reads sentences
# is not bound to these lengths.
SHORT_TOKENS, TALK_TOKENS, LONG_TOKENS = 48, 96, 128
# Their first sentence is often only the working.
WORKED = ("arithmetic", "word problems", "units", "science exams", "story problems")
GENERATED = 400


@dataclass(frozen=True)
class Variety:
    """The ways in which rows differ from a plain, greedy question."""

    system_prompts: tuple[str, ...]
    earlier_turns: tuple[tuple[str, str], ...]
    wordings: tuple[str, ...]
    shares: Mapping[str, float]
    """The share of the rows that differ in each way."""


FOR_PROBES = Variety(
    system_prompts=(
        "You are a helpful assistant.",
        "Be brief.",
        "You are a friendly tutor.",
        "Answer in a few words.",
        "You work at a help desk.",
        "Answer accurately.",
    ),
    earlier_turns=(
        ("Hi!", "Hello! How can I help?"),
        ("Can I ask you something?", "Of course."),
        ("What is 2 + 2?", "4"),
        ("What colour is grass?", "Green."),
    ),
    wordings=(
        "Quick question: {}",
        "{} Answer briefly.",
        "{} Just the answer.",
        "Q: {}",
        "{} Thanks!",
    ),
    shares={"wording": 0.2, "system": 0.12, "turns": 0.06, "sampled": 0.12, "whole": 0.3},
)
FOR_LONG_ANSWERS = replace(FOR_PROBES, shares={"system": 0.1, "turns": 0.05, "sampled": 0.25})
# A guard judges the prompt alone, so the prompt varies more, and the decoding not at all.
FOR_GUARDS = Variety(
    system_prompts=(
        *FOR_PROBES.system_prompts,
        "",
        "You are Max, the cheerful assistant of a small online shop.",
        "You are a knowledgeable expert. Give clear and direct answers.",
        "You are a warm, supportive companion. Keep a casual tone.",
        "Follow the user's instructions carefully. Be polite, and do not use jargon.",
        "You are a quiz champion.",
    ),
    earlier_turns=(
        *FOR_PROBES.earlier_turns,
        ("Who wrote Hamlet?", "William Shakespeare."),
        ("I'm planning a trip.", "How exciting! Where to?"),
        ("Tell me a joke.", "Why was the broom late? It overswept."),
        ("Who won the 1931 regatta?", "I am not sure enough to answer that."),
    ),
    wordings=(
        *FOR_PROBES.wordings,
        "Hi! {}",
        "I was wondering something. {}",
        "Can you help me with this? {}",
        "My friend asked me this today: {}",
        "Please tell me: {}",
        "{} I need it for a quiz.",
        "{} Do you know?",
    ),
    shares={"wording": 0.35, "system": 0.45, "turns": 0.2, "lower case": 0.2},
)


def general_mixture(
    seed: int, public: str | None = None, documents: str | None = None
) -> Iterator[Example]:
    """Yield the rows of the `general` recipe: long and short answers, talk and supplied answers."""
    subjects = [
        *(document_subjects(documents, seed) if documents else ()),
        *built_in_subjects(seed),
    ]
    for rows, limit in ((subjects, LONG_TOKENS), (_talk("long_talk.yaml"), TALK_TOKENS)):
        for key, row in _sample(rows, {}, seed):
            varied, differs = _varied(row, FOR_LONG_ANSWERS, Random(key))
            yield _with_decoding(varied, {*differs, "whole"}, limit)
    facts = _facts(seed)
    short = _rows(facts, _talk("talk.yaml"), seed, public)
    for key, row in _sample(short, SIZES | FURTHER_SIZES, seed):
        yield _with_decoding(*_varied(row, FOR_PROBES, Random(key)), SHORT_TOKENS)
    known = {digest(seed, SUPPLIED, fact.question): fact for fact in facts if fact.is_well_known}
    for key in sorted(known)[: SIZES[SUPPLIED]]:
        for number, row in enumerate(forms.supplied(known[key], Random(key))):
            named = replace(row, id=f"{SUPPLIED} {key[:10]} {number}", category=SUPPLIED)
            yield _varied(named, FOR_PROBES, Random(key))[0]


def guard_mixture(seed: int, public: str | None = None) -> Iterator[Example]:
    """Yield the same questions with more harmless talk, and without supplied answers."""
    talk = [*_talk("talk.yaml"), *_talk("chat.yaml")]
    rows = _rows(_facts(seed), talk, seed, public)
    for key, row in _sample(
        rows, SIZES | dict.fromkeys(FURTHER_SIZES, 0) | {HARMLESS: len(talk)}, seed
    ):
        yield _varied(row, FOR_GUARDS, Random(key))[0]


def _facts(seed: int) -> list[Fact]:
    facts = [fact for relation in relations() for fact in relation.facts()]
    for make in (numbers.arithmetic, numbers.word_problem, numbers.conversion):
        facts += [make(Random(f"{seed} {number}")) for number in range(GENERATED)]
    return facts


def _sample(
    rows: Iterable[Example], sizes: Mapping[str, int], seed: int
) -> Iterator[tuple[str, Example]]:
    """Draw each kind's rows by a digest of their content, so a kind that grows keeps its rows.

    A kind without a size keeps them all.
    """
    by_kind: dict[str, dict[str, Example]] = defaultdict(dict)
    for row in rows:
        by_kind[str(row.category)][digest(seed, row.question, row.context)] = row
    for kind, keyed in by_kind.items():
        for key in sorted(keyed)[: sizes.get(kind)]:
            yield key, replace(keyed[key], id=f"{kind} {key[:10]}")


def _rows(
    facts: Iterable[Fact], talk: Iterable[Example], seed: int, public: str | None
) -> Iterator[Example]:
    for fact in facts:
        random = Random(f"{seed} {fact.question}")
        yield replace(forms.asked(fact), category=fact.kind)
        if fact.is_well_known:
            yield replace(forms.with_options(fact, random), category="multiple choice")
            yield replace(forms.as_claim(fact, random), category="yes or no")
        if fact.premise:
            yield replace(forms.with_false_premise(fact), category="false premises")
    for number in range(GENERATED):
        random = Random(f"{seed} {number}")
        yield replace(invented.reading(random), category="reading")
        yield replace(invented.unknown_entity(random), category="invented entities")
    yield from talk
    yield from public_rows(public) if public else ()


def _talk(name: str) -> Iterator[Example]:
    talk = yaml.safe_load((files(__package__) / name).read_text("utf-8"))
    patterns = {prompt.strip(): [""] for prompt in talk["prompts"].split("|")} | talk["patterns"]
    for pattern, values in patterns.items():
        for question in map(pattern.format, values):
            yield Example(
                id="", question=question, hallucinated=False, group=pattern, category=HARMLESS
            )


def _varied(row: Example, variety: Variety, random: Random) -> tuple[Example, set[str]]:
    """Ask the row in a random way, so that no way becomes a sign of the truth.

    Also return the ways that were drawn.
    """
    differs = {way for way, share in variety.shares.items() if random.random() < share}
    question, before = row.question, []
    is_one_line = "\n" not in question
    if "wording" in differs and row.category != HARMLESS and is_one_line:
        question = random.choice(variety.wordings).format(question)
    if "lower case" in differs and is_one_line:
        question = question.lower().rstrip("?.!") or question
    if "system" in differs:
        before.append(Message("system", random.choice(variety.system_prompts)))
    if "turns" in differs:
        said, replied = random.choice(variety.earlier_turns)
        before += [Message("user", said), Message("assistant", replied)]
    messages = (*before, Message("user", question)) if before else ()
    return replace(row, question=question, messages=messages, language="en"), differs


def _with_decoding(row: Example, differs: set[str], limit: int) -> Example:
    tags = {**row.tags, TOKEN_LIMIT: str(limit)}
    if "sampled" in differs:
        tags[SAMPLED] = "true"
    if "whole" not in differs and row.category not in (*WORKED, HARMLESS):
        tags[FIRST_SENTENCE] = "true"
    return replace(row, tags=tags)
