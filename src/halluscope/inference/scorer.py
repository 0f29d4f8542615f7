"""A probe's chosen head on its model: the requests that it needs, and the risks that they give."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from torch import Tensor

from halluscope.data.record import Example
from halluscope.data.sentences import sentence_ends
from halluscope.engine.request import Output, Request, TapValues, segments_of
from halluscope.engine.sampling import GenerationSettings
from halluscope.engine.taps import Tap
from halluscope.errors import HalluscopeError
from halluscope.evaluation.spans import Marks, ScoredSpan
from halluscope.features.extractor import Single
from halluscope.features.names import is_per_token, stored_columns, tap_of
from halluscope.features.offsets import as_given, pieces_of, token_offsets
from halluscope.features.overlap import WIDTH, Overlap
from halluscope.features.reading import CONFIDENCE, OVERLAP, VERIFIED, Reading, is_change
from halluscope.features.tokens import ANSWER_LENGTHS, SENTENCE_LENGTHS, Sentences
from halluscope.models.frozen import FrozenModel
from halluscope.models.pieces import PieceDecoder
from halluscope.models.prompts import Encoded, PromptEncoder, unanswered
from halluscope.probes.heads.sentence import SentenceHead
from halluscope.probes.heads.token import NO_CLAIM, STEADY_TOKENS
from halluscope.probes.marks import marks_of, scored_sentences
from halluscope.probes.probe import Probe
from halluscope.support.verifier import SIGNALS, Verifier

# Each sentence of a pooled feature has sums of its own, so more than these are read in runs.
MAX_SENTENCES = 64
_NUMBERS = Tap("token_offsets", sentence=0)


class Follower:
    """Follows an answer as it is written. For pooled features the engine gives each risk."""

    def __init__(self, scorer: "Scorer", request: Request):
        self.scorer, self.request = scorer, request

    def update(self, output: Output) -> Output:
        """Return the output with the risk and the features of the answer so far."""
        return output

    def sentence_risk(self, features: TapValues) -> float:
        """Return the risk of a sentence that has ended."""
        return self.scorer.sentence_risk(features)

    def final_risk(self, risk: float) -> float:
        """Return the answer's risk once its last sentence has ended, given the last output's."""
        return risk

    def spans(self, output: Output) -> tuple[ScoredSpan, ...] | None:
        return None


class Scorer(ABC):
    """Gives the risks of answers and of sentences, while they are written or afterwards."""

    is_token_level = False

    def __init__(self, probe: Probe, model: FrozenModel, threshold: float):
        self.threshold = threshold
        self.columns = {
            name: tap_of(name, model.depth, probe.parts.poolings)
            for name in stored_columns([probe.feature])
        }
        self.taps = tuple(self.columns.values())
        self.reads_answer = not probe.prompt_only
        # Sentences and warnings use features that are on the host already, and stall no device.
        self.bank = probe.select().bank

    @staticmethod
    def of(probe: Probe, model: FrozenModel, threshold: float) -> "Scorer":
        return (TokenScorer if is_per_token(probe.feature) else PooledScorer)(
            probe, model, threshold
        )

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
    def marks(self, row: Example, output: Output) -> Marks:
        """Return the risks of the row's `response`, from the output of its `plan`."""

    @abstractmethod
    def sentence_risk(self, features: TapValues) -> float:
        """Return a sentence's risk, from the features of its own tokens."""

    @abstractmethod
    def batch(self, features: TapValues) -> dict[str, Tensor]:
        """Return one answer's features as the head takes them."""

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
        return Follower(
            self, Request(asked, settings, self.taps, self, distance=self.distance, **options)
        )

    def plan(self, encoder: PromptEncoder, row: Example, name: str | None) -> Single:
        """Pool the whole answer and, in the same pass, each of its sentences."""
        model, encoded = encoder.model, encoder.encode(row, name=name)
        segments = segments_of(model, encoded, tokens := encoded.answer or ())
        first, text = segments.answer_start, as_given(row, segments.texts(model, tokens)[1])
        ends = _run_ends(sentence_ends(text, row.language or "en"))
        if len(ends) < 2:
            return Single([Request(encoded, None, self.taps, self)])
        offsets = token_offsets(pieces_of(model.decode, tokens[first:]), text)
        starts = [end - len(text[start:end].lstrip()) for start, end in pairwise([0, *ends])]
        firsts = np.searchsorted(offsets[:, 1], starts, side="right") + first
        lasts = np.searchsorted(offsets[:, 0], ends) + first
        taps = [_within(tap, place) for place in (None, *range(len(ends))) for tap in self.taps]
        places = tuple(zip(firsts.tolist(), lasts.tolist(), strict=True))
        return Single([Request(encoded, None, tuple(dict.fromkeys(taps)), self, sentences=places)])

    def marks(self, row: Example, output: Output) -> Marks:
        """Return the risks of an answer and its sentences.

        A lone sentence has the answer's risk, and so has each under a prompt-only probe.
        """
        assert output.risk is not None
        ends = sentence_ends(row.response or "", row.language or "en")
        runs = sorted({tap.sentence for tap in output.features if tap.sentence is not None})
        risks = [
            self.sentence_risk({tap: output.features[_within(tap, run)] for tap in self.taps})
            for run in runs
        ]
        risks = [
            risks[run] if runs else output.risk for run in np.searchsorted(_run_ends(ends), ends)
        ]
        return Marks(output.risk, scored_sentences(row, ends, risks), None)

    @torch.inference_mode()
    def sentence_risk(self, features: TapValues) -> float:
        return self.bank.risks(self.batch(features)).item()

    def batch(self, features: TapValues) -> dict[str, Tensor]:
        return {name: features[tap][None] for name, tap in self.columns.items()}


