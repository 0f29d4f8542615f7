"""What a finished run holds, and what Lightning's verbs do with it."""

import json
import shutil
from dataclasses import replace

import h5py
import numpy as np
import pytest
import torch
from sklearn.metrics import log_loss, roc_auc_score
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from tensorboard.plugins.hparams.plugin_data_pb2 import HParamsPluginData
from tensorboard.util.tensor_util import make_ndarray

import halluscope
from halluscope.cli.main import main
from halluscope.features.extractor import Extractor
from halluscope.pipeline.results.model_baselines import YES_OR_NO, model_baseline
from halluscope.report.card import card_verdicts, describe, model_card
from halluscope.report.verdict import Report
from tests.runs import judged_rows, read_lines, refusal, run, write_lines
from tests.tiny import tiny_model, tiny_tokenizer

EXTRAS = ["--folds=3", "--evaluation.seeds=2", "--features.prefixes=[25,50,75]"]


@pytest.fixture(scope="module")
def finished(tmp_path_factory, tiny_folder):
    folder = tmp_path_factory.mktemp("finished")
    rows = judged_rows(120)
    rows[0]["response"], rows[1]["response"] = "I don't know.", "so so so so so so so so so so"
    return run(write_lines(folder / "rows.jsonl", rows), tiny_folder, folder / "run", *EXTRAS)


@pytest.fixture
def copied(finished, tmp_path):
    return shutil.copytree(finished, tmp_path / "moved")


def metrics_of(folder):
    return json.loads((folder / "metrics.json").read_text())


def test_every_file_lists_every_row_once_and_in_order(finished):
    ids = [row["id"] for row in judged_rows(120)]
    for name in ("answers.jsonl", "labels.jsonl", "predictions.jsonl"):
        assert [row["id"] for row in read_lines(finished / name)] == ids
    with h5py.File(finished / "features.h5") as store:
        assert store["ids"].asstr()[:].tolist() == ids


def test_abstentions_and_loops_are_neither_class_and_are_counted(finished):
    outcomes = [row["outcome"] for row in read_lines(finished / "labels.jsonl")[:4]]
    assert outcomes == ["abstained", "unlabelled", "correct", "hallucinated"]
    predictions = read_lines(finished / "predictions.jsonl")
    assert [row["hallucinated"] for row in predictions[:4]] == [None, None, 0, 1]
    assert "2 of 120 rows" in metrics_of(finished)["notes"][0]


def test_the_metrics_follow_from_the_predictions(finished):
    metrics = metrics_of(finished)
    rows = [r for r in read_lines(finished / "predictions.jsonl") if r["hallucinated"] is not None]
    test = [row for row in rows if row["split"] == "test"]
    for result, used, risk in [
        (metrics, test, "risk"),
        (metrics["cross_validated"], rows, "fold_risk"),
    ]:
        expected = roc_auc_score([r["hallucinated"] for r in used], [r[risk] for r in used])
        assert result["auroc"]["value"] == pytest.approx(expected)
        assert result["auroc"]["n"] == len(used)
        assert set(result["baselines"]) >= {"mean_logprob", "entropy", "tfidf", "category"}
        assert list(result["prefixes"]) == ["25", "50", "75", "100"]
        assert len(result["seeds"]["aurocs"]) == 2
    assert metrics["cross_validated"]["auroc"]["value"] > 0.9


@pytest.mark.parametrize("side", ["split", "fold"])
def test_no_group_is_on_two_sides(finished, side):
    rows = [row for row in read_lines(finished / "predictions.jsonl") if side in row]
    assert len({(row["group"], row[side]) for row in rows}) == len({row["group"] for row in rows})


def test_the_test_labels_have_no_part_in_any_choice(finished, tiny_folder, tmp_path):
    splits = {row["id"]: row for row in read_lines(finished / "predictions.jsonl")}
    probes = []
    for flip in (False, True):
        rows = [
            row
            | {"split": splits[row["id"]]["split"]}
            | {"hallucinated": (number % 2) ^ (flip and splits[row["id"]]["split"] == "test")}
            for number, row in enumerate(judged_rows(120))
        ]
        data = write_lines(tmp_path / f"{flip}.jsonl", rows)
        out = run(data, tiny_folder, tmp_path / str(flip), "--model.threshold=balanced")
        probes.append(halluscope.Probe.load(out / "candidates.ckpt").state_dict())
    torch.testing.assert_close(probes[0], probes[1], rtol=0, atol=0)


