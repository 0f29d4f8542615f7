"""Compare an answer with a reference that is a date or a year. dateparser reads each date."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime
from functools import cache, lru_cache
from typing import TYPE_CHECKING, NamedTuple

import regex

from halluscope.data.numerals import in_digits
from halluscope.data.words import fold, without_asides
from halluscope.labels.rules.agreement import Agreement
from halluscope.labels.rules.clauses import Question, split_clauses
from halluscope.labels.rules.stance import Found, agreement, in_text

if TYPE_CHECKING:
    from dateparser.date import DateDataParser

LANGUAGES = ("en", "hi", "mr", "gu", "de", "fr", "es", "zh")
_ASKS_WHEN = regex.compile(r"(?i)\b(?:when|year|date)\b|कब|वर्ष|साल")
_FRAME = regex.compile(r"(?i)(?:(?:on|in|the|\w{3,6}day|mon|tue|wed|thu|fri|sat|sun)\b|[ ,.])*")
_DAY = r"[0-3]?[0-9](?:st|nd|rd|th|er)?(?![0-9])"
_YEAR = r"[12][0-9]{3}(?![0-9]|,[0-9]{3}|s\b)"
_TIME = r"(?:[ T][0-9]{1,2}:[0-9]{2}(?::[0-9.]{2,9})?(?: ?[AP]M|Z|[+-][0-9:]{4,5})?)?"


class Date(NamedTuple):
    """Any part may be missing. A year under 100 was written with two digits."""

    year: int | None
    month: int | None = None
    day: int | None = None


Readings = frozenset[Date]  # two of them where the order of day and month is open


def as_date(reference: str, question: Question) -> Readings | None:
    """Read a reference as a date. A bare year is a date only if the question asks for one."""
    if not regex.search(r"\d", reference):
        return None
    text = in_digits(fold(without_asides(reference)))
    dates = list(find_dates(text))
    if len(dates) != 1:
        return None
    start, end, readings = dates[0]
    is_year = all(date.month is None for date in readings)
    if not _FRAME.fullmatch(text[:start] + text[end:]):
        return None
    return None if is_year and not _ASKS_WHEN.search(question.text) else readings


def compare_dates(text: str, question: Question, reference: str) -> Agreement | None:
    """Compare the answer's dates with the reference.

    None if the reference is no date, or the answer states none.
    """
    if (wanted := as_date(reference, question)) is None:
        return None
    clauses = split_clauses(in_digits(fold(text)))
    mentions = [m for clause in clauses for m in in_text(clause, find_dates(clause.text))]
    asked = {readings for *_, readings in find_dates(in_digits(fold(question.text)))}
    mentions = [m for m in mentions if not asked.issuperset(m.values) or wanted in m.values]

    def compare(given: Readings) -> Agreement:
        agreements = [_compare(one, other, question) for one in wanted for other in given]
        is_open = min(agreements) < Agreement.UNCLEAR < max(agreements) and given != wanted
        return max(agreements).weakened() if is_open else max(agreements)

    # Either end of "1914-1918" may be what was asked for.
    mentions = [
        m if m.either else replace(m, values=tuple(sorted(m.values, key=compare, reverse=True)))
        for m in mentions
    ]
    return agreement(mentions, question, compare)


def _compare(wanted: Date, given: Date, question: Question) -> Agreement:
    if wanted.year is not None and given.year is not None and min(wanted.year, given.year) < 100:
        wanted, given = (
            wanted._replace(year=wanted.year % 100),
            given._replace(year=given.year % 100),
        )
    pairs = [(a, b) for a, b in zip(wanted, given, strict=True) if a is not None]
    shared = [(a, b) for a, b in pairs if b is not None]
    if not shared:
        return Agreement.LIKELY_WRONG
    if any(a != b for a, b in shared):
        return Agreement.WRONG
    if len(shared) == len(pairs):
        return Agreement.RIGHT
    return Agreement.LIKELY_RIGHT


def find_dates(text: str) -> Iterator[Found[Readings]]:
    """Find dates in folded text whose numbers are in digits."""
    for match in _pattern().finditer(text):
        if match["year"]:
            yield match.start(), match.end(), frozenset([Date(int(match["year"]))])
        elif readings := _readings(match["date"]):
            yield match.start(), match.end(), readings


@cache
def _pattern() -> regex.Pattern[str]:
    from babel.dates import get_month_names

    names = [get_month_names("wide", locale=language) for language in LANGUAGES[:-1]]
    names.append(get_month_names("abbreviated", locale="en"))
    months = {fold(name) for table in names for name in table.values()} | {"sept", "सितम्बर"}
    month = r"\L<months>\b\.?"
    return regex.compile(
        r"(?i)(?<![0-9]|[0-9][.,/]|\p{Sc})(?:(?P<date>"
        r"[12][0-9]{3}(?P<mark>[-/.])[01]?[0-9](?P=mark)[0-3]?[0-9]"
        rf"|[0-3]?[0-9](?P<mark>[-/.]) ?[0-3]?[0-9](?P=mark) ?(?:{_YEAR}|[0-9]{{2}})"
        rf"|{_DAY}(?P<mark>[-/]){month}(?P=mark)(?:{_YEAR}|[0-9]{{2}})"
        rf"|{_DAY}(?:\.| day of| of| de)? ?{month}(?:(?:,| de| of|,? in)? {_YEAR})?"
        rf"|\b{month} (?:the )?{_DAY}(?:(?: ?,| of|,? in)? ?{_YEAR})?"
        rf"|\b{month}(?:,| of)? {_YEAR}"
        rf"|[01]?[0-9]/{_YEAR}|^{_YEAR}-(?:0[1-9]|1[0-2])\.?$"
        r"|[12][0-9]{3}年[01]?[0-9]月(?:[0-3]?[0-9]日)?"
        rf")(?![0-9]){_TIME}|(?P<year>{_YEAR}))",
        months=sorted(months),
    )


@lru_cache(maxsize=4096)
def _readings(text: str) -> Readings:
    text = regex.sub(r"(?i)\b(?:the|day|of|in) ", "", text)
    if regex.match(r"[0-9]{4}", text):
        orders = ["YMD"]
    elif regex.fullmatch(r"[0-9]+/[0-9]{4}", text):
        orders = ["MDY"]
    elif regex.fullmatch(r"[0-9/ -]+", text):
        orders = ["DMY", "MDY"]
    else:
        # With full stops the day comes first wherever dates are written so.
        orders = ["DMY" if text[0].isdigit() else "MDY"]
    return frozenset(date for order in orders if (date := _read(text, order)))


def _read(text: str, order: str) -> Date | None:
    """Parse one date. dateparser fills in the parts that are missing, so those differ between two
    base dates.
    """
    early, late = (_parser(order, late).get_date_data(text).date_obj for late in (False, True))
    if early is None or late is None:
        return None
    year = early.year if str(early.year) in text else None
    if year is None and early.year == late.year:
        year = early.year % 100
    return Date(year, early.month, early.day if early.day == late.day else None)


@cache
def _parser(order: str, late: bool) -> "DateDataParser":
    from dateparser.date import DateDataParser

    settings = {
        "DATE_ORDER": order,
        "PARSERS": ["absolute-time"],
        "RELATIVE_BASE": datetime(2404 if late else 2400, 1, 1),
        "PREFER_DAY_OF_MONTH": "last" if late else "first",
    }
    return DateDataParser(languages=list(LANGUAGES), use_given_order=True, settings=settings)
