"""The data module, the probe and the callbacks under a user's own Trainer."""

import json

import lightning
import numpy as np
import pytest
import torch
import yaml
from lightning.pytorch.callbacks import ModelCheckpoint
from lightning.pytorch.cli import LightningCLI
from lightning.pytorch.loggers import CSVLogger

import halluscope as hs
from tests.released.surface import MODEL, STORED

pytestmark = pytest.mark.filterwarnings("ignore")


def trainer(**settings):
    quiet = {"logger": False, "enable_progress_bar": False, "enable_model_summary": False}
    return lightning.Trainer(**quiet | {"enable_checkpointing": False} | settings)


def test_ones_own_trainer_gives_the_probe_that_fit_gives(features, probe, labelled, llm):
    own, data = hs.Probe(), hs.FeatureDataModule()
    extraction = hs.ExtractFeatures(labelled, llm, list(features))
    torch.manual_seed(0)
    (fitter := trainer(max_epochs=3, callbacks=[extraction])).fit(own, datamodule=data)
    np.testing.assert_allclose(own.risk(features), probe.risk(features), atol=1e-5)
    assert own.origin == probe.origin
    (tested,) = fitter.test(own, datamodule=data, verbose=False)
    assert tested["test_auroc"] == pytest.approx(hs.evaluate(own, features)["auroc"]["value"])


def test_a_trained_probe_predicts_rows_without_labels(frame, features, probe, llm):
    predictor = trainer(callbacks=[hs.ExtractFeatures(frame[:3], llm)])
    (risks,) = predictor.predict(probe.select(), datamodule=hs.FeatureDataModule())
    np.testing.assert_allclose(risks, probe.risk(features)[:3], atol=1e-4)


def test_lightnings_own_checkpoint_opens_with_its_model(features, llm, tmp_path):
    fitter = trainer(max_epochs=1, enable_checkpointing=True, default_root_dir=tmp_path)
    fitter.fit(hs.Probe(), datamodule=hs.FeatureDataModule(features))
    assert hs.load(fitter.checkpoint_callback.best_model_path, model=llm).ask("Who?").risk > 0


def test_a_module_of_ones_own_gets_batches_without_a_trainer(features):
    (data := hs.FeatureDataModule(features, batch_size=16)).setup("fit")
    batch = next(iter(data.train_dataloader()))
    assert (batch["columns"]["answer_mean@2"].shape, batch["labels"].shape) == ((16, 32), (16,))


def test_a_guard_is_compared_with_the_untouched_model_during_test(tmp_path):
    guard, rows = hs.Probe.load(STORED / "run"), hs.read(STORED / "rows.jsonl")
    rows = rows[:40].assign(question=rows.question + " Now?", group=None, hallucinated=[0, 1] * 20)
    settings = {"steering.latency_rows": 0}
    callbacks = [
        hs.ExtractFeatures(rows, MODEL),
        hs.GuardEvaluation(rows, MODEL, overrides=settings),
    ]
    tester = trainer(callbacks=callbacks, logger=CSVLogger(tmp_path, version=0))
    tester.test(guard, datamodule=hs.FeatureDataModule(), verbose=False)
    assert callbacks[1].result["steering"]["arms"]["policy"]["n"] == 40
    assert "steering/policy/" in (tmp_path / "lightning_logs/version_0/metrics.csv").read_text()


def test_every_checkpoint_of_lightnings_is_a_whole_calibrated_probe(features, tmp_path):
    saving = ModelCheckpoint(tmp_path, save_top_k=-1)
    fitter, probe = (
        trainer(max_epochs=4, enable_checkpointing=True, callbacks=[saving]),
        hs.Probe("mind"),
    )
    fitter.fit(probe, datamodule=(data := hs.FeatureDataModule(features)))
    risks, is_val = probe.risk(features), data.table.rows("val")
    for path in tmp_path.glob("*.ckpt"):
        saved = hs.Probe.load(path)
        assert saved.origin.provenance == probe.origin.provenance
        assert saved.origin.usual_distance > 0
        mean = saved.risk(features)[is_val].mean()
        assert mean == pytest.approx(features.labels[is_val].mean(), abs=0.05)
    fitter.test(probe, datamodule=data, ckpt_path="best", verbose=False)
    probe.save(tmp_path / "after.pt")
    np.testing.assert_allclose(
        hs.Probe.load(tmp_path / "after.pt").risk(features), risks, atol=1e-6
    )


def test_saving_changes_nothing_and_a_resumed_fit_ends_where_an_unbroken_one_does(
    features, tmp_path
):
    def fitted(epochs, *callbacks, **options):
        torch.manual_seed(0)
        probe = hs.Probe(weight_decay=0.1)
        fitter = trainer(
            max_epochs=epochs, enable_checkpointing=bool(callbacks), callbacks=list(callbacks)
        )
        fitter.fit(probe, datamodule=hs.FeatureDataModule(features, 16), **options)
        return probe.risk(features)

    fitted(2, ModelCheckpoint(tmp_path, save_last=True))
    np.testing.assert_allclose(fitted(4, ckpt_path=tmp_path / "last.ckpt"), fitted(4), atol=1e-6)


def test_a_probe_is_a_module_and_any_logger_gets_its_hyperparameters(features, tmp_path):
    probe = hs.Probe(widths=[8])
    trainer(max_epochs=1, logger=CSVLogger(tmp_path, version=0)).fit(
        probe, hs.FeatureDataModule(features)
    )
    logged = yaml.safe_load((tmp_path / "lightning_logs/version_0/hparams.yaml").read_text())
    assert (logged["head"], logged["feature"]) == ("mlp", probe.feature)
    risks = probe.eval()(torch.from_numpy(features[probe.feature]))
    np.testing.assert_allclose(risks.detach(), probe.risk(features), atol=1e-6)


def test_labelled_features_need_no_question_and_a_loaded_probes_folds_train_as_it_did(tmp_path):
    labels = np.arange(120) % 2
    vectors = np.random.default_rng(0).normal(size=(120, 16)) + labels[:, None]
    features = hs.Features([{"hallucinated": int(label)} for label in labels], vectors)
    probe = hs.fit(features, hs.Probe("mind"), max_epochs=2, batch_size=8)
    probe.save(tmp_path / "probe.ckpt")
    first, again = (
        hs.evaluate(each, features, folds=2) for each in (probe, hs.Probe.load(tmp_path))
    )
    assert first["cross_validated"]["auroc"] == again["cross_validated"]["auroc"]
    assert first["cross_validated"]["auroc"]["value"] > 0.7
    assert "question" not in features.rows


@pytest.mark.parametrize("source", [STORED / "text", STORED / "text" / "features.h5"])
def test_the_data_module_streams_a_run_folder_under_lightnings_own_cli(source, monkeypatch):
    monkeypatch.setattr("sys.argv", ["train.py"])
    arguments = [f"--data.features={source}", "--data.memory_mb=0", "--model.head=mind"]
    cli = LightningCLI(
        hs.Probe, hs.FeatureDataModule, args=arguments, run=False, seed_everything_default=False
    )
    trainer(max_epochs=1).fit(cli.model, cli.datamodule)
    assert set(cli.model.features) == set(hs.Probe.load(STORED / "text/candidates.ckpt").features)
    (tested,) = trainer().test(hs.Probe.load(STORED / "text"), cli.datamodule, verbose=False)
    stored = json.loads((STORED / "text/metrics.json").read_bytes())
    assert tested["test_auroc"] == pytest.approx(stored["auroc"]["value"], abs=1e-5)
