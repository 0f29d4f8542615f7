"""The released verbs, their flags, and the keys of what they print and store."""

import json
import shutil

import pytest

from halluscope.cli.main import main
from tests.released.surface import (
    MODEL,
    STORED,
    assert_accepted,
    call,
    flags,
    json_lines,
    lost_keys,
    output,
    snapshot,
)

DEFAULTS = snapshot("settings")["defaults"]
RECIPE = "--data nowhere.jsonl --model MODEL --limit 9 --folds 2 --out run --model.lr 0.1"
LOADING = (
    "nowhere.ckpt --model MODEL --feature prompt_last@2 --threshold 0.4 --device cpu "
    "--dtype float32 --device_map auto --quantization 8bit --trust_remote_code "
    "--allow_other_model true"
)
LISTENING = f"{LOADING} --host 127.0.0.1 --port 0 --max_context 99"
COMMANDS = [
    *(f"{verb} qa {RECIPE}" for verb in ("run", "generate", "layers")),
    f"label qa {RECIPE} --inspect --labels.labeller similarity --review review.csv",
    f"extract qa {RECIPE} --halp halp.h5",
    f"fit --config qa {RECIPE}",
    *(f"{verb} --config qa {RECIPE} --ckpt_path nowhere.ckpt" for verb in ("validate", "predict")),
    f"test --config qa {RECIPE} --ckpt_path nowhere.ckpt --verbose false",
    *(f"transfer qa --by {by} {RECIPE}" for by in ("language", "category")),
    "report nowhere --out report",
    "judge --data nowhere.jsonl --labeller match",
    "compare nowhere.jsonl nowhere.jsonl --json",
    "calibrate nowhere.ckpt --data nowhere.jsonl --tolerance 0.1 --confidence 0.8 --refit "
    "--model MODEL --limit 9 --out run",
    f"score {LOADING} --data nowhere.jsonl",
    f"ask {LOADING} Why? --context Because --image IMAGE --on_risk stop --max_new_tokens 9 --json",
    f"serve {LISTENING} --api_key key --on_risk withhold --max_queue 9 --max_request_mb 0.5 "
    "--batch_tokens 999",
    f"demo {LISTENING}",
    "info nowhere.ckpt --json",
    "card nowhere.ckpt --repository owner/name",
]
CANDIDATES = {
    "prompt_last@0": "prompt_last@0",
    "answer_mean@all": "answer_mean@1..4",
    "answer_last+sequence_mean@3L/4": "answer_last+sequence_mean@3",
    "answer_mean@L-2..final": "answer_mean@2..final",
    "answer_last@*": "answer_last@4",
}


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    """Rows bring their answers, labels, groups and splits, so that no rule can change the keys."""
    folder = tmp_path_factory.mktemp("released")
    rows = [
        {
            "id": f"r{n}",
            "question": f"Who wrote book {n}?",
            "response": "It is Lima" if n % 3 else "Paris is a city",
            "hallucinated": n % 2,
            "group": f"g{n // 2}",
            "category": "ab"[n // 6 % 2],
            "split": ("train", "val", "test")[n // 2 % 3],
        }
        for n in range(72)
    ]
    (folder / "rows.jsonl").write_text("\n".join(map(json.dumps, rows)))
    settings = {"features.candidates": list(CANDIDATES), "trainer.max_epochs": 1}
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        output("run", "qa", "--data=rows.jsonl", "--model", MODEL, "--folds=2", *flags(settings))
    return folder / "runs" / "qa"


def words(command):
    places = {"MODEL": MODEL, "IMAGE": STORED / "images" / "0.png"}
    return [places.get(word, word) for word in command.split()]


def stored_json(path):
    return json.loads(path.read_bytes())


@pytest.mark.parametrize("command", COMMANDS, ids=lambda command: command.split()[0])
def test_a_verb_accepts_every_released_flag(command):
    assert_accepted(*words(command))


@pytest.mark.parametrize("command", ["run qa --data nowhere.jsonl", "score nowhere.ckpt --data x"])
def test_an_unknown_flag_does_not_pass_for_accepted(command):
    status, _, error = call(*words(command), "--never_released=1")
    assert status != 0
    assert "nowhere" not in error


def test_the_version_and_the_help_are_printed():
    assert output("--version")[0].isdigit()
    assert "halluscope" in output("--help")


def test_a_run_folder_has_its_files_and_keys(finished):
    for name in ("config.yaml", "features.h5", "probe.ckpt", "report.html", "tensorboard"):
        assert (finished / name).exists()
    for name in ("answers.jsonl", "labels.jsonl", "predictions.jsonl"):
        assert not lost_keys(name, json_lines(finished / name))
    metrics = stored_json(finished / "metrics.json")
    assert not lost_keys("metrics.json", metrics)
    assert set(CANDIDATES.values()) <= set(metrics["candidates"])


def test_the_studies_write_their_files_and_keys(finished, tmp_path):
    output("report", finished)
    assert not lost_keys("runs.json", stored_json(tmp_path / "runs/report/runs.json"), 4)
    assert (tmp_path / "runs/report/runs.html").exists()
    output("transfer", finished, "--by=category", "--folds=2")
    assert not lost_keys("transfer.json", stored_json(tmp_path / "runs/transfer/transfer.json"))
    output("layers", copy := shutil.copytree(finished, tmp_path / "copy"))
    assert not lost_keys("layers.json", stored_json(copy / "layers.json"), 2)


def test_calibrate_makes_a_run_that_states_its_bound(finished, tmp_path):
    data = STORED / "text_rows.jsonl"
    splits = {"split.val": 0.25, "split.calibration": 0.25, "split.test": 0.25}
    more = flags(splits | {"generation.max_new_tokens": 2})
    # So few rows support no bound, which fails the command and still gives its result.
    assert (
        main(list(map(str, ["calibrate", finished, "--data", data, "--tolerance=0.6", *more]))) == 1
    )
    metrics = stored_json(tmp_path / "runs/calibrate/metrics.json")
    assert not lost_keys("calibrate", {"promise": metrics["promise"]}, 2)
    assert metrics["promise"]["tolerance"] == 0.6


def test_predict_prints_a_line_for_each_row(finished):
    lines = json_lines(output("predict", "--config", finished / "config.yaml"))
    assert len(lines) == 72
    assert not lost_keys("predict", lines)


def test_score_takes_the_settings_for_rows(finished):
    settings = {k: v for k, v in DEFAULTS.items() if k.startswith("examples.")}
    del settings["examples.source"]
    data = finished / "answers.jsonl"
    lines = json_lines(output("score", finished, "--data", data, *flags(settings)))
    assert not lost_keys("score", lines)
    assert [line["id"] for line in lines] == [f"r{n}" for n in range(72)]


def test_judge_takes_the_settings_for_rows_and_labels(tmp_path):
    (tmp_path / "rows.csv").write_text("Q,answer,response\nWhere?,Paris,Paris\nAnd?,Lima,Quito\n")
    settings = {k: v for k, v in DEFAULTS.items() if k.startswith(("examples.", "labels."))}
    del settings["examples.source"]
    mapping = ["--examples.columns.question", "Q"]
    lines = json_lines(output("judge", "--data=rows.csv", *flags(settings), *mapping))
    assert not lost_keys("judge", lines)
    found = [(line["id"], line["outcome"]) for line in lines]
    assert found == [("0", "correct"), ("1", "hallucinated")]


def test_ask_prints_one_object_or_the_answer(finished):
    question = [finished / "probe.ckpt", "Is it Lima?", "--max_new_tokens=4", "--threshold=0"]
    reply = json.loads(output("ask", *question, "--json"))
    assert not lost_keys("ask", reply)
    assert (reply["flagged"], reply["action"]) == (True, "pass")
    assert output("ask", *question).strip()


def test_compare_prints_the_paired_result():
    arms = [STORED / "run" / name for name in ("baseline.jsonl", "guarded.jsonl")]
    comparison = json.loads(output("compare", *arms, "--json"))
    assert not lost_keys("compare", comparison)
    assert comparison["n"] == 20


@pytest.mark.parametrize("name", ["text", "run"])
def test_info_and_card_describe_a_checkpoint(name):
    about = json.loads(output("info", STORED / name, "--json"))
    assert not lost_keys(f"info {name}", about)
    assert "owner/name" in output("card", STORED / name, "--repository=owner/name")


def test_a_guard_writes_its_arms_and_their_keys(tmp_path):
    rows = json_lines(STORED / "rows.jsonl")[:12]
    labelled = (row | {"hallucinated": "Lima" in row["question"]} for row in rows)
    (tmp_path / "rows.jsonl").write_text("\n".join(map(json.dumps, labelled)))
    guard = [STORED / "run" / "guard.ckpt", "--data=rows.jsonl", "--model", MODEL]
    short = {"generation.max_new_tokens": 6, "generation.until": "end"}
    more = flags(short | {"steering.latency_rows": 0, "llm.dtype": "float32"})
    output("test", "--config=qa", "--out=run", "--ckpt_path", *guard, *more)
    for name in ("baseline.jsonl", "guarded.jsonl"):
        assert not lost_keys(name, json_lines(tmp_path / "run" / name), 1)
    assert not lost_keys("steering", stored_json(tmp_path / "run/metrics.json")["steering"], 2)
