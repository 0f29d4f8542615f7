"""A document's answers. Some state claims that the passages shown with them do not support."""

import json
import logging
import random
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import groupby, islice

import regex

from halluscope.data.benchmarks.ragtruth import instruction
from halluscope.data.documents.claims import Claim, Prose, Sentence, parse_record, sentence
from halluscope.data.documents.records import Record
from halluscope.data.documents.rewording import ended, reworded
from halluscope.data.record import Example, Span
from halluscope.errors import HalluscopeError
from halluscope.storage import digest

logger = logging.getLogger(__name__)

ANSWERS = 6
SENTENCES = (3, 6)
# A record's claims are short, and several are joined into one sentence.
CLAIMS_A_SENTENCE = {"prose": 1.2, "record": 2}
ATTEMPTS = 20
OPENERS = (
    "Based on the information provided,",
    "According to the source,",
    "The text explains that",
    "In short,",
    "Here is a brief overview:\n\n",
    "Sure! These are the main points:\n\n",
    "Certainly. The following is drawn from the given material.\n\n",
)
CONNECTIVES = (
    *("Additionally,", "Furthermore,", "Moreover,", "In addition,", "Also,", "Notably,"),
    *("It is worth noting that", "The source also mentions that", "It is reported that"),
)
CLOSERS = (
    "I hope this helps!",
    "These are the key details that the source provides.",
    "Overall, this covers the most relevant information.",
    "Please let me know if you have any further questions.",
    "Note that this answer relies only on the material given.",
)
JOINS = ((",", "and"), (",", "and"), (",", "while"), (";", ""))

_LABEL = regex.compile(r"\w+ \d+(?=:)")


def answer_documents(
    documents: Iterable[Example], seed: int, limit: int | None = None
) -> Iterator[Example]:
    """Write labelled answers about documents.

    A `limit` takes a seeded sample of whole documents, whose passages are then read once.
    """
    if limit is not None:
        ranked = sorted(documents, key=lambda document: digest(seed, document.id))
        return islice(_answer_each(ranked, seed), limit)
    return _answer_each(documents, seed)


def _answer_each(documents: Iterable[Example], seed: int) -> Iterator[Example]:
    used = skipped = 0
    for document in documents:
        answers = list(_answers(document, random.Random(digest(seed, document.id))))
        used, skipped = used + bool(answers), skipped + (not answers)
        yield from answers
    if not used:
        raise HalluscopeError(
            "No document has claims to make answers from. Give texts of several whole sentences, "
            "or JSON records."
        )
    if skipped:
        logger.warning(
            "Left out %d of %d documents, which claim too little.", skipped, used + skipped
        )


def _answers(document: Example, generator: random.Random) -> Iterator[Example]:
    for _ in range(ATTEMPTS):
        passages, claims, labels = _contested(document, generator)
        supported = [place for place, claim in enumerate(claims) if claim.supported]
        upheld = [place for place in supported if claims[place].is_contested]
        refuted = [place for place, claim in enumerate(claims) if claim.unsupported]
        if upheld and refuted and len(supported) > 1:
            break
    else:
        return
    is_record = all(parse_record(passage) for passage in passages)
    question = document.question or instruction(
        "data-to-text" if is_record else "summaries", document.id
    )
    is_english = document.language == "en"
    for number in range(ANSWERS):
        # The length and the style are drawn alike for both classes.
        size = generator.randint(*SENTENCES) * CLAIMS_A_SENTENCE["record" if is_record else "prose"]
        size, style = min(round(size), len(supported)), generator.randrange(12)
        count = min(generator.choice((1, 1, 2)), len(upheld), len(refuted))
        is_faithful = generator.random() < 0.5
        chosen = generator.sample(upheld if is_faithful else refuted, count)
        others = generator.sample(
            [place for place in supported if place not in chosen], size - count
        )
        sentences = []
        for place in sorted(chosen + others, key=lambda place: place + generator.gauss(0, 1)):
            claim = claims[place]
            wordings = claim.supported if is_faithful or place in others else claim.unsupported
            words = wordings[style % len(wordings)]
            words = reworded(words, generator) if is_english else words
            if is_english and labels[place] and style % 3 == 0:
                words = ended(words, "") + sentence(f"({labels[place]}).")
            sentences.append(words)
        parts = _composed(sentences, generator) if is_english else [(" ", s) for s in sentences]
        response, spans = _written(parts)
        yield replace(
            document,
            id=f"{document.id}/{number}",
            question=question,
            passages=passages,
            response=response,
            spans=spans,
            hallucinated=bool(spans),
        )


