"""What travels between the caller and vLLM's workers, inside vLLM's own requests and outputs."""

import io
import pickle
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from halluscope.engine.request import Output, Request, Segments
from halluscope.engine.taps import Tap
from halluscope.models.frozen import FrozenModel

# Our entry in vLLM's `additional_config`, `extra_args` and outputs.
KEY = "halluscope"
# In `extra_args`: the first position whose cache a request must not share, if there is one.
PRIVATE_FROM = "halluscope_private_from"


@dataclass(frozen=True)
class Order:
    """What a worker needs to follow a request."""

    request: Request
    model: FrozenModel
    """For its tokenizer."""
    end_tokens: frozenset[int]

    def packed(self, shared: Mapping[int, str]) -> bytes:
        """Pack a request for the workers.

        Objects that the workers have already are replaced by their names, found by `id`.
        """

        class Pickler(pickle.Pickler):
            def persistent_id(self, part: Any) -> str | None:
                return shared.get(id(part))

        Pickler(buffer := io.BytesIO()).dump(self)
        return buffer.getvalue()

    @staticmethod
    def unpacked(packed: bytes, shared: Mapping[str, Any]) -> "Order":
        class Unpickler(pickle.Unpickler):
            def persistent_load(self, name: str) -> Any:
                return shared[name]

        return Unpickler(io.BytesIO(packed)).load()


@dataclass(frozen=True)
class Report:
    """What a pass did for one request, as a worker tells the scheduler."""

    output: tuple[int, bytes] | None = None
    """Our id for the request, and its packed output."""
    is_finished: bool = False
    steered_from: int | None = None
    """The gate has chosen to steer, so the tokens from this position on are computed again."""


def first_read(request: Request) -> int:
    """Return the first position whose states or logits the request may need."""
    reads_all = any(tap.pooling == "sequence_mean" for tap in request.taps)
    return 0 if reads_all else len(request.row.prompt) - 1


def pack_output(output: Output, sent: int) -> bytes:
    """Pack an output for the engine, without the recorded states of its first `sent` tokens.

    Every token of every request pays for this, so it holds plain values and no classes.
    """
    vectors = [vector.numpy().tobytes() for vector in output.features.values()]
    recorded = [(s.shape[1], s[sent:].numpy().tobytes()) for s in output.token_features.values()]
    changes = {"segments": vars(output.segments), "features": vectors, "token_features": recorded}
    return pickle.dumps(vars(output) | changes)


class Receiver:
    """Unpacks one request's outputs in their order, and keeps the states that each adds."""

    def __init__(self, request: Request):
        self._request, self._known = request, 0
        self._states: dict[Tap, Tensor] = {}  # [the most tokens, width]

    def unpack(self, packed: bytes) -> Output:
        """An output has no features, or those of its request's taps in their order."""
        plain, request = pickle.loads(packed), self._request
        vectors = map(_tensor, plain["features"])
        features = dict(zip(dict.fromkeys(request.taps), vectors, strict=False))
        known, self._known = self._known, len(plain["tokens"])
        for tap, (width, added) in zip(request.token_taps, plain["token_features"], strict=False):
            if tap not in self._states:
                most = request.sampling.max_new_tokens if request.sampling else self._known
                self._states[tap] = torch.empty(most, width)
            self._states[tap][known : self._known] = _tensor(added).view(-1, width)
        recorded = {tap: states[: self._known] for tap, states in self._states.items()}
        changes = {"features": features, "token_features": recorded}
        return Output(**plain | changes | {"segments": Segments(**plain["segments"])})


def _tensor(values: bytes) -> Tensor:
    return torch.from_numpy(np.frombuffer(values, np.float32).copy())
