"""A user's rows, checked and turned into examples."""

import logging
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from functools import cache, lru_cache, partial
from itertools import count, islice
from pathlib import Path
from typing import Any

from halluscope.calls import flag
from halluscope.data.benchmarks.ragtruth import is_ragtruth, read_ragtruth
from halluscope.data.columns import check_columns, missing_column
from halluscope.data.files.delimited import delimiter_of
from halluscope.data.files.escaping import as_exported
from halluscope.data.files.headers import PlacedRow
from halluscope.data.files.memory import GivenRows, raw_rows
from halluscope.data.files.references import with_sheet_references
from halluscope.data.files.tables import is_hub_id, is_sheet, read_placed_rows
from halluscope.data.record import Example
from halluscope.data.shapes.chat import with_requests
from halluscope.data.shapes.fields import Fields
from halluscope.data.shapes.lm_eval import once_a_document
from halluscope.data.shapes.mapping import Mapper
from halluscope.data.shapes.messages import is_conversation
from halluscope.data.shapes.row import NoAnswerError, Row
from halluscope.data.shapes.squad import nested_questions
from halluscope.errors import HalluscopeError

logger = logging.getLogger(__name__)


def read_rows(
    source: str,
    *,
    columns: Mapping[str, str] | None = None,
    requests: str | None = None,
    hub_config: str | None = None,
    hub_split: str | None = None,
    question_for: Callable[[int], str] | None = None,
) -> Iterator[Example]:
    """Read a file or hub data set. `columns` maps a field's name to the column that holds it.

    With `question_for`, a row needs no question, and gets what that gives for the row's number.
    """
    columns = columns or {}
    check_columns(columns)
    if not (columns or requests) and is_ragtruth(source):
        logger.info("Reading %s as RAGTruth", source)
        return check_examples(read_ragtruth(source), source)

    key = columns.get("question") or columns.get("messages") or "question"

    def placed_rows() -> Iterator[PlacedRow]:
        rows = read_placed_rows(source, key_column=key, hub_config=hub_config, hub_split=hub_split)
        return _questions(
            once_a_document(with_requests(rows, requests) if requests else rows), source
        )

    if any(columns.values()):
        _require_columns(source, placed_rows(), columns)
    examples = _read_rows(source, placed_rows(), Mapper(columns), key, question_for)
    return check_examples(examples, source)


def to_examples(rows: Iterable[Any]) -> list[Example]:
    """Return rows given in Python: questions, input rows, lists of messages, or examples."""
    mapper, numbers, examples = Mapper({}), count(), []
    for given, row in enumerate(raw_rows(rows)):
        raw = {"question": row} if isinstance(row, str) else row
        raw = {"messages": raw} if is_conversation(raw) else raw
        if not isinstance(raw, Mapping | Example):
            raise HalluscopeError(
                f"Row {given} is {row!r:.60}. Give a question as text, or a dict with `question`."
            )
        with _placed(f"Row {given}"):
            for part in [raw] if isinstance(raw, Example) else nested_questions(raw):
                number = next(numbers)
                if not isinstance(part, Example):
                    part = Fields(mapper.cells(part), Path(), False).to_example(number)
                examples.append(part)
    for warning in mapper.warnings():
        _warn_once(warning)
    return examples


def to_example(
    raw: Mapping[str, Any],
    number: int,
    *,
    columns: Mapping[str, str] | None = None,
    folder: Path = Path(),
) -> Example:
    """Check one row. `number` is its id unless it has one; `image` is relative to `folder`."""
    check_columns(columns or {})
    mapper = Mapper(columns or {})
    with _placed(f"Row {number}"):
        example = Fields(mapper.cells(raw), folder, False).to_example(number)
    for warning in mapper.warnings():
        _warn_once(warning)
    return example


