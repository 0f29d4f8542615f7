"""What happens within a forward pass, on any back end: pooling, risks, gates and steering.

A pass is a flat list of tokens, each with its request and position. The host plans it beforehand,
so that nothing in it waits for the device.
"""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from typing import TypeVar

import numpy as np
import torch
from torch import Tensor

from halluscope.engine.pooling import Pooler
from halluscope.engine.recording import Recording
from halluscope.engine.sampling import choose, confidence, likeliest
from halluscope.engine.state import RequestState
from halluscope.engine.steering import SteeringVector
from halluscope.engine.surprise import token_confidence
from halluscope.models.devices import upload

Item = TypeVar("Item")


def grouped(items: Iterable[Item], key: Callable[[Item], Hashable]) -> Iterator[list[Item]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return iter(groups.values())


class ForwardPass:
    def __init__(
        self, pooler: Pooler, states: Sequence[RequestState], rows: np.ndarray, at: np.ndarray
    ):
        """Each token [tokens] belongs to one of `states` by `rows`, and is `at` a position."""
        self.states = states
        self._pooler, self._rows, self._at = pooler, rows, at
        prompts = np.array([len(state.prompt) for state in states])[rows]
        self.has_prompt = bool(((at >= 0) & (at < prompts)).any())
        every_tap = dict.fromkeys(tap for taps in {state.taps for state in states} for tap in taps)
        taps = [tap for tap in every_tap if self.has_prompt or tap.reads_answer]
        self.recording = Recording(states, rows, at)
        self.layers = pooler.begin(taps, states, rows, at) | self.recording.layers
        """Those that must be handed to `visit`."""

        start, end = np.array([state.predicted() for state in states])[rows].T
        self.predicting = np.flatnonzero((start <= at) & (at < end))
        """The tokens whose logits must be handed to `predict`."""
        self._ends_prompt = (at == prompts - 1)[self.predicting]
        self._confidence: list[Tensor] = []  # [predicting, 2] once they are joined

        self.gated = [state for row, state in enumerate(states) if self._gates_midway(row)]
        """Those whose gate can set their strength before this pass reaches their vector."""
        self._scales: dict[SteeringVector, Tensor] = {}  # [tokens] each
        steered = (row for row, state in enumerate(states) if state.steering)
        for group in grouped(steered, lambda row: states[row].steering.vector):  # type: ignore[union-attr]
            steerings = [steering for row in group if (steering := states[row].steering)]
            self._steer(steerings[0].vector, group, torch.tensor([s.strength for s in steerings]))
        self._undecided = list(grouped(self.gated, lambda state: (state.gate, state.request.head)))
        gates = (state.gate for state in self.gated)
        for vector in (*self._scales, *(gate.vector for gate in gates if gate and gate.vector)):
            self.layers |= vector.vectors.keys()

    def read(self, layer: int, hidden: Tensor) -> None:
        self._pooler.add(layer, hidden)
        self.recording.add_states(layer, hidden)

    def visit(self, layer: int, hidden: Tensor) -> None:
        """Read and then steer, in place, the residual stream [..., width] at a layer."""
        self.read(layer, hidden)
        for group in self._undecided:
            gate, request = group[0].gate, group[0].request
            if gate and gate.vector and request.head and layer == min(gate.vector.vectors):
                risks = request.head(self._pooler.vectors(request.taps, group))
                self._steer(gate.vector, list(map(self.states.index, group)), gate.strength(risks))
        for vector, scale in self._scales.items():
            if layer in vector.vectors:
                added = scale[:, None] * upload(vector.vectors[layer], scale.device)
                # Blocks of a sharded or quantised model differ in device and dtype.
                hidden.add_(added.to(hidden).view(hidden.shape))

    def predict(
        self,
        logits: Tensor,
        chosen: Mapping[RequestState, int] | None = None,
        part: slice = slice(None),
    ) -> Tensor:
        """Choose the next tokens.

        From the logits of `predicting`, or of its next `part`: [tokens, 1, 3 or more].

        The columns are the next token, chosen or given, and where a request wants them its
        log-probability, the entropy and the `likeliest` tokens. Another sampler may have `chosen`
        the tokens already.
        """
        every_owner = [self.states[row] for row in self._rows[self.predicting]]
        owners, prompt_ends = every_owner[part], np.flatnonzero(self._ends_prompt[part]).tolist()
        for group in grouped(prompt_ends, lambda i: owners[i].taps):
            for tap in (tap for tap in owners[group[0]].taps if tap.reads_logits):
                self._pooler.read_logits(
                    tap, [owners[i].slot for i in group], logits[upload(group, logits.device)]
                )
        sampling = [state.request.sampling for state in owners if state.request.sampling]
        if sampling and chosen is None:
            written, draws = [s.tokens for s in owners], [s.draw() for s in owners]
            tokens = choose(logits, sampling, [s.prompt for s in owners], written, draws)
        else:
            places = zip(owners, self._at[self.predicting[part]].tolist(), strict=True)
            given = [chosen[s] if chosen and s in chosen else _after(s, at) for s, at in places]
            tokens = upload(given, logits.device)
        wanted = any(state.wants_logprobs for state in every_owner)
        found = torch.stack([tokens.float(), *(confidence(logits, tokens) if wanted else ())], 1)
        self._confidence += [found[:, 1:]] if wanted else []
        count = max((state.request.top_logprobs for state in every_owner), default=0)
        return torch.cat([found, likeliest(logits, count)], 1) if count else found

    def finish(self) -> None:
        """Pool what had to wait for the pass's logits."""
        if self._pooler.awaits_confidence:
            predicted = torch.zeros(len(self._at), 2, device=self._pooler.device)
            if self._confidence:
                joined = torch.cat(self._confidence).to(predicted)
                predicted[self._pooler.upload(self.predicting)] = joined
            self._pooler.weigh(token_confidence(self.states, self._rows, self._at, predicted))

    def changes_wanted(self, state: RequestState) -> bool:
        """Whether this pass has changed features of the request that are wanted at once."""
        is_wanted = state.request.head is not None or state.request.sampling is None
        return is_wanted and bool(state.taps) and (state.reads_answer or self.has_prompt)

    def by_request(self, predictions: Tensor) -> Iterator[tuple[RequestState, list[list[float]]]]:
        """Yield what `predict` gave, once it is on the host."""
        by_state: list[list[list[float]]] = [[] for _ in self.states]
        for row, values in zip(self._rows[self.predicting], predictions.tolist(), strict=True):
            by_state[row].append(values)
        return zip(self.states, by_state, strict=True)

    def _gates_midway(self, row: int) -> bool:
        state = self.states[row]
        if not (state.gate and state.gate.steers and state.gate.vector and state.is_up_to_date):
            return False
        first_steered, _ = state.gate.vector.span(len(state.prompt))
        is_here = first_steered in self._at[self._rows == row]
        return is_here and state.gate.vector.comes_after(state.taps)

    def _steer(self, vector: SteeringVector, rows: list[int], strengths: Tensor) -> None:
        """Add the `strengths` of these `rows` to the scale of each of their steered tokens."""
        start, end = np.array([vector.span(len(s.prompt)) for s in self.states])[self._rows].T
        # 0 stands for a token that is left alone, and n for one of the n-th of `rows`.
        number = np.zeros(len(self.states), dtype=int)
        number[rows] = np.arange(1, len(rows) + 1)
        numbers = number[self._rows] * ((start <= self._at) & (self._at < end))
        if numbers.any():
            padded = torch.nn.functional.pad(upload(strengths, self._pooler.device), (1, 0))
            scale = padded[self._pooler.upload(numbers)]
            self._scales[vector] = self._scales.get(vector, 0) + scale


def _after(state: RequestState, position: int) -> int:
    """Return the next token of a given answer. An empty answer has none, and any will do."""
    return state.tokens[position + 1 - len(state.prompt)] if state.tokens else 0
