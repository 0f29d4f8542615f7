"""What goes into a back end, and what comes out of it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from itertools import count
from typing import Literal, Protocol

import numpy as np
from torch import Tensor

from halluscope.engine.sampling import GenerationSettings
from halluscope.engine.segments import Segments
from halluscope.engine.steering import Gate, Steering
from halluscope.engine.taps import Tap
from halluscope.models.prompts import Encoded

Features = Mapping[Tap, Tensor]
# From [rows, width] for each tap to risks [rows], without leaving the device.
Head = Callable[[Features], Tensor]
FinishReason = Literal["stop", "length", "refused", "error"]


@dataclass(frozen=True)
class Request:
    """All that varies by row."""

    row: Encoded
    sampling: GenerationSettings | None = None
    """None reads the row, with any answer that it has, and generates nothing."""
    taps: tuple[Tap, ...] = ()
    head: Head | None = None
    """With one, every output has the risk and the features so far. Otherwise only the last."""
    gate: Gate | None = None
    """Steers or refuses by the risk of the prompt, which `head` must read alone."""
    steering: Steering | None = None
    logprobs: bool = False
    seed: int = 0
    """With the row's id, it decides every sampled token."""
    distance: Callable[[Features], float] | None = None
    """For `gate`: how far one row's features, on the host, lie from the probe's training rows."""
    token_taps: tuple[Tap, ...] = ()
    """States and attention that are wanted for each token of the response."""
    top_logprobs: int = 0
    """With `logprobs`, how many of the likeliest tokens are wanted for each that is generated."""
    sentences: tuple[tuple[int, int], ...] = ()
    """Of a given answer, for taps on one: its first token, and the one after its last."""
    id: int = field(default_factory=count().__next__, init=False)


@dataclass(frozen=True)
class Output:
    """A request's state after a step. Its risk and features cover exactly its tokens."""

    id: int
    tokens: tuple[int, ...] = ()
    """The whole response so far, without the end token."""
    segments: Segments = field(default_factory=Segments)
    features: Features = field(default_factory=dict)
    """[width] in float32 for each tap, on the CPU."""
    risk: float | None = None
    logprobs: tuple[float, ...] = ()
    """If asked for: each token's, at temperature 1."""
    entropies: tuple[float, ...] = ()
    finish_reason: FinishReason | None = None
    error: Exception | None = None
    token_features: Features = field(default_factory=dict)
    """[tokens, width] in float32 for each of `token_taps`, on the CPU."""
    top_logprobs: tuple[dict[int, float], ...] = ()
    """If asked for: the likeliest tokens in each token's place, best first."""

    @property
    def is_finite(self) -> bool:
        # A value that is not finite spreads to all later tokens, so the last one shows it.
        latest = (values[-1:] for values in self.token_features.values())
        # This runs for every token of every row, and NumPy's calls cost a fifth of PyTorch's.
        return all(np.isfinite(own.numpy()).all() for own in (*self.features.values(), *latest))


class Backend(Protocol):
    batch_tokens: int
    """The most tokens that running requests may come to have together."""

    def add(self, request: Request) -> None:
        """The request starts at the next step that has room for it."""

    def step(self) -> list[Output]:
        """Advance every running request. A request that fails says so in its last output."""

    def abort(self, request_id: int) -> None:
        """Drop the request, if it has not finished."""
