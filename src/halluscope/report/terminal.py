"""Results in a terminal. Nothing depends on colour, so piped output loses no information."""

import re
from collections.abc import Iterable, Mapping

from rich import box
from rich.cells import cell_len
from rich.console import Console
from rich.table import Table as RichTable
from rich.text import Text

from halluscope.evaluation.metrics import Metrics
from halluscope.labels.scores import ScoreSummary
from halluscope.report import card, guard, studies
from halluscope.report.tables import Json, Table
from halluscope.report.verdict import Report

CONTROL_CHARACTERS = re.compile(r"[\x00-\x1f\x7f-\x9f]")
COLUMN_GAP = 2
NAME_WIDTH = 20
HEADING_WIDTH = 18
BAR_WIDTH = 50


def print_result(metrics: Metrics, console: Console) -> None:
    """Print the verdict, and the one table that it rests on. The rest is in the report."""
    report = Report.of(metrics)
    _print_verdicts(report.sentences(brief=True), console)
    print_table(report.tables[0], console)


def print_checkpoint(about: Json, console: Console) -> None:
    _print_lines((f"{name}: {text}" for name, text in card.card_facts(about).items()), console)
    _print_verdicts(card.card_verdicts(about), console)
    for table in card.card_tables(about):
        print_table(table, console)


def print_comparison(comparison: Json, console: Console) -> None:
    for table in guard.comparison_tables(comparison):
        print_table(table, console)
    console.print()
    _print_lines((f"Warning: {text}" for text in comparison["warnings"]), console, "bold")


def print_layers(metrics: Metrics, console: Console) -> None:
    """Print every candidate feature, by layer and pooling."""
    shown = studies.layer_tables(metrics)
    for table in shown:
        print_table(table, console)
    if not shown:
        _print_lines(["This run compared no features, so it has no layer table."], console)


def print_matrix(matrix: Json, console: Console) -> None:
    """Print the result of a probe trained on each data set, tested on each."""
    print_table(studies.matrix_table(matrix), console)
    _print_lines(matrix.get("notes", []), console)


def print_scores(summary: ScoreSummary, console: Console) -> None:
    """Print what `label --inspect` prints."""
    lines = [f"{summary.n:,} answers have a similarity score."]
    if summary.n:
        percentiles = ", ".join(f"{rank}%: {at:.2f}" for rank, at in summary.percentiles.items())
        lines += [f"Mean {summary.mean:.3f}, deviation {summary.deviation:.3f}."]
        lines += [f"Percentiles {percentiles}", ""]
        edges, tallest = summary.histogram_edges, max(summary.histogram_counts)
        for low, high, count in zip(edges, edges[1:], summary.histogram_counts, strict=False):
            bar = "█" * round(BAR_WIDTH * count / tallest)
            lines.append(f"{low:5.2f} to {high:5.2f} {count:7,} {bar}")
        lines += [
            "",
            f"Hallucinated under {summary.hallucinated_below:.3f}, "
            f"correct from {summary.factual_from:.3f}: {_listed(summary.buckets)}.",
        ]
    if summary.screened:
        lines.append(f"Set aside without a score: {_listed(summary.screened)}.")
    console.print(Text("\n".join(lines)))


def print_table(table: Table, console: Console) -> None:
    """Print a table.

    Columns that do not fit the console continue below, rather than being cut or wrapped.
    """
    for part, columns in enumerate(_column_sets(table, console.width)):
        console.print()
        _print_lines([table.title + (", continued" if part else "")], console, "bold")
        layout = RichTable(
            box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 1, 0, 0)
        )
        layout.add_column(_plain(table.header[0]), overflow="fold")
        for column in columns:
            width = _width(table, column)
            layout.add_column(_plain(table.header[column]), overflow="fold", width=width)
        for row in table.rows:
            layout.add_row(*(_plain(row[column]) for column in (0, *columns)))
        console.print(layout)
    _print_lines(table.footnotes, console, "dim")


def _column_sets(table: Table, console_width: int) -> list[list[int]]:
    room = console_width - min(_width(table, 0), NAME_WIDTH)
    sets: list[list[int]] = []
    left = 0
    for column in range(1, len(table.header)):
        needed = _width(table, column) + COLUMN_GAP
        if needed > left:
            sets.append([])
            left = room
        sets[-1].append(column)
        left -= needed
    return sets


def _width(table: Table, column: int) -> int:
    """Return a column's width. A heading may wrap to spare the room, but a figure may not."""
    heading = min(cell_len(table.header[column]), HEADING_WIDTH)
    return max(heading, *(cell_len(row[column]) for row in table.rows))


def _print_verdicts(text: Mapping[str, list[str]], console: Console) -> None:
    for heading, sentences in text.items():
        console.print()
        _print_lines([heading], console, "bold")
        _print_lines(sentences, console)


def _print_lines(lines: Iterable[str], console: Console, style: str = "") -> None:
    for line in lines:
        console.print(_plain(line), style=style)


def _plain(text: str) -> Text:
    """Make text safe to print.

    Users' text is neither rich markup nor a terminal escape sequence.
    """
    return Text(CONTROL_CHARACTERS.sub(" ", text))


def _listed(counts: dict[str, int]) -> str:
    return ", ".join(f"{count:,} {name}" for name, count in counts.items())
