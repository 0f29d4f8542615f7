"""A user's rows, checked and turned into examples."""

import logging
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from functools import cache, lru_cache, partial
from itertools import count
from pathlib import Path
from typing import Any

from halluscope.calls import flag
from halluscope.data.benchmarks.ragtruth import is_ragtruth, read_ragtruth
from halluscope.data.columns import check_columns, missing_column
from halluscope.data.files.delimited import delimiter_of
from halluscope.data.files.escaping import as_exported
from halluscope.data.files.headers import BadRow, PlacedRow
from halluscope.data.files.lines import DataFile
from halluscope.data.files.memory import GivenRows, raw_rows
from halluscope.data.files.references import with_sheet_references
from halluscope.data.files.tables import is_sheet, read_placed_rows, tables_of
from halluscope.data.images import image_fault
from halluscope.data.record import Example
from halluscope.data.shapes.chat import with_requests
from halluscope.data.shapes.fields import Fields
from halluscope.data.shapes.lm_eval import once_a_document
from halluscope.data.shapes.mapping import Mapper, NoQuestionError
from halluscope.data.shapes.messages import is_conversation
from halluscope.data.shapes.row import MadeRow, NoAnswerError, Row
from halluscope.data.shapes.squad import nested_questions
from halluscope.data.traces.layouts import held_records
from halluscope.data.traces.steps import FiledRow, whole_traces
from halluscope.errors import HalluscopeError

logger = logging.getLogger(__name__)

OnBad = Callable[[HalluscopeError], None]
# The rows that show whether a file can be read at all.
FIRST_ROWS = 200
_TOO_DEEP = "a value is nested too deeply. Flatten it."


def read_rows(
    source: str,
    *,
    columns: Mapping[str, str] | None = None,
    requests: str | None = None,
    hub_config: str | None = None,
    hub_split: str | None = None,
    question_for: Callable[[int], str] | None = None,
    on_bad: OnBad | None = None,
    open_images: bool = False,
) -> Iterator[Example]:
    """Read a file, folder or hub data set. `columns` maps a field's name to its column.

    With `question_for`, a row needs no question, and gets what that gives for the row's number.
    A bad row raises, or goes to `on_bad`. With `open_images`, a broken image makes a row bad.
    """
    columns = columns or {}
    check_columns(columns)
    if not (columns or requests) and is_ragtruth(source):
        logger.info("Reading %s as RAGTruth", source)
        yield from check_examples(read_ragtruth(source), source)
        return
    key = columns.get("question") or columns.get("messages") or "question"
    with tables_of(source) as tables:

        def records() -> Iterator[FiledRow]:
            for table in tables:
                rows = read_placed_rows(
                    table, key_column=key, hub_config=hub_config, hub_split=hub_split, keep_bad=True
                )
                rows = once_a_document(with_requests(rows, requests) if requests else rows)
                yield from ((table, place, raw) for place, raw in _parts(rows))

        def rows() -> Iterator[FiledRow]:
            # A user who says where the exchange is wants a row for each record.
            if any(map(columns.get, ("question", "messages", "response"))):
                return records()
            return whole_traces(records, list(filter(None, columns.values())))

        name = tables[0] if len(tables) == 1 else source
        if any(columns.values()):
            _require_columns(name, rows(), columns)
        reader = _Reader(name, Mapper(columns), key, question_for, open_images)
        yield from reader.read(rows(), on_bad)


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
            raise _duplicate(source, example.id, first, number)
        yield example
    if not seen:
        raise _empty(source)


def _duplicate(holder: str, name: str, first: int, number: int) -> HalluscopeError:
    return HalluscopeError(
        f"{holder} has the duplicate id {name!r:.60}, in rows {first} and {number} "
        "of its data. Give each row its own id, or ignore the column with "
        f"{flag('examples.columns.id')}.",
        setting="examples.columns.id",
    )


def _empty(source: str) -> HalluscopeError:
    return HalluscopeError(f"{source} is empty: it has no rows. Add at least one question.")


