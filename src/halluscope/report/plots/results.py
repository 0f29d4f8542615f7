"""Plots of what metrics.json and the studies' files hold."""

from __future__ import annotations

from itertools import cycle
from textwrap import fill
from typing import TYPE_CHECKING

import numpy as np

from halluscope.errors import HalluscopeError
from halluscope.evaluation.metrics import ActionsResult, Metrics, SteeringResult
from halluscope.evaluation.verdict import CHANCE, baseline_title
from halluscope.report.actions import ARM_TITLES
from halluscope.report.benchmark import in_domain, mean_cost
from halluscope.report.guard import arm_title, measured_arms
from halluscope.report.plots.figures import (
    COLOURS,
    GREY,
    MARKERS,
    as_typed,
    new_figure,
    with_legend,
)
from halluscope.report.studies import aurocs_by_method, layer_curves, matrix_cells
from halluscope.report.tables import Json, interval, leading

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# Shorter times are not told apart.
LEAST_SECONDS = 1e-4


def layer_plot(metrics: Metrics) -> Figure:
    """Plot AUROC by layer for each pooling, against layerless features and the best baseline."""
    title, result = leading(metrics, "candidates")
    if not result:
        raise HalluscopeError(
            "This run compared no features. Train on several layers to plot them."
        )
    candidates = result["candidates"]
    figure, axes = new_figure(3.6)
    colours, markers = cycle(COLOURS), cycle(MARKERS)

    for pooling, curve in layer_curves(candidates).items():
        value, low, high = _bounds([candidates[name]["auroc"] for name in curve.values()])
        layers, colour = list(curve), next(colours)
        axes.plot(layers, value, color=colour, marker=next(markers), markersize=4, label=pooling)
        if len(layers) > 1:
            axes.fill_between(layers, low, high, color=colour, alpha=0.15, linewidth=0)
        else:
            axes.vlines(layers, low, high, color=colour, alpha=0.3, linewidth=5)

    for name, candidate in candidates.items():
        value, chosen = candidate["auroc"]["value"], name == metrics["feature"]
        if value is None:
            continue
        if candidate["layer"] is None and (candidate["pooling"] or chosen):
            label = "chosen on validation" if chosen else name
            axes.axhline(value, color=next(colours), linestyle="-.", label=label)
        elif chosen:
            label = "chosen on validation"
            axes.plot(candidate["layer"], value, "ko", ms=12, fillstyle="none", label=label)
    if best := result["best_baseline"]:
        label = baseline_title(best)
        axes.axhline(result["baselines"][best]["value"], color="k", linestyle="--", label=label)
    axes.axhline(CHANCE, color=GREY, linestyle=":", label="chance")

    axes.locator_params(axis="x", integer=True, min_n_ticks=1)
    axes.set(xlabel="Layer", ylabel="AUROC, with 95% interval")
    axes.set_title(f"AUROC by layer ({title.lower()}, n = {result['auroc']['n']:,})", fontsize=10)
    return with_legend(figure)


def matrix_plot(matrix: Json) -> Figure:
    """Plot a heat map of AUROC: trained on each row, tested on each column."""
    names, cells = matrix["names"], matrix_cells(matrix)
    values = np.array([[cell and cell["value"] for cell in row] for row in cells], dtype=float)
    figure, axes = new_figure(2 + 0.8 * len(names), 3.2 + 1.1 * len(names))
    image = axes.imshow(values, cmap="cividis", vmin=CHANCE, vmax=1, aspect="auto")
    figure.colorbar(image, label="AUROC", extend="min")
    for (row, column), value in np.ndenumerate(values):
        cell = cells[row][column]
        text = "n/a" if np.isnan(value) else f"{value:.3f}"
        if cell and cell["low"] is not None:
            text += f"\n{interval(cell)}"
        ink = "white" if value < 0.75 else "black"
        axes.text(column, row, text, ha="center", va="center", color=ink, fontsize=9)
    axes.set_xticks(range(len(names)), names, rotation=30, ha="right", **as_typed())
    axes.set_yticks(range(len(names)), names, **as_typed())
    axes.set(xlabel="Tested on", ylabel="Trained on")
    return figure


def runs_plot(runs: Json) -> Figure:
    """Plot a row for each run, with a point and its interval for each of its figures."""
    names = aurocs_by_method(runs, every_baseline=False)
    figure, axes = new_figure(1 + 0.22 * len(names) * len(runs))
    for place, (name, colour, marker) in enumerate(zip(names, cycle(COLOURS), cycle(MARKERS))):
        value, low, high = _bounds([estimate or {} for estimate in names[name]])
        heights = np.arange(len(runs)) + (place + 1) / (len(names) + 1) - 0.5
        axes.hlines(heights, low, high, color=colour)
        axes.plot(value, heights, marker, color=colour, label=name)
    for below in range(1, len(runs)):
        axes.axhline(below - 0.5, color=GREY, linewidth=0.4)
    axes.axvline(CHANCE, color=GREY, linestyle=":", label="chance")
    axes.set_yticks(range(len(runs)), [fill(name, 16) for name in runs], **as_typed())
    axes.set(xlabel="AUROC, with 95% interval", ylim=(len(runs) - 0.5, -0.5))
    return with_legend(figure)