def check_examples(examples: Iterable[Example], source: str) -> Iterator[Example]:
    """Pass examples on, and refuse a repeated id or an input without any."""
    seen: dict[str, int] = {}
    for number, example in enumerate(examples, 1):
        if (first := seen.setdefault(example.id, number)) != number:
            raise HalluscopeError(
                f"{source} has the duplicate id {example.id!r:.60}, in rows {first} and {number} "
                "of its data. Give each row its own id, or ignore the column with "
                f"{flag('examples.columns.id')}.",
                setting="examples.columns.id",
            )
        yield example
    if not seen:
        raise HalluscopeError(f"{source} is empty: it has no rows. Add at least one question.")


def _read_rows(
    source: str,
    rows: Iterable[PlacedRow],
    mapper: Mapper,
    key: str,
    question_for: Callable[[int], str] | None,
) -> Iterator[Example]:
    from_sheet = is_sheet(source)
    folder = Path() if is_hub_id(source) else Path(source).expanduser().parent
    left_out, kept = defaultdict(list), 0
    has_semicolons = cache(partial(_has_semicolons, source, key))
    for number, (place, raw) in enumerate(rows):
        with _placed(f"{source}, {place}"):
            try:
                cells = mapper.cells(
                    as_exported(raw) if from_sheet else raw,
                    question_for and partial(question_for, number),
                )
                example = Fields(cells, folder, from_sheet).to_example(number)
                example = with_sheet_references(example, has_semicolons) if from_sheet else example
            except NoAnswerError as error:
                left_out[error.reason].append(f"{place}: {error}")
                continue
        if other := mapper.other(raw, cells):
            example = replace(example, other=other)
        kept += 1
        yield example
    for places in left_out.values():
        if not kept:
            raise HalluscopeError(f"{source} has no row with an answer. See {places[0]}")
        logger.warning("Left out %d row(s) of %s, such as %s", len(places), source, places[0])
    if kept:
        mapper.report(source)
        for warning in mapper.warnings():
            # Rows in memory go through several functions, one after another.
            if isinstance(source, GivenRows):
                _warn_once(warning)
            else:
                logger.warning("%s", warning)


def _has_semicolons(source: str, key_column: str) -> bool:
    path = Path(source).expanduser()
    return path.suffix.lower() != ".xlsx" and delimiter_of(path, key_column)[0] == ";"


def _questions(rows: Iterable[PlacedRow], source: str) -> Iterator[PlacedRow]:
    for place, raw in rows:
        with _placed(f"{source}, {place}"):
            parts = list(nested_questions(raw))
        for number, part in enumerate(parts, 1):
            yield (place, raw) if part is raw else (f"{place}, question {number}", dict(part))


def _require_columns(source: str, rows: Iterator[PlacedRow], columns: Mapping[str, str]) -> None:
    """Look ahead for the columns that the user named. JSON rows may differ in their keys."""
    missing = {name: path for name, path in columns.items() if path}
    found: dict[str, Any] = {}
    has_header = is_sheet(source) or source.lower().endswith(".parquet")
    is_flat = not any("." in path for path in missing.values())
    for _, raw in islice(rows, 1 if has_header and is_flat else None):
        if is_flat and raw.keys() <= found.keys():
            continue
        found |= raw
        row = Row(raw)
        if not (missing := {name: path for name, path in missing.items() if not row.find(path)}):
            return
    if found:
        name, path = next(iter(missing.items()))
        outer = Row(found).get(path.rpartition(".")[0])
        inner = [f"{path.rpartition('.')[0]}.{k}" for k in outer] if isinstance(outer, dict) else []
        raise HalluscopeError(f"{source}: {missing_column(name, path, [*inner, *found])}")


@contextmanager
def _placed(place: str) -> Iterator[None]:
    try:
        yield
    except HalluscopeError as error:
        raise HalluscopeError(f"{place}: {error}") from None
    except RecursionError:
        raise HalluscopeError(f"{place}: a value is nested too deeply. Flatten it.") from None


@lru_cache(maxsize=256)
def _warn_once(warning: str) -> None:
    """Log a warning only the first time. An application may pass its rows one at a time."""
    logger.warning("%s", warning)
