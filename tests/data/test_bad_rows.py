import pytest

from halluscope.cli.preflight import check_columns_early
from halluscope.data.sources import ExampleSettings, load_examples
from halluscope.errors import HalluscopeError

GOOD = {"jsonl": '{"question": "Who?", "reference": "Ada"}\n', "csv": "Who?,Ada\n"}


def write(tmp_path, kind, bad, before=1):
    header = "question,reference\n" if kind == "csv" else ""
    (tmp_path / f"a.{kind}").write_text(f"{header}{GOOD[kind] * before}{bad}\n{GOOD[kind] * 2}")
    return str(tmp_path / f"a.{kind}")


@pytest.mark.parametrize(
    ("kind", "bad", "message"),
    [
        ("jsonl", '{"question": "Wh', "line 2: not valid JSON"),
        ("jsonl", "{", "line 2: not valid JSON"),
        ("jsonl", "7", "line 2: a row must be an object"),
        ("jsonl", '{"note": "x"}', "line 2: no column 'question'"),
        ("jsonl", '{"question": "Who?", "hallucinated": "maybe"}', "line 2: 'hallucinated' is"),
        ("jsonl", '{"question": "Who?", "id": 0}', "line 2: the file has the duplicate id '0'"),
        ("jsonl", '{"question": "Who?", "image": "no.png"}', "line 2: the image"),
        ("csv", "Who, then?,Ada", "line 3: 3 cells"),
        ("csv", '"Who" then?,Ada', "line 3: a quote"),
        ("csv", '"Who?,Ada', "line 3: a quote"),
    ],
)
def test_a_bad_row_is_reported_and_later_rows_keep_their_ids(tmp_path, kind, bad, message):
    settings, errors = ExampleSettings(write(tmp_path, kind, bad)), []
    assert [row.id for row in load_examples(settings, 0, on_bad=errors.append)] == ["0", "2", "3"]
    assert len(errors) == 1
    assert str(errors[0]).startswith(f"{settings.source}, {message}")
    check_columns_early("judge", ["--data", settings.source])
    with pytest.raises(HalluscopeError):
        list(load_examples(settings, 0))


@pytest.mark.parametrize("bad", ['{"note": "x"}', "{oops"])
def test_a_bad_first_row_is_no_fault_of_the_file(tmp_path, bad):
    settings, errors = ExampleSettings(write(tmp_path, "jsonl", bad, before=0)), []
    assert [row.id for row in load_examples(settings, 0, on_bad=errors.append)] == ["1", "2"]
    assert len(errors) == 1


@pytest.mark.parametrize(
    ("content", "message"),
    [(b'{"note": "x"}\n' * 3, "no column 'question'"), (b"\xff\xfe", "not UTF-8"), (b"", "empty")],
)
def test_a_fault_of_the_whole_file_still_raises(tmp_path, content, message):
    (tmp_path / "a.jsonl").write_bytes(content)
    with pytest.raises(HalluscopeError, match=message):
        list(load_examples(ExampleSettings(str(tmp_path / "a.jsonl")), 0, on_bad=pytest.fail))


@pytest.mark.parametrize("kind", GOOD)
def test_a_row_is_yielded_before_later_ones_are_read(tmp_path, kind):
    settings = ExampleSettings(write(tmp_path, kind, "7,7,7", before=100))
    assert next(load_examples(settings, 0, on_bad=pytest.fail)).id == "0"
