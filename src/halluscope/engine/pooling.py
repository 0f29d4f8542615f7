"""Running sums of hidden states, with a slot for each request."""

from collections.abc import Sequence

import numpy as np
import torch
from numpy.random import RandomState
from torch import Tensor

from halluscope.engine import surprise
from halluscope.engine.state import RequestState
from halluscope.engine.taps import Tap
from halluscope.models.devices import upload

# Padding, and every token that a tap does not pool, is added to a slot that nobody reads.
DISCARD = 0


class Pooler:
    """The same sums serve a prompt, a part of one and a single token, so all uses agree."""

    def __init__(self, device: torch.device):
        self.device = device
        self._sums: dict[Tap, Tensor] = {}  # [slots, width] in float32
        self._slots = 1
        self._free: list[int] = []
        self._targets: dict[int, list[tuple[Tap, Tensor]]] = {}
        # For taps that wait for logits: their tokens in this pass, and those tokens' slots.
        self._waiting: dict[Tap, tuple[Tensor, Tensor]] = {}
        self._held: dict[Tap, Tensor] = {}  # [their tokens, width]

    @property
    def awaits_confidence(self) -> bool:
        return bool(self._waiting)

    def allocate(self) -> int:
        if not self._free:
            self._free = list(range(2 * self._slots - 1, self._slots - 1, -1))
            self._slots *= 2
            self._sums = {tap: torch.cat([sums, sums]) for tap, sums in self._sums.items()}
        return self._free.pop()

    def release(self, slot: int) -> None:
        self._free.append(slot)

    def begin(
        self, taps: Sequence[Tap], states: Sequence[RequestState], rows: np.ndarray, at: np.ndarray
    ) -> set[int]:
        """Prepare for a pass, and give the layers that it must hand to `add`.

        Each token [tokens] belongs to one of `states` by `rows`, and is `at` a position, or -1.
        """
        self._targets, self._waiting, self._held = {}, {}, {}
        slots = np.array([state.slot for state in states])[rows]
        plans: dict[tuple[str, int], tuple[np.ndarray, Tensor, Tensor]] = {}
        for tap in (tap for tap in taps if tap.layers or tap.reads_surprise):
            if (key := (tap.pooling, tap.percent)) not in plans:
                start, end = np.array([state.span(tap) for state in states])[rows].T
                targets = np.where((start <= at) & (at < end), slots, DISCARD)
                plans[key] = targets, self.upload(targets), self.upload(slots[at == start])
            targets, targets_on_device, starting = plans[key]
            if tap.reads_surprise:
                tokens = np.flatnonzero(targets != DISCARD)
                self._waiting[tap] = self.upload(tokens), self.upload(targets[tokens])
            # A sum starts again at its span's first token, which is how a last token moves on.
            if tap in self._sums:
                self._sums[tap].index_fill_(0, starting, 0)
            for layer in tap.layers:
                self._targets.setdefault(layer, []).append((tap, targets_on_device))
        return set(self._targets)

    def add(self, layer: int, hidden: Tensor) -> None:
        """Pool `hidden` [..., width], whose leading dimensions are the pass's tokens."""
        if targets := self._targets.get(layer):
            flat = hidden.flatten(0, -2).to(self.device, torch.float32)
            for tap, slots in targets:
                share = 1 / len(tap.layers)
                if tap in self._waiting:
                    self._held[tap] = self._held.get(tap, 0) + share * flat[self._waiting[tap][0]]
                else:
                    self._of(tap, flat.shape[1]).index_add_(0, slots, flat, alpha=share)

    def weigh(self, confidence: Tensor) -> None:
        """End the pass with each token's surprise and entropy, [tokens, 2]."""
        for tap, (tokens, slots) in self._waiting.items():
            statistics = confidence[tokens]
            if tap.layers:
                # The last column sums the weights.
                ones = torch.nn.functional.pad(self._held.pop(tap), (0, 1), value=1)
                self._of(tap, ones.shape[1]).index_add_(
                    0, slots, ones * surprise.weights_of(statistics)
                )
            else:
                surprise.add_statistics(self._of(tap, surprise.STATISTICS), slots, statistics)

    def put(self, tap: Tap, slots: Sequence[int], vectors: Tensor) -> None:
        """Set the sums [rows, width], as for a tap without layers or from the prefix cache."""
        self._of(tap, vectors.shape[1])[self.upload(slots)] = vectors.to(self.device)

    def sums(self, tap: Tap, slots: Sequence[int]) -> Tensor:
        return self._sums[tap].index_select(0, self.upload(slots))

    def vectors(self, taps: Sequence[Tap], states: Sequence[RequestState]) -> dict[Tap, Tensor]:
        """Return what has been pooled so far: [rows, width] for each tap."""
        slots = self.upload([state.slot for state in states])
        pooled = {tap: self._sums[tap].index_select(0, slots) for tap in taps}
        for tap, sums in pooled.items():
            if tap.layers and tap.pooling.endswith("_mean"):
                spans = (state.span(tap) for state in states)
                sums /= upload([[end - start] for start, end in spans], self.device)
            elif tap.pooling == "answer_surprise":
                pooled[tap] = sums[:, :-1] / sums[:, -1:]
            elif tap.pooling == "answer_confidence":
                pooled[tap] = surprise.finished_statistics(sums)
        return pooled

    def read_logits(self, tap: Tap, slots: Sequence[int], logits: Tensor) -> None:
        """Complete a tap from the logits [rows, vocabulary] of each response's first token."""
        logprobs = logits.float().log_softmax(-1)
        if tap.pooling == "next_token":
            self.put(tap, slots, logprobs[:, upload(tap.tokens, logprobs.device)])
        elif tap.pooling == "prompt_confidence":
            best, second = logprobs.topk(2).values.unbind(-1)
            entropy = torch.special.entr(logprobs.exp()).sum(-1)
            self.put(tap, slots, torch.stack([best, entropy, best - second], dim=-1))
        else:
            self.put(tap, slots, _signed(self.sums(tap, slots), logprobs.argmax(-1).tolist()))

    def upload(self, indices: Sequence[int] | np.ndarray) -> Tensor:
        return upload(torch.as_tensor(indices, dtype=torch.long), self.device)

    def _of(self, tap: Tap, width: int) -> Tensor:
        if tap not in self._sums:
            self._sums[tap] = torch.zeros(self._slots, width, device=self.device)
        return self._sums[tap]


def _signed(hidden: Tensor, first_tokens: list[int]) -> Tensor:
    """Flip half the signs, in a fixed pattern for each first token.

    Evidence that an object is there makes "yes" safer and "no" riskier, which no linear head can
    express on the plain state. On flipped states each token gets its own weights.
    """
    # Stored probes depend on the patterns, and NumPy never changes this generator. It runs on
    # the host, so this one pooling costs a prompt's pass a second copy.
    bits = [RandomState(token).randint(2, size=hidden.shape[1]) for token in first_tokens]
    return hidden * hidden.new_tensor(np.stack(bits) * 2 - 1)
