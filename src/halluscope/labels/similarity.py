"""Label a completion by how close its meaning is to the true continuation."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from itertools import compress
from typing import TYPE_CHECKING, Any

import numpy as np

from halluscope.calls import flag
from halluscope.data.record import Example
from halluscope.errors import HalluscopeError
from halluscope.labels.abstention import abstains
from halluscope.labels.degenerate import continuation, unreadable
from halluscope.labels.labeller import Label, Labeller
from halluscope.labels.settings import SimilaritySettings

if TYPE_CHECKING:
    from sentence_transformers import SentenceTransformer

logger = logging.getLogger(__name__)

# Raise this with any change that can alter a score or the screening, here or in the imports above.
RULES_VERSION = 4
BETWEEN = "between thresholds"


class SimilarityLabeller(Labeller):
    def __init__(self, settings: SimilaritySettings, device: str = "auto") -> None:
        self.settings = settings
        self._device, self._is_whole = device, settings.compare != "continuation"

    def signature(self) -> dict[str, Any]:
        return {
            "labeller": "similarity",
            "rules": RULES_VERSION,
            "encoder": self.settings.encoder,
            "compare": "sentence" if self._is_whole else "continuation",
            "screen": self.settings.screen,
        }

    def measure_answers(self, rows: Sequence[Example]) -> list[Label]:
        """Return scores without outcomes.

        A row that is screened out has its outcome and no score.
        """
        screened = [self._screen(row) for row in rows]
        passed = [row for row, label in zip(rows, screened, strict=True) if label is None]
        scores = iter(self._scores(passed))
        return [label or Label("unlabelled", score=next(scores)) for label in screened]

    def adjust(
        self, rows: Sequence[Example], measured: list[Label], fit_on: Sequence[bool] | None
    ) -> list[Label]:
        """Under `adjusted`, remove the scores' linear trend in the log of the prefix's length."""
        lengths = np.log1p([len(row.question.split()) for row in rows])
        scores = np.array([label.score for label in measured], dtype=float)
        fitted = ~np.isnan(scores) & (np.array(fit_on) if fit_on else True)
        if self.settings.compare != "adjusted" or len(set(lengths[fitted])) < 2:
            return measured
        slope = np.polyfit(lengths[fitted], scores[fitted], 1)[0]
        scores -= slope * (lengths - lengths[fitted].mean())
        return [
            label if label.score is None else replace(label, score=round(score, 6))
            for label, score in zip(measured, scores.tolist(), strict=True)
        ]

    def thresholds(
        self, measured: Sequence[Label], fit_on: Sequence[bool] | None = None
    ) -> tuple[float, float]:
        """Return the scores under which a row is hallucinated, and from which it is correct."""
        fitted = measured if fit_on is None else compress(measured, fit_on)
        scores = [label.score for label in fitted if label.score is not None]
        if (share := self.settings.quantile) is None or not scores:
            return self.settings.hallucinated, self.settings.factual
        low, high = np.quantile(scores, [share, 1 - share])
        return float(low), float(high)

    def decide(
        self, measured: Sequence[Label], fit_on: Sequence[bool] | None = None
    ) -> list[Label]:
        low, high = self.thresholds(measured, fit_on)
        # Equal scores say nothing about which rows are the better ones.
        tied = self.settings.quantile is not None and low == high

        def settle(score: float) -> Label:
            if score < low:
                return Label("hallucinated", score=score)
            if score >= high and not (tied and score == low):
                return Label("correct", score=score)
            return Label("unlabelled", BETWEEN, score)

        return [label if label.score is None else settle(label.score) for label in measured]

    def _screen(self, row: Example) -> Label | None:
        if not row.reference:
            return Label("unlabelled", "no reference")
        if not self.settings.screen:
            return None
        if abstains(continuation(row)) and not any(map(abstains, row.reference)):
            return Label("abstained")
        reason = unreadable(row)
        return Label("unlabelled", reason) if reason else None

    def _scores(self, rows: Sequence[Example]) -> list[float]:
        if not rows:
            return []
        texts = [self._texts(row) for row in rows]
        distinct = list(dict.fromkeys(text for group in texts for text in group))
        vectors = self._encoder.encode(distinct, normalize_embeddings=True, show_progress_bar=False)
        vector = dict(zip(distinct, np.asarray(vectors, dtype=np.float32), strict=True))
        best = [max(vector[said] @ vector[truth] for truth in truths) for said, *truths in texts]
        # Rounded so that a text equal to its reference scores 1 and not 0.9999999.
        return [round(float(np.clip(score, -1, 1)), 6) for score in best]

    def _texts(self, row: Example) -> list[str]:
        """Return what the model wrote, then each truth to compare it with."""
        prefix = row.question if self._is_whole else ""
        endings = (continuation(row), *row.reference)
        return [f"{prefix.strip()} {ending.strip()}".strip() for ending in endings]

    @cached_property
    def _encoder(self) -> "SentenceTransformer":
        from sentence_transformers import SentenceTransformer

        from halluscope.models.loading import choose_device

        name = self.settings.encoder
        logger.info("Loading the encoder %s", name)
        try:
            return SentenceTransformer(name, device=str(choose_device(self._device)))
        except (OSError, ValueError) as error:
            cause = str(error).strip().partition("\n")[0]
            raise HalluscopeError(
                f"Cannot load the encoder {name!r}: {cause}\nGive "
                f"{flag('labels.similarity.encoder')} the hub id or the folder of a "
                "sentence-transformers model.",
                setting="labels.similarity.encoder",
            ) from error
