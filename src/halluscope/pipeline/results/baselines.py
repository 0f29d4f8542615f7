"""What the baselines may know about each row: anything but hidden states."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from halluscope.custom import Custom
from halluscope.data.record import Example
from halluscope.data.thinking import answer_alone
from halluscope.data.values import to_plain
from halluscope.engine.taps import WHOLE
from halluscope.errors import HalluscopeError
from halluscope.evaluation.baselines import baseline_scores
from halluscope.evaluation.by_category import Decisions, decide
from halluscope.evaluation.overlap import overlap_scores
from halluscope.features.tokens import NO_LABEL
from halluscope.pipeline.context import Context
from halluscope.probes.data.table import FeatureTable


@dataclass(frozen=True)
class Baselines:
    signals: dict[str, np.ndarray]
    texts: dict[str, Sequence[str]]
    categories: dict[str, Sequence[str | None]]
    risks: dict[str, np.ndarray] = field(default_factory=dict)
    """Scores that already rise with risk, and need no training rows."""
    unfinished: dict[int, dict[str, np.ndarray]] = field(default_factory=dict)
    """The signals of confidence, after each percentage of the answer."""

    _fitted: dict[bytes, dict[str, np.ndarray]] = field(default_factory=dict, init=False)

    def at_percent(self, percent: int) -> "Baselines":
        return Baselines(self.unfinished[percent], {}, {})

    def pooled(self, tables: Sequence[FeatureTable]) -> dict[str, np.ndarray]:
        """Return each baseline's scores for the test rows of one table after another."""
        folds = [(self.scores(table), table.rows("test")) for table in tables]
        return {
            name: np.concatenate([fold[name][rows] for fold, rows in folds]) for name in folds[0][0]
        }

    def within(
        self, categories: Sequence[str | None], tables: Sequence[FeatureTable]
    ) -> dict[str, Decisions]:
        """Return the scores as `pooled`, with signs and thresholds chosen within each category, on
        other rows.
        """
        folds: dict[str, list[np.ndarray]] = {}
        for table in tables:
            others = (table.splits != "test") & (table.labels != NO_LABEL)
            for name, scores in self.scores(table).items():
                if name == "category":
                    continue
                # A text model is too sure of its own training rows to take a threshold from them.
                fitting = others & (table.splits != "train") if name in self.texts else others
                decided = decide(
                    scores, table.labels, categories, fitting, choose_sign=name in self.signals
                )
                folds.setdefault(name, []).append(np.stack(decided)[:, table.rows("test")])
        return {name: Decisions(*np.hstack(parts)) for name, parts in folds.items()}

    def scores(self, table: FeatureTable) -> dict[str, np.ndarray]:
        """Return each baseline's score for every row, fitted on the rows that the probe is fitted
        on.
        """
        every_row = np.arange(len(table.labels))
        train, val = (np.isin(every_row, table.rows(split)) for split in ("train", "val"))
        key = np.stack([train, val, table.labels == 1]).tobytes()
        if key not in self._fitted:
            self._fitted[key] = baseline_scores(
                self.signals, self.texts, self.categories, table.labels, train, val
            )
        return self._fitted[key] | self.risks


def free_baselines(
    context: Context, rows: Sequence[Example], prefixes: Sequence[int] = ()
) -> Baselines:
    """Prepare the baselines that run no model.

    With features from elsewhere, the model's confidence is known only if the rows bring it.
    """
    confidence = {percent: np.full((4, len(rows)), np.nan) for percent in (*prefixes, WHOLE)}
    first = np.full(len(rows), np.nan)
    for index, row in enumerate(rows):
        if logprobs := row.logprobs:
            first[index] = logprobs[0]
            for percent, values in confidence.items():
                read = slice(math.ceil(len(logprobs) * percent / WHOLE))
                start, entropy = logprobs[read], np.mean((row.entropies or [np.nan])[read])
                values[:, index] = np.mean(start), min(start), sum(start), entropy
    names = ("mean_logprob", "min_logprob", "sum_logprob", "entropy")
    signals = {
        percent: dict(zip(names, values, strict=True)) for percent, values in confidence.items()
    }
    baselines = Baselines(
        signals={**signals[WHOLE], "length": np.array([_length(row) for row in rows])},
        unfinished=signals,
        texts={"tfidf": [f"{row.question}\n{row.response or ''}" for row in rows]},
        categories={"category": [row.category for row in rows]},
    )
    if any(row.passages for row in rows):
        baselines.signals.update(overlap_scores(rows))
    if any(row.tags.get("task") == "completion" for row in rows):
        baselines.signals["prefix_length"] = np.array([len(row.question.split()) for row in rows])
    if any(row.image or "source" in row.tags for row in rows):
        # The baselines of a probe that speaks before the answer, as those on images do.
        baselines.signals["first_token_confidence"] = first
        baselines.texts["question_tfidf"] = [row.question for row in rows]
        baselines.categories["first_token"] = [_first_token(row) for row in rows]
        baselines.categories["source"] = [row.tags.get("source") for row in rows]
    for name, part in context.settings.evaluation.custom_baselines.items():
        baselines.signals[name] = np.array([_own_signal(part, row) for row in rows])
    return baselines


def _own_signal(part: Custom, row: Example) -> float:
    value = to_plain(part.function(answer_alone(row).for_user()))
    if not isinstance(value, int | float | None):
        raise HalluscopeError(
            f"The baseline {part.name} gave {value!r:.60} for row {row.id!r}. Give one number, or "
            "None where there is none."
        )
    return np.nan if value is None else float(value)


def _first_token(row: Example) -> str | None:
    tokens = row.token_ids if row.token_ids is not None else (row.response or "").split()
    return str(tokens[0]) if tokens else None


def _length(row: Example) -> float:
    if row.token_ids is not None:
        return len(row.token_ids)
    return np.nan if row.response is None else len(row.response.split())
