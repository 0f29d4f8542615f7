"""Transfer: a probe trained on each language or data set, and tested on each."""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

import numpy as np

from halluscope.data.groups import groups_of
from halluscope.data.splits import assign_folds
from halluscope.errors import HalluscopeError
from halluscope.pipeline import stored
from halluscope.pipeline.cache import Cache
from halluscope.pipeline.config.parser import Config
from halluscope.pipeline.context import Context
from halluscope.pipeline.folder.comparisons import check_ours, replacing_together
from halluscope.pipeline.folder.record import WORK, short_names
from halluscope.pipeline.progress import progress
from halluscope.pipeline.results.baselines import Baselines, free_baselines
from halluscope.pipeline.results.held_out import HeldOut, best_baseline
from halluscope.pipeline.results.metrics import FORMAT_VERSION
from halluscope.pipeline.run import Run
from halluscope.pipeline.stages.fit import train_extra
from halluscope.pipeline.verbs import studied
from halluscope.probes.data.splits import with_splits
from halluscope.probes.data.table import NO_LABEL, Dataset, FeatureTable
from halluscope.report.plots.figures import save_plot
from halluscope.report.plots.results import matrix_plot
from halluscope.storage import write_json

FILES = ("transfer.json", "transfer.png")


@dataclass(frozen=True)
class _Part:
    """A row and a column of the matrix: some of a data set's rows, in each fold."""

    dataset: Dataset
    folds: list[FeatureTable]
    baselines: Baselines


def measure_transfer(
    configs: Sequence[Config], by: Literal["language", "category"] | None, folds: int, out: Path
) -> dict[str, Any]:
    """Write transfer.json and transfer.png. The first run's features and head serve all."""
    if by is None and len(configs) < 2:
        raise HalluscopeError("Transfer needs two or more runs, or one run and --by language.")
    if len({config.out for config in configs}) < len(configs):
        raise HalluscopeError("Two of these are the same run folder. Name each one once.")
    check_ours(out, FILES, "names")
    inputs = {path.resolve() for config in configs for path in config.input_paths}
    if taken := inputs & {(out / name).resolve() for name in FILES}:
        raise HalluscopeError(f"{taken.pop()} is an input, and would be overwritten.")
    with ExitStack() as stack:
        runs, datasets = zip(*(stack.enter_context(studied(c)) for c in configs), strict=True)
        _check_one_model(runs)
        parts = _parts(runs, datasets, by, folds)
        cells = _cells(parts, replace(runs[0], cache=Cache(out / WORK)))
    notes = [
        f"{name} has too few rows of one class to train on in every fold."
        for name in parts
        if name not in cells
    ]
    notes.append(
        f"{folds} folds shared by all the data, so no group or translation is on both sides. "
        "Each probe's feature is chosen on validation rows of the data that it is trained on."
    )
    matrix = {
        "format_version": FORMAT_VERSION,
        "names": list(parts),
        "auroc": cells,
        "baselines": {
            name: best_baseline(part.dataset, part.baselines, part.folds, configs[0].seed)
            for name, part in parts.items()
        },
        "notes": notes,
    }
    if not runs[0].staging.is_trial:
        with replacing_together(out, FILES, "names") as draft:
            write_json(draft / "transfer.json", matrix)
            save_plot(matrix_plot(matrix), draft / "transfer.png")
    return matrix


def _cells(parts: Mapping[str, _Part], context: Context) -> dict[str, dict[str, Any]]:
    trainable = {name: part for name, part in parts.items() if all(map(_can_train, part.folds))}
    cells = {}
    with progress("Training", sum(len(p.folds) for p in trainable.values()), unit="probe") as bar:
        for name, trained_on in trainable.items():
            probes = []
            for table in trained_on.folds:
                probes.append(train_extra(context, table, context.seed))
                bar.update()
            cells[name] = {
                other: HeldOut(
                    p.dataset, list(zip(probes, p.folds, strict=True)), context.seed
                ).auroc()
                for other, p in parts.items()
            }
    return cells


def _check_one_model(runs: Sequence[Run]) -> None:
    models = [run.provenance.model for run in runs if run.provenance]
    for model in models[1:]:
        if difference := models[0].difference(model):
            raise HalluscopeError(
                f"The runs are on different models, {models[0].name} and {model.name} "
                f"({difference}), and a probe reads only one. Run them all on the same model."
            )


def _parts(
    runs: Sequence[Run], datasets: Sequence[Dataset], by: str | None, folds: int
) -> dict[str, _Part]:
    # Groups and folds are drawn over all the rows at once, since data sets can share questions.
    groups = groups_of([row for dataset in datasets for row in dataset.rows])
    classes = [target for dataset in datasets for target in dataset.classes]
    settings = replace(runs[0].settings.split, grouped=True)
    assignments = np.array(assign_folds(groups, classes, folds, settings, runs[0].seed))
    ends = np.cumsum([len(dataset.rows) for dataset in datasets])[:-1]
    shares = np.split(assignments, ends, axis=1)  # [folds, rows] for each data set
    names, parts = short_names([run.staging.folder for run in runs]), {}
    for name, run, dataset, splits in zip(names, runs, datasets, shares, strict=True):
        whole = stored.table(run, dataset, runs[0].features)
        tables = [with_splits(dataset, whole, fold) for fold in splits]
        values = np.array([(getattr(row, by) or "(none)") if by else "" for row in dataset.rows])
        baselines = free_baselines(run, dataset.rows)
        for value in sorted(set(values.tolist())):
            restricted = [
                replace(t, labels=np.where(values == value, t.labels, NO_LABEL)) for t in tables
            ]
            title = f"{name} {value}".strip() if len(runs) > 1 else value
            parts[title] = _Part(dataset, restricted, baselines)
    if len(parts) < 2:
        raise HalluscopeError(f"All rows have the same {by}, so there is nothing to transfer to.")
    return parts


def _can_train(table: FeatureTable) -> bool:
    return all(len(set(table.labels[table.rows(split)])) == 2 for split in ("train", "val"))
