"""A head that gives each token a logit, from which those of sentences and answers follow.

A sentence has the summed odds of its tokens. An answer has its highest token's logit plus that of
a linear probe on its mean, which also sees how the answer as a whole is written.
"""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import torch
from sklearn.linear_model import LogisticRegression
from torch import Tensor, nn
from torch.nn.functional import dropout, pad

from halluscope.evaluation.by_category import f1_threshold
from halluscope.evaluation.calibration import fit_platt
from halluscope.features.tokens import ANSWER_LENGTHS, NO_LABEL, SENTENCE_LENGTHS, TOKEN_LABELS
from halluscope.probes.data.sentences import NO_CLAIM
from halluscope.probes.data.table import FeatureBatch
from halluscope.probes.heads.base import (
    Head,
    LossWeights,
    Shape,
    Tensors,
    cross_entropy,
    hidden_layers,
)

# Stored probes depend on all these numbers but the start.
# A token is seen with this many on each side.
NEIGHBOURS = 4
# Few tokens are hallucinated.
START_LOGIT = -2.5
# The mean of fewer tokens than this is mostly noise.
STEADY_TOKENS = 64
# A few statistics would be drowned by thousands of states. Stored probes depend on these two.
NARROW, NARROW_GAIN = 24, 4
COLUMN_DROPOUT = 0.25
# A head soon overfits the states, and attention carries better to new sources.
SPREADS = {"token_state": 0.4, "token_state_change": 0.4, "token_lookback": 1.5}
MEAN_PENALTY = 1000
# In deviations of a token. A mean that hardly varies in training must not be blown up later.
MIN_SPREAD = 0.05
TOKEN_POS_WEIGHT = 2.0
ANSWER_WEIGHT = 0.1
# A span has about a dozen tokens, whose odds would otherwise count it a dozen times.
SPAN_LOG_ODDS = 2.5
# The decay of the wide first layer, and how much faster the later ones learn.
FIRST_DECAY, LATER_RATE = 0.5, 4


class Logits(NamedTuple):
    tokens: Tensor  # [heads, tokens]
    sentences: Tensor  # [heads, sentences]
    answers: Tensor  # [heads, answers]