def test_a_checkpoint_is_plain_data_that_names_no_class(finished):
    checkpoint = torch.load(finished / "probe.ckpt", weights_only=True)
    assert checkpoint["halluscope"]["format_version"] == 4
    assert "book" not in repr(checkpoint)
    assert "halluscope." not in repr(checkpoint) + (finished / "config.yaml").read_text()


def test_tensorboard_has_curves_histograms_and_hyperparameters(finished):
    events = EventAccumulator(str(finished / "tensorboard")).Reload()
    tags = events.Tags()
    assert {"train_loss", "val_loss", "val_auroc", "test_auroc"} <= set(tags["scalars"])
    assert {"val/correct", "val/hallucinated"} <= set(tags["histograms"])
    assert "val/precision_recall" in tags["tensors"]
    content = events.PluginTagToContent("hparams")["_hparams_/session_start_info"]
    logged = HParamsPluginData.FromString(content).session_start_info.hparams
    assert {"model", "data", "seed"} <= set(logged)
    assert logged["data"].string_value == "rows.jsonl"
    assert logged["weight_decay"].number_value > 0
    assert "None" not in [value.string_value for value in logged.values()]
    # The test stage must not start the epochs again, or TensorBoard drops the earlier ones.
    epochs = [(event.step, event.value) for event in events.Scalars("epoch")]
    assert epochs == sorted(epochs)
    kept = halluscope.Probe.load(finished / "probe.ckpt").bank.val_auroc.item()
    assert events.Scalars("val_auroc_kept")[-1].value == pytest.approx(kept)


def test_tensorboards_test_curve_and_loss_are_those_of_the_reports_risks(tiny_folder, tmp_path):
    """Most answers are wrong, so that calibration moves many risks across the threshold."""
    rows = [
        row | {"hallucinated": n % 8 != 0 and n % 14 != 2} for n, row in enumerate(judged_rows(160))
    ]
    out = run(write_lines(tmp_path / "rows.jsonl", rows), tiny_folder, tmp_path / "run")
    events, metrics = EventAccumulator(str(out / "tensorboard")).Reload(), metrics_of(out)
    # TensorBoard's slider has the steps of a run's first curve, which must be every epoch's.
    assert len(events.Tensors(min(events.PluginTagToContent("pr_curves")))) == 3
    assert metrics["logged"]["test_auroc"] == pytest.approx(metrics["auroc"]["value"], abs=1e-4)
    tested = EventAccumulator(str(out / "tensorboard" / "test")).Reload()
    (curve,) = tested.Tensors("test/precision_recall")
    # [true and false positives, true and false negatives, precision, recall] at 127 thresholds
    _, false, passed, _, _, recall = make_ndarray(curve.tensor_proto)[:, 63]
    assert metrics["threshold"] == 63 / 126
    assert recall == pytest.approx(metrics["recall_hallucinated"]["value"])
    assert passed / (passed + false) == pytest.approx(metrics["recall_correct"]["value"])
    assert f"{recall:.3f}" in (out / "report.html").read_text()
    lines = read_lines(out / "predictions.jsonl")
    for split in ("val", "test"):
        own = [row for row in lines if row["split"] == split]
        labels, risks = ([row[key] for row in own] for key in ("hallucinated", "risk"))
        # The validation loss is that of the epoch that was kept.
        epoch = np.argmax([event.value for event in events.Scalars(f"{split}_auroc")])
        loss = events.Scalars(f"{split}_loss")[epoch].value
        assert loss == pytest.approx(log_loss(labels, risks), abs=1e-4)
    assert events.Histograms("test/hallucinated")[0].histogram_value.max == pytest.approx(
        max(risk for label, risk in zip(labels, risks, strict=True) if label)
    )


