"""Pieces of HTML from plain data, for the pages and for notebooks. Every text is escaped."""

from base64 import b64encode
from collections.abc import Iterable, Sequence
from hashlib import sha256
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from halluscope.data.record import Example
from halluscope.evaluation.metrics import Metrics
from halluscope.report import answer, studies, tables, verdict
from halluscope.report.marked import BANDS, MarkedAnswer, Scored, colour_of, word_risks
from halluscope.report.plots.curves import roc_plot
from halluscope.report.plots.figures import inline_svg

LISTED_SCORES = 10

ENVIRONMENT = Environment(
    loader=PackageLoader("halluscope.report"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
ENVIRONMENT.globals |= {
    "ACTIONS": answer.ACTIONS,
    "BANDS": BANDS,
    "colour_of": colour_of,
    "cost_text": answer.cost_text,
    "is_unreliable": answer.is_unreliable,
    "meaning_of": answer.meaning_of,
    "risk_sentence": answer.risk_sentence,
    "step_sentence": answer.step_sentence,
    "word_risks": word_risks,
    "Report": verdict.Report,
}


def result_html(metrics: Metrics, scored: Scored | None = None) -> str:
    """Return the verdict, the probe beside its baselines, every candidate feature, and the ROC
    curve.
    """
    shown = tables.filled(tables.baseline_table(metrics), studies.candidate_table(metrics))
    parts = [_part("verdict", metrics), _part("tables", shown)]
    if scored and scored.has_both_classes:
        figure = roc_plot(scored.labels, scored.risks, metrics.get("threshold"))
        parts.append(inline_svg(figure, "ROC curve"))
    return _styled(*parts)


def answer_html(
    answer: MarkedAnswer, threshold: float, warnings: Sequence[Any], facts: Iterable[str]
) -> Markup:
    """Render a scored answer with its question, and without its passages."""
    return _part("answered", answer, threshold, warnings, list(facts))


def script_of(name: str) -> dict[str, Any]:
    """Return a page's script, and the digest by which the page may run it and no other."""
    script = ENVIRONMENT.get_template(name).render()
    digest = b64encode(sha256(script.encode()).digest()).decode()
    return {"script": Markup(script), "script_digest": digest}


def reply_html(reply: Any, threshold: float | None = None) -> str:
    return _styled(_part("reply", reply, MarkedAnswer.of_reply(reply), threshold))


def scores_html(
    rows: Sequence[Example], scores: Sequence[Any], threshold: float | None = None
) -> str:
    """Render the first few scores, and say how many more there are."""
    parts = [
        _part("scored", MarkedAnswer.of_score(score, row), threshold, score.warnings)
        for row, score in zip(rows[:LISTED_SCORES], scores, strict=False)
    ]
    if (more := len(scores) - LISTED_SCORES) > 0:
        parts.append(Markup("<p>This list leaves out {:,} more.</p>").format(more))
    return _styled(*parts)


def _part(macro: str, *arguments: object) -> Markup:
    return getattr(ENVIRONMENT.get_template("parts.html").module, macro)(*arguments)


def _styled(*parts: Markup) -> str:
    """Wrap parts in their style.

    The style applies within its own class alone, and takes its ink from the page around it.
    """
    style = ENVIRONMENT.get_template("parts.css").render()
    return f'<div class="halluscope"><style>{style}</style>{"".join(parts)}</div>'