class TokenHead(Head):
    """Reads per-token columns, packed as `features.tokens` describes.

    Nothing outside a token's sentence reaches its logit, but for what its states hold already. So
    a finished sentence's risk is final while the answer is still being written.
    """

    mean_weight: Tensor
    """[heads, width, 1]: a linear probe on the mean of an answer's tokens."""
    sentence_scaling: Tensor
    token_scaling: Tensor
    """[heads, 2] each: a slope and an intercept."""
    span_threshold: Tensor

    def __init__(self, features: Sequence[str], width: int, shape: Shape):
        super().__init__(features, width, shape)
        count, hidden = len(features), shape.widths[-1]
        self._shifts = (1, -1) if shape.adjacent else ()
        self.context = hidden_layers(count, ((3 + len(self._shifts)) * hidden, hidden), shape)
        torch.nn.init.constant_(self.output.bias, START_LOGIT)
        self.register_buffer("mean_weight", torch.zeros(count, width, 1))
        for name in ("sentence_scaling", "token_scaling"):
            self.register_buffer(name, torch.tensor([[1.0, 0.0]] * count))
        self.register_buffer("span_threshold", torch.full((count,), 0.5))

    @classmethod
    def check(cls, features: Sequence[str], shape: Shape) -> None:
        """Accept the features, since only per-token ones are given this head."""

    def forward(self, columns: Tensors) -> Tensor:
        return self.logits(columns).answers

    def logits(self, columns: Tensors) -> Logits:
        lengths, counts = columns[SENTENCE_LENGTHS], token_counts(columns)
        gains, inputs = self._gains(columns), self.standardized(columns)
        sentence = torch.repeat_interleave(lengths, output_size=inputs.shape[1])  # [tokens]
        answer = torch.repeat_interleave(counts, output_size=inputs.shape[1])
        means = mean_of(inputs @ self.mean_weight, counts)[..., 0]
        hidden = self.hidden(inputs.mul_(gains.index_select(1, answer)))
        whole = sums_of(hidden, lengths) / lengths.clamp(min=1)[:, None]
        adjacent = (_shifted(hidden, sentence, shift) for shift in self._shifts)
        seen = torch.cat([hidden, _near(hidden, sentence), whole[:, sentence], *adjacent], dim=-1)
        tokens = self.output(self.context(seen))[..., 0]
        answers = highest(tokens, answer, len(counts)) + means
        return Logits(tokens, any_of(tokens, lengths), answers)

    def loss(self, batch: FeatureBatch, weights: LossWeights) -> Tensor:
        """Return the loss of tokens and answers.

        Tokens learn from spans, and from the answer's label through the sum of their odds.
        """
        logits, labels = self.logits(batch["columns"]), batch["columns"][TOKEN_LABELS]
        known = labels != NO_LABEL
        tokens = cross_entropy(logits.tokens, labels.clamp(min=0), TOKEN_POS_WEIGHT) * known
        summed = any_of(logits.sentences, batch["columns"][ANSWER_LENGTHS])
        answers = cross_entropy(summed - SPAN_LOG_ODDS, batch["labels"], weights.hallucinated)
        return tokens.sum(1) / known.sum().clamp(min=1) + ANSWER_WEIGHT * answers.mean(1)

    def prepare(self, batches: Iterable[FeatureBatch]) -> None:
        """Give each column its deviation in SPREADS, and fit the linear probe on answers' means."""
        means: list[Tensor] = []
        labels = []
        for batch in batches:
            columns = batch["columns"]
            if not means:
                self.scale.div_(self._spreads(columns))
            means.append(mean_of(self.standardized(columns), token_counts(columns)).cpu())
            labels += batch["labels"].tolist()
        gains = self._gains(columns)[:, 0].cpu()
        for head, rows in enumerate(torch.cat(means, dim=1)):
            scale = gains[head] / rows.std(0).clamp(min=MIN_SPREAD)
            fitted = LogisticRegression(C=1 / MEAN_PENALTY, max_iter=1000)
            weights = fitted.fit(((rows - rows.mean(0)) * scale).numpy(), labels).coef_[0]
            self.mean_weight[head, :, 0] = torch.from_numpy(weights) * scale

    def calibrate(self, batches: Iterable[FeatureBatch], answers: Tensor, platt: bool) -> None:
        """Calibrate sentences and tokens. Without a labelled span they are scaled as answers."""
        parts = []
        for columns in (batch["columns"] for batch in batches):
            marks = columns[TOKEN_LABELS][None].float()
            truths = marks[0], sums_of(marks, columns[SENTENCE_LENGTHS])[0].sign()
            parts.append([part.cpu() for part in (*self.logits(columns)[:2], *truths)])
        tokens, sentences, *labels = (torch.cat(part, -1) for part in zip(*parts, strict=True))
        self.span_threshold.copy_(answers[:, 2])
        scalings = self.token_scaling, self.sentence_scaling
        for logits, truth, scaling in zip((tokens, sentences), labels, scalings, strict=True):
            scaling.copy_(answers[:, :2])
            logits, positive = logits[:, truth >= 0], (truth[truth >= 0] > 0).numpy()
            for head, scores in enumerate(logits if positive.any() else ()):
                slope, intercept = fit_platt(scores, positive) if platt else (1, 0)
                scaling[head] = torch.tensor([slope, intercept])
                if scaling is self.token_scaling:
                    risks = (scores * slope + intercept).sigmoid().numpy()
                    self.span_threshold[head] = max(f1_threshold(risks, positive) or 0, 0)

    def risks(self, logits: Logits) -> tuple[Tensor, Tensor]:
        """Return the calibrated risks of the tokens and of the sentences."""
        pairs = (logits.tokens, self.token_scaling), (logits.sentences, self.sentence_scaling)
        tokens, sentences = ((raw * line[:, :1] + line[:, 1:]).sigmoid() for raw, line in pairs)
        return tokens, sentences

    def weight_decay(self, weights: LossWeights) -> float:
        return FIRST_DECAY

    @staticmethod
    def optimizer(
        parameters: dict[str, nn.Parameter], lr: float, decay: float, trainer: Any
    ) -> Any:
        """Return AdamW with a falling rate.

        A token head overfits within a few epochs, so the rate falls to zero by the last.
        """
        first = [parameters.pop(n) for n in list(parameters) if n.endswith("hidden.0.weight")]
        groups = [
            {"params": first, "weight_decay": decay},
            {"params": list(parameters.values()), "lr": LATER_RATE * lr},
        ]
        optimizer, steps = torch.optim.AdamW(groups, lr), int(trainer.estimated_stepping_batches)
        falling = torch.optim.lr_scheduler.LinearLR(optimizer, 1.0, 0.0, max(steps, 1))
        return {"optimizer": optimizer, "lr_scheduler": {"scheduler": falling, "interval": "step"}}

    def distances(self, columns: Tensors) -> Tensor:
        """Average the distances of each answer's tokens."""
        counts = token_counts(columns)
        return sums_of(super().distances(columns), counts) / counts.clamp(min=1)

    def _spreads(self, columns: Tensors) -> Tensor:
        spreads = {
            name: values.new_full((1, *values.shape[1:]), SPREADS.get(name.partition("@")[0], 1))
            for name, values in columns.items()
        }
        return self.inputs(spreads)

    def _gains(self, columns: Tensors) -> Tensor:
        """Return [heads, answers, width]. In training, an answer may lose a wide column whole."""
        gains = {}
        for name in dict.fromkeys(name for names in self._columns for name in names):
            values = columns[name]
            gain = values.new_ones(len(columns[ANSWER_LENGTHS]), 1)
            is_wide = values.shape[1] > NARROW
            gain = dropout(gain, COLUMN_DROPOUT, self.training) if is_wide else gain * NARROW_GAIN
            gains[name] = gain.expand(-1, values.shape[1])
        return self.inputs(gains)


