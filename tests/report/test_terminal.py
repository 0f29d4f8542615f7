from io import StringIO

import pytest
from rich.console import Console

from halluscope.report.tables import interval
from halluscope.report.terminal import print_layers, print_matrix, print_result
from halluscope.report.verdict import Report


def printed(function, value):
    console = Console(file=StringIO(), width=80, color_system=None)
    function(value, console)
    return console.file.getvalue()


def shown(estimate):
    return f"{estimate['value']:.3f} {interval(estimate)}"


def line_starting(text, start):
    return " ".join(next(line for line in text.splitlines() if line.startswith(start)).split())


def test_both_evaluations_and_the_cost_share_a_line_of_80_columns(metrics):
    text = printed(print_result, metrics)
    both = (
        shown(part["baselines"]["self_check"]) for part in (metrics["cross_validated"], metrics)
    )
    assert line_starting(text, "asking") == f"asking the model {' '.join(both)} 250 ms, 148 tok"
    assert "…" not in text


def test_a_result_is_its_verdict_and_one_table(metrics):
    verdict, table = printed(print_result, metrics).split("AUROC with 95% intervals")
    parts = (
        " ".join([heading, *texts]) for heading, texts in Report.of(metrics).sentences(True).items()
    )
    assert verdict.split() == " ".join(parts).split()
    assert table.count("─\n") == 1


def test_undefined_figures_are_explained(one_class_metrics):
    text = printed(print_result, one_class_metrics)
    assert line_starting(text, "probe") == "probe n/a (note 1)"
    assert "Note 1: no correct answers" in text
    assert "compared no features" in printed(print_layers, one_class_metrics)


@pytest.mark.parametrize("text", ["[/bold] [red]x :smile:", "हिन्दी"])
def test_users_text_is_printed_as_it_is(metrics, text):
    metrics |= {"caveats": [text + "\x1b[2J"]}
    metrics["baselines"][text] = metrics["auroc"]
    output = printed(print_result, metrics)
    assert output.count(text) == 2
    assert "\x1b" not in output


@pytest.mark.parametrize("folded", [True, False])
def test_the_layer_table_holds_every_candidate_and_marks_the_chosen_one(metrics, folded):
    if not folded:
        del metrics["cross_validated"]
    candidates = metrics.get("cross_validated", metrics)["candidates"]
    text = printed(print_layers, metrics)
    assert all(shown(candidate["auroc"]) in text for candidate in candidates.values())
    assert line_starting(text, "22").startswith(
        f"22 {shown(candidates['answer_mean@22']['auroc'])} *"
    )
    assert text.index("\n8 ") < text.index("\n15 ") < text.index("\nvision_mean")


def test_a_wide_matrix_continues_below_with_trained_on_as_rows(matrix):
    text = printed(print_matrix, matrix)
    assert line_starting(text, "nq").startswith("nq 0.770 [.730, .810] 0.870")
    assert text.count("]") - text.count("[red]") == 24 + 4  # cells, and baselines
    assert all(part in text for part in ("continued", "Note 1: no rows", *matrix["notes"]))
