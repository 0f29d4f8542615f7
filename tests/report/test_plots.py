from io import BytesIO

import numpy as np
import pytest
from matplotlib.font_manager import fontManager

from halluscope.errors import HalluscopeError
from halluscope.report.plots.curves import reliability_plot, roc_plot
from halluscope.report.plots.figures import as_typed, save_plot
from halluscope.report.plots.results import cost_plot, coverage_plot, layer_plot, matrix_plot
from tests.report.results import actions, steering


def drawn(figure):
    figure.savefig(BytesIO(), format="png", dpi=30)
    return figure.axes[0]


def test_the_layer_plot_draws_cross_validated_curves_and_their_rivals(metrics):
    folded = metrics["cross_validated"]
    axes = drawn(layer_plot(metrics))
    lines = {line.get_label(): line.get_xydata() for line in axes.lines}
    values = {name: item["auroc"]["value"] for name, item in folded["candidates"].items()}
    assert lines["prompt_last"].tolist() == [[k, values[f"prompt_last@{k}"]] for k in (8, 15, 22)]
    assert lines["chosen on validation"].tolist() == [[22, values["answer_mean@22"]]]
    assert lines["vision_mean"][0, 1] == values["vision_mean"]
    best = lines["minimum log-probability"]
    assert best[0, 1] == folded["baselines"]["min_logprob"]["value"]
    assert len(axes.collections) == 4


def test_undefined_figures_and_dollar_signs_do_not_break_the_layer_plot(one_class_metrics):
    candidate = {"auroc": one_class_metrics["auroc"], "pooling": r"$\mine$", "layer": 3}
    figure = layer_plot(one_class_metrics | {"candidates": {"mine": candidate}})
    assert drawn(figure).lines[0].get_label() == r"$\mine$"


def test_a_run_without_candidates_has_no_layer_plot(one_class_metrics):
    with pytest.raises(HalluscopeError, match="compared no features"):
        layer_plot(one_class_metrics)


def test_the_matrix_plot_has_trained_on_as_rows_and_names_as_typed(matrix):
    axes = drawn(matrix_plot(matrix))
    assert axes.images[0].get_array()[1, 0] == matrix["auroc"]["nq"]["facts"]["value"]
    assert [label.get_text() for label in axes.get_yticklabels()] == matrix["names"]
    assert [text.get_text() for text in axes.texts].count("n/a") == 1


def test_the_area_under_the_roc_plot_is_the_reported_auroc(metrics, rows):
    x, y = drawn(roc_plot(*rows)).lines[-1].get_data()
    assert np.trapezoid(y, x) == pytest.approx(metrics["cross_validated"]["auroc"]["value"])


def test_the_reliability_plot_has_a_point_for_each_bin_with_rows():
    axes = drawn(reliability_plot([0, 1, 1], [0.25, 0.25, 1.0]))
    assert [line.get_xydata().tolist() for line in axes.lines[1:]] == [[[0.25, 0.5]], [[1, 1]]]


def test_the_ring_on_a_curve_is_the_reported_recall_at_the_threshold(metrics, rows):
    result = metrics["cross_validated"]
    recalls = [result[f"recall_{name}"]["value"] for name in ("correct", "hallucinated")]
    ((across, up),) = drawn(roc_plot(*rows, 0.5)).lines[-1].get_xydata()
    assert [1 - across, up] == pytest.approx(recalls)


@pytest.mark.filterwarnings("error")
def test_devanagari_is_drawn_on_a_machine_without_a_font_for_it(matrix, tmp_path, monkeypatch):
    """matplotlib warns of each letter that it draws as a box."""
    own = [font for font in fontManager.ttflist if "mpl-data" in font.fname]
    monkeypatch.setattr(fontManager, "ttflist", own)
    as_typed.cache_clear()
    matrix["names"][0] = "हिन्दी प्रश्न"
    save_plot(matrix_plot(matrix), tmp_path / "transfer.png")
    as_typed.cache_clear()


def test_the_coverage_plot_leaves_out_arms_that_were_not_tried():
    labels = {line.get_label() for line in drawn(coverage_plot(steering(refused=range(9)))).lines}
    assert labels == {"refusing the riskiest", "refusing at random", "untouched", "the guard"}


def test_the_cost_plot_has_each_gate_beside_its_controls_and_the_policy():
    found = actions()
    lines = drawn(cost_plot(found)).lines
    points = [line.get_xydata().tolist() for line in lines]
    for order in ("gate", "logprob", "random"):
        curve = found["tried"]["escalate"]["curves"][order]
        assert [[point["cost"], point["accuracy"]] for point in curve] in points
    assert all(point in points for point in ([[1, 0.5]], [[5.7, 0.7]], [[2.7, 0.62]]))