def test_the_verbs_work_on_a_moved_folder_without_loading_the_model(copied, monkeypatch, capsys):
    monkeypatch.setattr("halluscope.pipeline.llm.open_model", pytest.fail)
    before, config = metrics_of(copied), f"--config={copied / 'config.yaml'}"
    assert main(["fit", config]) == 0
    (copied / "metrics.json").unlink()
    assert main(["validate", config]) == 0
    assert "val_auroc" in capsys.readouterr().out
    assert main(["test", config, f"--ckpt_path={copied / 'probe.ckpt'}"]) == 0
    assert metrics_of(copied) == before
    capsys.readouterr()
    assert main(["predict", config]) == 0
    printed = [json.loads(line)["risk"] for line in capsys.readouterr().out.splitlines()]
    stored = [row["risk"] for row in read_lines(copied / "predictions.jsonl")]
    np.testing.assert_allclose(printed, stored, atol=1e-6)


def test_fit_extracts_what_the_store_lacks(copied):
    config = f"--config={copied / 'config.yaml'}"
    assert main(["fit", config, "--features.candidates=[answer_last@final]"]) == 0
    assert halluscope.Probe.load(copied / "probe.ckpt").feature == "answer_last@final"


@pytest.mark.parametrize("verb", ["validate", "test", "predict"])
def test_untrained_weights_are_never_used(copied, verb, capsys):
    (copied / "probe.ckpt").unlink()
    assert "no probe yet" in refusal(capsys, [verb, "--config", copied / "config.yaml"])


def test_testing_on_another_split_is_refused_since_it_would_hold_training_rows(copied, capsys):
    command = ["test", "--config", copied / "config.yaml", "--seed_everything=1"]
    assert "differ from those" in refusal(capsys, command)
    assert (copied / "metrics.json").exists()


def test_a_probe_tested_elsewhere_notes_the_rows_that_it_has_seen(finished, tmp_path):
    command = ["test", f"--config={finished / 'config.yaml'}", "--seed_everything=1"]
    assert main([*command, f"--out={tmp_path}", f"--ckpt_path={finished / 'probe.ckpt'}"]) == 0
    assert any("share a group" in note for note in metrics_of(tmp_path)["notes"])


def test_another_probes_result_does_not_replace_the_runs_own(copied, tmp_path):
    before = metrics_of(copied)
    halluscope.Probe.load(copied / "candidates.ckpt").select("prompt_last@4").save(
        tmp_path / "p.ckpt"
    )
    assert (
        main(["test", f"--config={copied / 'config.yaml'}", f"--ckpt_path={tmp_path / 'p.ckpt'}"])
        == 0
    )
    (folder,) = (copied / "other_probes").iterdir()
    assert metrics_of(folder)["feature"] == "prompt_last@4"
    assert metrics_of(copied) == before


def test_a_probe_is_refused_on_another_model(copied, tiny_folder, other_tiny_folder, capsys):
    command = ["test", "--config", copied / "config.yaml", "--llm.name", other_tiny_folder]
    message = refusal(capsys, command)
    assert f"local:{tiny_folder.name}" in message
    assert str(other_tiny_folder) in message


def test_balancing_says_how_many_rows_it_dropped(tiny_folder, tmp_path):
    rows = [row for number, row in enumerate(judged_rows(120)) if number % 4]
    data = write_lines(tmp_path / "rows.jsonl", rows)
    metrics = metrics_of(run(data, tiny_folder, tmp_path / "run", "--labels.balance=true"))
    assert metrics["rows"]["dropped_for_balance"] == 30
    assert sum(metrics["splits"].values()) == 60
    assert "not the 67% hallucinated" in metrics["notes"][0]


