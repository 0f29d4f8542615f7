"""What can be read from a model: a pooling of the residual stream at some layers.

Layer k is the output of the k-th block, counted from 1 and before the final norm. Layer 0 is the
input of the first block. `FINAL` is the last block's output after the final norm.
"""

import math
from dataclasses import dataclass
from typing import Literal, get_args

FINAL = -1
WHOLE = 100
NOT_FINITE = "The model's output is not finite. Use dtype bfloat16 or float32."
NO_TOKENS_ON_VLLM = (
    "vLLM gives no attention shares, and runs no token-level probe. Use the transformers back end."
)

Pooling = Literal[
    "prompt_last",
    "prompt_signed",
    "answer_last",
    "answer_mean",
    "answer_surprise",
    "answer_confidence",
    "thinking_last",
    "thinking_mean",
    "sequence_mean",
    "image_last",
    "vision_mean",
    "prompt_confidence",
    "token_state",
    "token_lookback",
    "token_attention",
    "token_confidence",
    "token_overlap",
    "token_support",
    "token_verifier",
    "token_state_change",
    "token_confidence_change",
    "token_offsets",
    "sentence_last",
    "sentence_mean",
    "sentence_surprise",
    "sentence_confidence",
    "sentence_offsets",
]
POOLINGS: tuple[Pooling, ...] = get_args(Pooling)
LAYERLESS: tuple[Pooling, ...] = (
    "vision_mean",
    "prompt_confidence",
    "answer_confidence",
    "token_confidence",
    "token_overlap",
    "token_support",
    "token_verifier",
    "token_confidence_change",
    "token_offsets",
    "sentence_confidence",
    "sentence_offsets",
)
# The poolings that are not known before the model has written something.
RESPONSE_POOLINGS = ("answer_", "thinking_", "sequence_", "token_", "sentence_")


@dataclass(frozen=True)
class Tap:
    """One pooled vector a row, or one for each sentence or token. The end token is never read."""

    pooling: Pooling | Literal["next_token"]
    layers: tuple[int, ...] = ()
    """States are averaged over these. Empty for the poolings in LAYERLESS."""
    percent: int = WHOLE
    """Read only this much of the answer, or of each sentence, rounded up to a whole token."""
    tokens: tuple[int, ...] = ()
    """For `next_token`: those whose log-probabilities after the prompt are wanted."""

    @property
    def reads_answer(self) -> bool:
        return self.pooling.startswith(RESPONSE_POOLINGS)

    @property
    def is_per_token(self) -> bool:
        return self.pooling.startswith("token_")

    @property
    def is_per_sentence(self) -> bool:
        return self.pooling.startswith("sentence_")

    @property
    def reads_surprise(self) -> bool:
        """Whether it needs the log-probability of each token that it pools."""
        return self.pooling.startswith(("answer_", "sentence_")) and self.pooling.endswith(
            ("_surprise", "_confidence")
        )

    @property
    def reads_attention(self) -> bool:
        return self.pooling in ("token_lookback", "token_attention")

    @property
    def reads_image(self) -> bool:
        """Such a tap gives zeros for a row without an image."""
        return self.pooling in ("image_last", "vision_mean")

    @property
    def reads_logits(self) -> bool:
        """Whether it depends on the distribution of the response's first token."""
        return self.pooling in ("prompt_signed", "prompt_confidence", "next_token")

    def tokens_read(self, answer_length: int) -> int:
        return math.ceil(answer_length * self.percent / WHOLE)


VISION_MEAN = Tap("vision_mean")
PROMPT_CONFIDENCE = Tap("prompt_confidence")
