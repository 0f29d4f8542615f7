"""Where sentences end, by Wikimedia's sentencex and the Indic abbreviations that it lacks."""

from itertools import accumulate, pairwise

import regex
import sentencex

_SYLLABLE = r"(?:(?=[\p{Devanagari}\p{Gujarati}])\p{L}\p{M}*)"
_TITLES = "डॉ|डाॅ|डा|प्रो|प्रा|श्री|पं|स्व|कु|रु|ડૉ|ડો|પ્રો|શ્રી|રૂ"
_ABBREVIATION = rf"(?:{_TITLES})\.|(?:{_SYLLABLE}\.){{2,}}|{_SYLLABLE}\.(?={_SYLLABLE}\.)"
# Marathi initials are any one syllable. Hindi and Gujarati end sentences with such words (है, છે).
_MARATHI_ABBREVIATION = rf"{_ABBREVIATION}|{_SYLLABLE}\."
_LIST_NUMBER = r"(?m:^)\d{1,2}\."
# sentencex panics on a wide space before a full stop. Swapping one for one keeps the offsets.
_UNUSUAL_SPACE = regex.compile(r"[^\S \n]")


def _ending_in(abbreviation: str) -> regex.Pattern[str]:
    return regex.compile(rf"(?<=(?<![\p{{L}}\p{{M}}])(?:{abbreviation})|{_LIST_NUMBER}(?= ))")


_FALSE_END = _ending_in(_ABBREVIATION)
_MARATHI_FALSE_END = _ending_in(_MARATHI_ABBREVIATION)


def sentence_ends(text: str, language: str = "en") -> list[int]:
    """Return the offset just past each sentence's last visible character.

    The last may be unfinished.
    """
    false_end = _MARATHI_FALSE_END if language == "mr" else _FALSE_END
    pieces = sentencex.segment(language, _UNUSUAL_SPACE.sub(" ", text))
    ends = [
        stop - len(piece) + len(piece.rstrip())
        for piece, stop in zip(pieces, accumulate(map(len, pieces)), strict=True)
        if piece.strip()
    ]
    return [end for end in ends[:-1] if not false_end.match(text, end)] + ends[-1:]


def split_sentences(text: str, language: str = "en") -> list[str]:
    """Return the sentences of `text`, without the space around them."""
    bounds = pairwise([0, *sentence_ends(text, language)])
    return [text[start:end].strip() for start, end in bounds]
