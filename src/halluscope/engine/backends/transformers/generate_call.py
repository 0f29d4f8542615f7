"""Requests that ride on the passes of one call of `generate`, which chooses their tokens."""

from collections.abc import Sequence
from contextlib import suppress
from copy import deepcopy
from typing import Any

import numpy as np
import torch
from torch import Tensor
from transformers.cache_utils import DynamicLayer

from halluscope.engine.backends.transformers.batch import DeepEnough, checked
from halluscope.engine.backends.transformers.hooks import Hooks
from halluscope.engine.forward import ForwardPass
from halluscope.engine.pooling import Pooler
from halluscope.engine.readout import Readout
from halluscope.engine.request import Output, Request
from halluscope.engine.sampling import confidence
from halluscope.engine.state import RequestState
from halluscope.engine.taps import FINAL, NOT_FINITE
from halluscope.errors import HalluscopeError
from halluscope.models.frozen import FrozenModel

# The steps of an answer are pooled so many at a time, as one pass. A step then costs only a copy
# of its states, and waits for no accelerator.
BUFFER_STEPS = 64


class GenerateCall:
    """Each step of `generate` calls `visit` at every layer, `take_logits`, and `take_tokens`."""

    def __init__(
        self,
        model: FrozenModel,
        hooks: Hooks,
        requests: Sequence[Request],
        prompts: Tensor,
        mask: Tensor,
        cache: Any,
        is_cache_shared: bool,
    ):
        """`prompts` and `mask` are [rows, tokens], and `cache` is empty. All have the same taps."""
        self._model, self._hooks, self._pooler = model, hooks, Pooler(model.device)
        self._states = [RequestState(request, model) for request in requests]
        for state in self._states:
            state.slot = self._pooler.allocate()
        self._prompts, self._mask = prompts, mask
        self._cache, self._is_cache_shared = cache, is_cache_shared
        gate = requests[0].gate
        self._empty_cache = deepcopy(cache) if gate and gate.steers else None
        kept = mask.bool().cpu().numpy()
        self._positions = np.where(kept, kept.cumsum(1) - 1, -1)
        self._due = self._positions  # [rows, tokens] that the coming passes read or steer
        self._forward: ForwardPass | None = None
        self._at = self._due
        self._steps, self._steered_steps = 0, 0.0
        self._logits: Tensor | None = None  # from a step's pass until its tokens are chosen
        self._tokens = prompts[:, -1]
        self._refused: list[int] = []
        # The buffer: each step's [rows, 1, width] at each layer, and what was chosen before it.
        taps = (*requests[0].taps, *requests[0].token_taps)
        layers = {k for tap in taps if tap.reads_answer for k in tap.layers}
        self._hidden: dict[int, list[Tensor]] = {layer: [] for layer in layers}
        self._choices: list[Tensor] = []  # [token, whether it ends the row, any confidence; rows]

    def visit(self, layer: int, hidden: Tensor) -> None:
        if self._logits is not None:
            return
        if self._steps and layer in self._hidden:
            self._hidden[layer].append(hidden.clone())
        if layer == 0 and self._due.size:
            # A long prompt may come in several passes.
            self._at, self._due = np.split(self._due, [hidden.shape[1]], axis=1)
            if not self._steps:
                for state, last in zip(self._states, self._at.max(1).tolist(), strict=True):
                    state.computed = last + 1
            self._forward = self._plan(self._at)
        if (forward := self._forward) and layer in forward.layers:
            forward.visit(layer, checked(self._model, hidden, self._at))

    def take_logits(self, logits: Tensor) -> Tensor:
        """Take the model's own [rows, vocabulary].

        Passes that a processor then makes are not read.
        """
        if not self._steps:
            self._end_prompt(logits)
        elif len(self._choices) >= BUFFER_STEPS:
            self._pool(self._advance())
        # Processors change their input in place.
        self._logits = logits.clone() if self._states[0].wants_logprobs else logits
        return logits

    def refuse(self, scores: Tensor) -> Tensor:
        """End the refused rows.

        A refused row gets the end token, which `generate` treats as any other row's.
        """
        if self._refused:
            scores[self._refused] = -torch.inf
            end = min(self._model.end_tokens, default=self._model.tokenizer.eos_token_id)
            scores[self._refused, end] = 0
        return scores

    def take_tokens(self, tokens: Tensor, is_done: Tensor) -> Tensor:
        """Take [rows] each: what `generate` chose, and whether its criteria end the row."""
        assert self._logits is not None
        statistics = confidence(self._logits, tokens) if self._states[0].wants_logprobs else ()
        self._choices.append(torch.stack([tokens.float(), is_done.float(), *statistics]))
        self._tokens, self._logits, self._forward = tokens, None, None
        self._steps += 1
        if self._steps < self._steered_steps:
            self._due = self._positions[:, -1:] + self._steps
        if self._refused:
            is_done[self._refused] = True
        return is_done

    def finish(self) -> list[Output]:
        """Return each request's last output."""
        at, states = self._advance(), self._states
        if states[0].reads_answer:
            if (at[:, -1] >= 0).any():
                self._feed_last_tokens()
            self._pool(at if (at[:, -1] >= 0).any() else at[:, :-1])
            readout = Readout(self._pooler)
            readout.add_features(states)
            readout.fetch()
        outputs = [state.output() for state in states]
        if not all(output.is_finite for output in outputs):
            raise HalluscopeError(NOT_FINITE)
        return outputs

    def _plan(self, at: np.ndarray) -> ForwardPass:
        rows = np.repeat(np.arange(len(at)), at.shape[1])
        return ForwardPass(self._pooler, self._states, rows, at.ravel())

    def _advance(self) -> np.ndarray:
        """Give the requests the buffer's tokens. Positions [rows, steps] are -1 past an end."""
        by_row = torch.stack(self._choices).permute(2, 0, 1).tolist()
        at, self._choices = np.full((len(by_row), len(self._choices)), -1), []
        for state, positions, choices in zip(self._states, at, by_row, strict=True):
            for step, (token, is_last, *statistics) in enumerate(choices):
                if state.finish_reason:
                    break
                state.advance(int(token), statistics)
                # An end token is no part of the answer.
                if not state.is_up_to_date:
                    positions[step], state.computed = state.computed, state.computed + 1
                if is_last:
                    state.finish_reason = state.finish_reason or "stop"
        return at

    def _pool(self, at: np.ndarray) -> None:
        if self._states[0].reads_answer and at.size:
            forward = self._plan(at)
            for layer, steps in self._hidden.items():
                forward.read(layer, checked(self._model, torch.cat(steps, 1), at))
                steps.clear()
            forward.finish()
            readout = Readout(self._pooler)
            readout.add_recording(forward.recording)
            readout.fetch()

    def _feed_last_tokens(self) -> None:
        """Run the model on each row's last token.

        `generate` makes no pass over the last tokens that it chose.
        """
        deepest = FINAL if FINAL in self._hidden else max(self._hidden, default=0)

        def visit(layer: int, hidden: Tensor) -> None:
            self.visit(layer, hidden)
            if layer == deepest:
                raise DeepEnough

        mask = torch.nn.functional.pad(self._mask, (0, self._steps), value=1)
        cache = deepcopy(self._cache) if self._is_cache_shared else self._cache
        with suppress(DeepEnough), self._hooks.calling(visit):
            self._run(self._tokens[:, None], mask, cache)

    def _end_prompt(self, logits: Tensor) -> None:
        """Apply the gate at the prompt's end.

        Before the first token is chosen. `logits` change if a row is steered only now.
        """
        forward, readout = self._forward, Readout(self._pooler)
        assert forward is not None
        forward.predict(logits, dict.fromkeys(self._states, 0))
        readout.add_pass(forward)
        readout.fetch()
        for row, state in enumerate(self._states):
            if state.gate:
                state.apply_gate()
            if state.finish_reason:
                self._refused.append(row)
            if state.steering:
                self._steered_steps = state.steering.vector.passes or np.inf
        late = [s.steering for s in self._states if s.steering and s not in forward.gated]
        if not late:
            return
        # The gate read past the steered layer, so the steered tokens are computed again.
        is_plain = all(type(layer) is DynamicLayer for layer in self._cache.layers)
        if is_plain and not late[0].vector.whole_prompt:
            self._cache.crop(-1)
            again = slice(-1, None)
        else:
            vars(self._cache).update(vars(self._empty_cache))
            again = slice(None)
        self._due = self._positions[:, again]
        logits.copy_(self._run(self._prompts[:, again], self._mask, self._cache)[:, -1])

    @torch.no_grad()
    def _run(self, tokens: Tensor, mask: Tensor, cache: Any) -> Tensor:
        """Run a pass of our own over `tokens`, which are the last columns of `mask`."""
        model, mask = self._model, mask.to(self._model.device)
        # A purely recurrent model takes a mask only of the tokens that it is fed.
        attends = model.can_pad or any(isinstance(layer, DynamicLayer) for layer in cache.layers)
        optional = {
            "attention_mask": mask if attends else mask[:, -tokens.shape[1] :],
            "position_ids": (mask.cumsum(1) - 1).clamp(min=0)[:, -tokens.shape[1] :],
            "logits_to_keep": 1,
        }
        inputs = {name: value for name, value in optional.items() if name in model.arguments}
        inputs |= {"input_ids": tokens.to(model.device), model.cache_argument: cache}
        return model.module(**inputs, use_cache=True).logits
