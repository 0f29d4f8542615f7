"""Text in any script as a list of words, so that two spellings of one answer are equal."""

import unicodedata
from collections.abc import Iterator, Sequence
from functools import lru_cache

import regex

from halluscope.data.numerals import NUMBER, canonical_numerals, in_digits

Words = list[str]

# Accents on Latin and Greek letters, invisible characters, and the optional Indic nukta.
# Other marks are vowels, and stay.
_IGNORED = regex.compile(r"(?<=[\p{Latin}\p{Greek}])\p{Mn}+|(?!\u200b)\p{Cf}|[\u093c\u0abc]")
_VARIANTS = str.maketrans(
    dict(zip("øØłŁđĐðÐıħĦँ’‘ʼʻ`−", "oOlLdDdDihHं'''''-", strict=True))
    | {"æ": "ae", "Æ": "Ae", "œ": "oe", "Œ": "Oe", "&": " and ", "%": " percent "}
)
# Normalising would make 2½ into 21/2, and 10³ into 103.
_RAISED = regex.compile(r"(?<![⁰¹²³⁴-⁹⁻])(?=[⁰¹²³⁴-⁹⁻])")
_FRACTION = regex.compile(r"(?<=\d)(?=[¼-¾⅐-⅞])")
_DIGIT = regex.compile(r"[^\D0-9]")
_INITIALS = regex.compile(r"(?<![\w.'])(?:[a-z](?:\.[a-z]\b)+|[a-z](?:\. [a-z](?=\.))+)")
_INNER_APOSTROPHE = regex.compile(r"(?<=\p{L})'(?!s\b)(?=\p{L})")
# Marathi and Gujarati write "in" as part of the noun.
_LOCATIVE = regex.compile(r"(?<=\w)(मध्ये|માં)\b")
# Scripts in which spaces do not mark where a name ends. Each character counts as a word.
UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}ー\p{Hangul}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]"
_WORD = regex.compile(
    rf"{NUMBER}|[{UNSPACED}&&\p{{L}}]\p{{M}}*|\b[a-g](?:\+\+|#)"
    rf"|[\p{{L}}--{UNSPACED}][[\p{{L}}\p{{M}}]--{UNSPACED}]*",
    regex.VERSION1,
)

_ASIDE = regex.compile(r" \([^()]*\)")
_ACRONYM_ASIDE = regex.compile(r" \(([A-Z]{3,})\)")
_LEAD_IN = regex.compile(r"^(?:(?:in|on|at|about|around|approximately) )+")
_COMMON_NOUN = regex.compile(r"\b[a-z]{4,}$")
_ABBREVIATED = {"saint": "st", "mount": "mt", "doctor": "dr", "junior": "jr"}
# Numerals of monarchs and wars. "I", "V" and "X" are more often letters.
_ABBREVIATED |= {"ii": "2", "iii": "3", "iv": "4", "vi": "6", "vii": "7", "viii": "8", "ix": "9"}
_BRITISH = regex.compile(r"(?<=sul)ph|(?<=[a-z]{3})(?:our|is(?=e|at))|(?<=[tb])re(?=s?$)|ae(?=mo)")
_AMERICAN = {"ph": "f", "our": "or", "is": "iz", "re": "er", "ae": "e"}
_IRREGULAR = {"wrote": "write", "written": "write", "sang": "sing", "sung": "sing", "won": "win"}
_IRREGULAR |= {"began": "begin", "made": "make", "built": "build", "led": "lead", "sank": "sink"}
_ENDING = regex.compile(r"(?<=[a-z]{3})(?:ies|ied|ing|ed|es|(?<!s)s|e|y)$")

FUNCTION_WORDS = frozenset(
    """a an the of in on at to for from by with as and or is are was were be been s it its this that
    there do does did has have had which what who whom whose when where why how
    है हैं था थी थे का की के को में से पर ने और यह वह क्या कौन किस आहे मध्ये છે માં""".split()  # noqa: SIM905
)


def fold(text: str) -> str:
    """Fold text to one form for accents, digits and quotation marks.

    Case and punctuation are kept.
    """
    if not text.isascii():
        text = _FRACTION.sub(" ", _RAISED.sub("^", text))
        text = _IGNORED.sub("", unicodedata.normalize("NFKD", text))
        text = _DIGIT.sub(
            lambda digit: str(unicodedata.digit(digit[0], 0)), unicodedata.normalize("NFC", text)
        )
    return text.translate(_VARIANTS)


def words(text: str) -> Words:
    """Return lower-case words without punctuation or "the", with numbers in one form."""
    text = _INITIALS.sub(lambda match: match[0].replace(" ", "").replace(".", ""), lower(text))
    text = _LOCATIVE.sub(r" \1", _INNER_APOSTROPHE.sub("", text))
    tokens = canonical_numerals(_WORD.findall(in_digits(text)))
    return [_ABBREVIATED.get(word, word) for word in tokens if word != "the"] or tokens


def lower(text: str) -> str:
    return fold(text).casefold()


def phrase(text: str) -> Words:
    """Return the words to look for.

    Only a leading "a" is an article: "vitamin A" needs its letter.
    """
    tokens = words(text)
    return tokens[1:] if len(tokens) > 1 and tokens[0] in ("a", "an") else tokens


def without_asides(text: str) -> str:
    return _ASIDE.sub("", text)


def aliases(reference: str) -> list[Words]:
    """Return the reference's phrase, and the shorter ones that give the same answer."""
    # Capitals mark a name, which keeps its preposition ("In Bruges") and its s ("Williams").
    core = _LEAD_IN.sub("", without_asides(reference).strip())
    forms = [reference, core, *_ACRONYM_ASIDE.findall(reference)]
    if noun := _COMMON_NOUN.search(core):
        forms.append(core[:-1] if noun[0].endswith("s") else f"{core}s")
    return [spelling for form in dict.fromkeys(forms) if (spelling := phrase(form))]


@lru_cache(maxsize=65536)
def stem(word: str) -> str:
    """Return an English word less its inflection and in one spelling: "coloured" meets "color"."""
    return _ENDING.sub(
        "", _BRITISH.sub(lambda match: _AMERICAN[match[0]], _IRREGULAR.get(word, word))
    )


def content(text: Sequence[str]) -> set[str]:
    return set(text) - FUNCTION_WORDS


def find(wanted: Sequence[str], text: Sequence[str]) -> Iterator[int]:
    """Yield where each occurrence of `wanted` starts, in words, without overlaps and in linear
    time.
    """
    if not wanted:
        return
    needle, haystack = f" {' '.join(wanted)} ", f" {' '.join(text)} "
    start = counted = index = 0
    while (start := haystack.find(needle, start)) >= 0:
        index += haystack.count(" ", counted, start)
        yield index
        counted = start
        start += len(needle) - 1


def contains(wanted: Sequence[str], text: Sequence[str]) -> bool:
    return next(find(wanted, text), None) is not None
