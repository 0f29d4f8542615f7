"""Following requests through the passes that vLLM makes."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from copy import copy

import numpy as np
import torch
from torch import Tensor

from halluscope.engine.backends.vllm.hooks import Hooks
from halluscope.engine.backends.vllm.messages import Order, Report, first_read, pack_output
from halluscope.engine.forward import ForwardPass
from halluscope.engine.pooling import Pooler
from halluscope.engine.readout import Readout
from halluscope.engine.request import Output
from halluscope.engine.state import RequestState
from halluscope.engine.taps import FINAL, NOT_FINITE
from halluscope.errors import HalluscopeError

UNREADABLE = (
    "vLLM's blocks for this model do not give the residual stream in a form that halluscope "
    "knows. Use the transformers back end."
)
SKIPPED = "vLLM skipped tokens that a feature reads. Turn its prefix caching off."
# The logits of given answers lie outside vLLM's budget, so few tokens' are computed at once.
LOGIT_ROWS = 128


class Reader:
    """A preempted request keeps its sums here, so tokens that come again are only steered."""

    def __init__(self, hooks: Hooks, device: torch.device, logits_of: Callable[[Tensor], Tensor]):
        self._hooks, self._pooler, self._logits_of = hooks, Pooler(device), logits_of
        self._states: dict[str, RequestState] = {}
        self._errors: dict[str, Exception] = {}
        self._sent: dict[str, int] = {}  # how many tokens the caller has the states of
        self._is_faithful: bool | None = None
        self._names: list[str] = []  # of the requests that have new tokens in this pass
        self._batch_rows = self._rows = self._at = np.empty(0, dtype=int)  # [tokens] each

    @property
    def needs_logits(self) -> bool:
        return any(self._states[name].needs_logits for name in self._names)

    def add(self, name: str, order: Order) -> None:
        model = copy(order.model)
        model.end_tokens = order.end_tokens
        self._states[name] = state = RequestState(order.request, model)
        state.slot = self._pooler.allocate()

    def __contains__(self, name: str) -> bool:
        return name in self._states

    def release(self, names: Iterable[str]) -> None:
        for name in names:
            self._errors.pop(name, None)
            self._sent.pop(name, None)
            if state := self._states.pop(name, None):
                self._pooler.release(state.slot)

    def plan(
        self, batch: Sequence[str], starts: Mapping[str, int], counts: Mapping[str, int]
    ) -> None:
        """Plan the reading before a pass over so many tokens of each request, in the order of
        `batch`.
        """
        self._batch_rows = np.repeat(np.arange(len(batch)), [counts[name] for name in batch])
        self._rows, steered = np.zeros_like(self._batch_rows), np.zeros_like(self._batch_rows)
        # Tokens that have been pooled before, and other clients' tokens, count as padding.
        self._at = np.full_like(self._batch_rows, -1)
        self._names, steerings, end = [], [], 0
        for name in batch:
            stretch = slice(end, end := end + counts[name])
            if (state := self._states.get(name)) is None:
                continue
            at = np.arange(starts[name], starts[name] + counts[name])
            if state.steering:
                steerings.append(state.steering)
                first, last = state.steering.vector.span(len(state.prompt))
                steered[stretch] = len(steerings) * ((first <= at) & (at < last))
            if at[0] > max(state.computed, first_read(state.request)):
                self._errors[name] = HalluscopeError(SKIPPED)
            if at[-1] >= state.computed:
                self._rows[stretch] = len(self._names)
                self._at[stretch] = np.where(at >= state.computed, at, -1)
                self._names.append(name)
                state.computed = int(at[-1]) + 1
        self._hooks.steer(steerings, steered)

    def read(
        self, final: Tensor, logits: Tensor | None, sampled: Mapping[str, Sequence[int]]
    ) -> dict[str, Report]:
        """Read the states after the pass, from its `final` states and any `logits` [batch,
        vocabulary] kept.
        """
        if not (names := self._names):
            return {}
        states, tokens = [self._states[name] for name in names], len(self._at)
        if self._is_faithful is None and not self._hooks.is_steering:
            self._is_faithful = self._hooks.is_faithful(final[:tokens])
        forward = ForwardPass(self._pooler, states, self._rows, self._at)
        for layer in forward.layers:
            forward.read(layer, (final if layer == FINAL else self._hooks.states[layer])[:tokens])
        predictions = torch.empty(0)
        if len(forward.predicting):
            chosen = {
                state: sampled[name][0]
                for name, state in zip(names, states, strict=True)
                if state.request.sampling and state.is_up_to_date
            }
            parts = self._logits(forward, final, logits)
            predictions = torch.cat(
                [forward.predict(stretch, chosen, part) for part, stretch in parts]
            )
        readout = Readout(self._pooler)
        readout.add_pass(forward)
        place = readout.add(predictions)
        self._names = []
        return self._accept(names, forward, readout.fetch()[place])

    def _logits(
        self, forward: ForwardPass, final: Tensor, kept: Tensor | None
    ) -> Iterator[tuple[slice, Tensor]]:
        """Yield parts of `forward.predicting` with their logits.

        vLLM's own logits are of each request's last token alone.
        """
        wanted, batch_rows, upload = forward.predicting, self._batch_rows, self._pooler.upload
        is_last = np.append(np.diff(batch_rows), 1).astype(bool)
        if not self.needs_logits:
            yield slice(None), torch.empty(len(wanted), 0)
        elif kept is not None and is_last[wanted].all():
            yield (
                slice(None),
                kept if len(kept) == len(wanted) else kept[upload(batch_rows[wanted])],
            )
        else:
            for start in range(0, len(wanted), LOGIT_ROWS):
                part = slice(start, start + LOGIT_ROWS)
                yield part, self._logits_of(final[upload(wanted[part])])

    def _accept(
        self, names: Sequence[str], forward: ForwardPass, predictions: Tensor
    ) -> dict[str, Report]:
        reports, outputs = {}, {}
        for name, (state, results) in zip(names, forward.by_request(predictions), strict=True):
            computed, is_due = state.computed, state.is_up_to_date
            if self._hooks.fault or self._is_faithful is False:
                self._errors[name] = HalluscopeError(self._hooks.fault or UNREADABLE)
            try:
                output = None if name in self._errors else state.accept(results)
            except HalluscopeError as error:
                self._errors[name], output = error, None
            if state.computed < computed:
                reports[name] = Report(steered_from=state.computed)
            # vLLM has no output to carry an error until the prompt has been read.
            elif is_due:
                outputs[name] = output
        ended = [name for name in outputs if self._states[name].lacks_features]
        readout = Readout(self._pooler)
        readout.add_features([self._states[name] for name in ended])
        readout.fetch()
        outputs |= {name: self._states[name].output() for name in ended}
        return reports | {name: self._report(name, output) for name, output in outputs.items()}

    def _report(self, name: str, output: Output | None) -> Report:
        if output is None or not output.is_finite:
            error = self._errors.get(name) or HalluscopeError(NOT_FINITE)
            output = Output(self._states[name].request.id, finish_reason="error", error=error)
        sent, self._sent[name] = self._sent.get(name, 0), len(output.tokens)
        return Report((output.id, pack_output(output, sent)), output.finish_reason is not None)
