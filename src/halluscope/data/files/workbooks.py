"""Excel workbooks, with each cell as the text that it shows.

openpyxl reads them. pandas and calamine give no number formats, so they read 50% as 0.5 and 007
as 7, and they show a failed formula as an empty cell.
"""

import logging
import re
from collections.abc import Iterator
from contextlib import closing
from datetime import date, datetime, time, timedelta
from itertools import islice
from typing import IO, Any
from xml.etree import ElementTree
from zipfile import BadZipFile, ZipFile

from halluscope.data.files.headers import (
    PlacedRow,
    Record,
    filled_cells,
    find_header,
    named_rows,
    top_records,
)
from halluscope.data.files.lines import DataFile
from halluscope.data.values import FailedFormula, PartialDate, spell_number
from halluscope.errors import HalluscopeError

logger = logging.getLogger(__name__)

MAX_WORKBOOK_BYTES = 1024**3


def read_workbook(file: DataFile, key_column: str) -> Iterator[PlacedRow]:
    """Read the first sheet that has `key_column`, or else the first sheet. Hidden ones are last."""
    from openpyxl.reader.excel import ExcelReader

    try:
        with ZipFile(file.path) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_WORKBOOK_BYTES:
                raise HalluscopeError(f"{file} is over 1 GiB unpacked. Save it as CSV UTF-8.")
        reader = ExcelReader(file.path, read_only=True, data_only=True)
        reader.read()
    except (BadZipFile, KeyError, SyntaxError) as error:
        raise HalluscopeError(
            f"{file} is not an Excel workbook, or has a password. Save it again as .xlsx."
        ) from error
    with closing(reader.wb) as workbook:
        sheets = sorted(workbook.worksheets, key=lambda sheet: sheet.sheet_state != "visible")
        headers = {
            sheet: find_header(top_records(_sheet_records(sheet)), key_column) for sheet in sheets
        }
        best = max(strength for _, strength in headers.values())
        sheet, *others = [s for s in sheets if headers[s][1] == best] if best else sheets[:1]
        if others:
            logger.warning(
                "%s: only the sheet %r is read, not %s. Put all the rows on one sheet.",
                file,
                sheet.title,
                ", ".join(repr(other.title) for other in others),
            )
        records = islice(_sheet_records(sheet), headers[sheet][0], None)
        parts = {entry.name: link.target for entry, link in reader.parser.find_sheets()}
        with reader.archive.open(parts[sheet.title]) as xml:
            yield from named_rows(file, "row", _completed(xml, records))


def _sheet_records(sheet: Any) -> Iterator[Record]:
    # Some writers store a wrong size for the sheet, which would cut rows off.
    sheet.reset_dimensions()
    for number, row in enumerate(sheet.iter_rows(), 1):
        cells = [_shown(cell) for cell in row]
        if filled_cells(cells):
            yield number, cells


def _shown(cell: Any) -> Any:
    """Return a cell as Excel shows it.

    Excel stores a typed 50% as 0.5, and shows 7 as 007, by way of the cell's format.
    """
    value = cell.value
    if value is None:
        return ""
    if cell.data_type == "e":
        return FailedFormula(value)
    if isinstance(value, datetime) and not set(cell.number_format.lower()) >= {"d", "y"}:
        return PartialDate.combine(value, value.time())
    if isinstance(value, date | time | timedelta):
        return value
    if isinstance(value, bool | str):
        # A carriage return is stored under this name.
        return str(value).replace("_x000D_", "\r")
    if cell.number_format.endswith(("0%", "#%")):
        return spell_number(f"{value * 100:.15g}") + "%"
    if isinstance(value, int) and re.fullmatch("0+", cell.number_format):
        return str(value).zfill(len(cell.number_format))
    return spell_number(f"{value:.15g}") if isinstance(value, float) else str(value)


def _completed(xml: IO[bytes], records: Iterator[Record]) -> Iterator[Record]:
    """Repeat a merged cell in each row that it spans, and mark formulas that were never run."""
    yield from islice(records, 1)
    merges, uncalculated = _layout(xml)
    spanning: dict[int, tuple[int, Any]] = {}
    for number, cells in records:
        row = dict(enumerate(cells)) | uncalculated.get(number, {})
        for column, last in merges.get(number, {}).items():
            spanning[column] = last, row.get(column, "")
        row |= {column: value for column, (last, value) in spanning.items() if number <= last}
        yield number, [row.get(column, "") for column in range(max(row) + 1)]


def _layout(xml: IO[bytes]) -> tuple[dict[int, dict[int, int]], dict[int, dict[int, str]]]:
    """Return, by row and column: the last row of each merged cell, and each formula without a
    result.

    openpyxl shows both as empty cells, unless it holds the whole workbook in memory, twice.
    """
    from openpyxl.utils import range_boundaries

    merges: dict[int, dict[int, int]] = {}
    uncalculated: dict[int, dict[int, str]] = {}
    for _, element in ElementTree.iterparse(xml):
        if element.tag.endswith("}mergeCell"):
            column, row, _, last = range_boundaries(element.get("ref"))
            merges.setdefault(row, {})[column - 1] = last
        elif element.tag.endswith("}c") and len(element) and element[0].tag.endswith("}f"):
            if element.get("r") and element.get("t") != "str" and not element.findtext("{*}v"):
                column, row, _, _ = range_boundaries(element.get("r"))
                formula = FailedFormula(f"={element[0].text or ''}")
                uncalculated.setdefault(row, {})[column - 1] = formula
        elif element.tag.endswith("}row"):
            element.clear()
    return merges, uncalculated
