"""Requests that share a forward pass and a cache: their padding, positions and mask."""

from collections.abc import Hashable, Sequence
from contextlib import nullcontext, suppress
from typing import Any

import numpy as np
import torch
from torch import Tensor

from halluscope.engine.backends.transformers.attention import AttentionReader
from halluscope.engine.backends.transformers.cache import (
    BufferedLayer,
    KeysValues,
    PrefixedLayer,
    cache_of,
)
from halluscope.engine.backends.transformers.hooks import LOGITS, Hooks
from halluscope.engine.forward import ForwardPass
from halluscope.engine.pooling import Pooler
from halluscope.engine.state import RequestState
from halluscope.engine.taps import FINAL
from halluscope.errors import HalluscopeError
from halluscope.models.devices import upload
from halluscope.models.frozen import FrozenModel
from halluscope.models.vision.inputs import ImageInputs


class DeepEnough(Exception):
    """Ends a forward pass once the deepest layer that is needed has been read."""


def last_layer(state: RequestState, depth: int) -> int:
    """Return the layer after which a pass that needs no logits can stop."""
    layers = {layer for tap in (*state.taps, *state.request.token_taps) for layer in tap.layers}
    start, end = state.predicted()
    return FINAL if FINAL in layers else depth if end > start else max(layers | {1})


