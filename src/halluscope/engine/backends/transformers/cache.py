"""A key-value cache that rows join and leave, and that is not copied for every token."""

from collections.abc import Sequence
from typing import Any

from torch import Tensor
from transformers.cache_utils import DynamicCache, DynamicLayer, DynamicSlidingWindowLayer

from halluscope.engine.backends.transformers.shared_keys import Joined
from halluscope.models.frozen import FrozenModel
from halluscope.models.memory import release_freed_memory

# Room is added for this many tokens at a time, so that an answer that ends early wastes little.
SPARE_TOKENS = 16
# The holes that larger buffers leave would add up to a second cache.
RELEASE_BYTES = 2**20

KeysValues = tuple[Tensor, Tensor]  # [rows, heads, tokens, width] each


def has_plain_cache(model: FrozenModel) -> bool:
    """Whether the cache holds only keys and values, which can be cut and joined."""
    is_remote = type(model.module).__module__.startswith("transformers_")
    # GPT-Neo's window is a fixed mask of its own, and LongRoPE rescales a whole batch at once.
    is_unusual = getattr(model.config, "window_size", None) or long_rope_after(model)
    crosses = model.family is not None and model.family.cross_attends
    if is_remote or is_unusual or crosses or not model.can_pad:
        return False
    layers = DynamicCache(config=model.config).layers
    return all(type(layer) in (DynamicLayer, DynamicSlidingWindowLayer) for layer in layers)


def has_window(model: FrozenModel) -> bool:
    """Whether any layer has a sliding window.

    A window counts padding, so none may lie between a row's tokens.
    """
    return any(DynamicCache(config=model.config).is_sliding)


def long_rope_after(model: FrozenModel) -> int | None:
    rope = getattr(model.config, "rope_parameters", None) or {}
    return rope["original_max_position_embeddings"] if rope.get("rope_type") == "longrope" else None


def cache_of(layers: Sequence[DynamicLayer] = ()) -> DynamicCache:
    """Make a cache from keys and values.

    Every layer keeps all its tokens, and any window is left to the model's masks.
    """
    cache = DynamicCache()
    cache.layers.extend(layers)
    return cache


class PrefixedLayer(DynamicLayer):
    """`keys` and `values` are the rows' own. They follow those of any prefix that all share."""

    keys: Tensor
    values: Tensor

    def __init__(self, shared: KeysValues | None):
        super().__init__()
        self.shared = shared

    def update(self, key_states: Tensor, value_states: Tensor, *_: Any, **__: Any) -> Any:
        self.append(key_states, value_states)
        if self.shared is None:
            return self.keys, self.values
        # Several tokens a row are bound by arithmetic, and one call on a passing copy is faster.
        return tuple(part if key_states.shape[2] == 1 else part.whole for part in self._joined())

    def append(self, keys: Tensor, values: Tensor) -> None:
        super().update(keys, values)

    def get_seq_length(self) -> int:
        return super().get_seq_length() + (self.shared[0].shape[2] if self.shared else 0)

    def unshare(self) -> None:
        """Give each row a copy of the prefix."""
        self.keys, self.values = (part.whole for part in self._joined())
        self.shared = None

    def _joined(self) -> list[Joined]:
        assert self.shared
        return list(map(Joined, self.shared, (self.keys, self.values)))


class BufferedLayer(PrefixedLayer):
    """`keys` and `values` are views of larger buffers. All rows end in the same column."""

    def __init__(self, other: DynamicLayer):
        """Start without rows, but with the shapes and the prefix of another layer."""
        super().__init__(getattr(other, "shared", None))
        like: Any = other.keys, other.values
        self.device, self.is_initialized = like[0].device, True
        self._buffers = [part.new_empty(0, part.shape[1], 0, part.shape[3]) for part in like]
        self._show(0, 0, 0)

    def append(self, keys: Tensor, values: Tensor) -> None:
        count = keys.shape[2]
        self._grow(after=count)
        self.keys[:, :, -count:], self.values[:, :, -count:] = keys, values

    def unshare(self) -> None:
        assert self.shared
        self._grow(before=(count := self.shared[0].shape[2]))
        (self.keys[:, :, :count], self.values[:, :, :count]), self.shared = self.shared, None

    def join(self, others: Sequence[KeysValues]) -> None:
        """Append rows. Padding is masked, and zeroed because a mask does not cancel a NaN."""
        row, width = self._rows, self._end - self._start
        before = max(max(keys.shape[2] for keys, _ in others) - width, 0)
        self._grow(sum(len(keys) for keys, _ in others), before)
        for side, view in enumerate((self.keys, self.values)):
            view[:row, :, :before] = 0
            parts = [other[side] for other in others]
            for target, part in zip(view[row:].split(list(map(len, parts))), parts, strict=True):
                target[:, :, : -part.shape[2]] = 0
                target[:, :, -part.shape[2] :] = part

    def shrink(self, rows: int, moves: Sequence[tuple[int, int]], columns: int) -> None:
        """Copy rows into gaps, keep the first so many, and drop so many leading columns."""
        for gap, row in moves:
            self.keys[gap], self.values[gap] = self.keys[row], self.values[row]
        self._show(rows, self._start + columns, self._end)

    def _grow(self, rows: int = 0, before: int = 0, after: int = 0) -> None:
        rows, start, end = self._rows + rows, self._start - before, self._end + after
        if rows > len(self._buffers[0]) or start < 0 or end > self._buffers[0].shape[2]:
            # A batch that is joined once will be joined again, so it gets rows to spare.
            spare = rows // 8 if self._rows else 0
            start, end = 0, end - start
            for side, old in enumerate((self.keys, self.values)):
                shape = (
                    rows + spare,
                    old.shape[1],
                    end + max(SPARE_TOKENS, end // 8),
                    old.shape[3],
                )
                self._buffers[side] = old.new_empty(shape)
                self._buffers[side][: len(old), :, before : end - after] = old
            if self.keys.is_cpu and self._buffers[0].nbytes > RELEASE_BYTES:
                release_freed_memory()
        self._show(rows, start, end)

    def _show(self, rows: int, start: int, end: int) -> None:
        self._rows, self._start, self._end = rows, start, end
        self.keys, self.values = (buffer[:rows, :, start:end] for buffer in self._buffers)
