"""BHRAM-IL (Terdalkar et al. 2025): questions in five languages, graded by their category."""

import logging
from collections.abc import Callable, Iterator, Mapping
from datetime import date
from pathlib import Path
from typing import Any

import regex
from babel.dates import format_date

from halluscope.data.benchmarks.articles import TABLE_SUFFIXES, data_files, language_code
from halluscope.data.files.tables import read_placed_rows
from halluscope.data.record import Example
from halluscope.data.values import to_plain
from halluscope.errors import HalluscopeError
from halluscope.storage import digest

logger = logging.getLogger(__name__)

BHRAM_IL = "sambhashana/BHRAM-IL"
COLUMNS = ("question_id", "language", "category", "question", "expected")

Grading = tuple[tuple[str, ...], str | None]
"""The references, and the `grading` tag that tells the match labeller how to use them."""

_AND = regex.compile(r" (?:and|और|आणि|અને|ଏବଂ) ")
_SPREADSHEET_DATE = regex.compile(r"(\d{4}-\d\d-\d\d)[ T]00:00:00")
_TRUTH = {
    **dict.fromkeys(["true", "सत्य", "सही", "खरे", "સાચું", "ସତ୍ୟ"], "True"),
    **dict.fromkeys(["false", "असत्य", "गलत", "खोटे", "ખોટું", "ମିଥ୍ୟା"], "False"),
}


def _fact(expected: str, language: str) -> Grading:
    if stamp := _SPREADSHEET_DATE.fullmatch(expected):
        day = date.fromisoformat(stamp[1])
        spellings = (format_date(day, form, language) for form in ("d MMMM y", "MMMM d, y"))
        return (*spellings, stamp[1]), None
    parts = tuple(_AND.split(expected))
    return parts, "all" if len(parts) > 1 else None


def _numbers(expected: str, language: str) -> Grading:
    values = tuple(part.rpartition("=")[2].strip() for part in expected.split(", "))
    return values, "all" if len(values) > 1 else None


def _tagged_words(expected: str, language: str) -> Grading:
    """Return the words that have a tag.

    A word counts only with its tag, or repeating the question would be a right answer.
    """
    entities = tuple(regex.findall(r"\S+ [BI]-\w+", " ".join(expected.split())))
    return (entities, "all") if entities else ((expected,), None)


def _as_written(expected: str, language: str) -> Grading:
    return (expected,), None


_GRADINGS: dict[str, Callable[[str, str], Grading]] = {
    "factual": _fact,
    "indian": _fact,
    "maths": _numbers,
    "ner": _tagged_words,
    "chrono": lambda expected, _: ((expected,), "order"),
    "true_false": lambda expected, _: ((_TRUTH.get(expected.casefold(), expected),), None),
    "semantically_incorrect": lambda expected, language: (
        (("Invalid",), None) if "invalid" in expected.casefold() else _fact(expected, language)
    ),
}
# These categories expect a form of answer that no model could guess from the row alone.
_INSTRUCTIONS = {
    "ner": "Write each word followed by its tag: B-PER, I-PER, B-ORG, I-ORG, B-LOC, I-LOC or O.",
    "semantically_incorrect": 'If the question makes no sense, answer "Invalid".',
    "true_false": "Answer True or False.",
    "word_ordering": "Put the words in order, so that they form a sentence.",
}


def read_bhram(
    source: str,
    *,
    language: str | None = None,
    hub_config: str | None = None,
    hub_split: str | None = None,
) -> Iterator[Example]:
    """Read the hub set, a file or a folder. `language`, a code or a name, keeps only that one."""
    wanted = language and language_code(language)
    languages: set[str] = set()
    ids: set[str] = set()
    path = Path(source).expanduser()
    for table in map(str, data_files(path, TABLE_SUFFIXES)) if path.is_dir() else [source]:
        rows = read_placed_rows(table, hub_config=hub_config, hub_split=hub_split)
        for place, row in rows:
            example = _example(row, f"{table}, {place}")
            if example is None:
                continue
            languages.add(str(example.language))
            # The benchmark's small edition repeats rows of its large one.
            if wanted in (None, example.language) and example.id not in ids:
                ids.add(example.id)
                yield example
    if not ids:
        raise HalluscopeError(
            f"{source} has no questions in {language or 'any language'}. "
            f"Its languages are: {', '.join(sorted(languages)) or 'none'}."
        )


def _cell(row: Mapping[str, Any], column: str) -> str:
    value = to_plain(row.get(column))
    return "" if value is None else str(value).strip()


def _example(row: Mapping[str, Any], place: str) -> Example | None:
    if missing := [column for column in COLUMNS if column not in row]:
        raise HalluscopeError(
            f"{place}: the row lacks {', '.join(missing)}. BHRAM-IL rows have {', '.join(COLUMNS)}."
        )
    if empty := [column for column in COLUMNS if not _cell(row, column)]:
        logger.warning("%s: the row has no %s, and is left out.", place, " or ".join(empty))
        return None
    number, name, category, question, expected = (_cell(row, column) for column in COLUMNS)
    language = language_code(name)
    kind = category.removesuffix("_questions")
    reference, grading = _GRADINGS.get(kind, _as_written)(expected, language)
    tags = {"grading": grading, "domain": _cell(row, "domain")}
    return Example(
        id=f"{kind}/{number}/{language}/{digest(question)[:6]}",
        question=f"{question}\n{_INSTRUCTIONS[kind]}" if kind in _INSTRUCTIONS else question,
        reference=reference,
        group=f"{kind}/{number}",
        category=category,
        language=language,
        tags={tag: value for tag, value in tags.items() if value},
    )
