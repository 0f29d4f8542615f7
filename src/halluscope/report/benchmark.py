"""A benchmark's result as tables, in Markdown, CSV and LaTeX."""

import csv
import re
from io import StringIO
from statistics import mean, stdev

from halluscope.data.files.escaping import guarded
from halluscope.report.tables import Json, Table, literal, markdown

_LATEX = {
    **{sign: f"\\{sign}" for sign in "&%$#_{}"},
    **{sign: f"{{{sign}}}" for sign in "[]*"},
    **{"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"},
    **{"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "→": r"$\rightarrow$"},
}


def column_titles(result: Json) -> list[str]:
    """Name each column by its data sets and, where there are several, its model."""
    has_several = len({column["model"] for column in result["columns"]}) > 1
    return [
        f"{column['model']}: " * has_several
        + " → ".join(dict.fromkeys((column["trained_on"], column["tested_on"])))
        for column in result["columns"]
    ]


def in_domain(result: Json) -> list[Json]:
    """Return the columns whose probes are trained and tested on one data set."""
    return [column for column in result["columns"] if column["trained_on"] == column["tested_on"]]


def mean_cost(result: Json, method: str, unit: str) -> float:
    """Return a method's mean cost over the data sets, without the columns that transfer."""
    return mean(column["cells"][method][f"{unit}_per_row"] for column in in_domain(result))


def benchmark_tables(result: Json) -> list[Table]:
    titles, columns, seeds = column_titles(result), result["columns"], len(result["seeds"])
    models = ", ".join(dict.fromkeys(column["model"] for column in columns))
    quality = Table(
        f"AUROC on the answers of {models}",
        ["Method", *titles, "Tokens", "Seconds"],
        f"Brackets hold 95% intervals. A probe's AUROC is the mean of {seeds} "
        f"draw{'s' * (seeds > 1)} of {result['folds']} folds. Tokens and seconds are what a method "
        "adds to one answer, without its training.",
    )
    leads = Table(
        "Difference in AUROC from the best other method",
        ["Method", *titles],
        "The differences are paired. Their 95% intervals hold all at once, with Bonferroni's "
        "correction for every pair of methods in every column.",
    )
    for name in result["methods"]:
        cells = [column["cells"][name] for column in columns]
        tokens, seconds = (mean_cost(result, name, unit) for unit in ("tokens", "seconds"))
        time = f"{seconds:.3f}" if seconds >= 0.001 else "<0.001"
        quality.add(name, *(cell["auroc"] for cell in cells), f"{tokens:,.0f}", time)
        leads.add(name, *(leads.text(cell.get("difference", "n/a"), "+") for cell in cells))
    counts = [column["rows"] for column in columns]
    quality.add(
        "Wrong / right answers",
        *(f"{n['hallucinated']:,} / {n['correct']:,}" for n in counts),
        "",
        "",
    )
    for title, column in zip(titles, columns, strict=True):
        quality.notes += [f"{title}: {column['too_few']}"] if column["too_few"] else []
    if any("→" in title for title in titles):
        quality.notes.append("In a column A → B, probes are trained on A and tested on B.")
    return [quality, leads] if len(result["methods"]) > 1 else [quality]


def as_markdown(result: Json) -> str:
    parts = [
        part
        for table in benchmark_tables(result)
        for part in (
            f"**{literal(table.title)}**",
            markdown(table.header, table.rows),
            *map(literal, table.footnotes),
        )
    ]
    return "\n\n".join(parts) + "\n"


def as_csv(result: Json) -> str:
    """Return a line for each method in each column, with its numbers in full."""
    lines = []
    for column in result["columns"]:
        for name, cell in column["cells"].items():
            line = {key: column[key] for key in ("model", "trained_on", "tested_on")}
            line |= {"method": name, "rows": cell["auroc"]["n"], "rival": cell.get("rival")}
            for figure in ("auroc", "difference"):
                for suffix, key in {"": "value", "_low": "low", "_high": "high"}.items():
                    line[figure + suffix] = cell.get(figure, {}).get(key)
            line["seed_deviation"] = (
                stdev(seeds) if len(seeds := cell.get("seeds", ())) > 1 else None
            )
            line |= {unit: cell[unit] for unit in ("tokens_per_row", "seconds_per_row")}
            lines.append({key: guarded(v) if isinstance(v, str) else v for key, v in line.items()})
    writer = csv.DictWriter(text := StringIO(), list(lines[0]), lineterminator="\n")
    writer.writeheader()
    writer.writerows(lines)
    return text.getvalue()


def as_latex(result: Json) -> str:
    parts = ["% These tables need the packages booktabs and graphicx."]
    for table in benchmark_tables(result):
        header, *rows = (
            " & ".join(map(_latex, row)) + r" \\" for row in (table.header, *table.rows)
        )
        parts += [
            r"\begin{table*}",
            r"\centering",
            rf"\caption{{{_latex(' '.join([table.title + '.', *table.footnotes]))}}}",
            r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
            rf"\begin{{tabular}}{{l{'r' * (len(table.header) - 1)}}}",
            *(r"\toprule", header, r"\midrule", *rows, r"\bottomrule"),
            r"\end{tabular}}",
            r"\end{table*}",
        ]
    return "\n".join(parts) + "\n"


def _latex(text: str) -> str:
    escaped = "".join(_LATEX.get(sign, sign) for sign in " ".join(text.split()))
    return re.sub(r"(?<![\w.])-(?=[\d.])", "$-$", escaped)
