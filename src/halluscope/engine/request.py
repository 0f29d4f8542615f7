"""What goes into a back end, and what comes out of it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import count
from typing import Literal, Protocol

import numpy as np
from torch import Tensor

from halluscope.data.thinking import has_closed, may_be_thinking, split_thinking
from halluscope.engine.sampling import GenerationSettings
from halluscope.engine.steering import Gate, Steering
from halluscope.engine.taps import Tap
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
        """Return the thinking, if there is any, and the answer."""
        end = len(tokens) if self.is_thinking else self.answer_start
        if not end:
            return None, model.decode(tokens)
        # In some families the markers are special tokens.
        thinking, _ = split_thinking(model.decode(tokens[:end], with_special=True), opened=True)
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


TapValues = Mapping[Tap, Tensor]
# From [rows, width] for each tap to risks [rows], without leaving the device.
RiskFunction = Callable[[TapValues], Tensor]
FinishReason = Literal["stop", "length", "refused", "error"]


@dataclass(frozen=True)
class Request:
    """All that varies by row."""

    row: Encoded
    sampling: GenerationSettings | None = None
    """None reads the row, with any answer that it has, and generates nothing."""
    taps: tuple[Tap, ...] = ()
    head: RiskFunction | None = None
    """With one, every output has the risk and the features so far. Otherwise only the last."""
    gate: Gate | None = None
    """Steers or refuses by the risk of the prompt, which `head` must read alone."""
    steering: Steering | None = None
    logprobs: bool = False
    seed: int = 0
    """With the row's id, it decides every sampled token."""
    distance: Callable[[TapValues], float] | None = None
    """For `gate`: how far one row's features, on the host, lie from the probe's training rows."""
    token_taps: tuple[Tap, ...] = ()
    """States and attention that are wanted for each token of the response."""
    top_logprobs: int = 0
    """With `logprobs`, how many of the likeliest tokens are wanted for each that is generated."""
    id: int = field(default_factory=count().__next__, init=False)


@dataclass(frozen=True)
class Output:
    """A request's state after a step. Its risk and features cover exactly its tokens."""

    id: int
    tokens: tuple[int, ...] = ()
    """The whole response so far, without the end token."""
    segments: Segments = field(default_factory=Segments)
    features: TapValues = field(default_factory=dict)
    """[width] in float32 for each tap, on the CPU."""
    risk: float | None = None
    logprobs: tuple[float, ...] = ()
    """If asked for: each token's, at temperature 1."""
    entropies: tuple[float, ...] = ()
    finish_reason: FinishReason | None = None
    error: Exception | None = None
    token_features: TapValues = field(default_factory=dict)
    """[tokens, width] in float32 for each of `token_taps`, on the CPU."""
    top_logprobs: tuple[dict[int, float], ...] = ()
    """If asked for: the likeliest tokens in each token's place, best first."""

    @property
    def is_finite(self) -> bool:
        # A value that is not finite spreads to all later tokens, so the last one shows it.
        latest = (values[-1:] for values in self.token_features.values())
        # This runs for every token of every row, and NumPy's calls cost a fifth of PyTorch's.
        return all(
            np.isfinite(vector.numpy()).all() for vector in (*self.features.values(), *latest)
        )


class Backend(Protocol):
    batch_tokens: int
    """The most tokens that running requests may come to have together."""

    def add(self, request: Request) -> None:
        """Add a request. The request starts at the next step that has room for it."""

    def step(self) -> list[Output]:
        """Advance every running request. A request that fails says so in its last output."""

    def abort(self, request_id: int) -> None:
        """Drop the request, if it has not finished."""
