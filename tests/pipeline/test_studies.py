"""The layer ablation and the transfer matrix."""

import json

from halluscope.cli.main import main
from halluscope.features.extractor import Extractor
from halluscope.pipeline.results import held_out
from tests.runs import judged_rows, refusal, run, write_lines
from tests.tiny import DEPTH


def test_every_layer_and_pooling_comes_from_one_extraction(
    judged_file, tiny_folder, tmp_path, monkeypatch, capsys
):
    out = run(judged_file, tiny_folder, tmp_path / "run")
    probe, passes, read = (out / "probe.ckpt").read_bytes(), [], Extractor.read
    monkeypatch.setattr(Extractor, "read", lambda *args: passes.append(1) or read(*args))
    assert main(["layers", str(out)]) == 0
    candidates = json.loads((out / "layers.json").read_text())["candidates"]
    assert len(candidates) == 3 * DEPTH
    assert (
        candidates["answer_mean@2"]["auroc"]["value"]
        > candidates["prompt_last@2"]["auroc"]["value"]
    )
    assert len(passes) == 1
    assert (out / "layers.png").read_bytes().startswith(b"\x89PNG")
    assert (out / "probe.ckpt").read_bytes() == probe
    assert "answer_mean" in capsys.readouterr().out


def test_transfer_tests_each_probe_on_the_other_data(tiny_folder, tmp_path):
    runs = []
    for name, flip in (("plain", 0), ("reversed", 1)):
        rows = [row | {"hallucinated": (n + flip) % 2} for n, row in enumerate(judged_rows())]
        data = write_lines(tmp_path / f"{name}.jsonl", rows)
        runs.append(str(run(data, tiny_folder, tmp_path / name, verb="extract")))
    assert main(["transfer", *runs, "--folds=2", f"--out={tmp_path / 'matrix'}"]) == 0
    matrix = json.loads((tmp_path / "matrix" / "transfer.json").read_text())
    cells = matrix["auroc"]
    assert matrix["baselines"]["plain"]["auroc"]["value"] > 0.9
    assert cells["plain"]["plain"]["low"] > 0.8
    assert cells["plain"]["reversed"]["high"] < 0.2
    assert cells["reversed"]["plain"]["n"] == 80


def test_translations_stay_on_one_side(tiny_folder, tmp_path, monkeypatch):
    rows = [
        row | {"id": f"{language}{row['id']}", "language": language}
        for language in ("en", "hi")
        for row in judged_rows(40)
    ]
    out = run(
        write_lines(tmp_path / "q.jsonl", rows), tiny_folder, tmp_path / "run", verb="extract"
    )
    tables, fit = [], held_out.train_extra
    monkeypatch.setattr(
        held_out, "train_extra", lambda *a, **k: tables.append(a[1]) or fit(*a, **k)
    )
    assert main(["transfer", str(out), "--by=language", "--folds=2", f"--out={tmp_path}"]) == 0
    assert len(tables) == 4
    for table in tables:
        assert table.splits[:40].tolist() == table.splits[40:].tolist()
        assert len({rows[row]["language"] for row in table.rows("train")}) == 1


def test_transfer_between_models_is_refused(
    judged_file, tiny_folder, other_tiny_folder, tmp_path, capsys
):
    models = {"a": tiny_folder, "b": other_tiny_folder}
    runs = [
        run(judged_file, model, tmp_path / name, verb="generate") for name, model in models.items()
    ]
    assert "different models" in refusal(capsys, ["transfer", *runs, "--out", tmp_path])


def test_a_study_with_other_settings_leaves_the_runs_result(
    judged_file, tiny_folder, tmp_path, capsys
):
    out = run(judged_file, tiny_folder, tmp_path / "run")
    before = {name: (out / name).read_bytes() for name in ("config.yaml", "metrics.json")}
    assert main(["layers", str(out), "--folds=2", "--model.lr=0.01"]) == 0
    assert "another --out" in refusal(capsys, ["layers", out, "--limit=40"])
    assert {name: (out / name).read_bytes() for name in before} == before
