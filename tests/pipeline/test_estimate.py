"""What a long run says and checks after its first few rows."""

import pytest

from halluscope.models.prompts import PromptEncoder
from halluscope.pipeline import estimate
from tests.runs import arguments, files_of, open_rows, read_lines, refusal, run, write_lines


@pytest.fixture
def rows(tmp_path, monkeypatch):
    monkeypatch.setattr(estimate, "LONG_ROWS", 64)
    return write_lines(tmp_path / "rows.jsonl", open_rows(80))


def test_a_long_run_says_what_it_expects_and_a_short_one_does_not(rows, tiny_folder, capsys):
    for count, says in ((80, True), (40, False)):
        more = f"--limit={count}", "--check_cut_off=false"
        out = run(rows, tiny_folder, rows.parent / str(count), *more, verb="generate")
        assert (f"GB of memory for {count} rows" in capsys.readouterr().err) == says
        assert len(read_lines(out / "answers.jsonl")) == count


def test_a_dry_run_gives_the_estimate_alone_and_replaces_nothing(rows, tiny_folder, capsys):
    out = run(rows, tiny_folder, rows.parent / "run", "--check_cut_off=false")
    before, more = files_of(out), ["--dry_run", "--check_cut_off=false"]
    capsys.readouterr()
    run(rows, tiny_folder, out, *more)
    assert "No row is left" in capsys.readouterr().err
    run(rows, tiny_folder, out, *more, "--generation.max_new_tokens=3")
    assert "Expect about" in capsys.readouterr().err
    assert files_of(out) == before


def test_a_run_whose_answers_are_cut_off_stops_each_time(rows, tiny_folder, capsys, monkeypatch):
    monkeypatch.setattr(estimate, "is_cut_off", lambda row: row.finish_reason == "length")
    command = arguments(
        "run", rows, tiny_folder, rows.parent / "run", "--generation.max_new_tokens=1"
    )
    for _ in range(2):
        assert "--generation.max_new_tokens 4" in refusal(capsys, command)


def test_a_prompt_is_encoded_once(rows, tiny_folder, monkeypatch):
    asked, encode = [], PromptEncoder._prompt_tokens
    monkeypatch.setattr(
        PromptEncoder,
        "_prompt_tokens",
        lambda s, turns: asked.append(turns[-1].text) or encode(s, turns),
    )
    run(rows, tiny_folder, rows.parent / "run", "--limit=40", verb="generate")
    questions = [text for text in asked if text.startswith("Who wrote")]
    assert len(questions) == len(set(questions)) == 40
