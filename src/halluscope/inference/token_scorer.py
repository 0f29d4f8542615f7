"""The scorer of a token-level probe, and how it follows an answer that is being written."""

from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from halluscope.data.record import Example
from halluscope.engine.request import Output, TapValues
from halluscope.engine.sampling import GenerationSettings
from halluscope.errors import HalluscopeError
from halluscope.evaluation.spans import Marks, ScoredSpan
from halluscope.features.offsets import pieces_of, token_offsets
from halluscope.features.overlap import WIDTH, Overlap
from halluscope.features.reading import CONFIDENCE, OVERLAP, VERIFIED, Reading, is_change
from halluscope.features.tokens import ANSWER_LENGTHS, SENTENCE_LENGTHS, Sentences
from halluscope.inference.scorer import Follower, Scorer
from halluscope.models.frozen import FrozenModel
from halluscope.models.pieces import PieceDecoder
from halluscope.models.prompts import Encoded, PromptEncoder, unanswered
from halluscope.probes.data.sentences import NO_CLAIM
from halluscope.probes.heads.sentence import SentenceHead
from halluscope.probes.heads.token import STEADY_TOKENS
from halluscope.probes.marks import marks_of
from halluscope.probes.probe import Probe
from halluscope.support.verifier import SIGNALS, Verifier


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
        return (WaitingFollower if waits else TokenFollower)(
            self, encoder, unanswered(row), settings, **options
        )

    def plan(self, encoder: PromptEncoder, row: Example, name: str | None) -> Reading:
        return Reading(encoder, row, self.taps, self.verifier, name=name)

    def read(self, row: Example, asked: Encoded, output: Output) -> tuple[Marks, TapValues]:
        columns = {name: output.token_features[tap].numpy() for name, tap in self.columns.items()}
        return marks_of(self.bank, row, columns, self.threshold), output.token_features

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
        return super().update(replace(output, features=features, risk=risk))

    def sentence_risk(self, start: int, end: int) -> float:
        features = {tap: values[start:end] for tap, values in self.output.features.items()}
        return self._scorer.sentence_risk(features)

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
        return self._scorer.read(replace(self._row, response=text), self.request.row, whole)[0]


class WaitingFollower(TokenFollower):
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
        self._riskiest, tokens = 0.0, settings.max_new_tokens
        if scorer.verifier:
            widths = len(SIGNALS), scorer.verifier.classifier.width
            self._from_text |= {
                t: torch.zeros(tokens, n) for t, n in zip(VERIFIED, widths, strict=True)
            }

    def sentence_risk(self, start: int, end: int) -> float:
        if self._scorer.verifier and start < end:
            tokens = self.output.tokens[self.output.segments.answer_start :]
            text = "".join(pieces := pieces_of(self._model.decode, tokens[:end]))
            # The output's features are views of these tensors.
            for tap, values in self._reading.verified(text, token_offsets(pieces, text)).items():
                self._from_text[tap][: len(values)] = values
        risk = super().sentence_risk(start, end)
        self._riskiest = max(self._riskiest, risk)
        return risk

    def finished(self) -> Output:
        is_final = self.output.finish_reason
        return self.output if is_final else replace(self.output, risk=self._riskiest)

    def _risk(self, features: TapValues, known: int) -> float:
        return self._riskiest
