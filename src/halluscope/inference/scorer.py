"""A probe's chosen head on its model: the requests that it needs, and the risks that they give."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from halluscope.data.record import Example
from halluscope.data.sentences import sentence_ends
from halluscope.engine.request import Output, Request, TapValues
from halluscope.engine.sampling import GenerationSettings
from halluscope.engine.taps import Tap
from halluscope.evaluation.spans import Marks, ScoredSpan
from halluscope.features.extractor import Single
from halluscope.features.names import input_columns, tap_of
from halluscope.features.reading import Reading
from halluscope.features.sentences import no_sentence, pool_sentence, sentence_tokens, states_for
from halluscope.models.frozen import FrozenModel
from halluscope.models.prompts import Encoded, PromptEncoder
from halluscope.probes.marks import scored_sentences
from halluscope.probes.probe import Probe


class Follower:
    """Follows an answer as it is written. For pooled features the engine gives each risk."""

    output: Output
    """The latest that `update` gave."""

    def __init__(self, scorer: "Scorer", request: Request):
        self.scorer, self.request = scorer, request

    def update(self, output: Output) -> Output:
        """Return the output with the risk and the features of the answer so far."""
        self.output = output
        return output

    def sentence_risk(self, start: int, end: int) -> float:
        """Return the risk of a sentence that has ended, which has these tokens of the answer."""
        if not self.scorer.reads_answer:
            assert self.output.risk is not None
            return self.output.risk
        return self.scorer.sentence_risk(self._pool(start, end))

    def finished(self) -> Output:
        """Return the output with the answer's risk, once its last sentence has ended."""
        return self.output

    def spans(self, output: Output) -> tuple[ScoredSpan, ...] | None:
        return None

    def _pool(self, start: int, end: int) -> TapValues:
        first = self.output.segments.answer_start
        return self.scorer.pool(self.request.row, self.output, first + start, first + end)


class Scorer(ABC):
    """Gives the risks of answers and of sentences, while they are written or afterwards."""

    is_token_level = False

    def __init__(self, probe: Probe, model: FrozenModel, threshold: float):
        self.threshold, self._model = threshold, model
        self.columns = {
            name: tap_of(name, model.depth, probe.parts.poolings)
            for name in input_columns([probe.feature])
        }
        self.taps = tuple(self.columns.values())
        self.reads_answer = not probe.prompt_only
        # Sentences and warnings use features that are on the host already, and stall no device.
        self.bank = probe.select().bank

    @abstractmethod
    def follower(
        self,
        encoder: PromptEncoder,
        row: Example,
        asked: Encoded,
        settings: GenerationSettings,
        **options: Any,
    ) -> Follower:
        """Ask for a new answer to a row, whose prompt is `asked`. The `options` are a Request's."""

    @abstractmethod
    def plan(self, encoder: PromptEncoder, row: Example, name: str | None) -> Single | Reading:
        """Plan the reading of a given answer. Messages call the row by `name`."""

    @abstractmethod
    def read(self, row: Example, asked: Encoded, output: Output) -> tuple[Marks, TapValues]:
        """Return the risks of the row's `response`, and the features that gave the answer's.

        `output` is that of its `plan`.
        """

    def pool(self, asked: Encoded, output: Output, start: int, end: int) -> TapValues:
        """Return the features of a sentence, which has these tokens of the response."""
        return pool_sentence(self._model, asked, output, self.taps, start, end)

    @torch.inference_mode()
    def sentence_risk(self, features: TapValues) -> float:
        """Return a sentence's risk, from the features of its own tokens."""
        return self.bank.risks(self.batch(features)).item()

    def batch(self, features: TapValues) -> dict[str, Tensor]:
        """Return one answer's features as the head takes them."""
        return {name: features[tap][None] for name, tap in self.columns.items()}

    @torch.inference_mode()
    def distance(self, features: TapValues) -> float:
        """Return how unlike the training rows one answer's states are."""
        return self.bank.distances(self.batch(features)).item()


