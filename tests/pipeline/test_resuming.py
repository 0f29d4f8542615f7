"""A run that is killed, or whose settings change, redoes only what it must."""

import shutil

import pytest

from halluscope.cli.main import main
from halluscope.probes.probe import Probe
from tests.runs import (
    SMALL_BATCHES,
    arguments,
    assert_same,
    contents,
    judged_rows,
    read_lines,
    run,
    write_lines,
)
from tests.tiny import save_tiny


def test_a_run_stopped_at_any_write_resumes_to_the_same_result(
    uninterrupted, tiny_folder, tmp_path, monkeypatch
):
    """Every durable write ends in an fsync. One folder is stopped at one after another."""
    monkeypatch.setattr("halluscope.features.extractor.BUFFER_ROWS", 16)
    data, expected = uninterrupted
    command, stops = arguments("run", data, tiny_folder, tmp_path / "run", *SMALL_BATCHES), 0
    for allowed in range(1, 100):
        writes = iter(range(allowed))

        def fsync(_descriptor, writes=writes):
            if next(writes, None) is None:
                raise KeyboardInterrupt

        monkeypatch.setattr("os.fsync", fsync)
        try:
            if main(command) == 0:
                break
        except SystemExit:  # Lightning's answer to an interrupt
            pass
        stops += 1
    assert stops >= 8
    assert_same(tmp_path / "run", expected)


def test_a_torn_last_line_costs_only_its_row(open_file, tiny_folder, tmp_path, work):
    answers = run(open_file, tiny_folder, tmp_path / "run", verb="generate") / "answers.jsonl"
    before = read_lines(answers)
    (shard,) = (tmp_path / "run/cache/halluscope/answers").iterdir()
    shard.write_bytes(shard.read_bytes()[:-30])
    answers.unlink()
    work.clear()
    run(open_file, tiny_folder, tmp_path / "run", verb="generate")
    assert work == {"generate": 1}
    assert [row["token_ids"] for row in read_lines(answers)] == [r["token_ids"] for r in before]


def test_deleting_the_cache_loses_nothing(open_file, tiny_folder, tmp_path, work):
    out = run(open_file, tiny_folder, tmp_path / "run")
    shutil.rmtree(out / "cache")
    work.clear()
    run(open_file, tiny_folder, out)
    assert work == {}
    run(open_file, tiny_folder, out, "--limit=60")
    assert work == {"fit": 1}


@pytest.mark.parametrize(("hook", "trained"), [("epoch_start", [0, 1, 2, 2]), ("end", [3, 3])])
def test_training_goes_on_from_its_snapshot(
    judged_file, tiny_folder, tmp_path, monkeypatch, hook, trained
):
    expected = run(judged_file, tiny_folder, tmp_path / "undisturbed", "--data.batch_size=8")
    monkeypatch.setattr("halluscope.pipeline.training.SECONDS_BETWEEN_SNAPSHOTS", 0)
    epochs, original = [], getattr(Probe, f"on_train_{hook}")

    def note_epoch(probe):
        epochs.append(probe.current_epoch)
        if epochs == trained[:-1]:
            raise OSError("Input/output error")
        original(probe)

    monkeypatch.setattr(Probe, f"on_train_{hook}", note_epoch)
    command = arguments("run", judged_file, tiny_folder, tmp_path / "run", "--data.batch_size=8")
    assert (main(command), main(command)) == (1, 0)
    assert epochs == trained
    assert_same(tmp_path / "run", expected)


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        ([], {}),
        (["--batch_tokens=500"], {}),
        (["--folds=2"], {"fit": 2}),
        (["--model.lr=0.01"], {"fit": 1}),
        (["--split.test=0.3"], {"fit": 1}),
        (["--limit=60"], {"fit": 1}),
        (["--features.candidates=[answer_last@1]"], {"read": 80, "fit": 1}),
        (["--generation.max_new_tokens=3"], {"generate": 80, "fit": 1}),
        (["--prompt.system=Be brief."], {"generate": 80, "fit": 1}),
    ],
)
def test_a_changed_setting_redoes_only_its_stages_and_equals_a_fresh_run(
    open_file, tiny_folder, tmp_path, work, change, expected
):
    run(open_file, tiny_folder, tmp_path / "run")
    assert work == {"generate": 80, "fit": 1}
    work.clear()
    changed = run(open_file, tiny_folder, tmp_path / "run", *change)
    assert work == expected
    assert_same(changed, run(open_file, tiny_folder, tmp_path / "fresh", *change))


def test_going_back_to_earlier_settings_computes_nothing(
    open_file, tiny_folder, other_tiny_folder, tmp_path, work
):
    first = contents(run(open_file, tiny_folder, tmp_path / "run"))
    assert (
        contents(run(open_file, other_tiny_folder, tmp_path / "run", "--limit=60"))[0] != first[0]
    )
    work.clear()
    again = contents(run(open_file, tiny_folder, tmp_path / "run"))
    assert work == {}
    assert (again[0], again[2]) == (first[0], first[2])


def test_an_edited_row_is_the_only_one_done_again(judged_file, tiny_folder, tmp_path, work):
    run(judged_file, tiny_folder, tmp_path / "run")
    rows = judged_rows()
    rows[0]["reference"], rows[1]["response"] = "Rome", "It is a big city"
    work.clear()
    out = run(write_lines(judged_file, rows), tiny_folder, tmp_path / "run")
    assert work == {"read": 1, "measure": 2, "fit": 1}
    outcomes = [row["outcome"] for row in read_lines(out / "labels.jsonl")[:2]]
    assert outcomes == ["hallucinated", "correct"]


def test_new_weights_in_the_same_folder_are_noticed(open_file, tmp_path, work):
    for seed in (0, 1):
        run(
            open_file,
            save_tiny(tmp_path / "model", "qwen3", seed),
            tmp_path / "run",
            verb="generate",
        )
    assert work == {"generate": 160}


def test_results_of_earlier_settings_do_not_stay_beside_new_answers(
    open_file, tiny_folder, tmp_path
):
    out = run(open_file, tiny_folder, tmp_path / "run")
    run(open_file, tiny_folder, out, "--generation.max_new_tokens=2", verb="generate")
    left = {path.name for path in out.iterdir()}
    assert left == {
        "answers.jsonl",
        "cache",
        "config.yaml",
        "earlier",
        "examples.jsonl",
        "run.json",
    }


def test_a_truncated_store_is_made_again(open_file, tiny_folder, tmp_path, work):
    store = run(open_file, tiny_folder, tmp_path / "run", verb="extract") / "features.h5"
    store.write_bytes(store.read_bytes()[:2000])
    work.clear()
    run(open_file, tiny_folder, tmp_path / "run", verb="extract")
    assert work == {"read": 80}