class Batch:
    """Padding follows any shared prefix, so that the last column is a real token of every row."""

    def __init__(self, model: FrozenModel, states: Sequence[RequestState], is_plain: bool):
        self.model = model
        self.states = list(states)
        self.is_plain = is_plain
        self.cache: Any = cache_of() if is_plain else None
        self.mask = np.zeros((len(states), 0), dtype=bool)  # [rows, cached tokens]
        self.shared = 0
        """How many of the first columns the cache holds once for all the rows."""

    @property
    def is_buffered(self) -> bool:
        """Whether it is past its prompts, with a cache that other batches can join."""
        return self.is_plain and any(isinstance(k, BufferedLayer) for k in self.cache.layers)

    @property
    def prefix(self) -> Hashable:
        """Equal for batches that share the same tokens."""
        return _start_of(self.states[0], self.shared)

    def start_from(self, prefixes: Sequence[Sequence[KeysValues]], may_share: bool) -> None:
        """Fill the cache with each row's computed tokens, which are given layer by layer."""
        # The template's or the passages' tokens, which rows that come later will share too.
        shared = min(min(state.request.row.shared, state.computed) for state in self.states)
        is_common = len({_start_of(state, shared) for state in self.states}) == 1
        self.shared = shared = shared if may_share and is_common else 0
        lengths = np.array([state.computed - shared for state in self.states])
        width = lengths.max()
        self.mask = self._after_prefix(np.arange(width) >= (width - lengths)[:, None])
        for rows in zip(*prefixes, strict=True):
            keys, values = (part[:, :, :shared] for part in rows[0])
            layer = PrefixedLayer((keys, values) if shared else None)
            layer.append(*(_stacked([row[side] for row in rows], shared, width) for side in (0, 1)))
            self.cache.layers.append(layer)

    def prefix_of(self, state: RequestState) -> list[KeysValues]:
        """Return a copy of the cache of the row's first `computed` tokens."""
        row, copied = self.states.index(state), []
        columns = np.flatnonzero(self.mask[row, self.shared :])[: state.computed - self.shared]
        kept = torch.from_numpy(columns)
        for layer in self.cache.layers:
            parts: Any = (layer.keys[row, None, :, kept], layer.values[row, None, :, kept])
            if self.shared:
                parts = tuple(torch.cat(pair, 2) for pair in zip(layer.shared, parts, strict=True))
            copied.append(parts)
        return copied

    def forward(self, hooks: Hooks, pooler: Pooler, limit: int) -> tuple[ForwardPass, Tensor]:
        """Feed up to `limit` tokens a row, and give what `ForwardPass.predict` does."""
        tokens, at = self._take(limit)
        rows = np.repeat(np.arange(len(at)), at.shape[1])
        forward = ForwardPass(pooler, self.states, rows, at.ravel())
        needs_logits = len(forward.predicting) > 0
        last = None if needs_logits else last_layer(self.states[0], self.model.depth)
        attention, predictions = None, torch.empty(0)
        if any(tap.reads_attention for tap in forward.recording.taps):
            attention = AttentionReader(forward.recording, self.states, at, self.mask, pooler)

        def visit(layer: int, hidden: Tensor) -> Tensor | None:
            if attention:
                attention.layer = layer + 1
            if layer == LOGITS:
                # Not `logits_to_keep`, by which Gemma 4 trims the states of its later blocks too.
                flat = checked(self.model, hidden, at).flatten(0, 1)
                return flat[upload(torch.from_numpy(forward.predicting), flat.device), None]
            if layer in forward.layers:
                forward.visit(layer, checked(self.model, hidden, at))
            if layer == last:
                raise DeepEnough
            return None

        with suppress(DeepEnough), hooks.calling(visit), attention or nullcontext():
            output = self.model.module(**self._inputs(tokens, at))
            self.cache = getattr(output, self.model.cache_argument, None)
            predictions = forward.predict(output.logits[:, 0])
        if attention:
            attention.check(self.model.name)
        if all(state.is_up_to_date and not state.request.sampling for state in self.states):
            # A step reads dozens of batches, which can then use the same memory.
            self.cache = cache_of() if self.is_plain else None
        return forward, predictions

    def join(self, others: Sequence["Batch"]) -> None:
        """Take over the rows of batches whose prompts have been read."""
        joining = [batch for batch in (self, *others) if batch.states]
        if len({batch.prefix for batch in joining}) > 1:
            for batch in (batch for batch in joining if batch.shared):
                batch.shared = 0
                for layer in batch.cache.layers:
                    layer.unshare()
        layers, self.shared = [other.cache.layers for other in others], others[0].shared
        if not self.is_buffered:
            self.cache = cache_of(list(map(BufferedLayer, layers[0])))
        for layer in self.cache.layers:
            # Popped, so that each layer's old copy is freed before the next is made.
            layer.join([(k.keys, k.values) for k in (theirs.pop(0) for theirs in layers)])
        masks = [batch.mask[:, self.shared :] for batch in joining]
        width = max(mask.shape[1] for mask in masks)
        padded = [np.pad(mask, ((0, 0), (width - mask.shape[1], 0))) for mask in masks]
        self.mask = self._after_prefix(np.vstack(padded))
        for other in others:
            self.states += other.states

    def keep(self, kept: Sequence[int]) -> None:
        """Drop all but these rows. The last ones move into the gaps, and no other is copied."""
        staying, movers = set(kept), (row for row in kept if row >= len(kept))
        order = [row if row in staying else next(movers) for row in range(len(kept))]
        self.states, self.mask = [self.states[row] for row in order], self.mask[order]
        chosen = upload(order, self.model.device)
        if self.is_buffered:
            unused = int(self.mask[:, self.shared :].any(0).argmax())
            self.mask = self._after_prefix(self.mask[:, self.shared + unused :])
            moves = [(gap, row) for gap, row in enumerate(order) if gap != row]
            for layer in self.cache.layers:
                layer.shrink(len(order), moves, unused)
        elif isinstance(self.cache, list):
            self.cache = [_rows_of(state, chosen) for state in self.cache]
        elif self.cache is not None:
            self.cache.reorder_cache(chosen)

    def _after_prefix(self, mask: np.ndarray) -> np.ndarray:
        return np.pad(mask, ((0, 0), (self.shared, 0)), constant_values=True)

    def _take(self, limit: int) -> tuple[np.ndarray, np.ndarray]:
        """Return the next tokens and their positions, with -1 at padding: both [rows, tokens]."""
        taken = [state.take(limit) for state in self.states]
        tokens = np.zeros((len(taken), max(map(len, taken))), dtype=np.int64)
        at = np.full_like(tokens, -1)
        for row, (state, row_tokens) in enumerate(zip(self.states, taken, strict=True)):
            tokens[row, -len(row_tokens) :] = row_tokens
            at[row, -len(row_tokens) :] = range(state.computed - len(row_tokens), state.computed)
        self.mask = np.hstack([self.mask, at >= 0])
        return tokens, at

    def _inputs(self, tokens: np.ndarray, at: np.ndarray) -> dict[str, Any]:
        model = self.model
        ids, positions, mask = (
            upload(torch.from_numpy(array).long(), model.device)
            for array in (tokens, at.clip(min=0), self.mask)
        )
        use_cache = self.is_plain or self.states[0].request.sampling is not None
        inputs = {"input_ids": ids, model.cache_argument: self.cache, "use_cache": use_cache}
        if model.can_pad:
            # Given a mask of the padding alone, transformers waits to see whether it has any.
            is_whole = tokens.shape[1] == 1 and self.is_plain and model.has_plain_attention
            given = mask.bool()[:, None, None] if is_whole else mask
            inputs |= {"attention_mask": given, "position_ids": positions}
        if model.tower:
            images = ImageInputs(model.tower, [state.image for state in self.states])
            inputs |= images.arguments(ids, positions, mask)
        return inputs


def checked(model: FrozenModel, hidden: Tensor, at: np.ndarray) -> Tensor:
    if hidden.shape[:-1] != at.shape:
        raise HalluscopeError(
            f"{model.name} gave states of the shape {list(hidden.shape)} for {list(at.shape)} "
            "tokens. It drops tokens or has several residual streams, so it cannot be read."
        )
    return hidden


def _start_of(state: RequestState, length: int) -> Hashable:
    image = state.request.row.image
    return length and (state.prompt[:length], image and image.version)


def _stacked(rows: Sequence[Tensor], start: int, width: int) -> Tensor:
    """Return each row's tokens from `start` on, padded on the left."""
    if all(row is rows[0] for row in rows):
        return rows[0][:, :, start:].expand(len(rows), -1, -1, -1)
    pad = torch.nn.functional.pad
    return torch.cat([pad(r[:, :, start:], (0, 0, start + width - r.shape[2], 0)) for r in rows])


def _rows_of(state: Tensor | tuple[Tensor, ...], rows: Tensor) -> Tensor | tuple[Tensor, ...]:
    if isinstance(state, Tensor):
        return state[rows.to(state.device)]
    return tuple(part[rows.to(part.device)] for part in state)
