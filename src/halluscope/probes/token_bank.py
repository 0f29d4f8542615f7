"""Token-level heads, calibrated three times: for answers, for sentences and for spans."""

from collections.abc import Iterable, Mapping
from itertools import chain
from typing import Literal

import numpy as np
import torch
from sklearn.linear_model import LogisticRegression
from torch import Tensor
from torch.nn.functional import dropout

from halluscope.evaluation.by_category import f1_threshold
from halluscope.evaluation.calibration import fit_platt
from halluscope.features.names import columns_of
from halluscope.features.tokens import ANSWER_LENGTHS, SENTENCE_LENGTHS, TOKEN_LABELS
from halluscope.probes.bank import HeadBank
from halluscope.probes.heads import Shape
from halluscope.probes.token_heads import Logits, TokenHeads, mean_of, sums_of, token_counts

# A few statistics would be drowned by thousands of states. Stored probes depend on these two.
NARROW, NARROW_GAIN = 24, 4
COLUMN_DROPOUT = 0.25
# States are soon learned by heart, and attention carries better to new sources.
SPREADS = {"token_state": 0.4, "token_state_change": 0.4, "token_lookback": 1.5}
MEAN_PENALTY = 1000
# In deviations of a token. A mean that hardly varies in training must not be blown up later.
MIN_SPREAD = 0.05


class TokenBank(HeadBank):
    """Its columns are packed as `features.tokens` describes. As a `HeadBank` it judges answers."""

    heads = TokenHeads
    sentence_scaling: Tensor
    token_scaling: Tensor
    """[heads, 2]: a slope and an intercept."""
    span_threshold: Tensor

    def __init__(self, widths: Mapping[str, int], shape: Shape):
        super().__init__(widths, shape)
        for name in ("sentence_scaling", "token_scaling"):
            self.register_buffer(name, torch.tensor([[1.0, 0.0]] * len(widths)))
        self.register_buffer("span_threshold", torch.full((len(widths),), 0.5))

    def logits(self, columns: Mapping[str, Tensor]) -> Logits:
        """Uncalibrated."""
        gains = self._inputs(self._gains(columns))
        each = zip(self._stacks, self._inputs(columns), gains, strict=True)
        found = [stack.logits(inputs, own, columns) for stack, inputs, own in each]
        return Logits(*(torch.cat(parts) for parts in zip(*found, strict=True)))

    def mean_terms(self, columns: Mapping[str, Tensor]) -> Tensor:
        """[heads, tokens, 1]: what each token adds to the linear probe on its answer's mean."""
        pairs = zip(self._stacks, self._inputs(columns), strict=True)
        return torch.cat(
            [stack.standardized(inputs) @ stack.mean_weight for stack, inputs in pairs]
        )

    @torch.no_grad()
    def standardize(self, batches: Iterable[Mapping[str, Tensor]]) -> None:
        """To the deviation that SPREADS gives a column's kind, or else to 1."""
        first = next(batches := iter(batches))
        super().standardize(chain([first], batches))
        spreads = {
            name: values.new_full((1, *values.shape[1:]), SPREADS.get(name.partition("@")[0], 1))
            for name, values in first.items()
        }
        for stack, spread in zip(self._stacks, self._inputs(spreads), strict=True):
            stack.scale.div_(spread)

    @torch.no_grad()
    def fit_means(self, batches: Iterable[Mapping[str, Tensor]], labels: np.ndarray) -> None:
        """Fit the linear probes on answers' means, which training then leaves alone."""
        means: list[list[Tensor]] = [[] for _ in self._stacks]
        for columns in batches:
            for own, stack, inputs in zip(means, self._stacks, self._inputs(columns), strict=True):
                own.append(mean_of(stack.standardized(inputs), token_counts(columns)).cpu())
        gains = self.eval()._inputs(self._gains(columns))
        for own, stack, gain in zip(means, self._stacks, gains, strict=True):
            for head, rows in enumerate(torch.cat(own, dim=1)):
                scale = gain[head, 0].cpu() / rows.std(0).clamp(min=MIN_SPREAD)
                fitted = LogisticRegression(C=1 / MEAN_PENALTY, max_iter=1000)
                weights = fitted.fit(((rows - rows.mean(0)) * scale).numpy(), labels).coef_[0]
                stack.mean_weight[head, :, 0] = torch.from_numpy(weights) * scale
        self.train()

    def _gains(self, columns: Mapping[str, Tensor]) -> dict[str, Tensor]:
        """[answers, width] for each column. In training, an answer may lose a wide one whole."""
        gains = {}
        for name in dict.fromkeys(name for own in self.features for name in columns_of(own)):
            values = columns[name]
            gain = values.new_ones(len(columns[ANSWER_LENGTHS]), 1)
            is_wide = values.shape[1] > NARROW
            gain = dropout(gain, COLUMN_DROPOUT, self.training) if is_wide else gain * NARROW_GAIN
            gains[name] = gain.expand(-1, values.shape[1])
        return gains

    def forward(self, columns: Mapping[str, Tensor]) -> Tensor:
        return self.logits(columns).answers.T

    def calibrated(self, logits: Logits) -> Logits:
        """Probabilities in place of the logits."""
        scalings = self.token_scaling, self.sentence_scaling, self._answer_scaling
        pairs = zip(logits, scalings, strict=True)
        return Logits(*((own * line[:, :1] + line[:, 1:]).sigmoid() for own, line in pairs))

    @property
    def _answer_scaling(self) -> Tensor:
        return torch.stack([self.slope, self.intercept], dim=1)

    def distances(self, columns: Mapping[str, Tensor]) -> Tensor:
        """The mean over each answer's tokens."""
        each = super().distances(columns).T  # [heads, tokens]
        totals = torch.cat([each, each.new_ones(1, each.shape[1])])
        for lengths in (columns[SENTENCE_LENGTHS], columns[ANSWER_LENGTHS]):
            totals = sums_of(totals, lengths)
        return (totals[:-1] / totals[-1].clamp(min=1)).T

    @torch.no_grad()
    def calibrate(
        self,
        batches: Iterable[Mapping[str, Tensor]],
        labels: np.ndarray,
        platt: bool,
        threshold: float | Literal["balanced"],
    ) -> None:
        """Without a labelled span, sentences and tokens take the scaling of answers."""
        found = []
        for columns in batches:
            marks, lengths = columns[TOKEN_LABELS][None].float(), columns[SENTENCE_LENGTHS]
            known = marks[0], sums_of(marks, lengths)[0].sign()
            found.append([part.cpu() for part in (*self.eval().logits(columns), *known)])
        tokens, sentences, answers, *truths = (torch.cat(p, -1) for p in zip(*found, strict=True))
        self._calibrate_answers(answers, labels, platt, threshold)
        self.span_threshold.copy_(self.threshold)
        scalings = self.token_scaling, self.sentence_scaling
        for logits, truth, scaling in zip((tokens, sentences), truths, scalings, strict=True):
            scaling.copy_(self._answer_scaling)
            logits, positive = logits[:, truth >= 0], (truth[truth >= 0] > 0).numpy()
            for head, scores in enumerate(logits if positive.any() else ()):
                slope, intercept = fit_platt(scores, positive) if platt else (1, 0)
                scaling[head] = torch.tensor([slope, intercept])
                if scaling is self.token_scaling:
                    risks = (scores * slope + intercept).sigmoid().numpy()
                    self.span_threshold[head] = max(f1_threshold(risks, positive) or 0, 0)
