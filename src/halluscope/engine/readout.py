"""A step's results, gathered on the device and brought to the host in one copy."""

from collections.abc import Sequence

import torch
from torch import Tensor

from halluscope.engine.forward import ForwardPass, grouped
from halluscope.engine.pooling import Pooler
from halluscope.engine.recording import Recording
from halluscope.engine.request import TapValues
from halluscope.engine.state import RequestState
from halluscope.engine.taps import Tap


class Readout:
    def __init__(self, pooler: Pooler):
        self._pooler = pooler
        self._tensors: list[Tensor] = []
        self._features: list[tuple[list[RequestState], dict[Tap, int], int | None]] = []
        self._recordings: list[tuple[Recording, dict[Tap, int]]] = []

    def add(self, tensor: Tensor) -> int:
        """Queue a tensor, and return its place in what `fetch` gives."""
        self._tensors.append(tensor)
        return len(self._tensors) - 1

    def add_pass(self, forward: ForwardPass) -> None:
        """Queue all that its requests want of a pass, but for its predictions."""
        forward.finish()
        due = [state for state in forward.states if state.is_up_to_date]
        self.remember(due)
        self.add_recording(forward.recording)
        self.add_features(list(filter(forward.changes_wanted, due)))

    def add_features(self, states: Sequence[RequestState]) -> None:
        """Queue the requests' features.

        `fetch` will set these requests' features, and their risks if they have a head.
        """
        for group in grouped(states, lambda state: (state.request.taps, state.request.head)):
            first = group[0]
            vectors = self._pooler.vectors(first.taps, group)
            for tap, whole in first.partial.items():
                moments = [_at_share(state, tap)[whole] for state in group]
                vectors[tap] = torch.stack(moments)
            places = {tap: self.add(vectors[tap]) for tap in first.request.taps}
            head = first.request.head
            self._features.append((group, places, head and self.add(head(vectors))))

    def add_recording(self, recording: Recording) -> None:
        """Queue a recording. `fetch` will give its requests their tokens' features."""
        recorded = recording.joined(self._pooler.device)
        self._recordings.append((recording, {tap: self.add(recorded[tap]) for tap in recorded}))

    def remember(self, states: Sequence[RequestState]) -> None:
        """Keep, on the device, what taps on a share of the answer would be if it ended here."""
        for group in grouped((s for s in states if s.partial), lambda state: state.request.taps):
            vectors = self._pooler.vectors(list(dict.fromkeys(group[0].partial.values())), group)
            widths = [values.shape[1] for values in vectors.values()]
            for state, joined in zip(group, torch.cat(list(vectors.values()), 1), strict=True):
                # A view would keep every row's vectors for as long as the longest answer lasts.
                parts = joined.clone().split(widths)
                state.history[len(state.tokens)] = dict(zip(vectors, parts, strict=True))

    def fetch(self) -> list[Tensor]:
        if not self._tensors:
            return []
        device = self._pooler.device
        joined = torch.cat([tensor.flatten().to(device) for tensor in self._tensors]).cpu()
        parts = joined.split([tensor.numel() for tensor in self._tensors])
        restored = [part.view(old.shape) for part, old in zip(parts, self._tensors, strict=True)]
        for group, places, risks in self._features:
            for row, state in enumerate(group):
                state.features = {
                    tap: restored[place][row].clone() for tap, place in places.items()
                }
                state.risk = None if risks is None else restored[risks][row].item()
        for recording, places in self._recordings:
            recording.hand_over({tap: restored[place] for tap, place in places.items()})
        return restored


def _at_share(state: RequestState, tap: Tap) -> TapValues:
    start = state.answer_start
    return state.history[start + tap.tokens_read(len(state.tokens) - start)]
