"""Pooling that needs each token's surprise, which is minus its log-probability.

A token's `confidence` is its surprise and the entropy of the distribution that it came from.
"""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from halluscope.engine.state import RequestState
from halluscope.models.devices import upload

# Added to each weight and within each logarithm, so that a certain answer has finite features.
FLOOR = 1e-3
STATISTICS = 5


def token_confidence(
    states: Sequence[RequestState], rows: np.ndarray, at: np.ndarray, predicted: Tensor
) -> Tensor:
    """Return [tokens, 2] for a pass, with zeros in a prompt.

    The host knows what earlier passes predicted. For the rest, `predicted` [tokens, 2] has the
    log-probability and entropy of the token after each.
    """
    places = at - np.array([len(state.prompt) for state in states])[rows]
    known = np.zeros((len(at), 3), dtype=np.float32)  # the third column marks those that are
    known[:, 2] = places < np.array([len(state.logprobs) for state in states])[rows]
    for token in np.flatnonzero(known[:, 2] * (places >= 0)):
        state, place = states[rows[token]], places[token]
        known[token, :2] = state.logprobs[place], state.entropies[place]
    sent = upload(torch.from_numpy(known), predicted.device)
    logprobs, entropies = torch.where(sent[:, 2:] > 0, sent[:, :2], predicted.roll(1, 0)).unbind(1)
    return torch.stack([-logprobs, entropies], 1).clamp_(min=0)


def weights_of(confidence: Tensor) -> Tensor:
    """Return each token's weight, as [tokens, 1]."""
    return confidence[:, :1] + FLOOR


def add_statistics(sums: Tensor, slots: Tensor, confidence: Tensor) -> None:
    """Add the tokens' statistics to the running sums.

    `sums` [slots, STATISTICS] has the count of tokens, then the two sums and the two maxima.
    """
    sums[:, :3].index_add_(0, slots, torch.nn.functional.pad(confidence, (1, 0), value=1))
    sums[:, 3:].scatter_reduce_(0, slots[:, None].expand(-1, 2), confidence, "amax")


def finished_statistics(sums: Tensor) -> Tensor:
    """Return the statistics as logarithms, from which a linear head can form the means too."""
    return (sums + FLOOR).log()


def statistics_of(confidence: Tensor) -> Tensor:
    """Return [STATISTICS] for one run of tokens."""
    sums = confidence.new_zeros(1, STATISTICS)
    add_statistics(sums, torch.zeros(len(confidence), dtype=torch.long), confidence)
    return finished_statistics(sums)[0]