class PooledScorer(Scorer):
    """Its features are [width] for each tap. The engine calls it within a step."""

    def __init__(self, probe: Probe, model: FrozenModel, threshold: float):
        super().__init__(probe, model, threshold)
        self._device, self._on_device = model.device, probe.select().bank.to(model.device)

    def __call__(self, features: Mapping[Tap, Tensor]) -> Tensor:
        """Return risks [rows] from [rows, width] for each tap, on the model's device."""
        # vLLM's workers each get a copy, on a device that only they know.
        if (device := features[self.taps[0]].device) != self._device:
            self._device, self._on_device = device, self._on_device.to(device)
        return self._on_device.risks({n: features[tap] for n, tap in self.columns.items()})[:, 0]

    def follower(
        self,
        encoder: PromptEncoder,
        row: Example,
        asked: Encoded,
        settings: GenerationSettings,
        **options: Any,
    ) -> Follower:
        options |= {"distance": self.distance, "token_taps": states_for(self.taps)}
        return Follower(self, Request(asked, settings, self.taps, self, **options))

    def plan(self, encoder: PromptEncoder, row: Example, name: str | None) -> Single:
        encoded, recorded = encoder.encode(row, name=name), states_for(self.taps)
        return Single([Request(encoded, None, self.taps, self, token_taps=recorded)])

    def read(self, row: Example, asked: Encoded, output: Output) -> tuple[Marks, TapValues]:
        """Return the risks of an answer and its sentences, with its features.

        A lone sentence has the answer's risk, and so has each under a prompt-only probe.
        """
        assert output.risk is not None
        text = row.response or ""
        ends = sentence_ends(text, row.language or "en")
        risks = [output.risk] * len(ends)
        if self.reads_answer and len(ends) > 1:
            _, ranges = sentence_tokens(self._model, output, text, row.language)
            risks = [self.sentence_risk(self.pool(asked, output, *each)) for each in ranges]
        return Marks(output.risk, scored_sentences(row, ends, risks), None), output.features


class SentenceScorer(Scorer):
    """Its features are one sentence's. An answer has its riskiest sentence's risk and features."""

    def follower(
        self,
        encoder: PromptEncoder,
        row: Example,
        asked: Encoded,
        settings: GenerationSettings,
        **options: Any,
    ) -> Follower:
        return SentenceFollower(self, self._request(asked, settings, **options))

    def plan(self, encoder: PromptEncoder, row: Example, name: str | None) -> Single:
        return Single([self._request(encoder.encode(row, name=name), None)])

    def read(self, row: Example, asked: Encoded, output: Output) -> tuple[Marks, TapValues]:
        ends, ranges = sentence_tokens(self._model, output, row.response or "", row.language)
        pooled = [self.pool(asked, output, *each) for each in ranges]
        risks = list(map(self.sentence_risk, pooled))
        marks = Marks(max(risks, default=0.0), scored_sentences(row, ends, risks), None)
        return marks, pooled[int(np.argmax(risks))] if pooled else self.blank(output)

    def blank(self, output: Output) -> TapValues:
        """Return the features of an answer without a sentence."""
        return {tap: no_sentence(tap, output)[0] for tap in self.taps}

    def distance(self, features: TapValues) -> float:
        return super().distance(features) if features[self.taps[0]].any() else 0.0

    def _request(
        self, asked: Encoded, settings: GenerationSettings | None, **options: Any
    ) -> Request:
        options["logprobs"] = options.get("logprobs") or any(t.reads_surprise for t in self.taps)
        return Request(asked, settings, token_taps=states_for(self.taps), **options)


class SentenceFollower(Follower):
    """Gives the highest risk of the finished sentences and of the one that is being written."""

    def __init__(self, scorer: SentenceScorer, request: Request):
        super().__init__(scorer, request)
        self._blank = scorer.blank
        self._settled = 0  # the tokens of the finished sentences
        self._highest = 0.0
        self._riskiest: TapValues = {}

    def update(self, output: Output) -> Output:
        self.output, risk = output, self._highest
        written = len(output.tokens) - output.segments.answer_start
        if written > self._settled and not output.segments.is_thinking:
            risk = max(risk, super().sentence_risk(self._settled, written))
        return super().update(replace(output, risk=risk))

    def sentence_risk(self, start: int, end: int) -> float:
        risk = self.scorer.sentence_risk(features := self._pool(start, end))
        if risk >= self._highest:
            self._highest, self._riskiest = risk, features
        self._settled = end
        return risk

    def finished(self) -> Output:
        features = self._riskiest or self._blank(self.output)
        return replace(self.output, risk=self._highest, features=features)
