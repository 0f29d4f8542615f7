"""Text that claims nothing: empty, broken, looping, an echo, or in the wrong script."""

import unicodedata
from collections import Counter
from collections.abc import Sequence
from itertools import islice

import regex

from halluscope.data.record import Example
from halluscope.data.words import FUNCTION_WORDS, lower, words
from halluscope.labels.rules.mentions import restates

_WORD = regex.compile(r"[\p{L}\p{N}][\p{L}\p{M}\p{N}\p{Cf}]*")
_LETTER = regex.compile(r"[\p{L}\p{Mc}\p{Mn}]")
_SAME_WRITING = {"HIRAGANA": "CJK", "KATAKANA": "CJK", "KATAKANA-HIRAGANA": "CJK"}

# A loop is a stretch of text in which most runs of _RUN characters have occurred before. Stretches
# are short so that long prose never qualifies, and the tail is where greedy decoding gets stuck.
_RUN = 8
_STRETCH = 400
_TAIL = 32
_LONGEST_PHRASE = 8


def defect(text: str, references: Sequence[str] = ()) -> str | None:
    """Return why the text cannot count as an answer, or None.

    A reference may excuse its repetition.
    """
    if not text.strip():
        return "empty"
    # The token limit can cut the last character in two, which is no fault of the model.
    if "\ufffd" in text.strip().strip("\ufffd"):
        return "broken characters"
    if not _WORD.search(text):
        return "no words"
    if loops(text) and not any(map(loops, references)):
        return "loop"
    return None


def loops(text: str) -> bool:
    text = " ".join(_WORD.findall(lower(text)))
    stretches = [text[start : start + _STRETCH] for start in range(0, len(text), _STRETCH)]
    return any(map(_repetitive, [*stretches, text[-_TAIL:]]))


def _repetitive(text: str) -> bool:
    runs = [text[start : start + _RUN] for start in range(len(text) - _RUN + 1)]
    return len(runs) >= _RUN and len(set(runs)) <= len(runs) / 2


def wrong_script(text: str, expected: str) -> bool:
    """Whether most of the text is in scripts that `expected` hardly uses."""
    used, known = _scripts(text), _scripts(expected)
    familiar = sum(count for script, count in used.items() if known[script] >= known.total() / 3)
    return familiar < used.total() / 3


def _scripts(text: str) -> Counter[str]:
    scripts: Counter[str] = Counter()
    for letter, count in Counter(_LETTER.findall(lower(text))).items():
        script = unicodedata.name(letter, "").partition(" ")[0]
        scripts[_SAME_WRITING.get(script, script)] += count
    return scripts


def _stutters(text: str) -> bool:
    """Whether a phrase follows itself or a word comes thrice in six.

    Stricter than `loops`, since 48 tokens can be only ten words of Hindi, too few for a full loop.
    """
    said = [word for word in _WORD.findall(lower(text)) if not word.isdigit()]
    for start, word in enumerate(said):
        ahead = said[start : start + 2 * _LONGEST_PHRASE]
        if word not in FUNCTION_WORDS and ahead[:6].count(word) >= 3:
            return True
        sizes = (size for size, later in enumerate(ahead) if size > 1 and later == word)
        if any(ahead[:size] == ahead[size : 2 * size] for size in sizes):
            return True
    return False


def continuation(row: Example) -> str:
    """Return the response, less the prefix where it starts by repeating it, as chat models do."""
    response = row.response or ""
    prefix = _WORD.findall(row.question)
    start = list(islice(_WORD.finditer(response), len(prefix)))
    if prefix and [lower(word[0]) for word in start] == [lower(word) for word in prefix]:
        return response[start[-1].end() :].lstrip(" ,.…")
    return response


def unreadable(row: Example) -> str | None:
    """Return why the response is not new text in the language of the row, or None."""
    text = continuation(row)
    if text != (row.response or "") and not _WORD.search(text):
        return "echo"
    if reason := defect(text, row.reference):
        return reason
    if _stutters(text) and not any(map(_stutters, row.reference)):
        return "loop"
    if all(wrong_script(text, expected) for expected in row.reference or (row.question,)):
        return "wrong script"
    asked = words(row.question)
    if restates(words(text), asked) and not any(restates(words(r), asked) for r in row.reference):
        return "echo"
    return None


def unreadable_share(rows: Sequence[Example]) -> dict[str, float]:
    """Return the share of rows that is unreadable for each reason, largest first.

    The shares add up.
    """
    counts = Counter(reason for row in rows if (reason := unreadable(row)))
    return {reason: count / len(rows) for reason, count in counts.most_common()}
