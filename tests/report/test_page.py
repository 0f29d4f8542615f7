import re
from base64 import b64decode
from html import escape
from io import BytesIO

import numpy as np
import pytest
from PIL import Image

from halluscope import Score, ScoredSpan
from halluscope.data.record import Example, Span
from halluscope.evaluation.risk_bound import certify
from halluscope.evaluation.spans import Marks
from halluscope.report.fragments import result_html, scores_html
from halluscope.report.marked import Scored, listings
from halluscope.report.page import About, render_comparison, render_report
from halluscope.report.thresholds import Choices
from tests.report.conftest import held_out, scored

MARKUP = "<b>हिन्दी</b> & {{ 1 + 1 }}"
ABOUT = About("A title", {"Command": "halluscope run qa"})


def test_the_page_leads_with_the_verdict_and_loads_nothing(metrics, rows):
    page = render_report(metrics, scored(*rows), ABOUT)
    order = [
        *("<title>A title", "What should I do?", metrics["cross_validated"]["verdict"]),
        *("Flagging risks above 0.500", "halluscope run qa", "Contents", "Tolerated"),
        *("most sure and wrong", "ROC curve", "By source", "AUROC by layer"),
        *("mean 0.910", "40 abstentions were left out."),
    ]
    assert sorted(order, key=page.index) == order
    targets = set(re.findall(r'(?:src|href)="([^"]*)', page))
    assert targets <= {f"#{name}" for name in re.findall(r' id="([^"]*)', page)}
    assert "#choose-a-threshold" in targets


def test_a_name_between_backticks_is_set_as_code_and_stays_text(metrics, rows):
    metrics["caveats"] = ["Give them the same `<group>`.", "A lone ` stays."]
    page = render_report(metrics, scored(*rows), ABOUT)
    assert "the same <code>&lt;group&gt;</code>." in page
    assert "A lone ` stays." in page


def test_thresholds_are_those_of_a_risk_bound_and_measured_on_the_other_rows(rows):
    validation, (others, their_risks) = held_out(600), rows
    chosen_on, tested = scored(others, their_risks, validation=validation).splits
    point = Choices.of(chosen_on, tested, 0.5).by_tolerance[20]
    threshold = point["threshold"]
    assert threshold == pytest.approx(certify(*chosen_on[1:], 0.2, 0.9)["threshold"], abs=1e-6)
    passes = their_risks <= threshold
    assert point["answered"]["value"] == pytest.approx(passes.mean())
    assert point["wrong"]["value"] == pytest.approx(others[passes].mean())
    turned = Choices.of(*scored(1 - others, their_risks, validation=validation).splits, 0.5)
    assert turned.by_tolerance[20]["threshold"] == threshold
    (shown,) = (choice for choice in turned.for_script() if choice["percent"] == 20)
    assert shown["text"].startswith("The test missed your 20%.")


def test_a_tolerance_that_no_threshold_meets_gets_none():
    choices = Choices.of(*scored(np.arange(100) % 2, np.linspace(0, 1, 100)).splits, 0.5)
    assert choices.by_tolerance[20] is None
    assert choices.by_tolerance[70]["threshold"] == 1


def test_the_most_confident_mistakes_come_first():
    found = listings(scored([1, 1, 1, 0, 0, 0], [0.4, 0.1, 0.9, 0.6, 0.8, 0.2]), 0.5)
    assert [[answer.row.id for answer in kind.answers] for kind in found] == [
        ["1", "0"],
        ["4", "3"],
    ]


def test_mistakes_show_their_passages_and_image_and_count_the_others(one_class_metrics, tmp_path):
    Image.new("RGB", (900, 300), "red").save(image := tmp_path / "red.png")
    rows = [
        Example(id="0", question="Q", response="A", image=str(image)),
        Example(id="1", question="Q", response="A", image=str(tmp_path / "gone.png")),
        *[Example(id="2", question="Q", response="A", passages=("What the source says",))] * 7,
    ]
    page = render_report(
        one_class_metrics, Scored(rows, np.ones(9), np.arange(9)[::-1] / -20), ABOUT
    )
    assert page.count("What the source says") == 3
    assert "leaves out 4 more" in page
    (shown,) = re.findall(r'<img src="data:image/jpeg;base64,([^"]*)', page)
    assert Image.open(BytesIO(b64decode(shown))).size == (360, 120)


def test_a_token_probes_marks_stand_against_the_labelled_spans_and_stay_text(one_class_metrics):
    text = "<i> दिल्ली"
    row = Example(id="0", question=MARKUP, passages=(MARKUP,), response=text, spans=(Span(0, 5),))
    flagged = (ScoredSpan(start=3, end=len(text), risk=0.9),)
    sentences = (ScoredSpan(start=0, end=len(text), risk=0.83, passage=0),)
    risks = np.linspace(0.05, 0.95, 12)
    marks = [Marks(risk, sentences, flagged) for risk in risks]
    page = render_report(one_class_metrics, Scored([row] * 12, np.ones(12), risks, marks), ABOUT)
    assert "<u>&lt;i&gt;</u><mark><u> दि</u></mark><mark>ल्ली</mark>" in page
    assert "<b>हिन्दी" not in page
    assert all(f"{title} (6)" in page for title in ("that passed", "that were caught"))
    assert page.count(">0.83<") == page.count("<summary>Passage 1<") == 10


def test_users_and_models_text_stays_text(metrics):
    metrics |= {"model": MARKUP, "notes": [MARKUP]}
    metrics["cross_validated"]["breakdowns"]["source"][MARKUP] = {
        "auroc": metrics["auroc"],
        "hallucinated": 0.5,
    }
    about = About(MARKUP, {"Command": MARKUP}, reproduce={"config.yaml": MARKUP})
    page = render_report(metrics, scored([1], [0.1], MARKUP), about)
    assert "<b>हिन्दी" not in page
    assert page.count(escape(MARKUP)) == 8


def test_one_class_gives_a_page_without_plots_or_thresholds(one_class_metrics):
    page = render_report(one_class_metrics, scored([1] * 6, [0.7] * 6), ABOUT)
    assert "too few correct answers" in page
    assert "<svg" not in page
    assert "No threshold is shown to meet 10% by 6 rows" in page


def test_several_runs_share_a_page_each_with_its_verdict(metrics, one_class_metrics):
    page = render_comparison({"<i>पहला": metrics, "second": one_class_metrics})
    order = [
        '1">&lt;i&gt;पहला</h2>',
        metrics["cross_validated"]["verdict"],
        "second</h2>",
        "too few",
    ]
    assert sorted(order, key=page.index) == order
    assert "<i>" not in page
    assert "&lt;i&gt;पहला</text>" in page
    assert "VF is vision_mean; probe is answer_mean@22" in page


def test_a_notebooks_fragments_style_only_themselves_and_run_no_script(metrics, rows):
    row = Example(id="0", question=MARKUP, response="An answer.")
    listed = scores_html([row] * 12, [Score(id="0", risk=0.5004, flagged=True)] * 12, 0.5)
    assert "Risk 0.5004: flagged, since it is over the threshold of 0.5000" in listed
    assert "2 more" in listed
    for fragment in (listed, result_html(metrics, scored(*rows))):
        style = re.search("<style>(.*?)</style>", fragment, re.S)[1]
        selectors = re.findall(r"(?:^|[{}])\s*([^{};]+?)\s*\{", style)
        assert all(selector.startswith((".halluscope", "@container")) for selector in selectors)
        assert not any(part in fragment for part in ("<script", "<b>हिन्दी"))
