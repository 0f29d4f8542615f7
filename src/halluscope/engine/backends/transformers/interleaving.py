"""Sharing a server's passes and memory, so that a long request cannot stall the short ones."""

from collections.abc import Sequence

from halluscope.engine.backends.transformers.batch import Batch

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
