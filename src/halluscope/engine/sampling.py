"""How each row's next token is chosen, and how sure the model was of it."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

import torch
from torch import Tensor

from halluscope.errors import HalluscopeError
from halluscope.models.devices import upload

# Dividing by less would overflow, and changes no choice.
MIN_TEMPERATURE = 1e-6
# The log-probability that OpenAI's API gives a token that cannot come.
IMPOSSIBLE = -9999.0
# So few rows of a vocabulary stay in a processor's cache from one operation to the next.
CPU_CONFIDENCE_ROWS = 8
# On an accelerator, so many logits are held in float32 at once, which is 128 MB.
CONFIDENCE_VALUES = 2**25


@dataclass(frozen=True)
class GenerationSettings:
    """How answers are decoded. Of the model's own generation config, only end tokens are used."""

    max_new_tokens: int = 48
    """The most tokens that an answer may have, with any thinking."""
    temperature: float = 0.0
    """0 is greedy. Sampling is seeded by the row's id, so batches do not affect it."""
    top_p: float = 1.0
    """Sample from the likeliest tokens that together have this probability."""
    until: Literal["end", "line", "sentence"] | None = None
    """Stop after the first line or sentence. By default `end` for chat and `line` otherwise."""

    def __post_init__(self) -> None:
        if self.max_new_tokens < 1 or self.temperature < 0 or not 0 < self.top_p <= 1:
            raise HalluscopeError(
                "Generation needs max_new_tokens of at least 1, a temperature of at least 0 and a "
                f"top_p above 0 and at most 1, but got {self}."
            )

    def for_prompts(self, chat: bool) -> "GenerationSettings":
        """Return the settings for prompts with or without a chat template.

        Without a chat template nothing ends the turn, and a model writes the next question.
        """
        return replace(self, until=self.until or ("end" if chat else "line"))


@dataclass(frozen=True)
class Penalised(GenerationSettings):
    """With what only a request to the server can ask for. No probe stores these."""

    presence_penalty: float = 0.0
    frequency_penalty: float = 0.0
    logit_bias: Mapping[int, float] = field(default_factory=dict, hash=False)
    repetition_penalty: float = 1.0
    """As in transformers, on every token of the prompt and of the answer."""
    top_k: int = 0
    """0 keeps every token."""
    min_p: float = 0.0

    @property
    def has_penalties(self) -> bool:
        shifts = self.presence_penalty, self.frequency_penalty, *self.logit_bias.values()
        return any(shifts) or self.repetition_penalty != 1

    def shifts(self, tokens: Sequence[int]) -> dict[int, float]:
        """Return what is added to each logit once `tokens` have been written."""
        shifts = dict(self.logit_bias)
        for token, count in Counter(tokens).items():
            penalty = self.presence_penalty + count * self.frequency_penalty
            shifts[token] = shifts.get(token, 0) - penalty
        return shifts


def choose(
    logits: Tensor,
    settings: Sequence[GenerationSettings],
    prompts: Sequence[Sequence[int]],
    written: Sequence[Sequence[int]],
    draws: Sequence[float],
) -> Tensor:
    """Return a token for each row of `logits` [rows, vocabulary], or -1 where they are not finite.

    Each row has its prompt, the tokens that it has `written`, and a random number in [0, 1).
    """
    scores = logits.float()
    for place, decoding in enumerate(settings):
        if isinstance(decoding, Penalised) and decoding.has_penalties:
            scores = scores.clone() if scores is logits else scores
            _penalise(scores[place], decoding, prompts[place], written[place])
    best, chosen = scores.max(-1)
    if sampled := [place for place, decoding in enumerate(settings) if decoding.temperature]:
        rows = upload(sampled, scores.device)
        chosen[rows] = _sample(
            scores[rows], [settings[i] for i in sampled], [draws[i] for i in sampled]
        )
    return torch.where(best.isfinite(), chosen, -1)


def _penalise(
    scores: Tensor, settings: Penalised, prompt: Sequence[int], written: Sequence[int]
) -> None:
    """Change one row's `scores` [vocabulary] in place."""
    if (penalty := settings.repetition_penalty) != 1:
        # An image's placeholder may lie outside the output layer's vocabulary.
        seen = upload([t for t in {*prompt, *written} if 0 <= t < len(scores)], scores.device)
        scores[seen] *= torch.where(scores[seen] < 0, penalty, 1 / penalty)
    if shifts := settings.shifts(written):
        shifted = upload(list(shifts), scores.device)
        scores[shifted] += upload(list(shifts.values()), scores.device)


def distribution(scores: Tensor, settings: Sequence[GenerationSettings]) -> Tensor:
    """Return [rows, vocabulary], not normalised.

    In transformers' order: top_k, top_p and then min_p.
    """
    temperatures = upload([[float(setting.temperature)] for setting in settings], scores.device)
    scores = scores / temperatures.clamp(min=MIN_TEMPERATURE)
    for row, decoding in zip(scores, settings, strict=True):
        if isinstance(decoding, Penalised) and 0 < decoding.top_k < len(row):
            row.masked_fill_(row < row.topk(decoding.top_k).values[-1], -torch.inf)
    probabilities = scores.softmax(-1)
    if cut := [place for place, decoding in enumerate(settings) if decoding.top_p < 1]:
        rows = upload(cut, scores.device)
        ranked, order = probabilities[rows].sort(-1, descending=True)
        shares = upload([[settings[place].top_p] for place in cut], scores.device)
        outside = ranked.cumsum(-1) - ranked >= shares
        outside[:, 0] = False
        probabilities[rows] = ranked.scatter(-1, order, ranked.masked_fill(outside, 0))
    for row, decoding in zip(probabilities, settings, strict=True):
        if isinstance(decoding, Penalised) and decoding.min_p:
            row.masked_fill_(row < decoding.min_p * row.max(), 0)
    return probabilities


def _sample(
    scores: Tensor, settings: Sequence[GenerationSettings], draws: Sequence[float]
) -> Tensor:
    cumulative = distribution(scores, settings).cumsum(-1)
    # In (0, 1], so that the search cannot land on a token of probability zero.
    shares = upload([[1.0 - draw] for draw in draws], scores.device)
    return torch.searchsorted(cumulative, shares * cumulative[:, -1:])[:, 0]


def likeliest(logits: Tensor, count: int) -> Tensor:
    """Return [rows, 2 * count]: each row's best tokens in order, each followed by its
    log-probability.
    """
    logprobs, tokens = logits.log_softmax(-1, dtype=torch.float32).topk(count)
    return torch.stack([tokens.float(), logprobs.clamp(min=IMPOSSIBLE)], dim=-1).flatten(1)


def confidence(logits: Tensor, tokens: Tensor) -> Tensor:
    """Return [2, n]: the log-probability of each of `tokens`, and the entropy of each row of
    `logits`.
    """
    step = CPU_CONFIDENCE_ROWS if logits.is_cpu else max(CONFIDENCE_VALUES // logits.shape[1], 1)
    statistics = []
    for rows, own in zip(logits.split(step), tokens.clamp(min=0).split(step), strict=True):
        logprobs = rows.log_softmax(-1, dtype=torch.float32)
        chosen = logprobs.gather(-1, own[:, None])[:, 0]
        # The clamp keeps a forbidden token's 0 * -inf from becoming NaN.
        entropies = -logprobs.clamp_(min=-80).exp().mul_(logprobs).sum(-1)
        statistics.append(torch.stack([chosen, entropies]))
    return torch.cat(statistics, dim=1)
