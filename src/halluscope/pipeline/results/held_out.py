"""Risks on rows that a probe was not trained on, from one split or pooled over folds."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from halluscope.engine.taps import WHOLE
from halluscope.evaluation.by_category import Decisions, by_category
from halluscope.evaluation.metrics import Evaluation, Figure
from halluscope.evaluation.spans import Marks, characters, overlap_marks, span_figures
from halluscope.evaluation.summary import AT_THRESHOLD, aurocs, breakdown, summarise
from halluscope.features.names import place_of, stored_columns
from halluscope.features.tokens import NO_LABEL
from halluscope.pipeline.context import Context
from halluscope.pipeline.progress import progress
from halluscope.pipeline.results.baselines import Baselines
from halluscope.pipeline.stages.fit import train_extra
from halluscope.probes.data.table import Dataset, FeatureTable
from halluscope.probes.marks import marks_of, sentence_risks
from halluscope.probes.probe import Probe

BREAKDOWN_TAGS = ("source", "domain", "answer_type", "hallucination_type")
MAX_BREAKDOWN_VALUES = 50


def best_baseline(
    dataset: Dataset, baselines: Baselines, tables: Sequence[FeatureTable], seed: int
) -> dict[str, Any] | None:
    """Return the name and AUROC of the best baseline on the tables' test rows, if there is any."""
    rows = np.concatenate([table.rows("test") for table in tables])
    figures = aurocs(dataset.targets[rows], baselines.pooled(tables), dataset.groups[rows], seed)
    defined = [name for name, auroc in figures.items() if auroc["value"] is not None]
    best = max(defined, key=lambda name: figures[name]["value"], default=None)
    return None if best is None else {"name": best, "auroc": figures[best]}


