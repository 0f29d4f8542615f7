import pytest

from halluscope.data.general.subjects import built_in_subjects, document_subjects
from halluscope.errors import HalluscopeError
from tests.runs import write_lines

TEXT = "Ida Voss ( 1901 – 1980 ) was a Danish painter . " + "She lived in Aarhus . " * 20


def test_each_subject_is_asked_about_in_several_ways_within_one_group():
    rows = [row for row in built_in_subjects(0) if row.group == "Jane Austen"]
    assert len({row.question for row in rows}) == 3
    assert all("Jane Austen" in row.question and "Steventon" in row.reference[0] for row in rows)


def test_a_table_and_a_lone_text_file_give_the_same_row(tmp_path):
    table = write_lines(tmp_path / "people.jsonl", [{"title": "Ida Voss", "text": TEXT}])
    (text := tmp_path / "Ida_Voss.txt").write_text(TEXT, "utf-8-sig")
    for source in (table, text):
        (row,) = document_subjects(str(source), 0)
        assert (row.group, row.category) == ("Ida Voss", "biographies")
        assert row.reference[0].startswith("Ida Voss (1901–1980) was a Danish painter. She")


@pytest.mark.parametrize("row", [{"text": TEXT}, {"title": "Ida Voss", "text": "A painter."}])
def test_documents_without_a_title_or_enough_text_are_refused(row, tmp_path):
    with pytest.raises(HalluscopeError, match="no document with a title"):
        list(document_subjects(str(write_lines(tmp_path / "people.jsonl", [row])), 0))
