"""The numbers in a text, in any notation, each with the words that may be its unit."""

from collections.abc import Iterator
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction

import regex

from halluscope.data.numerals import SIGN, UNSIGNED, ZEROS, in_digits
from halluscope.labels.rules.numbers.units import CURRENCY_BEFORE
from halluscope.labels.rules.stance import Found

_SCALES = {word: 10**zeros for word, zeros in ZEROS.items()} | {"dozen": 12, "bn": 10**9}
_SUFFIXES = {"k": 10**3, "m": 10**6, "b": 10**9}
_PARTS = {"half": 2, "halve": 2, "quarter": 4, "third": 3, "fourth": 4, "fifth": 5, "sixth": 6}
_PARTS |= {"seventh": 7, "eighth": 8, "ninth": 9, "tenth": 10, "hundredth": 100, "thousandth": 1000}
_MOST_DIGITS = 100

# Applied in order, these leave only the notations that _AMOUNT reads.
_REWRITES = [
    (regex.compile(pattern, regex.IGNORECASE), replacement)
    for pattern, replacement in (
        (r"\{,\}|,\\!", ","),
        (r"\\[,;! ]|~(?=\D)", " "),
        (r"\^\{?\\circ\}?", "°"),
        (r"\\(?=\$| percent)|\\[()\[\]]|\\left|\\right", ""),
        (r"(?<![\w$])\$\$?([^$\s](?:[^$]{0,80}[^$\s])?)\$\$?(?![0-9])", r"\1"),
        (r"(?<=[0-9])(?=\\[dt]?frac)", " "),
        (r"\\[dt]?frac(?|\{(-?[0-9.]+)\}|([0-9]))(?|\{([0-9.]+)\}|([0-9]))", r"\1/\2"),
        (r"\\times|\\cdot|(?<=[0-9] ?)[x*·](?= ?[0-9])", "×"),
        (r"⁄", "/"),
        (r" ?× ?10\^[{(]?([-+]?[0-9]{1,2})(?![0-9^])[})]?", r"e\1"),
        (r"(?<![0-9.^])10\^[{(]?(-?[0-9]{1,2})(?![0-9^])[})]?", r"1e\1"),
        (r"(?<=(?<![0-9.,])[0-9]{1,3}(?:[ '][0-9]{3}){0,5})[ '](?=[0-9]{3}(?![0-9/]))", ","),
        (r"(?<![0-9.])[0-9]{1,3}(?:\.[0-9]{3}){2,}(?![0-9])", lambda m: m[0].replace(".", ",")),
        (r"(?<![0-9.,(])([0-9]+),([0-9]{1,2})(?![0-9]|,[0-9])", r"\1.\2"),
        (r"\bper cent\b", "percent"),
        (r"\bhalf (?:of )?an? ", "1/2 "),
        (r"(?<=/[0-9]{1,2}) of an? ", " "),
        (r"\ban? (?=dozen|lakh|crore|trillion)", "1 "),
        (r"(?<=^[^0-9]{0,80})\ban? (?=(?:hour|minute|day|week|month|year)(?:\W*$| and ))", "1 "),
        (r"^(?:about )?half\W*$", "1/2"),
        (r"^(?:none|nil|nothing)\W*$|(?<=\b(?:has|have|are|is|were) )(?:none|no(?= \p{L}))", "0"),
        (r"\btwice\b", "2 times"),
        (r"^once\W*$", "1"),
        (r"\b(?:negative|(?<![0-9] )minus) (?=\p{Sc}?[0-9])|(?<![0-9] ?)–(?=[0-9])", "-"),
        (r"([0-9.]+)( degrees?(?: \w+)?) below (?:0|freezing)", r"-\1\2"),
        (r"^([0-9]+) over (?=[0-9]+\W*$)", r"\1/"),
        (r"\b(?-i:(A\.?D\.?)) ([0-9]{1,4})\b", r"\2 \1"),
    )
]
_SPELT_FRACTION = regex.compile(
    r"(?i)\b(?P<and>and )?(?P<count>an?|one|two|three|four|five|six|seven|eight|nine)[ -]"
    r"(?P<part>\L<parts>)s?\b(?! (?:time|place|moon|one|season|term)\b)",
    parts=list(_PARTS),
)
_PLAIN = rf"{UNSIGNED}(?:[eE][-+]?[0-9]{{1,2}}(?![0-9]))?"
_AMOUNT = regex.compile(
    rf"(?<![\p{{Latin}}0-9^_/]|[0-9][.:]|\^\{{)(?P<sign>{SIGN})(?:(?P<money>{CURRENCY_BEFORE}) ?)?"
    r"(?P<sign>-)?(?:(?P<hour>[0-2]?[0-9])(?::(?P<minute>[0-5][0-9])(?::00)?(?![0-9:])"
    r"|(?= ?(?i:[ap]\.?m\b)))(?: ?(?i:(?P<half>[ap])\.?m\b))?"
    rf"|(?:(?P<whole>[0-9]+) (?=[0-9]+/))?(?P<number>{_PLAIN})(?:/(?P<under>{UNSIGNED}))?"
    r"(?P<ordinal>(?:st|nd|rd|th)\b)?"
    r"(?:[ -]?(?i:(?P<scale>\L<scales>))s?\b|(?P<suffix>[kKMB]|(?(money)[mb]|(?!)))\b(?!/))*)",
    scales=list(_SCALES),
)
_RANGE = regex.compile(r" ?(?:-|–|to) ?")
_ROMAN = regex.compile(r"(?=[IVXLC]{2}|[VX])(C{0,3})(XC|XL|L?X{0,3})(IX|IV|V?I{0,3})")
_ROMAN_DIGITS = {"I": 1, "V": 5, "X": 10, "L": 50, "C": 100}


