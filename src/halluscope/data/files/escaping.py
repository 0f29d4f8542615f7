"""Text that stays text in a spreadsheet, for files that go out for review and come back."""

import re
from collections.abc import Mapping
from typing import Any

REVIEW_COLUMNS = ("id", "image", "question", "reference", "response", "outcome")

# Where an apostrophe keeps a spreadsheet from reading a formula, number, date or truth value.
_NEEDS_GUARD = re.compile(
    r"""
    \A(?= [^\w/] | [\d_] | (?:true|false)\s*\Z
        | (?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*[\s./-]*\d )
    # Where the list separator is not a comma, Excel starts new cells within a text.
    | (?<=[;\t\r\n])(?=[ "]*[=+\-@'])
    """,
    re.IGNORECASE | re.VERBOSE,
)
_GUARD = re.compile(r"(?:\A|(?<=[;\t\r\n]))'")


def guarded(text: str) -> str:
    return _NEEDS_GUARD.sub("'", text)


def unguarded(cell: str) -> str:
    return _GUARD.sub("", cell)


def as_exported(raw: Mapping[str, Any]) -> Mapping[str, Any]:
    """Remove the formula guards from a row.

    Only a file written for review has guards. In any other, "'Tis" keeps its apostrophe.
    """
    if not raw.keys() >= set(REVIEW_COLUMNS):
        return raw
    return {name: unguarded(cell) if type(cell) is str else cell for name, cell in raw.items()}
