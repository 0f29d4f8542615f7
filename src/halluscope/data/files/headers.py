"""A spreadsheet's header, found below any title, and its rows under those names."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice, repeat
from typing import Any

from halluscope.data.columns import USUAL_NAMES, key_names, plain_name
from halluscope.errors import HalluscopeError

HEADER_SEARCH_ROWS = 30

PlacedRow = tuple[str, dict[str, Any]]
Record = tuple[int, list[Any]]


class BadRow(dict[str, Any]):
    """Stands for a row that cannot be read, so that the rows after it keep their numbers."""

    def __init__(self, error: HalluscopeError):
        self.error = error


def filled_cells(cells: Sequence[Any]) -> list[str]:
    return [text for cell in cells if (text := str(cell).strip())]


def top_records(records: Iterable[Record]) -> list[Record]:
    return list(islice(records, HEADER_SEARCH_ROWS))


def find_header(top: Sequence[Record], key_column: str) -> tuple[int, int]:
    """Return the header's position below any title, and how well it names the questions.

    That is 2 for `key_column`, 1 for another tool's name for it, and 0 for neither.
    """
    widths = [len(filled_cells(cells)) for _, cells in top]
    for strength, keys in ((2, {plain_name(key_column)}), (1, key_names(key_column))):
        named = []
        for position, (_, cells) in enumerate(top):
            names = set(map(plain_name, filled_cells(cells)))
            # "question" can be a value too, under a header that calls the questions otherwise.
            below_header = 1 < len(names) <= max(widths[:position], default=0)
            if keys & names and (not below_header or len(names & USUAL_NAMES) > 1):
                named.append(position)
        if named:
            return max(named, key=widths.__getitem__), strength
    wide = (position for position, width in enumerate(widths) if 2 * width > max(widths))
    return next(wide, 0), 0


def named_rows(file: str, unit: str, records: Iterator[Record]) -> Iterator[PlacedRow]:
    number, header = next(records, (0, []))
    names = [str(cell).strip() for cell in header]
    if repeated := [name for name, count in Counter(names).items() if name and count > 1]:
        raise HalluscopeError(
            f"{file}, {unit} {number}: two columns are named {repeated[0]!r}. Rename one."
        )
    plain = [plain_name(name) for name in names if name]
    for number, cells in records:
        if cells and isinstance(cells[0], BadRow):
            yield f"{unit} {number}", cells[0]
            continue
        filled = filled_cells(cells)
        # Files joined end to end repeat their header.
        if len(filled) == len(plain) and all(plain_name(cell[:200]) in plain for cell in filled):
            again = list(map(plain_name, filled))
            if again == plain:
                continue
            if sorted(again) == sorted(plain):
                raise HalluscopeError(
                    f"{file}, {unit} {number}: the header comes again in another order. "
                    "Give every part of the file the same columns."
                )
        pairs = zip(names, chain(cells, repeat("")), strict=False)
        row = {name: None if cell == "" else cell for name, cell in pairs if name}
        yield f"{unit} {number}", row
