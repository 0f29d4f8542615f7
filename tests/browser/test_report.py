"""The report in a real browser."""

import re
from io import BytesIO

import pytest
from playwright.sync_api import expect
from pypdf import PdfReader

from halluscope.report.page import About, render_comparison, render_report
from halluscope.report.thresholds import Choices
from tests.browser.conftest import PHONE
from tests.report.conftest import held_out, scored
from tests.report.results import actions, steering

SCORED = scored(*held_out(120), "दिल्ली भारत की राजधानी है।", validation=held_out(300))
# Of A4 paper, inside its margins.
PAPER = {"width": 688, "height": 1000}
# The cells that lie outside the page or their table, or that cannot be told by row and column.
LOST = """() => [...document.querySelectorAll('.table td')].filter((cell) => {
    if (!cell.textContent.trim()) return false;
    const table = cell.closest('table'), heading = table.tHead.rows[0].cells[cell.cellIndex];
    const right = Math.min(innerWidth, table.parentElement.getBoundingClientRect().right) + 1;
    const isShown = (part) => part.checkVisibility() && part.getBoundingClientRect().left >= 0
        && part.getBoundingClientRect().right <= right && part.scrollWidth <= part.clientWidth + 1;
    const isNamed = isShown(heading)
        || getComputedStyle(cell, '::before').content.includes(heading.textContent);
    return !(isShown(cell) && isShown(cell.parentElement.cells[0]) && isNamed);
}).map((cell) => cell.closest('table').caption.textContent + ': ' + cell.textContent)"""


@pytest.fixture(scope="module")
def pages(shared_metrics, tmp_path_factory):
    """Between them they have every kind of table and plot."""
    guarded = {"steering": steering(steered=range(0, 100, 2)), "actions": actions()}
    metrics, folder = shared_metrics | guarded, tmp_path_factory.mktemp("pages")
    reproduce = {"Command": "halluscope run", "config.yaml": "seed_everything: 7"}
    about = About(
        "प्रश्न", {"Data": "x" * 200}, "halluscope serve P --threshold THRESHOLD", reproduce
    )
    (folder / "report.html").write_text(render_report(metrics, SCORED, about), "utf-8")
    runs = render_comparison({"हिन्दी": metrics, "second": shared_metrics})
    (folder / "runs.html").write_text(runs, "utf-8")
    return folder


@pytest.mark.parametrize("name", ["report.html", "runs.html"])
def test_no_column_is_lost_on_a_phone_or_on_paper(page, pages, name):
    page.goto((pages / name).as_uri())
    assert page.locator(".table td").count() > 50
    for media, size in (("screen", PHONE), ("print", PAPER)):
        page.emulate_media(media=media)
        page.set_viewport_size(size)
        assert page.evaluate(LOST) == []
        assert page.evaluate("document.documentElement.scrollWidth") <= size["width"]


def test_the_printed_report_has_every_figure_and_the_folded_config(page, pages):
    page.goto((pages / "report.html").as_uri())
    sheets = PdfReader(BytesIO(page.pdf(format="A4"))).pages
    printed = "".join("".join(sheet.extract_text() for sheet in sheets).split())
    cells = {"".join(text.split()) for text in page.locator(".table td").all_text_contents()}
    figures = {cell for cell in cells if "[" in cell}
    assert len(figures) > 50
    assert [figure for figure in figures if figure not in printed] == []
    assert "seed_everything:7" in printed


def test_a_tolerance_gives_its_threshold_the_share_answered_and_a_command(page, pages):
    page.goto((pages / "report.html").as_uri())
    page.get_by_role("link", name="Choose a threshold").click()
    field, shown = page.get_by_label("may be wrong"), page.get_by_role("status")
    expect(field).to_be_in_viewport()
    for typed, percent in (("30", 30), ("20.7", 20)):
        point = Choices.of(*SCORED.splits, 0.5).by_tolerance[percent]
        field.fill(typed)
        expect(shown).to_contain_text(f"answers {point['answered']['value']:.1%}")
        expect(shown.locator("code")).to_have_text(
            f"halluscope serve P --threshold {point['threshold']:.6f}"
        )
    page.goto((pages / "runs.html").as_uri())
    page.go_back()
    expect(field).to_have_value(re.compile(r"^(10|20\.7)$"))
    assert ("20.7" in field.input_value()) == (f"{point['threshold']:.6f}" in shown.inner_text())
    field.fill("")
    expect(shown.locator("code")).to_be_hidden()


def test_plots_take_the_ink_of_the_scheme_and_paper_is_always_light(page, pages):
    page.goto((pages / "runs.html").as_uri())
    label = page.locator("svg text", has_text="हिन्दी")
    inks = []
    for media, scheme in (("screen", "light"), ("screen", "dark"), ("print", "dark")):
        page.emulate_media(media=media, color_scheme=scheme)
        inks.append(label.evaluate("(text) => getComputedStyle(text).fill"))
    assert inks == ["rgb(27, 27, 27)", "rgb(230, 230, 230)", "rgb(27, 27, 27)"]
