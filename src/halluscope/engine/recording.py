"""Features that are kept for each token of a response, instead of being pooled."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from halluscope.engine.state import RequestState
from halluscope.engine.taps import Tap


class Recording:
    """One pass's share of them. The prompt's last token is kept too, so no width is unknown."""

    def __init__(self, states: Sequence[RequestState], rows: np.ndarray, at: np.ndarray):
        """Each token [tokens] belongs to one of `states` by `rows`, and is `at` a position."""
        firsts = np.array([len(s.prompt) - 1 if s.request.token_taps else np.inf for s in states])
        self.kept = np.flatnonzero(at >= firsts[rows])
        self._states, self._rows = states, rows[self.kept]
        self._places = at[self.kept] - firsts[self._rows].astype(int)
        owners = (states[row].request for row in np.unique(self._rows))
        self.taps = tuple(dict.fromkeys(tap for request in owners for tap in request.token_taps))
        self.layers = {k for tap in self.taps if not tap.reads_attention for k in tap.layers}
        self._found: dict[Tap, list[Tensor]] = defaultdict(list)

    def add_states(self, layer: int, hidden: Tensor) -> None:
        """Record states from `hidden` [..., width], which has one for each token of the pass."""
        for tap in self.taps:
            if layer in tap.layers and not tap.reads_attention:
                self.add(tap, hidden.flatten(0, -2)[torch.from_numpy(self.kept)])

    def add(self, tap: Tap, values: Tensor) -> None:
        """Record one layer's values [kept, width]."""
        self._found[tap].append(values.float())

    def joined(self, device: torch.device) -> dict[Tap, Tensor]:
        """Return [kept, width]: states averaged over layers, or attention heads side by side."""
        on_device = {tap: [part.to(device) for part in self._found[tap]] for tap in self.taps}
        return {
            tap: torch.cat(parts, 1) if tap.reads_attention else torch.stack(parts).mean(0)
            for tap, parts in on_device.items()
        }

    def hand_over(self, recorded: dict[Tap, Tensor]) -> None:
        """Give each request its rows of what `joined` gave, once that is on the host."""
        for row in np.unique(self._rows):
            state, places = self._states[row], np.flatnonzero(self._rows == row)
            for tap in state.request.token_taps:
                state.record(
                    tap, int(self._places[places[0]]), recorded[tap][torch.from_numpy(places)]
                )
