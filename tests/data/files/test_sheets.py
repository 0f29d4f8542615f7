import datetime
import re
from dataclasses import replace

import openpyxl
import pandas as pd
import pytest

from halluscope.data.files import lines, workbooks
from halluscope.data.files.tables import read_table
from halluscope.data.rows import read_rows
from halluscope.errors import HalluscopeError
from halluscope.labels.match import MatchLabeller


def read(tmp_path, text, name="a.csv", **options):
    (tmp_path / name).write_bytes(text.encode())
    return [(row.question, *row.reference) for row in read_rows(str(tmp_path / name), **options)]


@pytest.mark.parametrize(
    "text",
    [
        '\ufeffquestion,reference\r\n"Red, or blue?",Red\r\nWhy?,007\r\n',
        "question;reference\nRed, or blue?;Red\nWhy?;007",
        "sep=;\nquestion;reference\nRed, or blue?;Red\nWhy?;007",
        'Quiz, March\n\n Question , REFERENCE\n"Red, or blue?", Red\n,\n\nWhy?,007\n,\n',
        "Quiz;;\n;;\nquestion;reference;\nRed, or blue?;Red;\nWhy?;007;\n",
        'question,reference\n"Red, or blue?",Red\nquestion,reference\nWhy?,007\n',
        'question,reference\n"Red, or blue?",Red\n\ufeffQuestion,Reference\nWhy?,007\n',
        'Question:,Reference*\n"Red, or blue?",Red,\nWhy?,007,\n',
    ],
)
def test_a_file_as_people_save_it_reads_like_a_clean_one(tmp_path, text):
    assert read(tmp_path, text) == [("Red, or blue?", "Red"), ("Why?", "007")]


def test_a_mapped_header_is_found_below_a_title(tmp_path):
    text = "Quiz, March\nPrompt;Gold\nWho, then?;Ada\n"
    columns = {"question": "prompt", "reference": "Gold"}
    assert read(tmp_path, text, columns=columns) == [("Who, then?", "Ada")]


def test_a_row_that_holds_the_word_question_is_not_taken_for_the_header(tmp_path):
    with pytest.raises(HalluscopeError, match="the columns are 'prompt', 'kind'"):
        read(tmp_path, "prompt,kind\nWho?,question\nSing.,order\n")


def test_commas_are_text_in_a_file_of_one_column(tmp_path):
    assert read(tmp_path, 'question\nA, or B?\n"C, or D?"\n') == [("A, or B?",), ("C, or D?",)]


def test_quotes_are_text_in_a_tsv_that_does_not_quote(tmp_path):
    text = 'question\treference\n"Hello" is by whom?\tAdele\n'
    assert read(tmp_path, text, "a.tsv") == [('"Hello" is by whom?', "Adele")]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            "question,reference\nWho?,Ada\nRed, or blue?,Red\n",
            "line 3: 3 cells under a header of 2",
        ),
        ('question,reference\nWho?,Ada\n"Why?,So\nHow?,Thus\n', "line 3: a quote is left open"),
        ("question,reference,note\nWho?,Ada,\nRed, or blue?,Red,\n", "line 3: 4 cells"),
        ("question,answer\nWho?,Ada\nanswer,question\nSo,Why?\n", "line 3: the header comes again"),
        ("question,question\nWho?,Why?\n", "two columns are named 'question'"),
    ],
)
def test_an_ambiguous_file_is_refused_with_its_line(tmp_path, text, message):
    with pytest.raises(HalluscopeError, match=message):
        read(tmp_path, text)


def save_workbook(tmp_path, value, number_format):
    workbook = openpyxl.Workbook()
    workbook.active.append(["Notes on this workbook"])
    sheet = workbook.create_sheet()
    sheet.append(["question", "reference"])
    sheet.append(["What?", value])
    sheet["B2"].number_format = number_format
    workbook.save(tmp_path / "a.xlsx")
    return str(tmp_path / "a.xlsx")


@pytest.mark.parametrize(
    ("value", "number_format", "shown"),
    [
        (7, "000", "007"),
        (0.07, "0%", "7%"),
        (1969, "General", "1969"),
        (2.5, "General", "2.5"),
        (0.00001, "General", "0.00001"),
        (7, "0\\%", "7"),
        ("a_x000D_\nb", "@", "a\r\nb"),
    ],
)
def test_a_workbook_cell_reads_as_it_was_typed(tmp_path, value, number_format, shown):
    (row,) = read_table(save_workbook(tmp_path, value, number_format))
    assert row["reference"] == shown


