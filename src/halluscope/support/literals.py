"""Whether an answer's numbers, names and identifiers occur in a text, in any spelling."""

import calendar
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal, NamedTuple

import regex

from halluscope.data.words import FUNCTION_WORDS, words
from halluscope.support.evidence import STEM

# The words on each side of a number that count as its context.
REACH = 12

_SCALES = {"k": "thousand", "m": "million", "mn": "million", "bn": "billion", "b": "billion"}
_SHORT_SCALE = regex.compile(r"(?i)(?<=\p{Sc} ?[\d.,]{1,12})(k|mn?|bn?)\b|(?<=\d)(k|bn)\b")
_NUMBER_WORD = (
    r"(?:two|three|four|five|six|seven|eight|nine|ten|eleven|twelve|(?:thir|four|fif|six|seven"
    r"|eigh|nine)teen|(?:twen|thir|for|fif|six|seven|eigh|nine)ty)"
)
_GOES_ON = rf"(?:[ -](?:and )?(?:one|{_NUMBER_WORD})\b| (?:hundred|thousand|million|billion)\b)"
_LITERAL = regex.compile(
    r"(?P<identifier>--\w[\w-]*|\b\p{L}\w*_\w+|\b\p{L}\w+(?=\()|(?<=\w\.)\p{L}\w+|\b\p{L}\w*(?==))"
    r"|(?P<number>\d(?:[\d,.]*\d)?(?i:k\b|mn?\b|bn?\b| (?:hundred|thousand|million|billion)\b)?"
    rf"|(?i:\b(?:{_NUMBER_WORD}|(?:one|a)(?= (?:hundred|thousand|million)))\b{_GOES_ON}*))"
    r"|(?P<name>(?<=[\w,;(] *)\b\p{Lu}\p{L}+)"
)
_DATE = regex.compile(r"\b\d{4}[-/](\d\d?)[-/]\d|\b(\d\d?)[./](\d\d?)[./]\d\d")
_HOUR = regex.compile(r"(?i)(?<![\d:])(\d\d?)(?::\d|(?= ?[ap]\.?m\b))")
_WORDED = {"once": "1", "twice": "2", "dozen": "12", "noon": "12", "fortnight": "2", "half": "30"}


@dataclass(frozen=True)
class Mention:
    start: int
    end: int
    kind: Literal["identifier", "number", "name"]
    spellings: tuple[frozenset[str], ...]
    """A text has it if it has all the words of one of these."""

    def is_in(self, known: frozenset[str]) -> bool:
        return any(spelling <= known for spelling in self.spellings)


def mentions_in(text: str) -> Iterator[Mention]:
    for match in _LITERAL.finditer(text):
        forms = [[match[0].casefold()]] if match["identifier"] else [words(match[0])]
        if match["number"]:
            # The unit of "5m" may be metres, and the "00" of "9:00" says nothing.
            scaled = words(_SHORT_SCALE.sub(_scale, f"${match[0]}"))
            forms = [[w for w in form if w[-1].isdigit() and w != "0"] for form in (*forms, scaled)]
        yield Mention(match.start(), match.end(), match.lastgroup, tuple(map(frozenset, forms)))


@lru_cache(maxsize=64)
def spellings_of(text: str) -> frozenset[str]:
    """Return a text's words, with those that its dates, times and amounts could be written in."""
    known = {*words(text), *words(_SHORT_SCALE.sub(_scale, text))}
    known |= set(regex.findall(r"--[\w-]+|\w+", text.casefold()))
    known |= {word.lstrip("-") for word in known} | {f"{word}s" for word in known if word.isalpha()}
    known |= {word[2:].ljust(2, "0") for word in known if regex.fullmatch(r"0\.\d\d?", word)}
    known |= {_WORDED[word] for word in known & _WORDED.keys()}
    for month in (int(n) for groups in _DATE.findall(text) for n in groups if 0 < int(n or 0) < 13):
        known |= {calendar.month_name[month].casefold(), calendar.month_abbr[month].casefold()}
    known |= {str(n) for n in range(1, 13) if calendar.month_name[n].casefold() in known}
    hours = list(map(int, _HOUR.findall(text)))
    return frozenset(known | {str((hour + 12) % 24 or 12) for hour in hours})


def _scale(match: regex.Match[str]) -> str:
    return f" {_SCALES[match[0].casefold()]}"


class Quantity(NamedTuple):
    """A number with the words around it, which say what it counts."""

    value: str
    unit: str
    context: dict[str, float]
    """Stems, weighed by how near they stand."""


def quantities_in(text: str) -> Iterator[Quantity]:
    terms = [word for word in words(text) if word not in FUNCTION_WORDS]
    for place, value in enumerate(terms):
        if value[-1].isdigit():
            near = range(max(place - REACH, 0), min(place + REACH + 1, len(terms)))
            others = sorted((i for i in near if terms[i] != value), key=lambda i: -abs(i - place))
            context = {terms[i][:STEM]: abs(i - place) ** -0.5 for i in others}
            unit = "".join(word[:4] for word in terms[place + 1 : place + 2] if word.isalpha())
            yield Quantity(value.lstrip("-"), unit, context)
