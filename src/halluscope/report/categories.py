"""The tables of figures within each category, and of a token-level probe's spans and sentences."""

from halluscope.evaluation.metrics import Metrics
from halluscope.evaluation.verdict import baseline_title
from halluscope.report.tables import Json, Table, evaluations, leading

AVERAGE = "average"


def category_tables(metrics: Metrics, with_f1: bool = True) -> list[Table]:
    tables = []
    scope, result = leading(metrics, "by_category")
    if result and (within := result["by_category"])["average"]:
        makers = (_aurocs, _f1s, _averages) if with_f1 else (_aurocs,)
        tables += [make(within, scope.lower()) for make in makers]
    scope, result = leading(metrics, "spans")
    if result and result["spans"]["average"]:
        tables.append(_spans(result["spans"], scope.lower()))
    if results := evaluations(metrics, "sentences"):
        tables.append(_sentences({scope: result["sentences"] for scope, result in results.items()}))
    return tables


def breakdown_tables(metrics: Metrics) -> list[Table]:
    title, result = leading(metrics, "breakdowns")
    tables = []
    for name, parts in result.get("breakdowns", {}).items():
        if name == "category" and list(parts) == result.get("by_category", {}).get("averaged"):
            continue  # The tables by category show them all.
        table = Table(f"By {name} ({title.lower()})", [name, "AUROC", "Rows", "Hallucinated"])
        for value, part in parts.items():
            auroc = part["auroc"]
            table.add(value, auroc, f"{auroc['n']:,}", f"{part['hallucinated']:.0%}")
        tables.append(table)
    return tables


def _parts(within: Json) -> list[tuple[str, Json]]:
    parts = [(name, within["categories"][name]) for name in within["averaged"]]
    return [*parts, (AVERAGE, within["average"])] if len(parts) > 1 else parts


def _aurocs(within: Json, scope: str) -> Table:
    best = within["best_baseline"]
    beside = [baseline_title(best), "Lead", "Lead over its best baseline"] if best else []
    table = Table(f"AUROC within each category ({scope})", ["", "Rows", "Probe", *beside])
    for name, part in _parts(within):
        cells = [f"{part['auroc']['n']:,}", part["auroc"]]
        if best:
            its_best = part.get("own_best_baseline")
            cells += [
                part["baselines"][best]["auroc"],
                table.text(part["advantage"], "+"),
                table.text(part["own_advantage"], "+")
                + (f" {baseline_title(its_best)}" if its_best else ""),
            ]
        table.add(name, *cells)
    notes = ["The baseline shown is the best on average. The last column takes each category's."]
    notes = notes if best else []
    if left_out := len(within["categories"]) - len(within["averaged"]):
        notes.append(f"Categories left out, with too few groups of a class: {left_out}.")
    table.caption = " ".join(notes)
    return table


def _f1s(within: Json, scope: str) -> Table:
    header = ["", "Hallucinated", "Probe", "Best baseline", "Flagging everything"]
    caption = "The probe has one threshold. A baseline has one for each category, from other rows."
    table = Table(f"F1 within each category ({scope})", header, caption)
    for name, part in _parts(within):
        others = [baseline["f1"] for baseline in part["baselines"].values()]
        best = max(others, key=lambda f1: f1["value"] or 0, default=None)
        share = f"{part['hallucinated']:.0%}"
        table.add(name, share, part["f1"], best, part["f1_flagging_everything"])
    return table


def _averages(within: Json, scope: str) -> Table:
    table, mean = (
        Table(f"Averaged over categories ({scope})", ["", "AUROC", "F1"]),
        within["average"],
    )
    table.add("probe", mean["auroc"], mean["f1"])
    ranked = sorted(mean["baselines"].items(), key=lambda item: -(item[1]["auroc"]["value"] or 0))
    for name, baseline in ranked:
        table.add(baseline_title(name), baseline["auroc"], baseline["f1"])
    return table


def _sentences(results: Json) -> Table:
    caption = "A sentence is hallucinated if a labelled span touches it. Categories are pooled."
    table = Table("Sentence risks", ["", *results], caption)
    table.add("AUROC", *(result["auroc"] for result in results.values()))
    table.add("calibration error", *(result["calibration_error"] for result in results.values()))
    table.add("sentences", *(f"{result['auroc']['n']:,}" for result in results.values()))
    return table


def _spans(spans: Json, scope: str) -> Table:
    names = list(spans["average"]["baselines"])
    header = ["", "Precision", "Recall", "F1", *(f"F1, {baseline_title(name)}" for name in names)]
    table = Table(f"Marked characters against labelled spans ({scope})", header)
    parts = _parts(spans)
    for name, part in parts:
        others = (part["baselines"][other]["f1"] for other in names)
        title = name if len(spans["categories"]) > 1 else "all rows"
        table.add(title, part["precision"], part["recall"], part["f1"], *others)
    return table
