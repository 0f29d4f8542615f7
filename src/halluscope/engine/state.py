"""A request in progress, as the host knows it."""

import math
import re
from dataclasses import replace
from functools import cached_property

import numpy as np
from torch import Tensor

from halluscope.data.sentences import sentence_ends
from halluscope.engine.request import FinishReason, Output, Request, Segmenter, TapValues
from halluscope.engine.steering import Steering
from halluscope.engine.taps import NOT_FINITE, WHOLE, Tap
from halluscope.errors import HalluscopeError
from halluscope.models.frozen import FrozenModel
from halluscope.models.vision.tower import ImageFeatures
from halluscope.storage import digest

# The first bytes of a character straight after a stop, which may yet be its closing quote.
_UNFINISHED_QUOTE = re.compile(r"(?<=[.!?।])\ufffd+$")


class RequestState:
    def __init__(self, request: Request, model: FrozenModel):
        self.request = request
        self.prompt = request.row.prompt
        self.tokens: list[int] = []
        self.logprobs: list[float] = []
        self.entropies: list[float] = []
        self.top_logprobs: list[dict[int, float]] = []
        self.features: TapValues = {}
        self.risk: float | None = None
        self.finish_reason: FinishReason | None = None
        self.gate, self.steering = request.gate, request.steering
        self.computed = 0
        """How many tokens, from the prompt's first, have been through the model."""
        self.image: ImageFeatures | None = None
        self.slot = 0
        """Its row in the pooler's sums."""
        self.taps = request.taps
        """What is still being pooled."""
        self.partial: dict[Tap, Tap] = {}
        """Taps on a share of an answer that is not written yet, each with its whole form."""
        self.history: dict[int, TapValues] = {}
        """The whole forms after each number of tokens, any of which may be that share."""
        self.reads_answer = any(tap.reads_answer for tap in (*request.taps, *request.token_taps))
        self.wants_logprobs = request.logprobs or any(tap.reads_surprise for tap in request.taps)
        self._recorded: dict[Tap, Tensor] = {}  # [1 + the most tokens, width] on the host
        self._model = model
        self._segmenter = Segmenter(model, request.row)
        self._draws: list[float] = []
        if request.sampling:
            shares = (tap for tap in request.taps if tap.reads_answer and tap.percent < WHOLE)
            self.partial = {tap: replace(tap, percent=WHOLE) for tap in shares}
            self.taps = tuple(dict.fromkeys(self.partial.get(tap, tap) for tap in request.taps))
        else:
            for token in request.row.answer or ():
                self._append(token)
        self.input_length = len(self.prompt) + len(self.tokens)

    @property
    def max_length(self) -> int:
        sampling = self.request.sampling
        return self.input_length + (sampling.max_new_tokens if sampling else 0)

    @property
    def is_up_to_date(self) -> bool:
        """Whether every known token has been through the model."""
        return self.computed == len(self.prompt) + len(self.tokens)

    @property
    def answer_start(self) -> int:
        return self._segmenter.segments.answer_start

    @property
    def needs_logits(self) -> bool:
        """For more than choosing its tokens."""
        return self.wants_logprobs or any(tap.reads_logits for tap in self.taps)

    @property
    def lacks_features(self) -> bool:
        """Whether an answer has ended whose features are wanted only now."""
        request = self.request
        return bool(self.finish_reason and self.taps and request.sampling and not request.head)

    def take(self, limit: int) -> list[int]:
        """Return the tokens for its next pass.

        After a preemption, a response returns a token a pass.
        """
        start = self.computed
        self.computed = min(start + limit, max(self.input_length, start + 1))
        first, last = (max(place - len(self.prompt), 0) for place in (start, self.computed))
        return [*self.prompt[start : self.computed], *self.tokens[first:last]]

    def restart(self) -> None:
        """Put a request back to wait. Its cache and sums are gone. What it has written stays."""
        self.computed, self.finish_reason, self.image = 0, None, None
        if not self.request.sampling:
            self.logprobs, self.entropies = [], []

    def span(self, tap: Tap) -> tuple[int, int]:
        """Return the first position that the tap pools, and the one after its last."""
        prompt = len(self.prompt)
        if tap.pooling == "image_last":
            image = self.request.row.image
            end = image.prefix.last_image_token + 1 if image else 0
            return max(end - 1, 0), end
        if not tap.reads_answer:
            return prompt - 1, prompt
        written = max(self.computed, self.input_length) - prompt
        thought = self.answer_start if self.answer_start <= written else 0
        start, end = prompt + thought, prompt + thought + tap.tokens_read(written - thought)
        if tap.pooling.startswith("thinking_") and thought:
            start, end = prompt, start
        if tap.pooling == "sequence_mean":
            return 0, end
        # A segment without tokens is represented by the token before it.
        return end - 1 if tap.pooling.endswith("_last") else min(start, end - 1), end

    def predicted(self) -> tuple[int, int]:
        """Return the span as `span`, for the positions whose logits are needed."""
        start = len(self.prompt) - 1
        if self.request.sampling:
            last = max(self.computed - 1, start)
            return last, last + 1
        first_token = any(tap.reads_logits for tap in self.taps)
        return start, start + max(len(self.tokens) * self.wants_logprobs, first_token)

    def record(self, tap: Tap, place: int, values: Tensor) -> None:
        """Keep `values` [tokens, width] from a `place` on. The prompt's last token has place 0."""
        if tap not in self._recorded:
            length = 1 + self.max_length - len(self.prompt)
            self._recorded[tap] = values.new_empty(length, values.shape[1])
        self._recorded[tap][place : place + len(values)] = values

    def draw(self) -> float:
        """Return the next token's random number, which stays the same if its pass is repeated."""
        if not (self.request.sampling and self.request.sampling.temperature):
            return 0.0
        while len(self._draws) <= len(self.tokens):
            self._draws.append(self._random.random())
        return self._draws[len(self.tokens)]

    def accept(self, results: list[list[float]], was_gated: bool = False) -> Output | None:
        """Act on its rows of `ForwardPass.predict`. There is no output within a prompt.

        If the gate steers, and the pass was not gated midway, `computed` falls back to the first
        steered token, which the back end must compute again.
        """
        request = self.request
        if any(row[0] < 0 or not all(map(math.isfinite, row)) for row in results):
            raise HalluscopeError(NOT_FINITE)
        if not request.sampling and self.wants_logprobs and self.tokens:
            self.logprobs += [row[1] for row in results]
            self.entropies += [row[2] for row in results]
        if not self.is_up_to_date:
            return None
        if not request.sampling:
            self.finish_reason = "stop"
            return self.output()
        if self.gate:
            self.apply_gate()
            if self.steering and not was_gated:
                self.computed, _ = self.steering.vector.span(len(self.prompt))
            if self.finish_reason or not self.is_up_to_date:
                return self.output()
        token, *confidence = results[0]
        return self.advance(int(token), confidence if self.wants_logprobs else [])

    def apply_gate(self) -> None:
        """Steer or refuse by the gate.

        Once the prompt's risk is known. It is not read again from steered states.
        """
        gate, risk = self.gate, self.risk
        assert gate is not None
        assert risk is not None
        self.gate, self.taps = None, ()
        distance = self.request.distance(self.features) if self.request.distance else 0.0
        if gate.action(risk, distance) == "refuse":
            self.finish_reason = "refused"
        elif gate.vector and (strength := gate.strength(risk)):
            self.steering = Steering(gate.vector, strength)

    def advance(self, token: int, confidence: list[float]) -> Output:
        """Take the model's next token, with the further columns of `predict` if they are wanted."""
        assert self.request.sampling is not None
        limit = self.request.sampling.max_new_tokens
        if len(self.tokens) == limit or self._ends_before(token):
            self.finish_reason = "length" if len(self.tokens) == limit else "stop"
            return self.output()
        before = self.output()
        self._append(token)
        self.logprobs += confidence[:1]
        self.entropies += confidence[1:2]
        if likeliest := confidence[2 : 2 + 2 * self.request.top_logprobs]:
            pairs = zip(map(int, likeliest[::2]), likeliest[1::2], strict=True)
            self.top_logprobs.append(dict(pairs))
        # A token that a tap pools is shown after its own pass, together with its features.
        if self.reads_answer:
            return before
        self.finish_reason = "length" if len(self.tokens) == limit else None
        return self.output()

    def output(self) -> Output:
        recorded = {tap: kept[1 : 1 + len(self.tokens)] for tap, kept in self._recorded.items()}
        return Output(
            self.request.id,
            tuple(self.tokens),
            self._segmenter.segments,
            self.features,
            self.risk,
            tuple(self.logprobs),
            tuple(self.entropies),
            self.finish_reason,
            token_features=recorded,
            top_logprobs=tuple(self.top_logprobs),
        )

    @cached_property
    def _random(self) -> np.random.Generator:
        return np.random.default_rng(int(digest(self.request.seed, self.request.row.id), 16))

    def _append(self, token: int) -> None:
        self.tokens.append(token)
        self._segmenter.push(token)

    def _ends_before(self, token: int) -> bool:
        """Whether the answer is complete without `token`."""
        assert self.request.sampling is not None
        until, decode = self.request.sampling.until, self._model.decode
        if token in self._model.end_tokens:
            return True
        if until not in ("line", "sentence") or self._segmenter.segments.is_thinking:
            return False
        answer = self.tokens[self.answer_start :]
        # Some tokens join a full stop to the line break, and belong to the answer.
        line, broken, _ = decode([*answer, token]).lstrip().partition("\n")
        if broken and len(line.rstrip()) <= len(decode(answer).strip()):
            return True
        return until == "sentence" and len(sentence_ends(_UNFINISHED_QUOTE.sub("", line))) > 1
