"""The texts of a table, of text files or of a folder of them, for a retriever to search."""

from collections.abc import Iterator
from pathlib import Path

import regex

from halluscope.data import values
from halluscope.data.benchmarks.articles import TABLE_SUFFIXES, data_files
from halluscope.data.columns import missing_column
from halluscope.data.files.tables import read_placed_rows
from halluscope.data.shapes.row import Row
from halluscope.errors import HalluscopeError

TEXT_SUFFIXES = {".txt", ".md"}
COLUMNS = ("context", "contexts", "retrieved_contexts", "passages", "text")

_WRAPPED_LINE = regex.compile(r"(?m)^(?![#|])(.*\S)\n(?=\p{L})")
_MARKDOWN = regex.compile(r"\*\*|`|!?\[(?=[^\[\]]*\]\()|\]\([^()\s]*\)")


def read_documents(source: Path) -> Iterator[str]:
    for file in data_files(source, TEXT_SUFFIXES | TABLE_SUFFIXES):
        texts = _text_of(file) if file.suffix.lower() in TEXT_SUFFIXES else _table(file)
        yield from (text.replace("\xa0", " ") for text in texts)


def _table(file: Path) -> Iterator[str]:
    for place, raw in read_placed_rows(str(file), key_column="context"):
        if not (cell := Row(raw).find(*COLUMNS)):
            cause = missing_column("context", "context", raw)
            raise HalluscopeError(f"{file}, {place}: {cause} For a retriever, rename it `text`.")
        value, (column,) = cell
        try:
            yield from values.to_passages(values.to_structure(value))
        except HalluscopeError as error:
            raise HalluscopeError(f"{file}, {place}: {column!r} {error}") from None


def _text_of(file: Path) -> tuple[str, ...]:
    try:
        text = values.normalise(file.read_text(encoding="utf-8-sig")).strip()
    except UnicodeDecodeError:
        raise HalluscopeError(f"{file} is not UTF-8 text. Save it as UTF-8.") from None
    except OSError as error:
        raise HalluscopeError(f"{file} cannot be read: {error.strerror}.") from error
    text = _MARKDOWN.sub("", text) if file.suffix.lower() == ".md" else text
    return (_WRAPPED_LINE.sub(r"\1 ", text),) if text else ()
