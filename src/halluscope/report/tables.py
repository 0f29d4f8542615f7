"""What a result shows, as plain text. The terminal and the HTML page only lay it out."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, cast

from halluscope.evaluation.metrics import Evaluation, Metrics
from halluscope.evaluation.verdict import baseline_title

Json = Mapping[str, Any]

_MARKUP = re.compile(r"[\\`*_<>\[\]|&~#$]")
COUNT_TITLES = {"hallucinated": "hallucinated rows", "correct": "correct rows", "groups": "groups"}
METRIC_TITLES = {
    "average_precision": "average precision",
    "accuracy": "accuracy",
    "recall_hallucinated": "recall, hallucinated",
    "recall_correct": "recall, correct",
    "calibration_error": "calibration error",
}


@dataclass
class Table:
    title: str
    header: list[str]
    caption: str = ""
    rows: list[list[str]] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    reasons: list[str] = field(default_factory=list)

    def add(self, *cells: str | Json | None) -> None:
        """Add a row of texts and estimates. None leaves a cell empty."""
        self.rows.append([self.text(cell) for cell in cells])

    def text(self, cell: str | Json | None, sign: str = "") -> str:
        """Format a cell.

        An estimate reads `0.885 [.850, .920]`; what it lacks is explained in a footnote.
        """
        if cell is None or isinstance(cell, str):
            return cell or ""
        value = "n/a" if cell["value"] is None else f"{cell['value']:{sign}.3f}"
        if cell["low"] is not None:
            return f"{value} {interval(cell)}"
        if cell["reason"] not in self.reasons:
            self.reasons.append(cell["reason"])
        return f"{value} (note {self.reasons.index(cell['reason']) + 1})"

    @property
    def footnotes(self) -> list[str]:
        reasons = [f"Note {number}: {reason}" for number, reason in enumerate(self.reasons, 1)]
        return list(filter(None, [self.caption, *self.notes, *reasons]))


def filled(*tables: Table | None) -> list[Table]:
    return [table for table in tables if table and table.rows]


def markdown(header: list[str], rows: list[list[str]]) -> str:
    lines = [f"| {' | '.join(map(literal, cells))} |" for cells in (header, *rows)]
    return "\n".join([lines[0], "|" + "---|" * len(header), *lines[1:]])


def literal(text: str) -> str:
    """Escape text, so that Markdown shows it as it is."""
    return _MARKUP.sub(r"\\\g<0>", " ".join(text.split()))


def interval(estimate: Mapping[str, Any]) -> str:
    # Without leading zeros, three columns of estimates fit a terminal.
    return f"[{estimate['low']:.3f}, {estimate['high']:.3f}]".replace("0.", ".")


def percentage(estimate: Mapping[str, Any], digits: int = 1) -> str:
    if estimate["value"] is None:
        return "n/a"
    value = f"{estimate['value']:.{digits}%}"
    if estimate["low"] is None:
        return f"{value} (no interval)"
    return f"{value} [{100 * estimate['low']:.1f}, {100 * estimate['high']:.1f}]"


def told_apart(risk: float, *thresholds: float) -> list[str]:
    """Return a risk and its thresholds, with as many digits as it takes to see on which side it
    lies.
    """
    others = [threshold for threshold in thresholds if threshold != risk]
    digits = next((n for n in (2, 3, 4) if all(f"{risk:.{n}f}" != f"{o:.{n}f}" for o in others)), 6)
    return [f"{value:.{digits}f}" for value in (risk, *thresholds)]


def evaluations(metrics: Metrics, having: str = "auroc") -> dict[str, Any]:
    """Return the evaluations that hold the key `having`, by title, the more precise one first."""
    titled = {}
    if folded := metrics.get("cross_validated"):
        titled["Cross-validated"] = folded
    titled["Test split"] = metrics
    return {title: result for title, result in titled.items() if result.get(having)}


def leading(metrics: Metrics, having: str) -> tuple[str, Evaluation]:
    """Return the first of `evaluations`, or an empty one."""
    return next(iter(evaluations(metrics, having).items()), ("", cast(Evaluation, {})))


def facts(metrics: Metrics) -> dict[str, str]:
    """Return what was trained, and on which rows."""
    described = {"Model": metrics["model"], **row_facts(metrics), "Feature": metrics["feature"]}
    if folded := metrics.get("cross_validated"):
        described["Folds"] = str(folded["folds"])
    return {name: text for name, text in described.items() if text}


def row_facts(metrics: Metrics) -> dict[str, str]:
    rows = dict(metrics["rows"])
    total = rows.pop("total")
    return {"Rows": f"{total:,} ({_counts(rows)})", "Splits": _counts(metrics["splits"])}


def remarks(metrics: Metrics) -> list[str]:
    """Return the notes, without the caveats, which stand before the verdict."""
    seeds = [
        f"{title}: AUROC over {len(result['seeds']['aurocs'])} training seeds has mean "
        f"{result['seeds']['mean']:.3f} and deviation {result['seeds']['deviation']:.3f}."
        for title, result in evaluations(metrics, "seeds").items()
        if result["seeds"]["mean"] is not None
    ]
    guard: Any = metrics.get("steering") or metrics.get("actions") or {}
    notes = [note for note in metrics["notes"] if note not in metrics.get("caveats", ())]
    return [
        *seeds,
        *notes,
        *guard.get("notes", ()),
    ]


def result_tables(metrics: Metrics) -> list[Table]:
    """Return the probe beside its baselines, then whatever else the run measured."""
    return filled(
        baseline_table(metrics),
        metric_table(metrics),
        _prefixes(metrics, "auroc", "AUROC"),
        _prefixes(metrics, "calibration_error", "Calibration error"),
    )


def baseline_table(metrics: Metrics) -> Table:
    titled = evaluations(metrics)
    results = list(titled.values())
    costs = {name: cost for result in results for name, cost in result.get("costs", {}).items()}
    table = Table("AUROC with 95% intervals", ["", *titled, *(["Cost a row"] if costs else [])])

    def add(title: str, cells: Sequence[str | Json | None], cost: Json | None = None) -> None:
        table.add(title, *cells, *([_cost(cost)] if costs else []))

    add("probe", [result["auroc"] for result in results], costs.get("probe"))
    baselines = {
        name: auroc for result in results[::-1] for name, auroc in result["baselines"].items()
    }
    for name in sorted(baselines, key=lambda name: -(baselines[name]["value"] or 0)):
        cells = [result["baselines"].get(name) for result in results]
        add(baseline_title(name), cells, costs.get(name))
    for key, title in COUNT_TITLES.items():
        add(title, [f"{result['counts'][key]:,}" for result in results])
    return table


def metric_table(metrics: Metrics) -> Table:
    results = evaluations(metrics)
    table = Table("The probe's other metrics", ["", *results])
    if metrics.get("threshold") is not None:
        table.caption = f"Accuracy and recall are at the threshold of {metrics['threshold']:.3f}."
        if (folded := metrics.get("cross_validated")) and folded.get("threshold", True) is None:
            table.caption += " In cross-validation, each fold's probe has a threshold of its own."
    if any(result["best_baseline"] for result in results.values()):
        advantages = [table.text(result["advantage"], "+") for result in results.values()]
        table.add("AUROC minus best baseline's", *advantages)
    for key, title in METRIC_TITLES.items():
        if key in metrics:
            table.add(title, *(result[key] for result in results.values()))
    return table


def _prefixes(metrics: Metrics, key: str, title: str) -> Table:
    results = evaluations(metrics, "prefixes")
    beside = ["Confidence alone"] if key == "auroc" else []
    table = Table(f"{title} part-way through the answer", ["Answer read", *results, *beside])
    if beside:
        table.caption = (
            "Confidence: the best of log-probability and entropy, on the first column's rows."
        )
    prefixes = [result["prefixes"] for result in results.values()]
    for share in sorted({share for prefix in prefixes for share in prefix}, key=float):
        cells = [prefix.get(share, {}) for prefix in prefixes]
        best = [cells[0].get("baselines", {}).get(cells[0].get("best_baseline")) for _ in beside]
        table.add(f"{share}%", *(cell.get(key) for cell in cells), *best)
    return table


def _counts(counts: Json) -> str:
    return ", ".join(f"{n:,} {name.replace('_', ' ')}" for name, n in counts.items() if n)


def _cost(cost: Json | None) -> str:
    if cost is None:
        return ""
    seconds, tokens = cost["seconds_per_row"], cost["tokens_per_row"]
    time = f"{seconds:.1f} s" if seconds >= 0.9995 else f"{round(seconds * 1000, 3):.3g} ms"
    return f"{time}, {tokens:,.0f} tok" if tokens else time
