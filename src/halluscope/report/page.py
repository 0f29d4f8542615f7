"""The reports: each one HTML file that opens offline."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from markupsafe import Markup

from halluscope.evaluation.metrics import Metrics
from halluscope.report import actions, categories, guard, studies, tables
from halluscope.report.fragments import ENVIRONMENT, script_of
from halluscope.report.marked import Scored, listings
from halluscope.report.plots import curves, results
from halluscope.report.plots.figures import inline_svg
from halluscope.report.tables import Table
from halluscope.report.thresholds import Choices
from halluscope.report.verdict import Report


@dataclass(frozen=True)
class About:
    """What a report says of its run, besides the metrics."""

    title: str
    facts: Mapping[str, str] = field(default_factory=dict)
    command: str | None = None
    """It applies the threshold that stands in place of THRESHOLD."""
    reproduce: Mapping[str, str] = field(default_factory=dict)
    """A text under each heading, of which the first is shown unfolded."""


@dataclass(frozen=True)
class Section:
    title: str
    introduction: str = ""
    plots: list[Markup] = field(default_factory=list)
    tables: list[Table] = field(default_factory=list)


def render_report(metrics: Metrics, scored: Scored, about: About) -> str:
    """Render a run's report.

    `scored` has the test split as the recommended checkpoint scores it.
    """
    threshold, choices = metrics["threshold"] or 0.0, None
    if scored.splits:
        choices = Choices.of(*scored.splits, None if guard.guard_acts(metrics) else threshold)
    return ENVIRONMENT.get_template("page.html").render(
        title=about.title,
        about=about,
        metrics=metrics,
        facts={**about.facts, **tables.facts(metrics)},
        choices=choices,
        on_guard=_filled(_guard(metrics), _actions(metrics)),
        on_probe=_filled(_curves(scored, threshold), *_details(metrics)),
        listings=listings(scored, threshold),
        is_marked=bool(scored.marks),
        remarks=tables.remarks(metrics),
        **script_of("thresholds.js"),
    )


def render_comparison(runs: Mapping[str, Metrics], paired: tables.Json | None = None) -> str:
    """Return the page for several runs' metrics, by name, with any `paired` differences."""
    summaries = studies.run_summaries(runs, paired or {})
    return ENVIRONMENT.get_template("runs.html").render(
        title=f"Runs side by side: {', '.join(runs)}",
        tables=studies.runs_tables(summaries),
        plot=inline_svg(results.runs_plot(summaries), "AUROC of each run"),
        runs={
            name: {
                "metrics": metrics,
                "facts": tables.facts(metrics),
                "tables": Report.of(metrics).tables,
                "remarks": tables.remarks(metrics),
            }
            for name, metrics in runs.items()
        },
    )


def _filled(*sections: Section | None) -> list[Section]:
    return [section for section in sections if section and (section.plots or section.tables)]


def _guard(metrics: Metrics) -> Section | None:
    if not (steering := metrics.get("steering")):
        return None
    introduction = (
        f"Its policy is to {guard.policy_text(steering['policy'])} Each arm answers the same test "
        "questions, and one that treats no row is left out. In the plot, lower right is better."
    )
    plot = inline_svg(results.coverage_plot(steering), "The guard's risk and coverage")
    shown = tables.filled(guard.effect_table(metrics), *guard.arm_tables(steering))
    return Section("The guard", introduction, [plot], shown)


def _actions(metrics: Metrics) -> Section | None:
    if not (result := metrics.get("actions")) or not result["tried"]:
        return None
    introduction = (
        "Each line spends one action on more and more of the questions, from none to all. An "
        "action's gate picks those where it is most likely to help. It pays for what it reads, so "
        "its line can end to the right of always acting. Upper left is better."
    )
    if result["budget"] is not None:
        introduction += f" The guard was tuned to act on at most {result['budget']:.0%}."
    plot = inline_svg(results.cost_plot(result), "Accuracy against cost")
    shown = [actions.policy_table(result), *actions.action_tables(result)]
    return Section("Accuracy against cost", introduction, [plot], shown)


def _curves(scored: Scored, threshold: float) -> Section | None:
    if not scored.has_both_classes:
        return None
    rows = scored.labels, scored.risks
    figures = {
        "Risk and coverage": curves.risk_coverage_plot(*rows, threshold),
        "Reliability diagram": curves.reliability_plot(*rows),
        "ROC curve": curves.roc_plot(*rows, threshold),
        "Precision and recall": curves.precision_recall_plot(*rows, threshold),
    }
    introduction = (
        "These show the saved checkpoint on the test split. A dotted line is a probe without "
        "skill, except in the reliability diagram, where true probabilities lie on it. The bars "
        "there are 95% intervals that treat rows as independent."
    )
    plots = [inline_svg(figure, name) for name, figure in figures.items()]
    return Section("Ranking and calibration", introduction, plots)


def _details(metrics: Metrics) -> list[Section]:
    candidates = tables.leading(metrics, "candidates")[1].get("candidates", {})
    is_layered = len(candidates) > 1 and studies.layer_curves(candidates)
    return [
        Section(
            "Against baselines",
            "AUROC is how often a wrong answer has a higher risk than a correct one: 0.5 is chance "
            "and 1 is perfect. The baselines need no hidden states.",
            tables=tables.result_tables(metrics),
        ),
        Section(
            "Breakdowns",
            tables=[*categories.category_tables(metrics), *categories.breakdown_tables(metrics)],
        ),
        Section(
            "Features",
            "A probe was trained on each of these, and the validation split chose one.",
            [inline_svg(results.layer_plot(metrics), "AUROC by layer")] if is_layered else [],
            studies.layer_tables(metrics) if len(candidates) > 1 else [],
        ),
    ]
