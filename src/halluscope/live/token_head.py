"""A token-level probe's head. It runs on the host, where the text's sentences are known."""

from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from halluscope.data.record import Example
from halluscope.engine.request import Features, Output
from halluscope.engine.sampling import GenerationSettings
from halluscope.errors import HalluscopeError
from halluscope.features.names import stored_columns, tap_of
from halluscope.features.offsets import token_offsets
from halluscope.features.overlap import WIDTH, Overlap
from halluscope.features.reading import CONFIDENCE, OVERLAP, Reading, is_change
from halluscope.features.tokens import ANSWER_LENGTHS, SENTENCE_LENGTHS, Sentences
from halluscope.live.marks import Marks, marks_of
from halluscope.models.frozen import FrozenModel
from halluscope.models.pieces import PieceDecoder
from halluscope.models.prompts import PromptEncoder
from halluscope.probes.probe import Probe
from halluscope.probes.token_bank import TokenBank
from halluscope.probes.token_heads import NO_CLAIM, STEADY_TOKENS, Logits


class TokenHead:
    """Its features are [tokens, width] for each tap."""

    reads_answer = True

    def __init__(self, probe: Probe, model: FrozenModel):
        self._columns = {
            name: tap_of(name, model.depth) for name in stored_columns([probe.feature])
        }
        self.taps = tuple(self._columns.values())
        bank = probe.select().bank
        assert isinstance(bank, TokenBank)
        self.bank = bank

    def marks(self, row: Example, features: Features) -> Marks:
        columns = {name: features[tap].numpy() for name, tap in self._columns.items()}
        return marks_of(self.bank, row, columns)

    @torch.inference_mode()
    def logits(self, features: Features, lengths: np.ndarray | None = None) -> Logits:
        """Of sentences with so many tokens each. By default all the tokens are one."""
        return self.bank.logits(self._batch(features, lengths))

    def total(self, features: Features) -> float:
        return self.bank.mean_terms(self._batch(features, None)).sum().item()

    def risk(self, features: Features) -> float:
        """Of one sentence."""
        return self.bank.calibrated(self.logits(features)).sentences.item()

    @torch.inference_mode()
    def distance(self, features: Features) -> float:
        return self.bank.distances(self._batch(features, None)).item()

    def _batch(self, features: Features, lengths: np.ndarray | None) -> dict[str, Tensor]:
        columns = {name: features[tap] for name, tap in self._columns.items() if tap in features}
        sizes = torch.tensor([len(features[self.taps[0]])] if lengths is None else lengths)
        return columns | {SENTENCE_LENGTHS: sizes, ANSWER_LENGTHS: torch.tensor([len(sizes)])}


class RunningRisk:
    """Follows an answer as it is written. A token costs the same however long the answer is."""

    def __init__(
        self,
        head: TokenHead,
        encoder: PromptEncoder,
        row: Example,
        settings: GenerationSettings,
        **options: Any,
    ):
        """The `options` are those of a `Request`."""
        if any(map(is_change, head.taps)):
            raise HalluscopeError(
                "This probe reads an answer a second time, without its passages, so it can only "
                "score finished answers. Use `score`, or train one without the _change features."
            )
        self._head, self._row, self._model = head, row, encoder.model
        self._reading = Reading(encoder, row, head.taps, settings, **options)
        (self.request,), max_tokens = self._reading.requests, settings.max_new_tokens
        self._decoder, self._overlap = (
            PieceDecoder(encoder.model.decode),
            Overlap(row.sources, row.question),
        )
        self._own = {
            OVERLAP: torch.empty(max_tokens, WIDTH),
            CONFIDENCE: torch.empty(max_tokens, 2),
        }
        self._pieces: list[str] = []
        # The tokens of the sentences that are finished for good, and their highest logit.
        self._settled, self._highest = 0, NO_CLAIM
        self._total = 0.0  # of the linear probe's terms for all the tokens

    def update(self, output: Output) -> Output:
        """The output with the risk of the answer so far, and its tokens' features as `features`."""
        first = len(output.tokens) if output.segments.is_thinking else output.segments.answer_start
        known = len(self._pieces)
        for place in range(first + known, len(output.tokens)):
            self._pieces.append(self._decoder.push(output.tokens[place]))
            self._own[OVERLAP][place - first] = torch.tensor(self._overlap.push(self._pieces[-1]))
            if CONFIDENCE in self._head.taps:
                confidence = output.logprobs[place], output.entropies[place]
                self._own[CONFIDENCE][place - first] = torch.tensor(confidence)
        features = {tap: values[first:] for tap, values in output.token_features.items()}
        features |= {tap: values[: len(self._pieces)] for tap, values in self._own.items()}
        pieces = self._pieces[self._settled :]
        text = "".join(pieces)
        lengths = Sentences.of(text, token_offsets(pieces, text), self._row.language).lengths
        logits = self._head.logits({t: v[self._settled :] for t, v in features.items()}, lengths)
        self._total += self._head.total({tap: own[known:] for tap, own in features.items()})
        tokens = logits.tokens[0].tolist()
        answer = max([self._highest, *tokens]) + self._total / max(len(self._pieces), STEADY_TOKENS)
        whole = logits._replace(answers=torch.tensor([[answer]]))
        # Later text may yet move the end of the last sentence but one.
        if len(lengths) > 2:
            self._settled += int(lengths[0])
            self._highest = max([self._highest, *tokens[: lengths[0]]])
        risk = self._head.bank.calibrated(whole).answers.item()
        # The text that the decoder still holds at the end may change the last token's features.
        risk = self.marks(output).risk if output.finish_reason else risk
        return replace(output, features=features, risk=risk)

    def marks(self, output: Output) -> Marks:
        """As scoring the answer so far would give them."""
        whole = self._reading.update(output)
        assert whole is not None
        _, text = output.segments.texts(self._model, output.tokens)
        return self._head.marks(replace(self._row, response=text), whole.token_features)
