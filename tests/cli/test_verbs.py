import csv
import json
import subprocess
import sys
from pathlib import Path

import pytest

from halluscope.cli.main import VERBS, main
from tests.runs import arguments, read_lines, refusal, run, write_lines

ROOT = Path(__file__).parents[2]


def test_the_script_in_a_clone_lists_every_verb_without_importing_torch():
    command = [sys.executable, "-X", "importtime", ROOT / "cli.py", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert all(f"  {verb} " in done.stdout for verb in VERBS)
    assert "torch" not in done.stderr


@pytest.mark.parametrize("verb", VERBS)
def test_each_verb_has_help(verb, capsys):
    with pytest.raises(SystemExit) as ended:
        main([verb, "--help"])
    assert ended.value.code == 0
    assert "usage" in capsys.readouterr().out


def test_help_says_what_a_setting_does(capsys):
    with pytest.raises(SystemExit):
        main(["score", "--help"])
    assert "Take a seeded sample" in capsys.readouterr().out


def test_judge_prints_a_line_for_each_row(tmp_path, capsys):
    responses = ["It is Paris.", "Rome", "I don't know.", "", "Rome"]
    rows = [{"Prompt": "Capital of France?", "answer": "Paris", "response": r} for r in responses]
    rows[-1]["hallucinated"] = False
    data = write_lines(tmp_path / "rows.jsonl", rows)
    assert main(["judge", "--data", str(data), "--examples.columns.question", "Prompt"]) == 0
    lines = [json.loads(line) for line in capsys.readouterr().out.splitlines()]
    assert [line["id"] for line in lines] == list("01234")
    outcomes = ["correct", "hallucinated", "abstained", "unlabelled", "correct"]
    assert [line["outcome"] for line in lines] == outcomes


def test_judge_needs_responses(tmp_path, capsys):
    data = write_lines(tmp_path / "rows.jsonl", [{"question": "Why?", "reference": "So"}])
    assert "no `response`" in refusal(capsys, ["judge", "--data", data])


def test_labels_go_out_for_review_and_come_back_corrected(
    judged_file, tiny_folder, tmp_path, capsys
):
    out, review = tmp_path / "run", tmp_path / "review.csv"
    run(judged_file, tiny_folder, out, f"--review={review}", verb="label")
    again = arguments("label", judged_file, tiny_folder, out, f"--review={review}")
    assert "may hold corrections" in refusal(capsys, again)
    table = list(csv.reader(review.read_text(encoding="utf-8-sig").splitlines()))
    for outcome, expected in (("Abstained", None), ("hallucinated", 1)):
        table[1][-1] = outcome
        with review.open("w", newline="") as file:
            csv.writer(file).writerows(table)
        run(judged_file, tiny_folder, out, f"--labels.corrections={review}")
        assert read_lines(out / "predictions.jsonl")[0]["hallucinated"] == expected
    reasons = [row.get("reason") for row in read_lines(out / "labels.jsonl")]
    assert reasons.count("corrected") == 1
