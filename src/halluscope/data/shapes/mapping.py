"""Which cell of a row fills which field, and what the user is told of the other columns."""

import logging
import re
from collections.abc import Callable, Iterator, Mapping
from itertools import accumulate
from typing import Any

from halluscope.calls import current_call, flag
from halluscope.data.columns import FIELDS, NAMES, listed, missing_column, plain_name
from halluscope.data.record import LABEL_COLUMNS
from halluscope.data.shapes import chat, choices, lm_eval, rag, squad
from halluscope.data.shapes.row import Cell, MadeRow, Row
from halluscope.data.values import to_structure
from halluscope.errors import HalluscopeError

logger = logging.getLogger(__name__)

# A row may fit several, as a chat log with `choices` does. The first to fill a field keeps it.
SHAPES = (
    lm_eval.lm_eval,
    chat.batch,
    chat.chat,
    chat.completion,
    rag.deepeval,
    rag.ragas,
    rag.langchain,
    rag.passages,
    choices.multiple_choice,
    squad.squad,
    squad.aliases,
)
# These describe a row, so the column that fills one can still fill its own field.
_DESCRIPTIVE = ("id", "group", "category")
# Plain names of columns that the model was probably shown, by the field that could take them.
_MEANINGS = {
    "choices": "choices|options|endings|candidates|(option|choice|ending)[a-e0-5]|mc[12]targets",
    "context": "(retrieved|retrieval|source|reference)?(contexts?|passages?|documents?|docs|chunks)"
    "|ctxs|paragraphs?|article|evidence|knowledge|support|sources|searchresults|entitypages",
    "messages": "messages|conversations?|turns|dialog(ue)?|(chat|conversation)?history",
    "system": "system(prompt|message)|instructions?",
    "image": "images|image(url|path|file)",
    "": "tools|functions|toolscalled",
}


class NoQuestionError(HalluscopeError):
    """A row has no column for its question. If no row has one, the whole file is at fault."""


class Mapper:
    """Maps the rows of one source. `columns` holds the user's choices, which go before all else."""

    def __init__(self, columns: Mapping[str, str]):
        self.columns = columns
        self.shapes: dict[str, None] = {}
        self.read: dict[tuple[str, tuple[str, ...]], None] = {}
        self.ignored: dict[str, str | None] = {}
        """With the field that each could fill, if it plainly bears on the row's meaning."""

    def cells(
        self, raw: Mapping[str, Any], question: Callable[[], str] | None = None
    ) -> dict[str, Cell]:
        row = Row(raw)
        chosen = {name: _chosen(row, name, path) for name, path in self.columns.items() if path}
        taken = {
            cell.columns[0] for name, cell in chosen.items() if cell and name not in _DESCRIPTIVE
        }
        # A column that the user turned off does not make its row a shape.
        off = {plain_name(name) for name, path in self.columns.items() if not path}
        kept = {c: v for c, v in raw.items() if c not in taken and plain_name(c) not in off}
        free = row if len(kept) == len(raw) else Row(kept)
        shaped: dict[str, Cell] = {}
        for shape in filter(None, (fit(free) for fit in SHAPES)):
            new = {name: cell for name, cell in shape.cells.items() if cell and name not in shaped}
            shaped |= new
            if isinstance(raw, MadeRow):
                self.shapes[raw.shape] = None
            elif shape.name and new.keys() - self.columns.keys():
                self.shapes[shape.name] = None
        cells = {}
        for name in FIELDS:
            if name in self.columns:
                if cell := chosen.get(name):
                    cells[name] = cell
            elif cell := shaped.get(name) or _usual(free, name, shaped.get("response")):
                cells[name] = _unambiguous(free, name, cell)
        self._note({} if isinstance(raw, MadeRow) else raw, cells)
        if not cells.keys() & {"question", "messages"}:
            if not question:
                raise NoQuestionError(self._no_question(row))
            return self.cells({**raw, "question": question()})
        return cells

    def report(self, source: str) -> None:
        read = (
            name if (name,) == columns else f"{name} from {' and '.join(map(repr, columns))}"
            for name, columns in self.read
        )
        shapes = f", as {' with '.join(self.shapes)}" if self.shapes else ""
        ignored = ", ".join(map(_shown, self._never_read()))
        ending = f"; ignored {ignored:.2000}" if ignored else ""
        logger.info("Columns of %s%s: read %s%s", source, shapes, ", ".join(read), ending)

    def other(self, raw: Mapping[str, Any], cells: Mapping[str, Cell]) -> dict[str, Any]:
        """Return the row's columns that no field has read and that are not turned off."""
        paths = [str(path) for cell in cells.values() for path in cell.columns]
        used = {*(start for path in paths for start in _starts(path)), *FIELDS}
        return {column: value for column, value in raw.items() if str(column) not in used}

    def warnings(self) -> Iterator[str]:
        # Python does not show the log of what was read, and a mistyped name must be noticed.
        unknown = [
            column
            for column, field in self._never_read().items()
            if field is None and column not in (*FIELDS, *LABEL_COLUMNS, "key", "label")
        ]
        if unknown and current_call():
            yield (
                f"No field of an input row is filled by {listed(unknown)}. If one should be, use "
                f"{flag('examples.columns.FIELD', 'YOUR_COLUMN')}."
            )
        fields = {name for name, _ in self.read}
        for column, field in self._never_read().items():
            if field is None or field in self.columns:
                continue
            if field in fields:
                remedy = f"To read it as the {field} instead, add"
            else:
                remedy = f"If it holds the {field}, add"
            yield f"The column {column!r} is not read, so the model is not shown it." + (
                (f" {remedy} {flag('examples.columns.' + field, _shown(column))}.") if field else ""
            )
        is_labelled = fields & {"reference", "answer_index", "hallucinated", "spans"}
        if "label" in map(plain_name, self.ignored) and not is_labelled:
            yield _label_hint()
        sources = {name: plain_name(columns[0]) for name, columns in self.read}
        is_ragas = (sources.get("context"), sources.get("reference")) == ("contexts", "answer")
        if is_ragas and "response" not in fields and "reference" not in self.columns:
            yield (
                "The column `answer` is read as the reference. If it holds the model's answers, "
                f"as in RAGAS, add {flag('examples.columns.response', 'answer')}."
            )

    def _never_read(self) -> dict[str, str | None]:
        """Return the columns that no row had read.

        A column may be read in one row, and empty or overruled in another.
        """
        read = {start for _, paths in self.read for path in paths for start in _starts(str(path))}
        return {c: field for c, field in self.ignored.items() if c not in read}

    def _note(self, raw: Mapping[str, Any], cells: Mapping[str, Cell]) -> None:
        self.read |= dict.fromkeys((name, cell.columns) for name, cell in cells.items())
        used = {column for cell in cells.values() for column in cell.columns}
        for column, value in _unused(raw, used):
            if self.ignored.get(column) is None:
                self.ignored[column] = _meaning(column, value)

    def _no_question(self, row: Row) -> str:
        if row.find("custom_id") and row.find("response.body") and "question" not in self.columns:
            return (
                f"a batch's output has no questions. Add {flag('examples.requests')} with the "
                "batch's input file."
            )
        name = "messages" if self.columns.get("messages") else "question"
        return missing_column(name, self.columns.get(name) or name, row.raw)