def token_counts(columns: Mapping[str, Tensor]) -> Tensor:
    """Return each answer's number of tokens."""
    return sums_of(columns[SENTENCE_LENGTHS][None], columns[ANSWER_LENGTHS])[0]


def mean_of(values: Tensor, counts: Tensor) -> Tensor:
    """Return the mean of each answer's `values` [heads, tokens, width].

    A short answer's is drawn towards zero.
    """
    return sums_of(values, counts) / counts.clamp(min=STEADY_TOKENS)[:, None]


def highest(logits: Tensor, owner: Tensor, count: int) -> Tensor:
    """Return [heads, count]: the highest of the `logits` [heads, items] that each owner has."""
    top = logits.new_full((len(logits), count), NO_CLAIM)
    return top.scatter_reduce(1, owner.expand_as(logits), logits.detach(), "amax")


def any_of(logits: Tensor, lengths: Tensor) -> Tensor:
    """Return [heads, runs]: the log of the summed odds of each run of `logits` [heads, items]."""
    owner = torch.repeat_interleave(lengths, output_size=logits.shape[1])
    top = highest(logits, owner, len(lengths))
    odds = sums_of((logits - top[:, owner]).exp(), lengths)
    return top + (odds + (NO_CLAIM - top).exp()).log()


def sums_of(values: Tensor, lengths: Tensor) -> Tensor:
    """Return the sum of each run of `values` [heads, items, ...]."""
    owner = torch.repeat_interleave(lengths, output_size=values.shape[1])
    return values.new_zeros(len(values), len(lengths), *values.shape[2:]).index_add(
        1, owner, values
    )


def _shifted(values: Tensor, sentence: Tensor, shift: int) -> Tensor:
    """Return `values` [heads, tokens, width] of the token so far back, or zero outside the
    sentence.
    """
    # The padding keeps a lone sentence from wrapping round.
    same = pad(sentence, (0, 1), value=-1).roll(shift)[:-1] == sentence
    return values.roll(shift, 1) * same[:, None]


def _near(values: Tensor, sentence: Tensor) -> Tensor:
    """Return the mean of `values` [heads, tokens, width] over each token's neighbours in its
    sentence.
    """
    size, count = 2 * NEIGHBOURS + 1, len(sentence)
    others = pad(sentence, (NEIGHBOURS, NEIGHBOURS), value=-1)
    same = torch.stack([others[shift : shift + count] == sentence for shift in range(size)])
    weights, padded = (same / same.sum(0))[..., None], pad(values, (0, 0, NEIGHBOURS, NEIGHBOURS))
    total = torch.zeros_like(values)
    for shift, weight in enumerate(weights):
        total = total.addcmul(padded[:, shift : shift + count], weight)
    return total