class TokenScorer(Scorer):
    """Its features are [tokens, width] for each tap. It runs on the host, which knows the text."""

    is_token_level = True

    def __init__(self, probe: Probe, model: FrozenModel, threshold: float):
        super().__init__(probe, model, threshold)
        made, self.verifier = probe.origin.provenance, None
        if made and any(tap in VERIFIED for tap in self.taps):
            self.verifier = Verifier.beside(model, made.verifier_source)

    def follower(
        self,
        encoder: PromptEncoder,
        row: Example,
        asked: Encoded,
        settings: GenerationSettings,
        **options: Any,
    ) -> Follower:
        if any(map(is_change, self.taps)):
            raise HalluscopeError(
                "This probe reads an answer a second time, without its passages, so it can only "
                "score finished answers. Use `score`, or train one without the _change features."
            )
        waits = self.verifier or isinstance(self.bank.head, SentenceHead)
        return (SentenceFollower if waits else TokenFollower)(
            self, encoder, unanswered(row), settings, **options
        )

    def plan(self, encoder: PromptEncoder, row: Example, name: str | None) -> Reading:
        return Reading(encoder, row, self.taps, self.verifier, name=name)

    def marks(self, row: Example, output: Output) -> Marks:
        columns = {name: output.token_features[tap].numpy() for name, tap in self.columns.items()}
        return marks_of(self.bank, row, columns, self.threshold)

    @torch.inference_mode()
    def sentence_risk(self, features: TapValues) -> float:
        return self.bank.head.risks(self.bank.head.logits(self.batch(features)))[1].item()

    def batch(self, features: TapValues, lengths: np.ndarray | None = None) -> dict[str, Tensor]:
        """Pack one answer's features.

        `lengths` has each sentence's number of tokens. By default they are all one sentence.
        """
        columns = {name: features[tap] for name, tap in self.columns.items() if tap in features}
        sizes = torch.tensor([len(features[self.taps[0]])] if lengths is None else lengths)
        return columns | {SENTENCE_LENGTHS: sizes, ANSWER_LENGTHS: torch.tensor([len(sizes)])}


