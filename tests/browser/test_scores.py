"""The page that `score` writes, in a real browser."""

from dataclasses import replace
from io import BytesIO

import pytest
from playwright.sync_api import expect
from pypdf import PdfReader

from halluscope import Score
from halluscope.cli.main import main
from halluscope.data.rows import to_examples
from halluscope.evaluation.spans import ScoredSpan
from halluscope.report.marked import MarkedAnswer
from halluscope.report.scores import Tally, write_page
from tests.browser.conftest import PHONE
from tests.cli.test_scoring import SCORE, STORED, log_rows
from tests.runs import read_lines, write_lines

MARKUP = '</script><img src=x onerror="document.title=1"><!--<script>'


@pytest.fixture(scope="module")
def scored(tmp_path_factory):
    folder, rows = tmp_path_factory.mktemp("scored"), log_rows(60)
    rows[7] |= dict.fromkeys(("id", "question", "response", "context", "model"), MARKUP)
    turns = ["Do you mean the " + "long" * 20 + " bridge?", "Yes, that."]
    rows[8]["messages"] = [
        {"role": role, "content": text}
        for role, text in zip(("user", "assistant", "user"), ("Its colour?", *turns), strict=True)
    ]
    del rows[8]["question"]
    data = write_lines(folder / "log.jsonl", rows)
    assert main([*SCORE, f"--data={data}", f"--output={folder / 'page.html'}"]) == 0
    return (folder / "page.html").as_uri()


def test_answers_come_riskiest_first_and_can_be_searched(page, scored):
    page.goto(scored)
    page.get_by_role("button", name="Show more").click()
    risks = list(map(float, page.locator("article > p > .risk").all_text_contents()))
    assert (len(risks), risks) == (60, sorted(risks, reverse=True))
    page.get_by_label("Search").fill("YES, that")
    expect(page.locator("article")).to_have_count(1)
    expect(page.locator("article")).to_contain_text("Do you mean the")


def test_a_users_text_stays_text(page, scored):
    page.goto(scored)
    page.get_by_label("Search").fill("onerror")
    assert page.locator("article").text_content().count(MARKUP) >= 4
    assert (page.locator("img").count(), page.title()) == (0, "Answers in log.jsonl")


def test_marks_outlast_a_reload_and_are_saved_as_a_file_that_calibrate_takes(
    page, scored, tmp_path
):
    page.goto(scored)
    page.evaluate(
        """() => document.querySelectorAll('article').forEach(
            (article, n) => article.querySelectorAll('button')[n % 2].click())"""
    )
    page.get_by_role("button", name="Right").first.click()
    page.reload()
    expect(page.get_by_role("status")).to_contain_text("49 marked")
    with page.expect_download() as download:
        page.get_by_role("button", name="Save marks").click()
    download.value.save_as(marked := tmp_path / "marked.jsonl")
    assert sum(row["hallucinated"] for row in read_lines(marked)) == 25
    given = {row["id"]: row["context"] for row in log_rows(60)}
    assert all(row["context"] == given.get(row["id"], [MARKUP]) for row in read_lines(marked))
    options = [f"--data={marked}", f"--model={STORED / 'model'}", f"--out={tmp_path / 'run'}"]
    assert main(["calibrate", SCORE[1], *options]) == 0


def test_it_fits_a_phone_and_prints_without_its_controls(page, scored):
    page.set_viewport_size(PHONE)
    page.goto(scored)
    page.get_by_role("button", name="Show more").click()
    assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]
    printed = " ".join(sheet.extract_text() for sheet in PdfReader(BytesIO(page.pdf())).pages)
    assert all(text in printed for text in ("Flagged by day", "What of place 59?", "Page 3."))
    assert "Save marks" not in printed


def test_among_10000_answers_a_marked_sentence_is_found_beside_its_passage(page, tmp_path):
    (row,), tally = to_examples(log_rows(1)), Tally(0.5)
    verdict = {"passage": 0, "verdict": "contradicted", "evidence": "The bridge is red."}
    span = ScoredSpan(start=14, end=24, risk=0.9, **verdict)

    def answers():
        for number in range(10_000):
            marks = {"sentences": (span,), "spans": (span,)} if number == 9876 else {}
            score = Score(id="", risk=0.9 if marks else 0.1, flagged=bool(marks), **marks)
            tally.add(row, score)
            yield MarkedAnswer.of_score(score, replace(row, id=f"row{number}")), ()

    write_page(tmp_path / "page.html", "log", answers(), tally, int)
    page.goto((tmp_path / "page.html").as_uri())
    expect(page.get_by_role("status")).to_contain_text("Showing 50 of 10,000")
    page.get_by_label("Search").fill("row9876")
    expected = "Contradicted: It is red. Passage 1: The bridge is red."
    expect(page.locator(".conflict")).to_have_text(expected)
