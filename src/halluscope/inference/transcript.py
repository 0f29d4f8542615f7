"""One answer as it grows: its pieces, its sentences and their risks."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from operator import attrgetter

from halluscope.data.sentences import sentence_ends
from halluscope.inference.events import Sentence, Token
from halluscope.models.pieces import PieceDecoder


class StopStrings:
    """Holds back text that may turn out to start a stop string, and drops all from one on."""

    def __init__(self, stops: Sequence[str]):
        self._stops = stops
        self.held = ""
        self.is_reached = False

    def push(self, piece: str) -> str:
        """Return the text that is now safe to show."""
        if self.is_reached:
            return ""
        text = self.held + piece
        if places := [text.index(stop) for stop in self._stops if stop in text]:
            self.held, self.is_reached = "", True
            return text[: min(places)]
        doubtful = (
            start
            for start in range(len(text))
            if any(stop.startswith(text[start:]) for stop in self._stops)
        )
        cut = next(doubtful, len(text))
        self.held = text[cut:]
        return text[:cut]


# Longer text without an end counts as a sentence, so that the cost of a token stays bounded.
MAX_SENTENCE_CHARACTERS = 2000
# "U.S. The" has an end and "U.S. Theatre" has none. Scripts without spaces wait a few characters.
_WHOLE_WORD = re.compile(r"\W*(\w\S*\s|\S{20})")
# An end inside a quotation or a bracket disappears when that closes.
_CLOSERS = " x)]”’»\"' x"


@dataclass(frozen=True)
class _Mark:
    """The state after a piece."""

    characters: int
    tokens: int


class Transcript:
    """Turns a row's tokens into events, and keeps those in `events`."""

    def __init__(
        self,
        row: int,
        decode: Callable[[Sequence[int]], str],
        risk_of: Callable[[int, int], float],
        language: str,
        stops: Sequence[str] = (),
    ):
        """`risk_of` a sentence takes its first token in the answer, and the one after its last."""
        self.row = row
        self.events: list[Token | Sentence] = []
        self.risk = 0.0
        self._risk_of = risk_of
        self._language = language
        self._decoder = PieceDecoder(decode)
        self.stops = StopStrings(stops)
        self.token_count = 0
        self._pending = ""  # the text since the last sentence
        self._marks = [_Mark(0, 0)]  # from the last one before the pending text

    def add(self, token: int, risk: float) -> list[Token | Sentence]:
        """Return the events that `token` completes, given the risk so far."""
        self.token_count, self.risk = self.token_count + 1, risk
        known = len(self.events)
        if piece := self.stops.push(self._decoder.push(token)):
            self._add_piece(piece)
            if ends := self._settled_ends():
                self._add_sentences(ends)
        return self.events[known:]

    def close(self) -> list[Token | Sentence]:
        """Return the events that the end of the answer completes."""
        known = len(self.events)
        piece = self.stops.push(self._decoder.flush()) + self.stops.held
        if piece or (self.token_count > self._marks[-1].tokens and not self.stops.is_reached):
            self._add_piece(piece)
        self._add_sentences(sentence_ends(self._pending, self._language))
        return self.events[known:]

    def _add_piece(self, piece: str) -> None:
        self.events.append(Token(row=self.row, text=piece, risk=self.risk))
        self._pending += piece
        characters = self._marks[-1].characters + len(piece)
        self._marks.append(_Mark(characters, self.token_count))

    def _settled_ends(self) -> list[int]:
        """Return the ends in the pending text that no later text will undo."""
        text = self._pending
        ends = sentence_ends(text, self._language)
        if len(text) > MAX_SENTENCE_CHARACTERS:
            return ends[:-1] or [len(text)]
        likely = [end for end in ends[:-1] if _WHOLE_WORD.match(text, end)]
        if not likely:
            return []
        lasting = sentence_ends(text + _CLOSERS, self._language)
        return [end for end in likely if end in lasting]

    def _add_sentences(self, ends: list[int]) -> None:
        offset, place = self._marks[-1].characters - len(self._pending), attrgetter("characters")
        start = 0
        for end in ends:
            if text := self._pending[start:end].lstrip():
                first, last = (
                    self._marks[bisect_left(self._marks, offset + bound, key=place)].tokens
                    for bound in (start, end)
                )
                risk = self._risk_of(first, last)
                self.events.append(Sentence(row=self.row, text=text.rstrip(), risk=risk))
            start = end
        self._pending = self._pending[start:]
        del self._marks[: bisect_right(self._marks, offset + start, key=place) - 1]