def test_the_costly_baselines_measure_what_they_say_and_come_with_their_cost(
    judged_file, tiny_folder, tmp_path, monkeypatch
):
    risks, samples = {}, []

    def noted(run, name, rows, wanted):
        found, cost = model_baseline(run, name, rows, wanted)
        risks[name] = [(rows[row], found[row]) for row in wanted]
        return found, cost

    def sampled(extractor, rows, columns, settings, seed, generate=Extractor.generate, **more):
        """The first sample is always on Lima, and the second agrees with no answer."""
        samples.append(settings.temperature)
        for done in generate(extractor, rows, columns, settings, seed, **more):
            texts = ["Lima Peru" if row.id.endswith("#0") else "Oslo" for row in done.rows]
            said = zip(done.rows, texts, strict=True)
            yield replace(done, rows=[replace(row, response=text) for row, text in said])

    monkeypatch.setattr("halluscope.pipeline.results.metrics.model_baseline", noted)
    monkeypatch.setattr(Extractor, "generate", sampled)
    options = ["--evaluation.baselines=[sample_agreement,self_check]", "--evaluation.samples=2"]
    metrics = metrics_of(run(judged_file, tiny_folder, tmp_path / "run", *options))

    assert samples == [1.0]
    for row, risk in risks["sample_agreement"]:
        assert risk == (0.5 if "Lima" in row.response else 1.0)
    assert metrics["baselines"]["sample_agreement"]["value"] == 0
    assert 2 <= metrics["costs"]["sample_agreement"]["tokens_per_row"] <= 2 * 6

    module, tokenizer, lengths = tiny_model("qwen3"), tiny_tokenizer(), []
    no, yes = (
        {tokenizer.encode(text, add_special_tokens=False)[0] for text in spellings}
        for spellings in (("no", "No", " no", " No"), ("yes", "Yes", " yes", " Yes"))
    )
    for row, risk in risks["self_check"]:
        turn = [{"role": "user", "content": YES_OR_NO.of_answer.format(**vars(row))}]
        prompt = tokenizer.apply_chat_template(
            turn, add_generation_prompt=True, return_tensors="pt"
        )
        chances = module(**prompt).logits[0, -1].softmax(0)
        odds = chances[list(no - yes)].sum() / chances[list(yes - no)].sum()
        assert risk == pytest.approx(odds.log().item(), abs=1e-3)
        lengths.append(prompt["input_ids"].shape[1])
    assert metrics["costs"]["self_check"]["tokens_per_row"] == pytest.approx(np.mean(lengths))


def test_a_deleted_result_file_comes_back(copied):
    (copied / "report.html").unlink()
    assert main(["run", str(copied)]) == 0
    assert (copied / "report.html").exists()


def test_the_report_says_when_each_fold_has_a_threshold_of_its_own(copied):
    def said():
        threshold = metrics_of(copied)["cross_validated"]["threshold"]
        return threshold, "a threshold of its own" in (copied / "report.html").read_text("utf-8")

    assert said() == (0.5, False)
    assert main(["run", str(copied), "--model.threshold=balanced", "--evaluation.seeds=1"]) == 0
    assert said() == (None, True)


def test_the_card_gives_the_verdict_of_the_folds_as_the_report_does(finished):
    about = describe(halluscope.Probe.load(finished / "probe.ckpt"))
    assert card_verdicts(about) == Report.of(metrics_of(finished)).sentences()
    assert "pooled over 3 folds" in model_card(about, "mine")


def test_too_many_folds_still_leave_the_test_splits_result(copied):
    assert main(["run", str(copied), "--folds=500"]) == 0
    assert "cross_validated" not in metrics_of(copied)
    assert "no cross-validation" in metrics_of(copied)["notes"][-1]


def test_the_users_own_callbacks_and_precision_are_used(copied):
    options = [
        "--trainer.callbacks+=ModelCheckpoint",
        f"--trainer.callbacks.dirpath={copied / 'epochs'}",
        "--trainer.precision=bf16-mixed",
        "--trainer.gradient_clip_val=1",
    ]
    assert main(["run", str(copied), *options]) == 0
    assert len(list((copied / "epochs").glob("*.ckpt"))) == 1
    assert metrics_of(copied)["auroc"]["value"] > 0.9


def test_each_prefix_stands_beside_the_confidence_of_the_same_tokens(finished):
    result = metrics_of(finished)["cross_validated"]
    entropy = {share: found["baselines"]["entropy"] for share, found in result["prefixes"].items()}
    assert entropy["100"] == result["baselines"]["entropy"] != entropy["25"]
