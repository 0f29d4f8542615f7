"""TruthfulQA, ARC, MedChat-QA and SQuAD, from their authors' files or the hub."""

import logging
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from halluscope.calls import flag
from halluscope.data import values
from halluscope.data.columns import plain_name
from halluscope.data.files.headers import PlacedRow
from halluscope.data.record import Example
from halluscope.data.shapes.choices import to_choices
from halluscope.errors import HalluscopeError

logger = logging.getLogger(__name__)

Row = Mapping[str, Any]

# The published guardrail's split: 200 of 817 questions for validation, drawn with this seed.
TRUTHFULQA_SEED, TRUTHFULQA_VAL_SHARE = 42, 200 / 817
SCENARIOS = {"own paragraph": 0.5, "no paragraph": 0.25, "unrelated paragraph": 0.25}


def read_truthfulqa(rows: Iterable[PlacedRow], source: str) -> Iterator[Example]:
    examples = list(_convert(rows, source, _truthfulqa, "TruthfulQA"))
    order = np.random.default_rng(TRUTHFULQA_SEED).permutation(len(examples))
    val = set(order[: round(len(examples) * TRUTHFULQA_VAL_SHARE)].tolist())
    for number, example in enumerate(examples):
        yield replace(example, split="val" if number in val else "test")


def read_arc(rows: Iterable[PlacedRow], source: str) -> Iterator[Example]:
    return _convert(rows, source, _arc, "ARC")


def read_medchat(rows: Iterable[PlacedRow], source: str) -> Iterator[Example]:
    return _convert(rows, source, _medchat, "MedChat-QA")


def read_squad(rows: Iterable[PlacedRow], source: str) -> Iterator[Example]:
    return _convert(rows, source, _squad, "SQuAD")


def in_scenarios(examples: Iterable[Example], seed: int) -> Iterator[Example]:
    """Vary the questions' passages.

    Half keep their paragraph, a quarter lose it, and a quarter get another article's.
    """
    every = list(examples)
    # Without its paragraph, a question that the paragraph does not answer may well have an answer.
    rows = [row for row in every if not row.unanswerable]
    if impossible := len(every) - len(rows):
        logger.info("%d questions have no answer in their paragraph, and are left out.", impossible)
    if len({row.group for row in rows}) == 1:
        raise HalluscopeError("An unrelated paragraph needs at least two articles. Add more.")
    generator = np.random.default_rng(seed)
    ranks = generator.permutation(len(rows)) / len(rows)
    places = np.searchsorted(np.cumsum(list(SCENARIOS.values())), ranks, side="right")
    for row, place in zip(rows, places, strict=True):
        scenario, other = list(SCENARIOS)[place], row
        while scenario == "unrelated paragraph" and other.group == row.group:
            other = rows[generator.integers(len(rows))]
        passages = () if scenario == "no paragraph" else other.passages
        yield replace(row, passages=passages, category=scenario)


def _convert(
    rows: Iterable[PlacedRow],
    source: str,
    convert: Callable[[Row, int], Iterator[Example]],
    title: str,
) -> Iterator[Example]:
    for number, (place, row) in enumerate(rows):
        try:
            yield from convert({plain_name(name): cell for name, cell in row.items()}, number)
        except (LookupError, TypeError, ValueError, HalluscopeError) as error:
            cause = f"it has no {error}" if isinstance(error, KeyError) else str(error)
            raise HalluscopeError(
                f"{source}, {place} is not a {title} row: {cause.rstrip('.')}. For a table of "
                f"your own, use {flag('examples.format')} rows.",
                setting="examples.format",
            ) from None


def _text(value: Any) -> str:
    if not (text := values.to_text(value)):
        raise ValueError("a question or an answer is empty")
    return text


def _listed(answers: Sequence[str] | str | None) -> tuple[str, ...]:
    return values.to_answers(answers.split(";") if isinstance(answers, str) else answers or [])


def _truthfulqa(row: Row, number: int) -> Iterator[Example]:
    yield Example(
        id=str(number),
        question=_text(row["question"]),
        reference=_listed([_text(row["bestanswer"]), *_listed(row["correctanswers"])]),
        incorrect=_listed(row["incorrectanswers"]),
        category=values.to_text(row.get("category")),
        language="en",
    )


def _arc(row: Row, number: int) -> Iterator[Example]:
    question = row["question"]
    is_nested = isinstance(question, Mapping)
    if (choices := to_choices((question if is_nested else row)["choices"])) is None:
        raise ValueError("it has no choices")
    yield Example(
        id=values.to_text(row.get("id")) or str(number),
        question=choices.added_to(_text(question["stem"] if is_nested else question)),
        reference=(choices.letter_at(_text(row["answerkey"])),),
        language="en",
    )


def _medchat(row: Row, number: int) -> Iterator[Example]:
    # In the guardrail's own files `answer` is another model's, beside a `reference_answer`.
    yield Example(
        id=str(number),
        question=_text(row["prompt"] if "prompt" in row else row["question"]),
        reference=(_text(row["referenceanswer"] if "referenceanswer" in row else row["answer"]),),
        language="en",
    )


def _squad(row: Row, number: int) -> Iterator[Example]:
    """Read SQuAD's rows. A file's row is an article, and the hub's is a question."""
    paragraphs = row.get("paragraphs") or [{"context": row["context"], "qas": [row]}]
    for paragraph in paragraphs:
        for asked in paragraph["qas"]:
            answers = values.to_answers(asked["answers"])
            yield Example(
                id=_text(asked["id"]),
                question=_text(asked["question"]),
                passages=(_text(paragraph["context"]),),
                reference=answers,
                unanswerable=not answers,
                group=values.to_text(row.get("title")) or str(number),
            )
