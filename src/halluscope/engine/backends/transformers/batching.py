"""Which requests share a forward pass. Padding is accepted where it costs less than a pass."""

from collections.abc import Iterator, Sequence

from halluscope.engine.backends.transformers.batch import Batch, last_layer
from halluscope.engine.backends.transformers.cache import has_window, long_rope_after
from halluscope.engine.forward import grouped
from halluscope.engine.state import RequestState
from halluscope.models.frozen import FrozenModel
from halluscope.models.int8 import weight_bytes

# A pass over prompts has at most this many tokens. On a CPU a larger one is no faster, and it
# keeps the running answers waiting. An accelerator needs thousands to keep busy.
CPU_PASS_TOKENS, ACCELERATOR_PASS_TOKENS = 512, 8192
# What a pass costs besides its tokens, as a share of a full one.
PASS_COST = 1 / 16
# A pass over given answers computes at most this many logits, which is 512 MB in bfloat16.
PASS_LOGITS = 2**28


class Batching:
    def __init__(self, model: FrozenModel, is_plain: bool):
        self._model, self._is_plain = model, is_plain
        self._has_window = is_plain and has_window(model)
        self._weights = sum(map(weight_bytes, model.blocks))
        on_cpu = model.device.type == "cpu"
        self.may_share = on_cpu and is_plain and not self._has_window
        """Whether a batch holds its rows' common prefix once. A window would count its padding."""
        self.pass_tokens = CPU_PASS_TOKENS if on_cpu else ACCELERATOR_PASS_TOKENS
        self.chunk: int | None = None
        """If set, a prompt with more tokens is read alone, and so many at a time."""

    def prompts(self, states: Sequence[RequestState]) -> Iterator[list[RequestState]]:
        """Yield groups of like length. A prompt that is too long for one pass is alone."""
        for alike in grouped(states, self._kind):
            group: list[RequestState] = []
            padding = 0
            for state in sorted(alike, key=_unread, reverse=True):
                width = _unread(group[0]) if group else 0
                padding += width - _unread(state)
                # Rows that cannot join others later must start together to decode together.
                stays_apart = state.request.sampling and not self._is_plain
                is_full = (len(group) + 1) * width > self._most_tokens(state)
                if (
                    group
                    and not stays_apart
                    and (is_full or padding > self.pass_tokens * PASS_COST)
                ):
                    yield group
                    group = []
                padding = padding if group else 0
                group.append(state)
            yield group

    def limit(self, batch: Batch) -> int:
        """Return the most tokens that a row may feed at once.

        An image's must all be in one pass.
        """
        if not self._is_plain or len(batch.states) > 1:
            return max(state.input_length for state in batch.states)
        state, row = batch.states[0], batch.states[0].request.row
        return max(self.chunk or self._most_tokens(state), row.shared if row.image else 0)

    def joins(self, running: Sequence[Batch], new: Sequence[Batch]) -> Iterator[list[Batch]]:
        """Yield groups of batches to decode as one, each led by a running batch if one suits."""
        groups = [[batch] for batch in running]
        for batch in sorted(new, key=lambda batch: -batch.mask.shape[1]):
            per_token = sum(
                k.keys[0, :, 0].nbytes + k.values[0, :, 0].nbytes for k in batch.cache.layers
            )
            costs = [
                _padded([*group, batch]) - _padded(group) - _padded([batch]) for group in groups
            ]
            # Decoding is bound by memory: it reads the weights once, and each cached token.
            if costs and min(costs) * per_token < self._weights / 2:
                groups[costs.index(min(costs))].append(batch)
            else:
                groups.append([batch])
        return (group for group in groups if group[-1] in new)

    def _most_tokens(self, state: RequestState) -> int:
        """Return the size of a pass over requests like this one."""
        if state.request.sampling or not state.wants_logprobs:
            return self.pass_tokens
        return min(self.pass_tokens, PASS_LOGITS // self._model.config.vocab_size)

    def _kind(self, state: RequestState) -> tuple[object, ...]:
        """Return a key for the requests that can share a batch.

        Requests of different kinds would give other results together than alone.
        """
        model, rescaled_after = self._model, long_rope_after(self._model)
        must_match = not model.can_pad or (self._has_window and state.computed)
        return (
            state.request.sampling is None,
            state.request.row.image is None,
            state.computed == 0,
            state.request.id if self.chunk and _unread(state) > self.chunk else None,
            not state.request.sampling and state.wants_logprobs,
            last_layer(state, model.depth),
            _unread(state) if must_match else None,
            rescaled_after
            and (state.input_length > rescaled_after, _crossing(state, rescaled_after)),
        )


def _unread(state: RequestState) -> int:
    return state.input_length - state.computed


def _crossing(state: RequestState, length: int) -> int | None:
    """Return after how many tokens the response may pass `length`."""
    return length - state.input_length if state.input_length <= length < state.max_length else None


def _padded(batches: Sequence[Batch]) -> int:
    """Count the tokens that the cache would hold if these batches were joined."""
    shared = batches[0].shared if len({batch.prefix for batch in batches}) == 1 else 0
    unshared = max(batch.mask.shape[1] for batch in batches) - shared
    return shared + sum(len(batch.states) for batch in batches) * unshared


# A long prompt is read in chunks of this share of a full pass.
CHUNKS_A_PASS = 2
# A chunk takes about as long as so many steps of decoding.
STEPS_A_CHUNK = 16
# Requests that each need over LARGE of the memory may have ALL_LARGE of it together.
LARGE, ALL_LARGE = 1 / 16, 3 / 4


class Interleaving:
    """Gives each long prompt about as much time as the running answers get."""

    def __init__(self, pass_tokens: int):
        self.chunk = pass_tokens // CHUNKS_A_PASS
        self._credit = 0
        self._last_read: Sequence[Batch] = ()  # the batch that was read last comes last

    def due(self, batches: Sequence[Batch]) -> list[Batch]:
        """Return the batches that run in this step: the short ones, and at most one long prompt."""
        long = [batch for batch in batches if self._is_long(batch)]
        short = [batch for batch in batches if batch not in long]
        self._credit = self._credit + len(long) if long and short else 0
        if not long or (short and self._credit < STEPS_A_CHUNK):
            return short
        queue = [batch for batch in self._last_read if batch in long]
        first, *rest = [batch for batch in long if batch not in queue] + queue
        self._credit, self._last_read = 0, [*rest, first]
        return [*short, first]

    def _is_long(self, batch: Batch) -> bool:
        state = batch.states[0]
        return batch.is_plain and state.input_length - state.computed > self.chunk
