"""The data module, the probe and the callbacks under a user's own Trainer."""

import lightning
import numpy as np
import pytest
import torch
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
