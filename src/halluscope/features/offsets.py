"""Which characters of a response each of its tokens stands for."""

from collections.abc import Callable, Sequence
from difflib import SequenceMatcher

import numpy as np
import regex

from halluscope.data.record import Example, Span
from halluscope.data.thinking import answer_alone
from halluscope.data.values import normalise
from halluscope.models.pieces import PieceDecoder


def pieces_of(decode: Callable[[Sequence[int]], str], tokens: Sequence[int]) -> list[str]:
    """Return the text that each token completes."""
    decoder = PieceDecoder(decode)
    pieces = list(map(decoder.push, tokens))
    return [*pieces[:-1], pieces[-1] + decoder.flush()] if pieces else []


def as_given(row: Example, spelt: str) -> str:
    """Return the row's own answer, unless its tokens spell one that differs in more than outer
    space.
    """
    given = answer_alone(row).response
    return given if given and given.strip() == spelt.strip() else spelt


def token_offsets(pieces: Sequence[str], text: str) -> np.ndarray:
    """Return [tokens, 2]: start and end in `text`.

    The tokens that share a piece each get all of it.
    """
    bounds = np.cumsum([0, *map(len, pieces)])
    ends = bounds[np.searchsorted(bounds, bounds[:-1], side="right").clip(max=len(pieces))]
    return moved(np.stack([bounds[:-1], ends], axis=1), "".join(pieces), text)


def moved(places: np.ndarray, old: str, new: str) -> np.ndarray:
    """Return the same places in a text that differs a little, as when a tokenizer has normalised
    it.
    """
    if (start := new.rfind(old.strip())) >= 0:
        return (places + start - (len(old) - len(old.lstrip()))).clip(0, len(new))
    if (normal := normalise(new)) != new and old.strip() in normal:
        # Normalising changes no grapheme's bounds, and takes CRLF as one grapheme.
        lengths = [
            (len(normalise(grapheme)), len(grapheme)) for grapheme in regex.findall(r"\X", new)
        ]
        places, corners = moved(places, old, normal), np.cumsum(lengths, axis=0)
    else:
        blocks = SequenceMatcher(None, old, new).get_matching_blocks()
        corners = np.array([(a + step, b + step) for a, b, size in blocks for step in (0, size)])
    return np.interp(places, *np.vstack([(0, 0), corners]).T).round().astype(int)


def moved_spans(spans: Sequence[Span], old: str, new: str) -> tuple[Span, ...]:
    places = moved(np.array([(span.start, span.end) for span in spans]), old, new)
    return tuple(Span(start, end) for start, end in places.tolist() if start < end)
