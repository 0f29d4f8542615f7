"""CSV and TSV. `csv` parses them; this chooses the separator and refuses shifted rows."""

import csv
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice

from halluscope.data.files.headers import (
    BadRow,
    PlacedRow,
    Record,
    filled_cells,
    find_header,
    named_rows,
    top_records,
)
from halluscope.data.files.lines import DataFile, read_lines
from halluscope.data.values import MAX_FIELD_CHARACTERS
from halluscope.errors import HalluscopeError


def read_delimited(file: DataFile, key_column: str) -> Iterator[PlacedRow]:
    delimiter, start = delimiter_of(file, key_column)
    quoted = delimiter != "\t" or _is_quoted(file)
    records = _records(file, delimiter, quoted=quoted, strict=True)
    return named_rows(file, "line", _aligned(file, islice(records, start, None)))


def delimiter_of(file: DataFile, key_column: str) -> tuple[str, int]:
    """Return the file's separator, and the place of its header among the records."""
    # The limit is the whole process's, so it is only ever raised.
    csv.field_size_limit(max(csv.field_size_limit(), MAX_FIELD_CHARACTERS))
    delimiters = "\t,;|" if file.suffix == ".tsv" else ",;\t|"
    tops = {delimiter: top_records(_records(file, delimiter)) for delimiter in delimiters}
    delimiter = max(tops, key=lambda mark: _header_strength(tops[mark], key_column))
    start, _ = find_header(tops[delimiter], key_column)
    if tops[delimiter] and len(tops[delimiter][start][1]) == 1:
        # In a file of one column, commas and semicolons are part of the text.
        delimiter = "\t"
    return delimiter, start


def _records(
    file: DataFile, delimiter: str, *, quoted: bool = True, strict: bool = False
) -> Iterator[Record]:
    """Yield each record after its line. One that cannot be parsed has a BadRow as its only cell."""
    lines, line = read_lines(file), 1
    taken: list[str] = []
    again: deque[str] = deque()

    def take() -> str:
        taken.append(again.popleft() if again else next(lines, ""))
        return taken[-1]

    while True:
        try:
            for cells in csv.reader(
                iter(take, ""),
                delimiter=delimiter,
                quoting=csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE,
                skipinitialspace=delimiter != "\t",
                strict=strict,
            ):
                if filled_cells(cells):
                    yield line, cells
                line += len(taken)
                taken.clear()
            return
        except csv.Error as error:
            cause = (
                "a quote is left open or misplaced, or a cell is over "
                f"{MAX_FIELD_CHARACTERS:,} characters ({error}). "
                'Put the whole cell in quotes, and write each quote inside it as "".'
            )
        yield line, [BadRow(HalluscopeError(cause))]
        # An open quote has swallowed the rows below it.
        again.extendleft(reversed(taken[1:]))
        taken.clear()
        line += 1


def _aligned(file: DataFile, records: Iterator[Record]) -> Iterator[Record]:
    """Mark a row that a separator within a cell has shifted, even into an empty last column."""
    top = top_records(records)
    if not top:
        return
    line, header = top[0]
    if isinstance(header[0], BadRow):
        raise HalluscopeError(f"{file}, line {line}: {header[0].error}")
    width = len(header)
    # Some programs end every row but the header with a separator.
    allowed = max(width, min((len(cells) for cells in _parsed(top[1:])), default=0))
    for line, cells in chain(top, records):
        if len(cells) > allowed or filled_cells(cells[width:]):
            cause = (
                f"{len(cells)} cells under a header of {width}. Put quotes "
                "around a cell that contains the separator, or remove a stray one."
            )
            cells = [BadRow(HalluscopeError(cause))]
        yield line, cells


def _parsed(records: Iterable[Record]) -> Iterator[list[str]]:
    return (cells for _, cells in records if not isinstance(cells[0], BadRow))


def _is_quoted(file: DataFile) -> bool:
    """Whether the file's cells are quoted.

    Excel quotes tab-separated cells as in CSV. Most scripts do not: their quotes are text.
    """
    return not any(isinstance(cells[0], BadRow) for _, cells in _records(file, "\t", strict=True))


def _header_strength(top: Sequence[Record], key_column: str) -> tuple[int, int]:
    """Rate how well a delimiter divides the header.

    The right delimiter cuts the header into many cells, and the rows below into as many.
    """
    if not top:
        return 0, 0
    start, named = find_header(top, key_column)
    width = len(top[start][1])
    return named, (width - 1) * sum(len(cells) == width for _, cells in top[start:])