def quality_plot(result: Json) -> Figure:
    """Plot each method of a benchmark: its mean AUROC against its seconds. Upper left is better."""
    figure, axes = new_figure(3.6, 6)
    columns = in_domain(result)
    for name, colour, marker in zip(result["methods"], cycle(COLOURS), cycle(MARKERS)):
        values = _bounds([column["cells"][name]["auroc"] for column in columns])[0]
        seconds = max(mean_cost(result, name, "seconds"), LEAST_SECONDS)
        axes.plot([seconds] * len(values), values, ".", color=colour, ms=3, alpha=0.5)
        axes.plot(
            seconds,
            values.mean(),
            marker,
            color=colour,
            fillstyle="none",
            ms=8,
            mew=1.8,
            label=name,
        )
    axes.axhline(CHANCE, color=GREY, linestyle=":", label="chance")
    axes.set(xscale="log", xlabel="Seconds added to an answer", ylabel="AUROC")
    axes.set_title("The mean over the data sets, with a dot for each", fontsize=10)
    return with_legend(figure, 3)


def coverage_plot(steering: SteeringResult) -> Figure:
    """Plot a guard's risk and coverage.

    Lines refuse above each threshold in turn, and points are the arms. Lower right is better.
    """
    figure, axes = new_figure(3.6)
    colours, arms = cycle(COLOURS), measured_arms(steering)
    lines = {"untouched": "refusing the riskiest", "steering_alone": "steering, then refusing"}
    for name, label in lines.items():
        if name in arms:
            points = steering["risk_coverage"][name]
            shares = [[point[key] for point in points] for key in ("coverage", "wrong")]
            axes.plot(*shares, color=next(colours), label=label)
    if untouched := arms["untouched"]["answers"]:
        level = [untouched["wrong"]] * 2
        axes.plot([0, untouched["coverage"]], level, ":", color=GREY, label="refusing at random")
    for (name, arm), marker in zip(arms.items(), cycle(MARKERS)):
        if point := arm["answers"]:
            (drawn,) = axes.plot(point["coverage"], point["wrong"], marker, label=arm_title(name))
            # Hollow, since arms often coincide.
            drawn.set(color=next(colours), fillstyle="none", ms=8, mew=1.8)
    axes.set(xlabel="Share of questions answered", ylabel="Share of those answers wrong")
    axes.set_title(f"The guard's risk and coverage (n = {arms['untouched']['n']:,})", fontsize=10)
    return with_legend(figure)


def cost_plot(actions: ActionsResult) -> Figure:
    """Plot each action as it is spent on more and more questions. Upper left is better."""
    figure, axes = new_figure(3.8)
    orders = {"gate": "-", "logprob": "--", "random": ":"}
    for (name, tried), colour in zip(actions["tried"].items(), cycle(COLOURS)):
        for order, line in orders.items():
            curve = tried["curves"][order]
            figures = [[point[key] for point in curve] for key in ("cost", "accuracy")]
            axes.plot(*figures, line, color=colour, label=name if order == "gate" else None)
        always = tried["arms"]["always"]
        axes.plot(always["cost"], always["accuracy"]["value"], "s", color=colour)
    # These draw nothing, and explain the lines and squares in the legend.
    for order, line in orders.items():
        axes.plot([], [], line, color="k", label=ARM_TITLES[order])
    axes.plot([], [], "ks", label="always acting")
    never, policy = actions["never"], actions["policy"]
    axes.plot(never["cost"], never["accuracy"]["value"], "ko", label="never acting")
    if policy["rules"]:
        value, low, high = _bounds([policy["accuracy"]])
        axes.vlines(policy["cost"], low, high, color="k", linewidth=1)
        axes.plot(policy["cost"], value, "k*", ms=13, label="the guard, 95% interval")
    axes.set(xlabel="Cost in tokens, against never acting", ylabel="Share of answers correct")
    axes.xaxis.set_major_formatter("{x:g}×")
    axes.set_title(f"Accuracy against cost (n = {actions['n']:,})", fontsize=10)
    return with_legend(figure)


def _bounds(estimates: list[Json]) -> np.ndarray:
    """Return [value, low and high, estimates], NaN where one is undefined."""
    keys = ("value", "low", "high")
    return np.array([[estimate.get(key) for estimate in estimates] for key in keys], dtype=float)
