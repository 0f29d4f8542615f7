"""What travels between the caller and vLLM's workers, inside vLLM's own requests and outputs."""

import io
import pickle
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import torch

from halluscope.engine.request import Output, Request, Segments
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


def pack_output(output: Output) -> bytes:
    """Pack an output for the engine.

    Every token of every request pays for this, so it holds plain values and no classes.
    """
    vectors = [vector.numpy().tobytes() for vector in output.features.values()]
    plain = vars(output) | {"segments": vars(output.segments), "features": vectors}
    return pickle.dumps(plain)


def unpack_output(packed: bytes, request: Request) -> Output:
    """Unpack an output.

    An output has no features, or those of its request's taps in their order.
    """
    plain = pickle.loads(packed)
    vectors = (
        torch.frombuffer(bytearray(feature), dtype=torch.float32) for feature in plain["features"]
    )
    features = dict(zip(dict.fromkeys(request.taps), vectors, strict=False))
    return Output(**plain | {"segments": Segments(**plain["segments"]), "features": features})
