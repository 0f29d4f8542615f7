"""References that a spreadsheet has written in its own way, so that no answer would match."""

import re
from collections.abc import Callable
from dataclasses import replace
from datetime import date, timedelta

from halluscope.data.record import Example
from halluscope.errors import HalluscopeError

# Excel counts days from here. Those with five digits are from 1927 to 2173.
EPOCH = date(1899, 12, 30)
_SERIAL = re.compile(r"([1-9]\d{4})(\.\d+)?")
_ASKS_FOR_DATE = re.compile(
    r"\bwhen(['’]s| (is|are|was|were|do|does|did|will|has|have|had|must|should|can))\b"
    r"|\bwhen\W*$|\b(date|birthday|birthdate|deadline)\b|\b(what|which) day\b|कब|तारीख",
    re.IGNORECASE,
)
_LOST = {
    re.compile(r"-?\d[.,]\d{5}E\+(1[1-9])"): "a long number that has lost digits",
    re.compile(
        r"\d\d-(Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)"
    ): "a value taken for a date",
    re.compile(r"#(N/A|(NAME|NULL|NUM|REF|VALUE|DIV/0|SPILL)[?!])"): "a failed formula",
}
_DECIMAL_COMMA = re.compile(r"-?(\d+,(\d\d?|\d{4,})|(0|\d{4,}),\d+|\d{1,3}(\.\d{3})+,\d+)( ?%)?")
_GROUPED_BY_POINTS = re.compile(r"-?[1-9]\d{0,2}(\.\d{3}){2,}")
_THREE_DIGITS = re.compile(r"(-?[1-9]\d{0,2})[.,](\d{3})")


def with_sheet_references(row: Example, has_semicolons: Callable[[], bool]) -> Example:
    """Add each number that has a decimal comma as it is usually written. Refuse what is ambiguous.

    Semicolons divide the cells where a comma is the decimal sign, and a point may group digits.
    """
    numbers = []
    for text in row.reference:
        for pattern, cause in _LOST.items():
            if pattern.fullmatch(text):
                raise HalluscopeError(
                    f"the reference {text!r} is how a spreadsheet saves {cause}. Format the column "
                    "as Text, and type it again."
                )
        if (serial := _SERIAL.fullmatch(text)) and _ASKS_FOR_DATE.search(row.question):
            raise HalluscopeError(
                f"the reference {text!r} may be a spreadsheet's number for a date. Write "
                f"{EPOCH + timedelta(int(serial[1]))} if it is, or else add its unit."
            )
        if (parts := _THREE_DIGITS.fullmatch(text)) and has_semicolons():
            raise HalluscopeError(
                f"in a file with semicolons, the reference {text!r} could be two numbers. Write "
                f"{parts[1]}{parts[2]} or {parts[1]}.{parts[2]}0."
            )
        is_grouped = _GROUPED_BY_POINTS.fullmatch(text) and has_semicolons()
        if is_grouped or _DECIMAL_COMMA.fullmatch(text):
            numbers.append(text.replace(".", "").replace(",", "."))
    # The text stays too, since "3,14" may be a list.
    return (
        replace(row, reference=tuple(dict.fromkeys((*row.reference, *numbers)))) if numbers else row
    )