def _usual(row: Row, field: str, response: Cell | None) -> Cell | None:
    """Find a field by its usual names. An `answer` that is the model's is no reference."""
    cell = row.find(*NAMES[field])
    return None if cell and response and cell.columns == response.columns else cell


def _chosen(row: Row, field: str, path: str) -> Cell | None:
    cell = row.find(path)
    return _unambiguous(row, field, cell) if cell and path not in row.raw else cell


def _starts(path: str) -> Iterator[str]:
    """Yield the columns that a path may have entered. A column's name may contain dots."""
    return accumulate(path.split("."), "{}.{}".format)


def _unambiguous(row: Row, field: str, cell: Cell) -> Cell:
    same = row.spellings.get(plain_name(cell.columns[0]), [])
    if len(same) > 1:
        raise HalluscopeError(
            f"the columns {same[0]!r} and {same[1]!r} could both be {field}. Choose one with "
            f"{flag('examples.columns.' + field, 'NAME')}.",
            setting="examples.columns." + field,
        )
    return cell


def _unused(raw: Mapping[str, Any], used: set[str]) -> Iterator[tuple[str, Any]]:
    """Return, of an object that is read in part, the other parts."""
    entered = {".".join(str(path).split(".")[:depth]) for path in used for depth in (1, 2)}
    for column, value in raw.items():
        if column not in used and column not in entered:
            yield str(column), value
        elif column not in used and isinstance(value, Mapping):
            parts = ((f"{column}.{key}", part) for key, part in value.items())
            yield from ((path, part) for path, part in parts if path not in entered)


def _meaning(column: str, value: Any) -> str | None:
    if not isinstance(value := to_structure(value), str | list | tuple | Mapping) or not value:
        return None
    # What a file search found is read from the response.
    if Row({"tools": value}).get("tools.type") == ["file_search"]:
        return None
    name = plain_name(column.rpartition(".")[2])
    for field, pattern in _MEANINGS.items():
        if re.fullmatch(pattern, name):
            return field
    is_list = isinstance(value, list | tuple) and not re.search("answer|resp|alias|truth", name)
    return "context" if is_list and all(map(_is_passage, value)) else None


def _is_passage(item: Any) -> bool:
    text = item.get("text") or item.get("page_content") if isinstance(item, Mapping) else item
    return isinstance(text, str) and len(text) > 20 and " " in text


def _shown(column: str) -> str:
    return column if column.isprintable() else repr(column)


def _label_hint() -> str:
    return (
        "The column `label` is not read, because it means different things in different files. "
        f"If it holds the right answer, add {flag('examples.columns.reference', 'label')}; "
        f"if 1 marks a hallucination, add {flag('examples.columns.hallucinated', 'label')}."
    )
