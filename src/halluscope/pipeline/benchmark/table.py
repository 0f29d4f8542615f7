"""The benchmark: every method's scores on every model and data set, and the table of them."""

import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from halluscope.errors import HalluscopeError
from halluscope.evaluation.ranking import Column, rank_methods
from halluscope.evaluation.uncertainty import is_high
from halluscope.evaluation.verdict import shortage
from halluscope.features.tokens import NO_LABEL
from halluscope.pipeline import checks, stored
from halluscope.pipeline.benchmark.answers import Answers
from halluscope.pipeline.benchmark.folds import Folds, cross_test, shared_splits
from halluscope.pipeline.benchmark.methods import Estimator, Method, ProbeMethod
from halluscope.pipeline.benchmark.plan import Plan
from halluscope.pipeline.config.parser import Config
from halluscope.pipeline.folder.comparisons import check_ours, replacing_together
from halluscope.pipeline.folder.record import short_names
from halluscope.pipeline.results.samples import Cost
from halluscope.pipeline.run import Run
from halluscope.pipeline.verbs import studied
from halluscope.probes.data.table import Dataset, FeatureTable
from halluscope.probes.probe import Probe
from halluscope.report import benchmark as report
from halluscope.report.plots.figures import save_plot
from halluscope.report.plots.results import quality_plot
from halluscope.storage import digest, write_json, write_jsonl, write_text

FORMAT_VERSION = 1
FILES = ("table.json", "table.md", "table.csv", "table.tex", "quality.png", "scores.jsonl")
# The published probes were trained in small batches, whatever the recipe has for ours.
BATCH_SIZE = 32


@dataclass(frozen=True)
class _Answered:
    """A model's answers to a data set, with all that needed the model's weights."""

    run: Run
    dataset: Dataset
    values: Mapping[str, tuple[np.ndarray, Cost]]
    """By title: each estimator's scores, and the target of each probe that has one."""


@dataclass
class _Tested:
    """A column of the table."""

    about: dict[str, Any]
    dataset: Dataset
    scores: dict[str, np.ndarray] = field(default_factory=dict)  # [seeds, rows]
    costs: dict[str, Cost] = field(default_factory=dict)

    @property
    def labelled(self) -> Column:
        rows = self.dataset.targets != NO_LABEL
        scores = {name: values[:, rows] for name, values in self.scores.items()}
        return Column(self.dataset.targets[rows] == 1, self.dataset.groups[rows], scores)


def benchmark(plan: Plan, out: Path) -> dict[str, Any]:
    """Do what `out` lacks, write `FILES` there, and return the content of table.json."""
    check_ours(out, FILES, "columns")
    names = [next(iter(configs.values())).settings.llm.name for configs in plan.runs]
    names = short_names([Path(str(name)) for name in names])
    tested = [
        column
        for model, configs in zip(names, plan.runs, strict=True)
        for column in _columns(plan, model, configs)
    ]
    columns = [column.labelled for column in tested]
    result = {
        "format_version": FORMAT_VERSION,
        "methods": [method.title for method in plan.methods],
        "seeds": list(plan.seeds),
        "folds": plan.folds,
        "columns": [
            column.about
            | {"rows": column.dataset.counts, "too_few": shortage(rows.labels, rows.groups)}
            | {"cells": {name: cell | column.costs[name] for name, cell in cells.items()}}
            for column, rows, cells in zip(tested, columns, rank_methods(columns), strict=True)
        ],
    }
    with replacing_together(out, FILES, "columns") as draft:
        write_json(draft / "table.json", result)
        write_text(draft / "table.md", report.as_markdown(result))
        write_text(draft / "table.csv", report.as_csv(result))
        write_text(draft / "table.tex", report.as_latex(result))
        save_plot(quality_plot(result), draft / "quality.png")
        write_jsonl(draft / "scores.jsonl", (line for column in tested for line in _lines(column)))
    return result