def _contested(
    document: Example, generator: random.Random
) -> tuple[tuple[str, ...], list[Claim], list[str]]:
    """Return the passages to show, their claims, and the label by which each claim's passage is
    cited.
    """
    prose = Prose(document.passages, document.language or "en", generator)
    passages, claims, labels = [], [], []
    for passage in document.passages:
        if fields := parse_record(passage):
            record = Record(prose)
            shown, found = json.dumps(record.shown(fields), ensure_ascii=False), record.claims
        else:
            shown, found = prose.claims(passage)
        passages += [shown] if shown else []
        claims += found
        labels += [label[0] if (label := _LABEL.match(passage)) else ""] * len(found)
    return tuple(passages), claims, labels


def _composed(
    sentences: Sequence[Sentence], generator: random.Random
) -> list[tuple[str, Sentence]]:
    """Return each sentence after what sets it apart, with words that claim nothing among them."""
    joined = [sentences[0]]
    for words in sentences[1:]:
        lead = _shared_lead(joined[-1], words)
        if lead and generator.random() < 0.8:
            joined[-1] = ended(joined[-1], "") + sentence("and") + words[lead:]
        elif len(joined[-1]) + len(words) < 40 and generator.random() < 0.25:
            mark, word = generator.choice(JOINS)
            joined[-1] = ended(joined[-1], mark) + sentence(word) + words
        else:
            joined.append(words)
    layout = generator.choices(("prose", "numbers", "bullets"), (8, 1, 1))[0]
    parts = []
    for number, words in enumerate(joined, 1):
        gap = {"numbers": f"\n{number}. ", "bullets": "\n- "}.get(layout)
        if not gap and number > 1 and generator.random() < 0.3:
            words = sentence(generator.choice(CONNECTIVES)) + words
        parts.append((gap or generator.choices((" ", "\n\n"), (5, 1))[0], words))
    opener = generator.choice(OPENERS) if generator.random() < 0.6 else ""
    if opener.endswith("\n"):
        gap = "\n\n" + parts[0][0].lstrip()
        parts[:1] = [("", sentence(opener)), (gap, parts[0][1])]
    elif layout == "prose":
        parts[0] = "", sentence(opener) + parts[0][1]
    if generator.random() < 0.25:
        parts.append(("\n\n", sentence(generator.choice(CLOSERS))))
    return parts


def _shared_lead(first: Sentence, second: Sentence) -> int:
    """Return the length of the "it offers" that both start with, or 0."""
    texts = [" ".join(word.text for word in words) for words in (first, second)]
    lead = regex.match(r"(?:it (?:offers|has|provides|lacks|lists)|there is(?! no)) ", texts[1])
    is_shared = lead and texts[0].startswith(lead[0]) and " is no " not in texts[0]
    return 2 if is_shared else 0


def _written(parts: Sequence[tuple[str, Sentence]]) -> tuple[str, tuple[Span, ...]]:
    text, spans = "", []
    for gap, (first, *rest) in parts:
        text += gap if text else gap.lstrip()
        words = [first._replace(text=first.text[0].upper() + first.text[1:]), *rest]
        for unsupported, run in groupby(words, key=lambda word: word.unsupported):
            written = " ".join(word.text for word in run)
            if unsupported:
                spans.append(Span(len(text), len(text) + len(written.rstrip(".,;") or written)))
            text += written + " "
        text = text[:-1]
    return text, tuple(spans)
