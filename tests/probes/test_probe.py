from dataclasses import replace

import numpy as np
import pytest
import torch
from lightning import Callback, Trainer, seed_everything
from sklearn.metrics import roc_auc_score

from halluscope import FeatureDataModule, HalluscopeError, Probe
from halluscope.features.store import StoreBuilder
from halluscope.probes.data.table import FeatureTable

pytestmark = pytest.mark.filterwarnings(
    "ignore::lightning.pytorch.utilities.warnings.PossibleUserWarning"
)
ROWS = 1500


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    folder, random = tmp_path_factory.mktemp("store"), np.random.default_rng(0)
    labels = (random.random(ROWS) < 0.85).astype(int)
    columns = {
        name: random.normal(size=(ROWS, width)) + strength * labels[:, None]
        for name, width, strength in [("noise", 8, 0), ("weak", 30, 0.1), ("strong", 8, 0.5)]
    }
    ids, builder = (
        [str(row) for row in range(ROWS)],
        StoreBuilder(folder / "f.h5", folder / "s", None),
    )
    builder.add(ids, ids, columns)
    splits = np.repeat(["train", "val", "test"], ROWS // 3)
    return FeatureTable(builder.join(ids, ids), list(columns), (), labels, splits)


def fit(table, *callbacks, epochs=30, batch_size=128, memory_mb=512, **settings):
    seed_everything(0, verbose=False)
    probe = Probe(**{"lr": 0.02, "patience": 3} | settings)
    quiet = {"logger": False, "enable_checkpointing": False, "enable_progress_bar": False}
    trainer = Trainer(max_epochs=epochs, callbacks=list(callbacks), accelerator="cpu", **quiet)
    trainer.fit(probe, datamodule=FeatureDataModule(table, batch_size, memory_mb))
    return probe


def risks_of(probe, table, split):
    return probe.head_risks(table.loader(table.rows(split)))


def test_each_head_keeps_its_own_best_epoch_and_training_stops_early(table):
    history = []

    class Record(Callback):
        def on_validation_end(self, trainer, probe):
            history.append(probe.bank.val_auroc.clone())

    probe = fit(table, Record())
    assert len(history) < 30
    labels, epochs = table.labels[table.rows("val")], set()
    for head, risks in enumerate(risks_of(probe, table, "val").T):
        best = 0
        for epoch, aurocs in enumerate(history):
            if aurocs[head] > history[best][head] and epoch - best <= 3:
                best = epoch
        assert roc_auc_score(labels, risks) == pytest.approx(history[best][head].item(), abs=1e-4)
        epochs.add(best)
    assert len(epochs) > 1
    assert probe.feature == "strong"


def test_weighted_training_alone_is_no_probability_but_the_risk_is(table):
    table, share = replace(table, features=["strong"]), table.labels.mean()
    assert risks_of(fit(table, calibrate=False), table, "test").mean() < share - 0.15
    assert risks_of(fit(table), table, "test").mean() == pytest.approx(share, abs=0.04)


def test_streaming_from_disk_trains_the_same_probe_as_memory(table):
    streamed, held = fit(table, epochs=2, memory_mb=0), fit(table, epochs=2)
    torch.testing.assert_close(streamed.state_dict(), held.state_dict(), rtol=0, atol=0)


def test_units_that_stop_firing_leave_no_denormal_numbers_in_adam(table):
    means = []

    class Silence(Callback):
        def on_train_batch_end(self, trainer, probe, *_):
            if trainer.global_step == 1:
                first = probe.bank.stacks[0].hidden[0]
                first.bias.data.fill_(-1e3)
                # As after some 600 steps without a gradient.
                means.append(trainer.optimizers[0].state[first.weight]["exp_avg"].fill_(1e-29))

    single = replace(table, features=["strong"])
    fit(single, Silence(), epochs=1, batch_size=2, widths=[4], weight_decay=0)
    assert not means[0].any()


def test_the_training_loss_is_logged_as_each_epochs_own_mean(table):
    steps, logged = [], []

    class Record(Callback):
        def on_train_batch_end(self, trainer, probe, output, *_):
            steps.append(output["loss"].item() / len(probe.features))

        def on_train_end(self, trainer, probe):
            logged.append(trainer.callback_metrics["train_loss"].item())

    fit(table, Record(), epochs=2)
    assert logged == [pytest.approx(np.mean(steps[len(steps) // 2 :]))]


def test_any_head_can_be_saved_and_used_alone(table, tmp_path):
    probe = fit(table, epochs=2, head="halp", widths=[7, 5])
    probe.select("weak").save(tmp_path / "weak.ckpt")
    features = table.store.read(["weak"], table.rows("test"))
    expected = risks_of(probe, table, "test")[:, probe.features.index("weak")]
    np.testing.assert_allclose(
        Probe.load(tmp_path / "weak.ckpt").risk(features), expected, atol=1e-5
    )


class Unexpected:
    pass


@pytest.mark.parametrize(
    ("change", "named"),
    [
        (lambda stored: stored["halluscope"].update(format_version=99), "Upgrade halluscope"),
        (lambda stored: stored.update(extra=Unexpected()), "more than tensors"),
        (lambda stored: stored["hyper_parameters"].update(_instantiator="builtins.print"), "whole"),
        (lambda stored: stored["halluscope"]["widths"].update(weak=10**12), "not a halluscope"),
        (lambda stored: stored.update(halluscope=[]), "not a halluscope probe"),
        (lambda stored: stored.pop("halluscope"), "not a halluscope probe"),
    ],
)
def test_a_checkpoint_that_is_not_plainly_ours_is_refused(table, tmp_path, change, named):
    fit(table, epochs=1).save(tmp_path / "probe.ckpt")
    stored = torch.load(tmp_path / "probe.ckpt", weights_only=True)
    change(stored)
    torch.save(stored, tmp_path / "probe.ckpt")
    with pytest.raises(HalluscopeError, match=named):
        Probe.load_from_checkpoint(tmp_path / "probe.ckpt")
