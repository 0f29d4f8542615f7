"""The prefix cache: a system prompt or an image is computed once for all the rows that share it."""

from collections import OrderedDict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass

from torch import Tensor

from halluscope.engine.backends.transformers.batch import Batch, last_layer
from halluscope.engine.backends.transformers.cache import KeysValues
from halluscope.engine.backends.transformers.hooks import Hooks
from halluscope.engine.pooling import Pooler
from halluscope.engine.state import RequestState
from halluscope.engine.taps import Tap
from halluscope.models.frozen import FrozenModel
from halluscope.models.prompts import common_length

# A shorter prefix saves less than its own forward pass costs.
MIN_TOKENS = 12


@dataclass(frozen=True)
class _Prefix:
    length: int
    layers: list[KeysValues]
    sums: dict[Tap, Tensor]
    """[1, width]: what was pooled from these tokens, which a row that reuses them skips."""


def shared_lengths(states: Sequence[RequestState]) -> list[int]:
    """Return how many of each row's tokens to take from the cache.

    A row that arrives alone is always cut in the same place, so its result does not depend on
    what was asked before. A steered prefix is never shared, and a row keeps its last token.
    """
    common = common_length([state.prompt[:-1] for state in states])
    lengths = []
    for state in states:
        row, vector = state.request.row, getattr(state.steering or state.gate, "vector", None)
        length = min(row.shared, len(row.prompt) - 1)
        if not row.image and (len(states) - 1) * (common - length) >= MIN_TOKENS:
            length = common
        is_worth = length >= MIN_TOKENS or (row.image and length == row.shared)
        lengths.append(length if is_worth and not (vector and vector.whole_prompt) else 0)
    return lengths


class PrefixCache:
    def __init__(self, model: FrozenModel, hooks: Hooks, pooler: Pooler, max_tokens: int):
        self._model, self._hooks, self._pooler = model, hooks, pooler
        self._max_tokens = max_tokens
        self._recent: OrderedDict[Hashable, _Prefix] = OrderedDict()
        self.underway: dict[RequestState, int] = {}
        """Requests that read a long prefix in their own passes, each with that prefix's length."""

    def must_wait(self, state: RequestState, length: int, chunk: int) -> bool:
        """Whether another request is reading this prefix. If none is, this request becomes it.

        A prefix of up to `chunk` tokens is computed at once, and so is an image.
        """
        key = self._key(state, length)
        if length <= chunk or state.request.row.image or key in self._recent:
            return False
        if any(self._key(*other) == key for other in self.underway.items()):
            return True
        self.underway[state] = length
        return False

    def skip(self, state: RequestState, length: int) -> list[KeysValues]:
        """Move the request past its first `length` tokens, and give their keys and values."""
        if not length or state in self.underway:
            return []
        if (key := self._key(state, length)) not in self._recent:
            batch = Batch(self._model, [state], is_plain=True)
            batch.forward(self._hooks, self._pooler, length)
            self._keep(batch)
        self._recent.move_to_end(key)
        prefix, state.computed = self._recent[key], length
        for tap, sums in prefix.sums.items():
            self._pooler.put(tap, [state.slot], sums)
        return prefix.layers

    def limit(self, batch: Batch, limit: int) -> int:
        """Shorten a pass, so that it ends where a prefix that is underway does."""
        state = batch.states[0]
        return (
            min(limit, self.underway[state] - state.computed) if state in self.underway else limit
        )

    def keep_if_complete(self, batch: Batch) -> None:
        if self.underway.get(state := batch.states[0]) == state.computed:
            del self.underway[state]
            self._keep(batch)

    def _keep(self, batch: Batch) -> None:
        """Cache all that a batch of one row has computed."""
        state, length = batch.states[0], batch.states[0].computed
        sums = {tap: self._pooler.sums(tap, [state.slot]) for tap in _early(state, length)}
        layers = [(layer.keys, layer.values) for layer in batch.cache.layers]
        self._recent[self._key(state, length)] = _Prefix(length, layers, sums)
        while sum(kept.length for kept in self._recent.values()) > max(self._max_tokens, length):
            self._recent.popitem(last=False)

    def _key(self, state: RequestState, length: int) -> Hashable:
        image, depth = state.request.row.image, last_layer(state, self._model.depth)
        return state.prompt[:length], image and image.version, _early(state, length), depth


def _early(state: RequestState, length: int) -> tuple[Tap, ...]:
    """Return the taps that pool some of the first `length` tokens."""
    return tuple(tap for tap in state.taps if tap.layers and state.span(tap)[0] < length)