@pytest.mark.parametrize("field", ["reference", "response"])
@pytest.mark.parametrize(
    ("value", "cause"),
    [
        (datetime.date(2024, 1, 2), "was turned into a date"),
        ("=1+1", "is a formula without a result"),
        ("#N/A", "is a formula without a result"),
    ],
)
def test_a_cell_whose_wording_is_lost_is_refused_only_if_it_is_read(tmp_path, field, value, cause):
    path = save_workbook(tmp_path, value, "d-mmm")
    with pytest.raises(HalluscopeError, match=f"row 2: 'reference' {cause}"):
        list(read_rows(path, columns={field: "reference"}))
    assert list(read_rows(path, columns={"reference": ""}))


def test_a_reference_in_a_date_cell_is_that_date(tmp_path):
    day = datetime.datetime(1972, 12, 14)
    pd.DataFrame([{"question": "When?", "reference": day}]).to_parquet(tmp_path / "a.parquet")
    workbook = save_workbook(tmp_path, day, "dd/mm/yyyy")
    for path in (workbook, str(tmp_path / "a.parquet")):
        assert next(read_rows(path)).reference == ("1972-12-14",)
    with pytest.raises(HalluscopeError, match="its wording is lost"):
        list(read_rows(workbook, columns={"response": "reference"}))


def test_another_tools_header_is_found_below_a_title(tmp_path):
    assert read(tmp_path, "Run 3, May\nuser_input,reference\nWho?,Ada\n") == [("Who?", "Ada")]


def test_a_merged_cell_holds_for_each_of_its_rows(tmp_path):
    workbook = openpyxl.Workbook()
    for row in (["question", "context"], ["A?", "Passage"], ["B?"], ["C?"]):
        workbook.active.append(row)
    workbook.active.merge_cells("B2:B3")
    workbook.save(path := tmp_path / "a.xlsx")
    assert [row.context for row in read_rows(str(path))] == ["Passage", "Passage", None]


def test_a_visible_sheet_is_read_and_the_others_are_named(tmp_path, caplog):
    workbook = openpyxl.Workbook()
    for title in ("Old", "Easy", "Hard"):
        sheet = workbook.create_sheet(title)
        sheet["A1"], sheet["A2"] = "question", title
    workbook["Old"].sheet_state = "hidden"
    workbook.save(path := tmp_path / "a.xlsx")
    assert [row.question for row in read_rows(str(path))] == ["Easy"]
    assert "not 'Hard', 'Old'" in caplog.text


@pytest.mark.parametrize(
    "row",
    [
        *(f"B?;{text}" for text in ("1.23457E+11", "02-Jan", "#NAME?", "1.250", "1,250")),
        *(f"{text};44289" for text in ("When did it open?", "What is the release date?")),
    ],
)
def test_a_reference_that_a_spreadsheet_made_ambiguous_is_refused_with_its_line(tmp_path, row):
    with pytest.raises(HalluscopeError, match=f"line 3: .*{re.escape(row.partition(';')[2])}"):
        read(tmp_path, f"question;reference\nA?;1000\n{row}\n")


@pytest.mark.parametrize(
    ("content", "response"),
    [
        ("question;reference\nHow much?;3,14", "3.14"),
        ("question;reference\nHow much?;1.250,5", "1250.5"),
        ("question;reference\nHow much?;1.250.000", "1,250,000"),
        ("question;reference\nHow much?;0.125", "0.125"),
        ("question,reference\nHow much?,1.250", "1.25"),
        ('question,reference\n"When 44288 is raised by 1, what is it?",44289', "44289"),
    ],
)
def test_a_number_as_a_spreadsheet_writes_it_matches_the_right_answer(tmp_path, content, response):
    (path := tmp_path / "a.csv").write_text(content)
    (row,) = read_rows(str(path))
    assert MatchLabeller().label([replace(row, response=response)])[0].outcome == "correct"


def test_a_line_or_a_workbook_over_its_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(lines, "MAX_LINE_CHARACTERS", 20)
    monkeypatch.setattr(workbooks, "MAX_WORKBOOK_BYTES", 1000)
    for name in ("a.csv", "a.jsonl"):
        with pytest.raises(HalluscopeError, match="line 2: over 20 characters"):
            read(tmp_path, "\n" + "a" * 30, name)
    with pytest.raises(HalluscopeError, match="unpacked"):
        list(read_rows(save_workbook(tmp_path, "a", "@")))
