"""One way to write each number."""

import regex
from text_to_num import alpha2digit

# A hyphen is a minus sign only where it cannot be joining two things, as in "1914-18".
SIGN = r"(?:(?<![\w)\]-])-)?"
UNSIGNED = (
    r"(?:(?:[0-9]{1,3}(?:,[0-9]{2}){0,8}(?:,[0-9]{3})+(?![0-9])|[0-9]+)(?:\.[0-9]+)?"
    r"|(?<![\w.])\.[0-9]+)"
)
NUMBER = rf"{SIGN}{UNSIGNED}(?:(?:st|nd|rd|th)\b)?"
ZEROS = {"hundred": 2, "thousand": 3, "lakh": 5, "million": 6, "crore": 7, "billion": 9}
ZEROS |= {"trillion": 12, "सौ": 2, "हजार": 3, "लाख": 5, "करोड": 7, "હજાર": 3, "લાખ": 5, "કરોડ": 7}
_PARTS = regex.compile(r"(-?)([0-9,]*)(?:\.([0-9]+))?[a-z]*")

# text2num takes quadratic time, so it is given only short runs of the words that it knows.
_SMALL = (
    r"(?:zero|one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve|first|second|third"
    r"|(?:thir|four|fif|six|seven|eigh|nine)teen|(?:twen|thir|for|fif|six|seven|eigh|nine)t(?:y|ie)"
    r"|(?:fif|eigh|nin|twelf)(?=th))(?:th)?\b"
)
_LARGE = r"(?:hundred|thousand|million|billion)(?:th)?\b"
_SPELT = regex.compile(
    r"\b(?!one (?:of|another)\b|(?<=\b(?:no|this|that|which|the|each|any) )one\b(?! [htmb]\w{5})"
    r"|(?<=(?:\d|\bper|\bone|\ba) )second\b)"
    rf"(?:{_SMALL}|a(?= {_LARGE}))"
    rf"(?:(?:[ -]|(?<={_LARGE})(?: and |, )| point )(?!(?<=one )second)(?:{_SMALL}"
    rf"|{_LARGE})){{0,30}}",
    regex.IGNORECASE,
)
_SPOKEN_YEAR = regex.compile(r"(1[1-9]|20) ([1-9][0-9])")
# text2num knows none of these languages.
_INDIC = {
    word: str(value)
    for line in (
        "शून्य एक दो तीन चार पांच छह सात आठ नौ दस ग्यारह बारह",
        "शून्य एक दोन तीन चार पाच सहा सात आठ नऊ दहा",
        "શૂન્ય એક બે ત્રણ ચાર પાંચ છ સાત આઠ નવ દસ",
    )
    for value, word in enumerate(line.split())
}
_INDIC_WORD = regex.compile(r"\b\L<words>\b", words=list(_INDIC))


def in_digits(text: str) -> str:
    """Return the text with each number that it spells out written in digits."""
    text = _SPELT.sub(lambda match: _digits(match[0].casefold()), text)
    return text if text.isascii() else _INDIC_WORD.sub(lambda match: _INDIC[match[0]], text)


def _digits(spelt: str) -> str:
    digits = alpha2digit(regex.sub(r"^a\b", "one", spelt).replace(",", ""), "en", 0)
    year = _SPOKEN_YEAR.fullmatch(digits)
    return year[1] + year[2] if year else digits


def canonical_numerals(tokens: list[str]) -> list[str]:
    """Return each number as plain digits, with any "million" after it taken in."""
    result: list[str] = []
    for token in tokens:
        if token in ZEROS and result and is_number(result[-1]):
            result[-1] = _plain(result[-1], ZEROS[token])
        else:
            result.append(_plain(token) if is_number(token) else token)
    return result


def is_number(token: str) -> bool:
    return token[:1] in tuple("0123456789-.")


def _plain(number: str, zeros: int = 0) -> str:
    """Write a number in plain digits.

    Done on the digits, because floats would make two long numbers equal.
    """
    sign, whole, fraction = _PARTS.findall(number)[0]
    whole = (whole.replace(",", "") + fraction[:zeros].ljust(zeros, "0")).lstrip("0") or "0"
    return f"{sign}{whole}.{fraction[zeros:].rstrip('0')}".rstrip(".")
