"""The tables that compare probes: by feature, by what they were trained on, and by run."""

from collections import Counter
from typing import Any

from halluscope.evaluation.metrics import Metrics
from halluscope.evaluation.verdict import baseline_title
from halluscope.report.tables import Json, Table, evaluations, filled, leading

# A longer name would not fit its column on a phone.
LONG_NAME = 28
CHOSEN = "* chosen on validation data."
# HALP's names for the poolings that it compares.
ABBREVIATIONS = {"vision_mean": "VF", "image_last": "VT", "prompt_last": "QT"}


def run_summaries(runs: Json, paired: Json) -> dict[str, Any]:
    return {name: _summary(metrics) | paired.get(name, {}) for name, metrics in runs.items()}


def _summary(metrics: Metrics) -> dict[str, Any]:
    """Return the probe, the baselines, and each pooling at the layer that validation picks."""
    scope, result = leading(metrics, "auroc")
    by_pooling: dict[str, list[tuple[float, str]]] = {}
    for name, candidate in result.get("candidates", {}).items():
        if pooling := candidate["pooling"]:
            by_pooling.setdefault(pooling, []).append((candidate["val_auroc"], name))
    figures = {}
    for pooling, heads in by_pooling.items():
        name = max(heads)[1]
        title = ABBREVIATIONS.get(pooling, pooling)
        figures[title] = {"of": name, "auroc": result["candidates"][name]["auroc"]}
    figures["probe"] = {"of": metrics["feature"], "auroc": result["auroc"]}
    if best := result["best_baseline"]:
        figures["best baseline"] = {"of": baseline_title(best), "auroc": result["baselines"][best]}
    baselines = {
        baseline_title(name): auroc
        for name, auroc in result["baselines"].items()
        if auroc["value"] is not None
    }
    return {
        "model": metrics["model"],
        "scope": scope.lower(),
        "figures": figures,
        "baselines": baselines,
    }


def aurocs_by_method(runs: Json, every_baseline: bool = True) -> dict[str, list[Json | None]]:
    """Return each method's AUROC in each run, or of the baselines only those that lead in one."""
    probes = [{name: f["auroc"] for name, f in run["figures"].items()} for run in runs.values()]
    best = {run["figures"].get("best baseline", {}).get("of") for run in runs.values()}
    names = ["probe", *(name for figures in probes for name in figures if name != "best baseline")]
    names += [n for run in runs.values() for n in run["baselines"] if every_baseline or n in best]
    figures = [own | run["baselines"] for own, run in zip(probes, runs.values(), strict=True)]
    return {name: [of_run.get(name) for of_run in figures] for name in names}


def runs_tables(runs: Json) -> list[Table]:
    table = Table("AUROC in each run", ["Method", *runs])
    for name, aurocs in aurocs_by_method(runs).items():
        table.add(name, *aurocs)
    paired = Table(
        "Each probe against the best other one on the same rows",
        ["Run", "Against", "Difference in AUROC"],
        "The differences are paired, and their intervals are corrected for every pair of runs.",
    )
    for title, run in runs.items():
        figures = {name: f for name, f in run["figures"].items() if name != "best baseline"}
        meanings = "; ".join(f"{name} is {_wrappable(f['of'])}" for name, f in figures.items())
        table.notes.append(
            f"{title}: {run['model'] or 'imported features'}, {run['scope']}, "
            f"n = {figures['probe']['auroc']['n']:,}. Here {meanings}."
        )
        if "rival" in run:
            paired.add(title, run["rival"], paired.text(run["difference"], "+"))
    return filled(table, paired)


def layer_curves(candidates: Json) -> dict[str, dict[int, str]]:
    """Return the names of single-layer features, by pooling and then by rising layer."""
    curves: dict[str, dict[int, str]] = {}
    for name, candidate in candidates.items():
        if candidate["layer"] is not None:
            curves.setdefault(candidate["pooling"], {})[candidate["layer"]] = name
    return {pooling: dict(sorted(curve.items())) for pooling, curve in curves.items()}


def layer_tables(metrics: Metrics) -> list[Table]:
    """Return every candidate: a grid of layer by pooling, then features without one layer."""
    title, result = leading(metrics, "candidates")
    if not result:
        return []
    candidates, scope = result["candidates"], f"({title.lower()}, n = {result['auroc']['n']:,})"
    curves = layer_curves(candidates)

    def cell(table: Table, name: str | None) -> str | None:
        return name and table.text(candidates[name]["auroc"]) + _mark(metrics, name)

    grid = Table(f"AUROC by layer {scope}", ["Layer", *curves])
    for layer in sorted({layer for curve in curves.values() for layer in curve}):
        grid.add(str(layer), *(cell(grid, curve.get(layer)) for curve in curves.values()))
    others = Table(f"{'Other' if curves else 'The'} features {scope}", ["Feature", "AUROC"])
    for name, candidate in candidates.items():
        if candidate["layer"] is None:
            others.add(_wrappable(name), cell(others, name))
    tables = filled(grid, others)
    tables[-1].caption = _choices(metrics)
    return tables


def candidate_table(metrics: Metrics) -> Table:
    # Ranked on validation data, so that the table does not invite choosing on the test split.
    results = evaluations(metrics, "candidates")
    columns = [result["candidates"] for result in results.values()]
    validation = {name: item["val_auroc"] for column in columns for name, item in column.items()}
    ranked = sorted(
        validation, key=lambda name: (name != metrics.get("feature"), -(validation[name] or 0))
    )
    title = "AUROC of each feature, the best on validation data first"
    table = Table(title, ["Feature", "Val.", *results], _choices(metrics))
    for name in ranked if len(ranked) > 1 else []:
        table.add(
            _wrappable(name) + _mark(metrics, name),
            "n/a" if validation[name] is None else f"{validation[name]:.3f}",
            *(column.get(name, {}).get("auroc") for column in columns),
        )
    return table


def matrix_cells(matrix: Json) -> list[list[Json | None]]:
    """Return the matrix as a grid.

    Rows are what a probe was trained on, and columns what it was tested on.
    """
    names = matrix["names"]
    return [[matrix["auroc"].get(row, {}).get(column) for column in names] for row in names]


def matrix_table(matrix: Json) -> Table:
    names, cells = matrix["names"], matrix_cells(matrix)
    table = Table("Transfer: AUROC tested on each column", ["Trained on", *names])
    for name, row in zip(names, cells, strict=True):
        table.add(name, *row)
    sizes = [sorted({cell["n"] for cell in column if cell}) for column in zip(*cells, strict=True)]
    best = [matrix["baselines"][name] or {} for name in names]
    table.add("best baseline", *(baseline.get("auroc") for baseline in best))
    table.add("", *(baseline_title(baseline.get("name", "")) for baseline in best))
    table.add("rows tested", *(" or ".join(f"{n:,}" for n in size) for size in sizes))
    return table


def _wrappable(feature: str) -> str:
    """Return a feature's name for a table.

    A long join gets spaces, so that it wraps between its parts.
    """
    return feature.replace("+", " + ") if len(feature) > LONG_NAME else feature


def _mark(metrics: Metrics, feature: str) -> str:
    return " *" if feature == metrics.get("feature") else ""


def _choices(metrics: Metrics) -> str:
    chosen = Counter(
        folded.get("features", []) if (folded := metrics.get("cross_validated")) else []
    )
    listed = ", ".join(f"{name} in {count}" for name, count in chosen.most_common())
    return f"{CHOSEN} The folds chose {listed} of them." if chosen else CHOSEN
