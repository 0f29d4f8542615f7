"""The head of the general recipe, on states in which the truth is planted."""

from copy import deepcopy

import numpy as np
import pytest
import torch
from lightning import Trainer
from sklearn.metrics import roc_auc_score

from halluscope import FeatureDataModule
from halluscope.features.store import StoreBuilder
from halluscope.probes.data.table import FeatureTable
from halluscope.probes.heads.fallback import adapt
from halluscope.probes.probe import Probe

STATES, CONFIDENCE = "answer_surprise@2", "answer_confidence"


def drawn(count, seed, truth=0):
    """One state tells the truth well, and confidence less well. Talk is unsure, but has a mark."""
    random = np.random.default_rng(seed)
    harmless = random.random(count) < 0.15
    labels = random.integers(2, size=count) * ~harmless
    states, confidence = random.normal(size=(count, 12)), random.normal(size=(count, 5))
    states[:, truth] += 3 * (labels | harmless)
    states[:, 5:8] += 4 * harmless[:, None]
    confidence[:, 1] += labels + 2 * harmless
    return (
        {STATES: torch.tensor(states).float(), CONFIDENCE: torch.tensor(confidence).float()},
        labels,
        harmless,
    )


@pytest.fixture(scope="module")
def probe(tmp_path_factory):
    folder, (columns, labels, harmless) = tmp_path_factory.mktemp("store"), drawn(2000, 0)
    builder, ids = (
        StoreBuilder(folder / "f.h5", folder / "shards", None, []),
        list(map(str, range(2000))),
    )
    builder.add(ids, ids, {name: values.numpy() for name, values in columns.items()})
    splits = np.where(np.arange(2000) < 1600, "train", "val")
    features = [f"{STATES}+{CONFIDENCE}"]
    table = FeatureTable(builder.join(ids, ids), features, (), labels, splits, harmless=harmless)
    trained = Probe("fallback", lr=0.01, weight_decay=0.02)
    quiet = dict.fromkeys(("logger", "enable_checkpointing", "enable_progress_bar"), False)
    Trainer(max_epochs=8, accelerator="cpu", **quiet).fit(trained, FeatureDataModule(table))
    trained.save(folder / "probe.ckpt")
    return Probe.load(folder / "probe.ckpt")


def test_harmless_talk_passes_although_it_looks_as_unsure_as_a_wrong_answer(probe):
    columns, labels, harmless = drawn(1000, 1)
    risks = probe.risk(columns)
    assert (risks[harmless] > probe.threshold).mean() < 0.05
    assert roc_auc_score(labels[~harmless], risks[~harmless]) > 0.95


def test_far_from_its_training_rows_it_goes_by_confidence_alone(probe):
    columns, labels, harmless = drawn(1000, 2)
    far, further = (probe.risk(columns | {STATES: columns[STATES] * -k + 20}) for k in (1, 3))
    np.testing.assert_allclose(far, further, atol=1e-6)
    alone = roc_auc_score(labels[~harmless], columns[CONFIDENCE][~harmless, 1])
    assert roc_auc_score(labels[~harmless], far[~harmless]) > alone - 0.02


def test_adapting_to_few_rows_corrects_the_probabilities_and_keeps_the_ranking(probe):
    def shifted(count, seed):
        columns, labels, harmless = drawn(count, seed)
        columns[STATES][:, 0] += 2
        return {name: values[~harmless] for name, values in columns.items()}, labels[~harmless]

    (few, known), (many, labels) = shifted(50, 3), shifted(1000, 4)
    adapted = deepcopy(probe)
    flags = dict.fromkeys(("whole", "harmless"), torch.ones(len(known)))
    adapt(adapted.bank, [{"columns": few, "labels": torch.tensor(known), **flags}])
    before, after = (abs(own.risk(many).mean() - labels.mean()) for own in (probe, adapted))
    assert after < min(before / 2, 0.1)
    before, after = (roc_auc_score(labels, own.risk(many)) for own in (probe, adapted))
    assert after > before - 0.01