class TokenFollower(Follower):
    """Scores only the last sentences anew, so a token costs the same however long the answer is."""

    def __init__(
        self,
        scorer: TokenScorer,
        encoder: PromptEncoder,
        row: Example,
        settings: GenerationSettings,
        **options: Any,
    ):
        self._scorer, self._row, self._model = scorer, row, encoder.model
        self._reading = Reading(encoder, row, scorer.taps, scorer.verifier, settings, **options)
        super().__init__(scorer, *self._reading.requests)
        self._decoder = PieceDecoder(encoder.model.decode)
        self._overlap = Overlap(row.sources, row.question)
        self._from_text = {
            OVERLAP: torch.empty(settings.max_new_tokens, WIDTH),
            CONFIDENCE: torch.empty(settings.max_new_tokens, 2),
        }
        self._pieces: list[str] = []
        # The tokens of the sentences that are finished for good, and their highest logit.
        self._settled, self._highest = 0, NO_CLAIM
        self._total = 0.0  # of the linear probe's terms for all the tokens

    def update(self, output: Output) -> Output:
        first = len(output.tokens) if output.segments.is_thinking else output.segments.answer_start
        known = len(self._pieces)
        for place in range(first + known, len(output.tokens)):
            self._pieces.append(self._decoder.push(output.tokens[place]))
            self._from_text[OVERLAP][place - first] = torch.tensor(
                self._overlap.push(self._pieces[-1])
            )
            if CONFIDENCE in self._scorer.taps:
                confidence = output.logprobs[place], output.entropies[place]
                self._from_text[CONFIDENCE][place - first] = torch.tensor(confidence)
        features = {tap: values[first:] for tap, values in output.token_features.items()}
        features |= {tap: values[: len(self._pieces)] for tap, values in self._from_text.items()}
        # The text that the decoder still holds at the end may change the last token's features.
        risk = self._marks(output).risk if output.finish_reason else self._risk(features, known)
        return replace(output, features=features, risk=risk)

    def _risk(self, features: TapValues, known: int) -> float:
        """Return the risk so far. The tokens from `known` on are new."""
        pieces = self._pieces[self._settled :]
        text = "".join(pieces)
        lengths = Sentences.of(text, token_offsets(pieces, text), self._row.language).lengths
        bank, batch = self._scorer.bank, self._scorer.batch
        with torch.inference_mode():
            unsettled = batch({tap: v[self._settled :] for tap, v in features.items()}, lengths)
            tokens = bank.head.logits(unsettled).tokens[0].tolist()
            new = bank.head.standardized(batch({tap: v[known:] for tap, v in features.items()}))
            self._total += (new @ bank.head.mean_weight).sum().item()
        answer = max([self._highest, *tokens]) + self._total / max(len(self._pieces), STEADY_TOKENS)
        # Later text may yet move the end of the last sentence but one.
        if len(lengths) > 2:
            self._settled += int(lengths[0])
            self._highest = max([self._highest, *tokens[: lengths[0]]])
        return bank.calibrated(torch.tensor(answer)).item()

    def spans(self, output: Output) -> tuple[ScoredSpan, ...] | None:
        return self._marks(output).spans

    def _marks(self, output: Output) -> Marks:
        whole = self._reading.update(output)
        assert whole is not None
        _, text = output.segments.texts(self._model, output.tokens)
        return self._scorer.marks(replace(self._row, response=text), whole)


class SentenceFollower(TokenFollower):
    """Gives the risk of the riskiest finished sentence, since half a claim cannot be verified."""

    def __init__(
        self,
        scorer: TokenScorer,
        encoder: PromptEncoder,
        row: Example,
        settings: GenerationSettings,
        **options: Any,
    ):
        super().__init__(scorer, encoder, row, settings, **options)
        self._riskiest, self._final, tokens = 0.0, False, settings.max_new_tokens
        # With these numbers among its features, a sentence tells which tokens it has.
        self._from_text[_NUMBERS] = torch.arange(tokens)[:, None]
        if scorer.verifier:
            widths = len(SIGNALS), scorer.verifier.classifier.width
            self._from_text |= {
                t: torch.zeros(tokens, n) for t, n in zip(VERIFIED, widths, strict=True)
            }

    def sentence_risk(self, features: TapValues) -> float:
        if self._scorer.verifier and len(numbers := features[_NUMBERS]):
            pieces = pieces_of(self._model.decode, self._tokens[: int(numbers[-1]) + 1])
            text = "".join(pieces)
            # `features` are views of these tensors.
            for tap, values in self._reading.verified(text, token_offsets(pieces, text)).items():
                self._from_text[tap][: len(values)] = values
        risk = super().sentence_risk(features)
        self._riskiest = max(self._riskiest, risk)
        return risk

    def final_risk(self, risk: float) -> float:
        return risk if self._final else self._riskiest

    def update(self, output: Output) -> Output:
        self._final = bool(output.finish_reason)
        self._tokens = output.tokens[output.segments.answer_start :]
        return super().update(output)

    def _risk(self, features: TapValues, known: int) -> float:
        return self._riskiest


def _within(tap: Tap, sentence: int | None) -> Tap:
    return replace(tap, sentence=sentence) if tap.reads_answer else tap


def _run_ends(ends: list[int]) -> list[int]:
    return ends[:: -(1 + max(len(ends) - 1, 0) // MAX_SENTENCES)][::-1]