@dataclass(frozen=True)
class Amount:
    value: Fraction
    step: Fraction = Fraction(0)
    """What the last digit written is worth. Zero for a fraction, which is exact."""
    unit: str = ""
    """The currency before it, or else the text after it."""
    upto: Fraction | None = None
    """The far end, if it is a range."""
    is_ordinal: bool = False


def plain_notation(text: str) -> str:
    """Return folded text with LaTeX, spelt numbers and other ways of grouping digits rewritten."""
    text = in_digits(_SPELT_FRACTION.sub(_fraction, text))
    for pattern, replacement in _REWRITES:
        text = pattern.sub(replacement, text)
    return str(roman) if (roman := roman_value(text.strip(" ."))) else text


def roman_value(text: str) -> int | None:
    if not _ROMAN.fullmatch(text):
        return None
    digits = [_ROMAN_DIGITS[letter] for letter in text]
    return sum(-d if d < later else d for d, later in zip(digits, [*digits[1:], 0], strict=True))


def _fraction(match: regex.Match[str]) -> str:
    count = "1" if match["count"].casefold() in ("a", "an") else in_digits(match["count"])
    return f"{count}/{_PARTS[match['part'].casefold()]}"


def find_amounts(text: str) -> Iterator[Found[Amount]]:
    """Find amounts in text from `plain_notation`."""
    matches = [match for match in _AMOUNT.finditer(text) if len(match[0]) <= _MOST_DIGITS]
    while matches:
        first = last = matches.pop(0)
        if (low := _value(first)) is None:
            continue
        upto = None
        between = text[first.end() : matches[0].start()] if matches else ""
        spans = between == " and " and text[: first.start()].casefold().endswith("between ")
        if (spans or (_RANGE.fullmatch(between) and between != " - ")) and "=" not in text:
            high = _value(matches[0]) or low
            if high > low:
                last, upto = matches.pop(0), high
                # In "2 to 3 million" the scale is that of both ends.
                low *= _scale(last) if _scale(first) == 1 and low * _scale(last) < high else 1
        step = Fraction(0)
        if first["number"] and not first["under"]:
            step = Fraction(10) ** int(_decimal(first["number"]).as_tuple().exponent) * _scale(
                first
            )
        after = text[last.end() : last.end() + 40].lstrip(" -")
        unit = "o'clock" if first["hour"] else first["money"] or after
        yield first.start(), last.end(), Amount(low, step, unit, upto, bool(first["ordinal"]))


def _decimal(digits: str) -> Decimal:
    return Decimal(digits.replace(",", ""))


def _scale(match: regex.Match[str]) -> int:
    scale = _SUFFIXES.get((match["suffix"] or "").casefold(), 1)
    for word in match.captures("scale"):
        scale *= _SCALES.get(word.casefold(), 1)
    return scale


def _value(match: regex.Match[str]) -> Fraction | None:
    if match["hour"]:
        hour, half = int(match["hour"]), (match["half"] or "").casefold()
        hour = hour % 12 + 12 * (half == "p") if half else hour
        return hour + Fraction(int(match["minute"] or 0), 60)
    under = Fraction(_decimal(match["under"] or "1"))
    if not under:
        return None
    value = int(match["whole"] or 0) + Fraction(_decimal(match["number"])) / under
    return value * _scale(match) * (-1 if any(match.captures("sign")) else 1)