class _Reader:
    """Turns the raw rows of one source into examples, and tells the user what it left out."""

    def __init__(
        self,
        source: str,
        mapper: Mapper,
        key: str,
        question_for: Callable[[int], str] | None,
        open_images: bool,
    ):
        self.source, self.mapper, self.question_for = source, mapper, question_for
        self.has_semicolons = cache(partial(_has_semicolons, key_column=key))
        self.image_fault = cache(image_fault) if open_images else None
        self.seen: dict[str, tuple[str, int]] = {}

    def read(self, rows: Iterable[FiledRow], on_bad: OnBad | None) -> Iterator[Example]:
        left_out: Counter[str] = Counter()
        firsts: dict[str, str] = {}
        # Until a row has been read, the fault may be the whole file's.
        held: list[HalluscopeError] = []
        has_bad = False
        example: Example | None
        for number, (file, place, raw) in enumerate(rows):
            try:
                with _placed(f"{file}, {place}", keep=NoAnswerError):
                    example = self._example(file, raw, number)
            except NoAnswerError as error:
                left_out[error.reason] += 1
                where = place if file == self.source else f"{file}, {place}"
                firsts.setdefault(error.reason, f"{where}: {error}")
                continue
            except HalluscopeError as error:
                if on_bad is None:
                    raise
                held.append(error)
                example, has_bad = None, True
            if on_bad and (self.seen or len(held) >= FIRST_ROWS):
                self._report(held, on_bad)
            if example:
                yield example
        if on_bad:
            self._report(held, on_bad)
        for reason, first in firsts.items():
            if not (self.seen or has_bad):
                raise HalluscopeError(f"{self.source} has no row with an answer. See {first}")
            logger.warning(
                "Left out %d row(s) of %s, such as %s", left_out[reason], self.source, first
            )
        if self.seen:
            self._describe_columns()
        elif not has_bad:
            raise _empty(self.source)

    def _example(self, file: str, raw: Mapping[str, Any], number: int) -> Example:
        if isinstance(raw, BadRow):
            raise raw.error
        folder = file.folder if isinstance(file, DataFile) else Path()
        from_sheet = is_sheet(file) and not isinstance(raw, MadeRow)
        cells = self.mapper.cells(
            as_exported(raw) if from_sheet else raw,
            self.question_for and partial(self.question_for, number),
        )
        example = Fields(cells, folder, from_sheet).to_example(number)
        if from_sheet:
            example = with_sheet_references(example, partial(self.has_semicolons, file))
        if example.image and self.image_fault and (fault := self.image_fault(example.image)):
            raise HalluscopeError(f"the image {fault}")
        name = example.id
        if self.seen.get(name, (file,))[0] != file:
            # Each file of a folder may count its own rows from 1.
            name = f"{Path(file).relative_to(self.source).as_posix()}:{name}"
        if (first := self.seen.setdefault(name, (file, number))[1]) != number:
            raise _duplicate("the file", name, first + 1, number + 1)
        return replace(example, id=name, other=self.mapper.other(raw, cells))

    def _report(self, errors: list[HalluscopeError], on_bad: OnBad) -> None:
        """Pass the errors on and forget them, or raise if no row so far has had a question."""
        read = {name for name, _ in self.mapper.read}
        if read.isdisjoint(("question", "messages")):
            for error in errors:
                if isinstance(error, NoQuestionError):
                    raise error
        for error in errors:
            on_bad(error)
        errors.clear()

    def _describe_columns(self) -> None:
        self.mapper.report(self.source)
        for warning in self.mapper.warnings():
            # Rows in memory go through several functions, one after another.
            if isinstance(self.source, GivenRows):
                _warn_once(warning)
            else:
                logger.warning("%s", warning)


def _has_semicolons(source: str, key_column: str) -> bool:
    file = DataFile.of(source)
    return file.suffix != ".xlsx" and delimiter_of(file, key_column)[0] == ";"


def _parts(rows: Iterable[PlacedRow]) -> Iterator[PlacedRow]:
    """Yield each row or, if it holds several questions or records, each of those."""
    for place, raw in rows:
        try:
            unit, parts = "question", list(nested_questions(raw))
            if parts and parts[0] is raw:
                unit, parts = "record", list(held_records(raw))
        except HalluscopeError as error:
            raw = BadRow(error)
            parts = [raw]
        except RecursionError:
            raw = BadRow(HalluscopeError(_TOO_DEEP))
            parts = [raw]
        for number, part in enumerate(parts, 1):
            yield (place, raw) if part is raw else (f"{place}, {unit} {number}", dict(part))


def _require_columns(source: str, rows: Iterator[FiledRow], columns: Mapping[str, str]) -> None:
    """Look ahead for the columns that the user named. JSON rows may differ in their keys."""
    missing = {name: path for name, path in columns.items() if path}
    found: dict[str, Any] = {}
    has_header = is_sheet(source) or source.lower().endswith(".parquet")
    is_flat = not any("." in path for path in missing.values())
    good = (raw for _, _, raw in rows if not isinstance(raw, BadRow))
    for raw in good:
        if is_flat and raw.keys() <= found.keys():
            # All of a table's rows have the same columns.
            if has_header and not isinstance(raw, MadeRow):
                break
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
def _placed(place: str, keep: type[Exception] | tuple[()] = ()) -> Iterator[None]:
    """Put the place before the message of an error, unless it is of the kind to `keep`."""
    try:
        yield
    except keep:
        raise
    except NoQuestionError as error:
        raise NoQuestionError(f"{place}: {error}") from None
    except HalluscopeError as error:
        raise HalluscopeError(f"{place}: {error}", setting=error.setting) from None
    except RecursionError:
        raise HalluscopeError(f"{place}: {_TOO_DEEP}") from None


@lru_cache(maxsize=256)
def _warn_once(warning: str) -> None:
    """Log a warning only the first time. An application may pass its rows one at a time."""
    logger.warning("%s", warning)
