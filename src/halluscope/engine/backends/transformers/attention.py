"""Each attention head's weight on the passages, and on the token itself.

Weights are computed in blocks, so no whole matrix is ever held.
"""

from collections.abc import Callable, Sequence
from itertools import product
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

from halluscope.engine.pooling import Pooler
from halluscope.engine.recording import Recording
from halluscope.engine.state import RequestState
from halluscope.errors import HalluscopeError

# The attention weights that exist at once. On a CPU they should stay in its cache.
CPU_WEIGHTS, ACCELERATOR_WEIGHTS = 2**19, 2**26
MIN_QUERIES = 256


class AttentionReader(TorchFunctionMode):
    """Sees the queries and keys that a pass gives to PyTorch's attention, in this thread alone.

    So the model keeps its own fast kernel, and nothing about it is changed.
    """

    def __init__(
        self,
        recording: Recording,
        states: Sequence[RequestState],
        at: np.ndarray,
        mask: np.ndarray,
        pooler: Pooler,
    ):
        """`at` [rows, fed] has the queries' positions, and `mask` [rows, keys] the real keys."""
        super().__init__()
        self.layer = 0
        """The block that is running."""
        self._taps = [tap for tap in recording.taps if tap.reads_attention]
        self._recording = recording
        positions = np.where(mask, mask.cumsum(1) - 1, -1)
        start, end = np.array([state.request.row.passages for state in states]).T[..., None]
        self._passages = pooler.upload((start <= positions) & (positions < end))  # [rows, keys]
        self._fed = at.shape[1]
        rows, columns = np.divmod(recording.kept, self._fed)
        # Responses end in the last column, so only the last few queries matter.
        self._rows, self._columns = pooler.upload(rows), pooler.upload(columns - columns.min())
        self._queries = int(np.ptp(columns)) + 1
        self._read: set[int] = set()

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        if func is torch.nn.functional.scaled_dot_product_attention:
            self._attend(*args, **kwargs or {})
        return func(*args, **kwargs or {})

    def check(self, name: str) -> None:
        if any(self._read.isdisjoint(tap.layers) for tap in self._taps):
            raise HalluscopeError(
                f"{name} does not use PyTorch's scaled_dot_product_attention in these layers, so "
                "its attention cannot be read. Use token_state, or another model."
            )

    def _attend(
        self,
        query: Tensor,
        key: Tensor,
        value: Tensor,
        attn_mask: Tensor | None = None,
        *_: Any,
        scale: float | None = None,
        **__: Any,
    ) -> None:
        taps = [tap for tap in self._taps if self.layer in tap.layers]
        if not taps or self.layer in self._read:
            return
        self._read.add(self.layer)
        # For a single token, transformers may pack the heads that share their keys as queries.
        query = query.reshape(len(query), -1, self._fed, query.shape[-1])
        rows, width, keys, count = len(query), query.shape[-1], key.shape[2], self._queries
        passages = self._passages[:, -keys:, None].to(query.device, torch.float32)
        if attn_mask is None:
            attn_mask = query.new_ones(count, keys, dtype=torch.bool).tril(keys - count)
        bias = attn_mask[..., -count:, :keys]
        bias = torch.where(bias, 0.0, -1e30) if bias.dtype == torch.bool else bias.float()
        query, key = query[:, :, -count:].float() * (scale or width**-0.5), key.float().mT
        query = query.unflatten(1, (key.shape[1], -1))  # [rows, key heads, their heads, ...]
        limit = (CPU_WEIGHTS if query.is_cpu else ACCELERATOR_WEIGHTS) // (rows * keys)
        # Products are fastest with many queries, so the heads are divided first.
        block = min(max(limit // query.shape[2], MIN_QUERIES), count)
        together = max(limit // (block * query.shape[2]), 1)
        shares, own = query.new_empty(2, *query.shape[:-1])
        for first, start in product(range(0, key.shape[1], together), range(0, count, block)):
            some, asking = slice(first, first + together), slice(start, start + block)
            part = query[:, some, :, asking]
            scores = (part.flatten(2, 3) @ key[:, some]).unflatten(2, part.shape[2:4])
            weights = scores.add_(bias[..., None, asking, :]).softmax(-1)
            shares[:, some, :, asking] = (weights.flatten(1, 3) @ passages).view(part.shape[:-1])
            own[:, some, :, asking] = weights.diagonal(keys - count + start, -2, -1)
        for tap in taps:
            values = shares if tap.pooling == "token_lookback" else own
            by_head = values.flatten(1, 2).to(self._rows.device)
            self._recording.add(tap, by_head[self._rows, :, self._columns])