def _columns(plan: Plan, model: str, configs: Mapping[str, Config]) -> Iterator[_Tested]:
    """Yield a model's columns: each data set, and then each pair to transfer between."""
    features = [name for method in plan.methods for name in method.features]
    with ExitStack() as stack:
        sets = {
            name: _answered(*stack.enter_context(studied(config, features)), plan.methods)
            for name, config in configs.items()
        }
        for trained_on, tested_on in [*((name, name) for name in sets), *plan.transfer]:
            pair = [sets[name] for name in dict.fromkeys((trained_on, tested_on))]
            about = {"model": model, "trained_on": trained_on, "tested_on": tested_on}
            column, datasets = _Tested(about, pair[-1].dataset), [each.dataset for each in pair]
            splits = {
                seed: shared_splits(datasets, plan.folds, pair[0].run.settings.split, seed)
                for seed in plan.seeds
            }
            for method in plan.methods:
                if isinstance(method, Estimator):
                    scores, cost = pair[-1].values[method.title]
                    scores = scores[None]
                else:
                    scores, cost = _cross_validated(method, pair, splits)
                column.scores[method.title] = scores
                column.costs[method.title] = {unit: round(n, 4) for unit, n in cost.items()}
            yield column


def _answered(run: Run, dataset: Dataset, methods: Sequence[Method]) -> _Answered:
    if run.provenance is None:
        raise HalluscopeError("A benchmark runs the model, so leave out features.file.")
    answers, values = Answers(run, dataset.rows), {}
    for method in methods:
        if function := method.score if isinstance(method, Estimator) else method.target:
            given, cost = answers.with_cost(function)
            try:
                values[method.title] = np.asarray(given, float).reshape(len(dataset.rows)), cost
            except (ValueError, TypeError) as error:
                raise HalluscopeError(
                    f"The method {method.title} gave {given!r:.60}. Give one number for each of "
                    f"the {len(dataset.rows):,} rows."
                ) from error
    run.llm.unload()
    return _Answered(run, dataset, values)


def _cross_validated(
    method: ProbeMethod, pair: Sequence[_Answered], splits: Mapping[int, Sequence[np.ndarray]]
) -> tuple[np.ndarray, Cost]:
    """Train on the first of `pair`, and return risks [seeds, rows] for the last, and the cost."""
    run, rows = pair[0].run, pair[-1].dataset.rows
    features = checks.resolve(method.features, run.llm, rows) if method.features else run.features
    tables = [stored.table(each.run, each.dataset, features) for each in pair]
    if method.model is not None:
        probe, key = Probe(**method.model), digest(run.training.key, method.model)
        if head := probe.parts.head:
            key = digest(key, str(head))
        data = {**run.training.data, "batch_size": BATCH_SIZE}
        run = replace(run, training=replace(run.training, probe=probe, data=data, key=key))
    risks, seconds = np.full((len(splits), len(rows)), np.nan), 0.0
    for of_seed, (seed, drawn) in zip(risks, splits.items(), strict=True):
        folds = list(map(Folds.of, (each.dataset for each in pair), tables, drawn))
        trained_on = folds[0]
        if method.target:
            target = pair[0].values[method.title][0]
            trained_on = replace(
                trained_on, tables=[_aimed_at(t, target) for t in trained_on.tables]
            )
        if not trained_on.can_train:
            continue
        (held_out,) = cross_test(run, trained_on, folds[-1:], seed, f"{method.title}, seed {seed}")
        for probe, table in held_out.fits:
            tested, began = np.flatnonzero(table.splits == "test"), time.perf_counter()
            of_seed[tested] = probe.risks_in(table, tested)
            seconds += time.perf_counter() - began
    return risks, {"seconds_per_row": seconds / risks.size, "tokens_per_row": 0}


def _aimed_at(table: FeatureTable, target: np.ndarray) -> FeatureTable:
    """Replace a fold's labels by whether `target` is high. Its training rows decide what is."""
    labels = is_high(target, target[table.rows("train")]).astype(int)
    return replace(table, labels=np.where(table.labels == NO_LABEL, NO_LABEL, labels))


def _lines(column: _Tested) -> Iterator[dict[str, Any]]:
    """Yield the lines of scores.jsonl. A probe has a score for each seed."""
    dataset, classes = column.dataset, column.dataset.classes
    for place, row in enumerate(dataset.rows):
        scores = {
            name: [value if np.isfinite(value) else None for value in values[:, place].tolist()]
            for name, values in column.scores.items()
        }
        known = {"id": row.id, "group": dataset.groups[place], "hallucinated": classes[place]}
        yield column.about | known | {"outcome": dataset.labels[place].outcome, "scores": scores}
