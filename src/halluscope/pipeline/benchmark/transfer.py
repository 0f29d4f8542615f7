"""Transfer: a probe trained on each language or data set, and tested on each."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

import numpy as np

from halluscope.errors import HalluscopeError
from halluscope.features.tokens import NO_LABEL
from halluscope.pipeline import stored
from halluscope.pipeline.benchmark.folds import Folds, cross_test, shared_splits
from halluscope.pipeline.cache import Cache
from halluscope.pipeline.config.parser import Config
from halluscope.pipeline.folder.comparisons import check_ours, replacing_together
from halluscope.pipeline.folder.record import WORK, short_names
from halluscope.pipeline.results.baselines import Baselines, free_baselines
from halluscope.pipeline.results.held_out import best_baseline
from halluscope.pipeline.results.metrics import FORMAT_VERSION
from halluscope.pipeline.run import Run
from halluscope.pipeline.verbs import studied
from halluscope.probes.data.table import Dataset
from halluscope.report.plots.figures import save_plot
from halluscope.report.plots.results import matrix_plot
from halluscope.storage import write_json

FILES = ("transfer.json", "transfer.png")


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
        parts, baselines = _parts(runs, datasets, by, folds)
        context, cells = replace(runs[0], cache=Cache(out / WORK)), {}
        for name, part in parts.items():
            if part.can_train:
                tested = cross_test(context, part, list(parts.values()), context.seed, name)
                cells[name] = dict(zip(parts, (each.auroc() for each in tested), strict=True))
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
            name: best_baseline(part.dataset, baselines[name], part.tables, configs[0].seed)
            for name, part in parts.items()
        },
        "notes": notes,
    }
    if not runs[0].staging.is_trial:
        with replacing_together(out, FILES, "names") as draft:
            write_json(draft / "transfer.json", matrix)
            save_plot(matrix_plot(matrix), draft / "transfer.png")
    return matrix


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
) -> tuple[dict[str, Folds], dict[str, Baselines]]:
    """Return the matrix's rows, which are also its columns, and the baselines of each."""
    shares = shared_splits(datasets, folds, runs[0].settings.split, runs[0].seed)
    names, parts, baselines = short_names([run.staging.folder for run in runs]), {}, {}
    for name, run, dataset, splits in zip(names, runs, datasets, shares, strict=True):
        tables = Folds.of(dataset, stored.table(run, dataset, runs[0].features), splits).tables
        values = np.array([(getattr(row, by) or "(none)") if by else "" for row in dataset.rows])
        free = free_baselines(run, dataset.rows)
        for value in sorted(set(values.tolist())):
            restricted = [
                replace(t, labels=np.where(values == value, t.labels, NO_LABEL)) for t in tables
            ]
            title = f"{name} {value}".strip() if len(runs) > 1 else value
            parts[title], baselines[title] = Folds(dataset, restricted), free
    if len(parts) < 2:
        raise HalluscopeError(f"All rows have the same {by}, so there is nothing to transfer to.")
    return parts, baselines
