"""`score` and `judge` on a day's log: outputs, bad rows, a kill and the exit code."""

import csv
import json
from pathlib import Path

import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from halluscope.cli import scoring
from halluscope.cli.main import main
from halluscope.labels.match import MatchLabeller
from tests.runs import read_lines, refusal, write_lines

STORED = Path(__file__).parents[1] / "stored/v2"
SCORE = ["score", str(STORED / "heads/token/probe.ckpt"), f"--model={STORED / 'model'}"]
FORMULA = '=HYPERLINK("x");@SUM(1)'


def log_rows(count=40):
    return [
        {
            "id": f"r{n}",
            "question": f"What of place {n}?",
            "context": ["The bridge is red.", f"Page {n % 7}."],
            "response": f"Ann built it. {'Vex owns 93 jets.' if n % 2 else 'It is red.'}",
            "hallucinated": bool(n % 2),
            "category": "ab"[n % 4 // 2],
            "model": "large",
            "timestamp": f"2026-03-0{1 + n % 2}T10:00:00Z",
            "risk": [n],
            "note": FORMULA if n else 7,
        }
        for n in range(count)
    ]


@pytest.fixture
def log(tmp_path):
    return write_lines(tmp_path / "log.jsonl", log_rows())


def test_a_line_has_its_texts_the_threshold_and_the_rows_own_columns(log, capsys):
    assert main([*SCORE, f"--data={log}", "--threshold=0.4"]) == 0
    out, err = capsys.readouterr()
    lines = list(map(json.loads, out.splitlines()))
    assert [sentence["text"] for sentence in lines[1]["sentences"]] == [
        "Ann built it.",
        "Vex owns 93 jets.",
    ]
    wanted = {"id": "r1", "threshold": 0.4, "model": "large", "row_risk": [1], "category": "a"}
    assert wanted.items() <= lines[1].items()
    auroc = roc_auc_score(*([line[name] for line in lines] for name in ("hallucinated", "risk")))
    flagged = sum(line["flagged"] for line in lines)
    for part in (f"Flagged {flagged} of 40", f"{auroc:.3f}", "precision", "2026-03-02", "large"):
        assert part in err


def test_every_format_holds_the_same_risks_and_a_users_text_stays_text(log, tmp_path, capsys):
    for name in ("out.jsonl", "out.csv", "out.parquet"):
        assert main([*SCORE, f"--data={log}", f"--output={tmp_path / name}"]) == 0
    assert capsys.readouterr().out == ""
    lines, table = read_lines(tmp_path / "out.jsonl"), pd.read_parquet(tmp_path / "out.parquet")
    with (tmp_path / "out.csv").open(encoding="utf-8-sig", newline="") as file:
        cells = list(csv.DictReader(file))
    assert [line["risk"] for line in lines] == list(table.risk) == [float(c["risk"]) for c in cells]
    assert json.loads(cells[1]["sentences"]) == lines[1]["sentences"]
    assert table.sentences[1][1]["text"] == "Vex owns 93 jets."
    assert list(table.note[:2]) == ["7", FORMULA]
    assert cells[1]["note"] == """'=HYPERLINK("x");'@SUM(1)"""
    assert sorted(path.name for path in tmp_path.glob("*out*")) == [
        "out.csv",
        "out.jsonl",
        "out.parquet",
    ]


@pytest.mark.parametrize(("share", "status"), [(0.99, 3), (1, 0)])
def test_too_many_flags_set_the_exit_code(log, share, status, capsys):
    assert main([*SCORE, f"--data={log}", "--threshold=0", f"--fail_above={share}"]) == status
    assert capsys.readouterr().out.count("\n") == 40


@pytest.mark.parametrize("verb", [SCORE, ["judge"]])
def test_bad_rows_are_named_and_the_others_are_done(verb, tmp_path, capsys):
    rows = log_rows(9)
    rows[0] = {"id": "bare", "question": "Why?"}
    rows[5]["hallucinated"] = "perhaps"
    lines = list(map(json.dumps, rows))
    lines[3] = lines[3][:30]
    (path := tmp_path / "log.jsonl").write_text("\n".join(lines))
    assert main([*verb, f"--data={path}"]) == 1
    out, err = capsys.readouterr()
    assert [json.loads(line)["id"] for line in out.splitlines()] == [
        f"r{n}" for n in (1, 2, 4, 6, 7, 8)
    ]
    assert all(
        cause in err for cause in ("'bare' has no `response`", "line 4", "perhaps", "3 rows")
    )


def test_a_row_that_is_too_long_is_left_out(tmp_path, capsys):
    rows = log_rows(3)
    rows[1]["question"] = "Why so long? " * 3000
    assert main([*SCORE, f"--data={write_lines(tmp_path / 'log.jsonl', rows)}"]) == 1
    out, err = capsys.readouterr()
    assert (out.count("\n"), "Left out: Row 'r1'" in err) == (2, True)


@pytest.mark.parametrize("name", ["out.jsonl", "out.csv"])
@pytest.mark.parametrize("earlier", [None, "a finished result"])
def test_a_stopped_score_resumes_and_spares_an_earlier_result(
    log, name, earlier, tmp_path, monkeypatch
):
    output, scored, score_each = tmp_path / name, [], scoring.score_each

    def stopping(detector, rows):
        for place, score in score_each(detector, rows):
            if len(scored) == limit:
                raise KeyboardInterrupt
            scored.append(score.id)
            yield place, score

    monkeypatch.setattr(scoring, "score_each", stopping)
    command, limit = [*SCORE, f"--data={log}", f"--output={output}"], 25
    if earlier:
        output.write_text(earlier)
    assert main(command) == 130
    if earlier:
        assert output.read_text() == earlier
    limit = None
    assert main(command) == 0
    assert sorted(scored) == sorted(row["id"] for row in log_rows())
    assert output.read_text().count("Ann built it.") >= 40
    assert not list(tmp_path.glob("*.unfinished*"))


def test_a_changed_threshold_reuses_nothing(tmp_path):
    data = write_lines(tmp_path / "log.jsonl", [*log_rows(3), {"question": "Why?"}])
    for threshold in (0, 1):
        command = [
            f"--data={data}",
            f"--output={tmp_path / 'out.jsonl'}",
            f"--threshold={threshold}",
        ]
        assert main([*SCORE, *command]) == 1
        assert {line["flagged"] for line in read_lines(tmp_path / "out.jsonl")} == {not threshold}


def test_a_stopped_judge_resumes(tmp_path, monkeypatch):
    rows = [{"question": f"Who is {n}?", "reference": "Ann", "response": "Ann"} for n in range(100)]
    measured, measure = [], MatchLabeller.measure

    def stopping(labeller, rows):
        if measured and is_first:
            raise KeyboardInterrupt
        measured.extend(rows)
        return measure(labeller, rows)

    monkeypatch.setattr(MatchLabeller, "measure", stopping)
    command = [
        "judge",
        f"--data={write_lines(tmp_path / 'a.jsonl', rows)}",
        f"--output={tmp_path / 'b.csv'}",
    ]
    for is_first in (True, False):
        assert main(command) == 130 * is_first
    assert (len(measured), list(pd.read_csv(tmp_path / "b.csv").outcome)) == (
        100,
        ["correct"] * 100,
    )


@pytest.mark.parametrize(
    ("flag", "cause"),
    [
        ("--output=out.txt", "ends in"),
        ("--output=LOG", "is the data"),
        ("--fail_above=5", "0 to 1"),
    ],
)
def test_a_mistaken_option_is_named_and_the_data_stays(log, flag, cause, capsys):
    before = log.read_bytes()
    assert cause in refusal(capsys, [*SCORE, f"--data={log}", flag.replace("LOG", str(log))])
    assert log.read_bytes() == before
