"""Which of a response's tokens are thinking, and which are the answer."""

from collections.abc import Sequence
from dataclasses import dataclass

from halluscope.data.thinking import has_closed, may_be_thinking, split_thinking
from halluscope.models.frozen import FrozenModel
from halluscope.models.prompts import Encoded

# Longer than any marker, so that only the end of the text has to be searched for one.
MARKER_CHARACTERS = 100


@dataclass(frozen=True)
class Segments:
    """Until a closing marker divides them, both segments pool the whole response."""

    answer_start: int = 0
    """The number of tokens of thinking, its markers included."""
    is_thinking: bool = False
    """Thinking has begun and not ended, so there is no answer yet."""

    def texts(self, model: FrozenModel, tokens: Sequence[int]) -> tuple[str | None, str]:
        """The thinking, if there is any, and the answer."""
        end = len(tokens) if self.is_thinking else self.answer_start
        if not end:
            return None, model.decode(tokens)
        # In some families the markers are special tokens, which `model.decode` leaves out.
        thinking, _ = split_thinking(model.tokenizer.decode(list(tokens[:end])), opened=True)
        return thinking, model.decode(tokens[end:]).lstrip()


class Segmenter:
    """Follows a response token by token."""

    def __init__(self, model: FrozenModel, row: Encoded):
        self.segments = Segments(is_thinking=row.thinking is not None)
        self._tokenizer = model.tokenizer
        self._is_opened = row.thinking == "opened"
        self._text = ""
        self._count = 0

    def push(self, token: int) -> None:
        if not self.segments.is_thinking:
            return
        self._text += self._tokenizer.decode([token])
        self._count += 1
        if has_closed(self._text[-MARKER_CHARACTERS:]):
            self.segments = Segments(self._count)
        elif not (self._is_opened or may_be_thinking(self._text)):
            self.segments = Segments()


def segments_of(model: FrozenModel, row: Encoded, tokens: Sequence[int]) -> Segments:
    """Divide a finished response to the row."""
    segmenter = Segmenter(model, row)
    for token in tokens:
        segmenter.push(token)
    return segmenter.segments