@dataclass(frozen=True)
class HeldOut:
    """Each probe is paired with the table that it was trained on, and tested on its test rows."""

    dataset: Dataset
    fits: Sequence[tuple[Probe, FeatureTable]]
    seed: int
    threshold: float | None = None
    """In place of each probe's own."""

    @cached_property
    def rows(self) -> np.ndarray:
        return np.concatenate([table.rows("test") for _, table in self.fits])

    @property
    def labels(self) -> np.ndarray:
        return self.dataset.targets[self.rows]

    @property
    def groups(self) -> np.ndarray:
        return self.dataset.groups[self.rows]

    @cached_property
    def risks(self) -> np.ndarray:
        return self._chosen(self._whole)

    @cached_property
    def marks(self) -> list[Marks] | None:
        """For each of `rows`, the sentences and spans of a token-level probe."""
        marked = []
        for probe, table in self.fits:
            if not table.tokens:
                return None
            bank = probe.select().bank
            for row in table.rows("test"):
                read = table.store.read_ragged(stored_columns(bank.features), row[None])
                columns = {name: values for name, (values,) in read.items()}
                marked.append(marks_of(bank, self.dataset.rows[row], columns, probe.threshold))
        return marked

    @property
    def thresholds(self) -> np.ndarray:
        if self.threshold is not None:
            return np.full(len(self.rows), self.threshold)
        return np.concatenate(
            [np.full(len(table.rows("test")), probe.threshold) for probe, table in self.fits]
        )

    @property
    def folds(self) -> Any:
        shared, *others = np.unique(self.thresholds).tolist()
        return {
            "folds": len(self.fits),
            "features": [probe.feature for probe, _ in self.fits],
            "threshold": None if others else shared,
        }

    def auroc(self) -> Figure:
        return aurocs(self.labels, {"probe": self.risks}, self.groups, self.seed)["probe"]

    def summary(self, baselines: Baselines) -> Evaluation:
        """Return one evaluation, as metrics.json holds it."""
        summary = self._summarise(self.risks, baselines)
        probe, table = self.fits[0]
        if len(probe.features) > 1:
            summary["candidates"] = self.candidates()
        if table.prefixes and not all(probe.prompt_only for probe, _ in self.fits):
            summary["prefixes"] = {
                str(percent): self._at_percent(percent, baselines.at_percent(percent))
                for percent in (*sorted(table.prefixes), WHOLE)
            }
        breakdowns = self._breakdowns()
        if within := self._by_category(baselines):
            summary["by_category"] = within
            brief = {
                name: {key: part[key] for key in ("auroc", "hallucinated")}
                for name, part in within["categories"].items()
            }
            breakdowns = {"category": brief, **breakdowns}
        if breakdowns:
            summary["breakdowns"] = breakdowns
        if within := self._span_figures():
            summary["spans"] = within
        if sentences := self._sentence_figures():
            summary["sentences"] = sentences
        return summary

    def decisions(self, baselines: Baselines) -> dict[str, Any]:
        """Return the parts of `summary` that depend on the threshold."""
        summary: Any = self._summarise(self.risks, baselines)
        within = {"by_category": by_kind} if (by_kind := self._by_category(baselines)) else {}
        return {key: summary[key] for key in AT_THRESHOLD} | within

    def candidates(self) -> dict[str, Any]:
        """Return every head's result. None of these figures has a part in choosing among them."""
        features = self.fits[0][0].features
        risks = dict(zip(features, np.concatenate(self._whole).T, strict=True))
        tested = aurocs(self.labels, risks, self.groups, self.seed)
        validated = np.mean([probe.bank.val_auroc.tolist() for probe, _ in self.fits], axis=0)
        return {
            feature: {"auroc": tested[feature], "val_auroc": float(val_auroc)}
            | dict(zip(("pooling", "layer"), place_of(feature), strict=True))
            for feature, val_auroc in zip(features, validated, strict=True)
        }

    @cached_property
    def _whole(self) -> list[np.ndarray]:
        return self._head_risks(WHOLE)

    def _head_risks(self, percent: int) -> list[np.ndarray]:
        """Return [test rows, heads] for each fit."""
        return [
            probe.head_risks(table.loader(table.rows("test"), [percent]))
            for probe, table in self.fits
        ]

    def _chosen(self, head_risks: list[np.ndarray]) -> np.ndarray:
        pairs = zip(self.fits, head_risks, strict=True)
        return np.concatenate([risks[:, probe.chosen] for (probe, _), risks in pairs])

    def _summarise(self, risks: np.ndarray, baselines: Baselines) -> Evaluation:
        scores = baselines.pooled([table for _, table in self.fits])
        return summarise(
            self.labels, risks, risks > self.thresholds, self.groups, scores, self.seed
        )

    def _at_percent(self, percent: int, baselines: Baselines) -> Any:
        summary: Any = self._summarise(self._chosen(self._head_risks(percent)), baselines)
        kept = ("auroc", "calibration_error", "baselines", "best_baseline")
        return {name: summary[name] for name in kept}

    def _by_category(self, baselines: Baselines) -> dict[str, Any] | None:
        categories = [row.category for row in self.dataset.rows]
        tested = [categories[row] for row in self.rows]
        if not 1 < len(set(tested)) <= MAX_BREAKDOWN_VALUES:
            return None
        probe = Decisions(self.risks, self.risks > self.thresholds)
        others = baselines.within(categories, [table for _, table in self.fits])
        return by_category(self.labels, probe, others, tested, self.groups, self.seed)

    def _span_figures(self) -> dict[str, Any] | None:
        """Measure spans on the rows whose spans are labelled, if the probe marks any."""
        rows = self.dataset.examples(self.rows)
        known = [place for place, row in enumerate(rows) if row.spans is not None]
        if not known or self.marks is None:
            return None
        baselines = {}
        if any(row.passages for row in rows):
            marks = []
            for _, table in self.fits:
                is_test = table.splits == "test"
                tested = self.dataset.examples(table.rows("test"))
                marks += overlap_marks(self.dataset.examples(~is_test), tested)
            baselines["local_overlap"] = [marks[place] for place in known]
        return span_figures(
            [characters(rows[place], rows[place].spans) for place in known],
            [characters(rows[place], self.marks[place].spans) for place in known],
            baselines,
            [rows[place].category for place in known],
            self.groups[known],
            self.seed,
        )

    def _sentence_figures(self) -> Evaluation | None:
        """Measure the risks of sentences.

        A sentence is hallucinated if a labelled span or a false claim touches it.
        """
        marked = zip(self.dataset.examples(self.rows), self.groups, self.marks or (), strict=False)
        sentences = [
            (label, risk, self.dataset.groups[row])
            for probe, table in self.fits
            if table.sentences
            for row in table.rows("test")
            if (table.sentences[row] != NO_LABEL).any()
            for label, risk in zip(
                table.sentences[row], sentence_risks(probe.bank, table, row), strict=True
            )
            if label != NO_LABEL
        ]
        sentences += [
            (characters(row, row.spans)[sentence.start : sentence.end].any(), sentence.risk, group)
            for row, group, marks in marked
            if row.spans is not None
            for sentence in marks.sentences
        ]
        if not sentences:
            return None
        labels, risks, groups = map(np.array, zip(*sentences, strict=True))
        summary = summarise(labels, risks, risks > 0.5, groups, {}, self.seed)
        return {"auroc": summary["auroc"], "calibration_error": summary["calibration_error"]}

    def _breakdowns(self) -> dict[str, Any]:
        rows = self.dataset.examples(self.rows)
        fields = {
            "language": [row.language for row in rows],
            **{tag: [row.tags.get(tag) for row in rows] for tag in BREAKDOWN_TAGS},
        }
        return {
            name: breakdown(self.labels, self.risks, self.groups, values, self.seed)
            for name, values in fields.items()
            if 1 < len(set(values)) <= MAX_BREAKDOWN_VALUES
        }


def train_on_each(
    context: Context, dataset: Dataset, tables: Sequence[FeatureTable], seed: int, description: str
) -> HeldOut:
    fits = []
    with progress(description, len(tables), unit="probe") as bar:
        for table in tables:
            fits.append((train_extra(context, table, seed), table))
            bar.update()
    return HeldOut(dataset, fits, context.seed)
