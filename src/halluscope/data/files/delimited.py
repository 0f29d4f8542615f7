"""CSV and TSV. `csv` parses them; this chooses the separator and refuses shifted rows."""

import csv
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import chain, islice
from pathlib import Path

from halluscope.data.files.headers import (
    PlacedRow,
    Record,
    filled_cells,
    find_header,
    named_rows,
    top_records,
)
from halluscope.data.files.lines import read_lines
from halluscope.data.values import MAX_FIELD_CHARACTERS
from halluscope.errors import HalluscopeError


def read_delimited(path: Path, key_column: str) -> Iterator[PlacedRow]:
    delimiter, start = delimiter_of(path, key_column)
    quoted = delimiter != "\t" or _is_quoted(path)
    records = _records(path, delimiter, quoted=quoted, strict=True)
    return named_rows(path, "line", _aligned(path, islice(records, start, None)))


def delimiter_of(path: Path, key_column: str) -> tuple[str, int]:
    """Return the file's separator, and the place of its header among the records."""
    # The limit is the whole process's, so it is only ever raised.
    csv.field_size_limit(max(csv.field_size_limit(), MAX_FIELD_CHARACTERS))
    delimiters = "\t,;|" if path.suffix.lower() == ".tsv" else ",;\t|"
    tops = {delimiter: top_records(_records(path, delimiter)) for delimiter in delimiters}
    delimiter = max(tops, key=lambda mark: _header_strength(tops[mark], key_column))
    start, _ = find_header(tops[delimiter], key_column)
    if tops[delimiter] and len(tops[delimiter][start][1]) == 1:
        # In a file of one column, commas and semicolons are part of the text.
        delimiter = "\t"
    return delimiter, start


def _records(
    path: Path, delimiter: str, *, quoted: bool = True, strict: bool = False
) -> Iterator[Record]:
    reader = csv.reader(
        read_lines(path),
        delimiter=delimiter,
        quoting=csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE,
        skipinitialspace=delimiter != "\t",
        strict=strict,
    )
    line = 1
    try:
        for cells in reader:
            if filled_cells(cells):
                yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise HalluscopeError(
            f"{path}, line {line}: a quote is left open or misplaced, or a cell is over "
            f"{MAX_FIELD_CHARACTERS:,} characters ({error}). "
            'Put the whole cell in quotes, and write each quote inside it as "".'
        ) from None


def _aligned(path: Path, records: Iterator[Record]) -> Iterator[Record]:
    """Refuse a row that a separator within a cell has shifted, even into an empty last column."""
    top = top_records(records)
    if not top:
        return
    width = len(top[0][1])
    # Some programs end every row but the header with a separator.
    allowed = max(width, min((len(cells) for _, cells in top[1:]), default=0))
    for line, cells in chain(top, records):
        if len(cells) > allowed or filled_cells(cells[width:]):
            raise HalluscopeError(
                f"{path}, line {line}: {len(cells)} cells under a header of {width}. Put quotes "
                "around a cell that contains the separator, or remove a stray one."
            )
        yield line, cells


def _is_quoted(path: Path) -> bool:
    """Whether the file's cells are quoted.

    Excel quotes tab-separated cells as in CSV. Most scripts do not: their quotes are text.
    """
    with suppress(HalluscopeError):
        return all(_records(path, "\t", strict=True))
    return False


def _header_strength(top: Sequence[Record], key_column: str) -> tuple[int, int]:
    """Rate how well a delimiter divides the header.

    The right delimiter cuts the header into many cells, and the rows below into as many.
    """
    if not top:
        return 0, 0
    start, named = find_header(top, key_column)
    width = len(top[start][1])
    return named, (width - 1) * sum(len(cells) == width for _, cells in top[start:])
