"""A user's mistake gets a short message, before the weights load, and costs no finished work."""

import shutil

import pytest
from filelock import FileLock

from tests.runs import arguments, files_of, judged_rows, open_rows, refusal, run, write_lines


@pytest.fixture(scope="module")
def finished(tmp_path_factory, tiny_folder):
    folder = tmp_path_factory.mktemp("finished")
    return run(write_lines(folder / "rows.jsonl", judged_rows()), tiny_folder, folder / "run")


@pytest.mark.parametrize(
    ("rows", "options", "named"),
    [
        ([], [], "empty"),
        ([{"prompt": "Why?", "reference": "x"}], [], "question"),
        ([{"question": "Why?"}], [], "reference"),
        ([{"id": 7, "question": "Why?", "reference": "x"}] * 2, [], "duplicate id '7'"),
        ([{"question": f"Why {n}?", "hallucinated": 1} for n in range(9)], [], "one class only"),
        ([{"id": "long", "question": "why " * 500, "reference": "x"}], [], "'long' is too long"),
        (open_rows(), ["--model=./absent"], "no model folder"),
        (open_rows(), ["--features.candidates=[answer_mean@99]"], "0 (the embeddings) to 4"),
        (open_rows(), ["--features.candidates=[middle]"], "POOLING@LAYER"),
        (open_rows(), ["--trainer.max_epoch_count=3"], "max_epoch_count"),
        (open_rows(), ["--model.lr=fast"], "model.lr"),
        (open_rows(), ["--model.lr=-1"], "model.lr must be above 0"),
        (open_rows(), ["--split.test=0.9"], "sum to less than 1"),
        (open_rows(), ["--folds=1"], "--folds"),
        (open_rows(), ["--split.test=0"], "--split.test"),
        (open_rows(), ["--trainer.precision=bf16-true"], "--llm.dtype"),
        (open_rows(), ["--labels.corrections=absent.csv"], "no file absent.csv"),
        (open_rows(), ["--features.prefixes=" + "[" * 5000 + "]" * 5000], "Got value: … `"),
        (open_rows(), ["--llm.device=abacus"], "not a device"),
    ],
)
def test_a_mistake_is_named_and_changes_nothing(
    finished, tiny_folder, tmp_path, capsys, monkeypatch, rows, options, named
):
    monkeypatch.setattr("halluscope.models.loading._load_weights", pytest.fail)
    out, data = shutil.copytree(finished, tmp_path / "run"), write_lines(tmp_path / "q.jsonl", rows)
    assert named in refusal(capsys, arguments("run", data, tiny_folder, out, *options))
    assert files_of(out) == files_of(finished)


def test_answers_that_turn_out_all_wrong_are_kept(tiny_folder, tmp_path, capsys):
    rows = [row | {"reference": "Rome"} for row in judged_rows()]
    command = arguments(
        "run", write_lines(tmp_path / "q.jsonl", rows), tiny_folder, tmp_path / "run"
    )
    assert "0 correct, 80 hallucinated" in refusal(capsys, command)
    assert {"answers.jsonl", "labels.jsonl"} <= files_of(tmp_path / "run").keys()


def test_an_unknown_recipe_lists_the_known_ones(capsys):
    assert "quickstart" in refusal(capsys, ["run", "quickstrat"])


def test_two_runs_cannot_share_a_folder(finished, judged_file, tiny_folder, capsys):
    with FileLock(finished / "cache" / "lock"):
        assert "Another run" in refusal(
            capsys, arguments("run", judged_file, tiny_folder, finished)
        )


def test_a_users_own_file_is_not_overwritten(tiny_folder, tmp_path, capsys):
    data = write_lines(tmp_path / "answers.jsonl", judged_rows())
    assert "would overwrite" in refusal(capsys, arguments("run", data, tiny_folder, tmp_path))


def test_a_model_that_cannot_write_the_language_is_stopped_after_a_trial(
    tiny_folder, tmp_path, capsys
):
    rows = [{"question": f"भारत की {n} राजधानी", "reference": "नई दिल्ली है"} for n in range(100)]
    data, out = write_lines(tmp_path / "hi.jsonl", rows), tmp_path / "run"
    options = ["--check_language=true", "--examples.language=hi"]
    assert "cannot write" in refusal(capsys, arguments("run", data, tiny_folder, out, *options))
    (shard,) = (out / "cache/halluscope/answers").iterdir()
    assert len(shard.read_bytes().splitlines()) == 32


@pytest.mark.parametrize("limit", ["max_epochs", "limit_val_batches"])
def test_a_fit_without_a_validated_epoch_saves_no_probe(
    judged_file, tiny_folder, tmp_path, capsys, limit
):
    command = arguments("run", judged_file, tiny_folder, tmp_path / "run", f"--trainer.{limit}=0")
    assert "No epoch" in refusal(capsys, command)
    assert not (tmp_path / "run" / "probe.ckpt").exists()


def test_rows_of_one_class_can_still_be_extracted(tiny_folder, tmp_path):
    data = write_lines(tmp_path / "q.jsonl", [row | {"hallucinated": 1} for row in judged_rows(8)])
    assert (run(data, tiny_folder, tmp_path / "run", verb="extract") / "features.h5").exists()


@pytest.mark.parametrize(
    ("content", "said"),
    [
        (b"split: {val: 0.25}\nsplit: {test: 0.3}", "line 2: `split` is given twice"),
        (b"split:\n  val: 0.2\n  val: 0.3", "line 3: `split.val` is given twice"),
        (b"prompt:\nsplit: {val: 0.25}", "line 1: `prompt` needs indented settings"),
        (b"labels:\n  similarity:", "line 2: `labels.similarity` needs indented settings"),
        (b"examples:\n  language: no", 'line 2: `examples.language` is text. Write "no"'),
        ("prompt: {system: caf\u00e9}".encode("cp1252"), "is not UTF-8"),
        (b"split: {val", "is not valid YAML"),
        (b"", "holds no settings"),
        (b"risk_bound: {}\nrisk_bound: {}", "line 2: `risk_bound` is given twice"),
        pytest.param(b"split: " + b"[" * 5000 + b"]" * 5000, "levels deep", id="deep"),
        pytest.param(b"split: " + b"{a: " * 50 + b"1" + b"}" * 50, "levels deep", id="fairly deep"),
        (b"split: &a [*a, *a]", "levels deep"),
    ],
)
@pytest.mark.parametrize("verb", [["run"], ["fit", "--config"]])
def test_a_fault_in_a_recipe_is_named_with_its_line(tmp_path, capsys, verb, content, said):
    (tmp_path / "mine.yaml").write_bytes(content)
    assert said in refusal(capsys, [*verb, tmp_path / "mine.yaml"])
