"""Weights rest on no test row, and probabilities and bounds on no row that the probe has seen."""

import json
import zlib
from dataclasses import replace

import numpy as np
import pytest
import torch

import halluscope
from halluscope.cli.main import main
from halluscope.data.groups import groups_of
from halluscope.data.record import IMAGE_DIGEST, Example
from halluscope.data.splits import SplitSettings
from halluscope.evaluation.risk_bound import RiskBoundSettings
from halluscope.labels.entailment import EntailmentLabeller
from halluscope.labels.labeller import Label
from halluscope.labels.settings import LABELLERS
from halluscope.pipeline.results.risk_bound import bound_rows, state_bound
from halluscope.probes.data.splits import draw_splits, seen_rows
from halluscope.probes.data.table import Dataset
from halluscope.probes.origin import Origin
from tests.judge_server import judged, serving, verdict
from tests.runs import judged_rows, read_lines, refusal, run, write_lines

QUANTILE = ["--labels.labeller=similarity", "--labels.similarity.quantile=0.3"]
WAYS = {name: [f"--labels.labeller={name}"] for name in LABELLERS} | {
    "quantile": QUANTILE,
    "balance": ["--labels.balance=true"],
    "quantile and balance": [*QUANTILE, "--labels.balance=true"],
}


@pytest.mark.parametrize(
    ("way", "others"), [*((way, "train") for way in WAYS), ("balance", None), ("quantile", None)]
)
def test_other_test_rows_give_the_same_weights(
    way, others, tiny_folder, encoder, tmp_path, monkeypatch
):
    """`others` is what the `split` column says of the rows that are not for testing."""

    def grade(_, rows):
        return [Label("hallucinated" if "Lima" in row.response else "correct") for row in rows]

    monkeypatch.setattr(EntailmentLabeller, "measure_answers", grade)
    rows = [
        row | {"response": f"{row['response']} {'abcdefg'[n % 7] * (n % 5)}", "split": others}
        for n, row in enumerate(judged_rows(96))
        if n % 6
    ]
    for row in rows[::9]:
        row["reference"] = row["response"]
    options = [f"--labels.similarity.encoder={encoder}", *WAYS[way], "--trainer.max_epochs=2"]
    options += ["--labels.similarity.hallucinated=0.9999", "--labels.similarity.factual=0.9999"]
    probes, labels = [], []
    with serving(lambda request: verdict(100 * ("Lima" in json.dumps(judged(request))))) as (
        url,
        _,
    ):
        if way == "judge":
            options += [f"--labels.judge.url={url}", "--labels.judge.model=judge"]
            options += [f"--labels.judge.cache={tmp_path / 'verdicts'}"]
        for name, wrong in (("mostly right", 2), ("mostly wrong", 22)):
            tests = [
                {"id": f"t{n}", "question": f"Is test {n} {name}?", "split": "test"}
                | {"response": f"Lima {'z' * n}" if n < wrong else "a city", "reference": "a city"}
                for n in range(24)
            ]
            data = write_lines(tmp_path / f"{name}.jsonl", rows + tests)
            run(data, tiny_folder, tmp_path / name, *options, verb="fit", recipe="--config=qa")
            probes.append(halluscope.Probe.load(tmp_path / name / "candidates.ckpt").state_dict())
            labels.append([row["outcome"] for row in read_lines(tmp_path / name / "labels.jsonl")])
    assert labels[0][:80] == labels[1][:80]
    assert labels[0][80:] != labels[1][80:]
    # Features are batched with other rows, which moves their last digits.
    # The intercept multiplies those by a steep slope.
    torch.testing.assert_close(
        *(probe.pop("bank.intercept") for probe in probes), rtol=0, atol=1e-2
    )
    torch.testing.assert_close(probes[0], probes[1], rtol=1e-3, atol=1e-4)


TRAINED_ON = [
    Example(id="0", question="Who wrote the Iliad?", group="greek"),
    Example(id="1", question="What is the pass about?", passages=("A pass.",), group="p"),
    Example(id="2", question="Is it a dog?", image="a.png", tags={IMAGE_DIGEST: "a"}, group="i"),
    Example(id="3", question="Is it a cat?", image="b.png", tags={IMAGE_DIGEST: "b"}),
]


@pytest.mark.parametrize(
    ("fields", "is_seen"),
    [
        ({"question": "who wrote the  Iliad"}, True),
        ({"question": "Who wrote the Iliad?", "group": "new", "passages": ("Homer.",)}, True),
        ({"question": "Who wrote the Odyssey?", "group": "greek"}, True),
        ({"question": "Who wrote the Odyssey?"}, False),
        ({"question": "How long is it?", "passages": ("A pass.",)}, True),
        ({"question": "How big?", "image": "moved.png", "tags": {IMAGE_DIGEST: "a"}}, True),
        ({"question": "How big?", "image": "b", "tags": {IMAGE_DIGEST: "b"}, "group": "x"}, True),
        ({"question": "Is it a dog?", "image": "a.png", "tags": {IMAGE_DIGEST: "c"}}, False),
    ],
)
def test_a_seen_row_is_known_by_its_content_or_its_group(fields, is_seen):
    origin = Origin.from_dict(Origin().having_seen(TRAINED_ON).to_dict())
    assert origin.has_seen(Example(id="new", **fields)) == is_seen


def broken_bounds(knows_rows, draws):
    """An overfitted probe is right on its 300 rows. On new rows its risk says little."""
    generator, wanted = np.random.default_rng(0), RiskBoundSettings(0.25, 0.9)
    shares = SplitSettings(val=0.1, calibration=0.65, test=0.15)  # as `calibrate` has them
    training = [Example(id=f"s{n}", question=f"Old {n}?", group=f"g{n // 3}") for n in range(300)]
    origin = Origin(knows_rows=True).having_seen(training)
    origin = origin if knows_rows else replace(origin, rows=frozenset())
    rows = [replace(row, group=None) for row in training]
    rows += [Example(id=f"f{n}", question=f"New {n}?") for n in range(300)]
    groups = groups_of(rows)
    seen, made, broken = seen_rows(origin, rows, groups), 0, 0
    classes = [n % 2 for n in range(600)]
    splits = np.array(draw_splits(rows, groups, classes, [None] * 600, seen, shares, 0))
    chosen = bound_rows(Dataset(rows, [], np.array(groups), splits, np.array(classes), seen))
    for _ in range(draws):
        # A new row is wrong with a chance of 0.02 + 0.9 * risk, so up to t it is 0.02 + 0.45 * t.
        risks = generator.random(600)
        wrong = generator.random(600) < 0.02 + 0.9 * risks
        risks[:300] = np.where(wrong[:300], 0.99, 0.01)
        labels = [Label("hallucinated" if wrong[row] else "correct") for row in chosen]
        bound = state_bound(wanted, origin, risks[chosen], labels, np.array(groups)[chosen])
        made += bound["threshold"] is not None
        broken += 0.02 + 0.45 * (bound["threshold"] or 0) > wanted.tolerance
    return made / draws, broken / draws


def test_with_seen_rows_mixed_in_a_bound_fails_no_more_often_than_it_allows():
    (made, broken), (_, by_group) = broken_bounds(True, 500), broken_bounds(False, 100)
    print(f"made {made:.1%}, broken {broken:.1%}; knowing rows by group alone, {by_group:.1%}")
    assert made > 0.2
    assert broken <= 0.1 < by_group


@pytest.fixture(scope="module")
def trained(tmp_path_factory, tiny_folder):
    folder = tmp_path_factory.mktemp("trained")
    out = run(write_lines(folder / "rows.jsonl", judged_rows()), tiny_folder, folder / "run")
    lines = zip(judged_rows(), read_lines(out / "splits.jsonl"), strict=True)
    return out / "probe.ckpt", [row for row, line in lines if line["split"] != "test"]


def new_rows():
    rows = [
        row | {"question": f"Who is {n}?", "group": None} for n, row in enumerate(judged_rows(120))
    ]
    flips = [zlib.crc32(row["question"].encode()) % 8 == 0 for row in rows]
    return [row | {"id": f"n{n}", "hallucinated": (n % 2) ^ flips[n]} for n, row in enumerate(rows)]


def calibrating(checkpoint, rows, out, *more):
    data = write_lines(out.with_suffix(".jsonl"), rows)
    return ["calibrate", str(checkpoint), f"--data={data}", f"--out={out}", *more]


@pytest.mark.parametrize("options", [[], ["--tolerance=0.4"]])
def test_seen_rows_change_neither_probabilities_nor_bound(trained, tmp_path, capsys, options):
    checkpoint, known = trained
    known = [row | {"group": None, "id": f"again {row['id']}"} for row in known]
    assert "Give new rows" in refusal(
        capsys, calibrating(checkpoint, known, tmp_path / "a", *options)
    )
    for name, rows in (("new", new_rows()), ("mixed", known + new_rows())):
        assert main(calibrating(checkpoint, rows, tmp_path / name, *options)) == 0
    assert f"has seen {len(known)} of" in capsys.readouterr().err
    new, mixed = (halluscope.Probe.load(tmp_path / name) for name in ("new", "mixed"))
    torch.testing.assert_close(mixed.state_dict(), new.state_dict(), rtol=1e-3, atol=1e-3)
    assert mixed.origin.promise == new.origin.promise
    assert new.bank.slope != halluscope.Probe.load(checkpoint).bank.slope


def test_an_older_checkpoint_says_that_it_cannot_tell(trained, tmp_path, capsys):
    stored = torch.load(trained[0], weights_only=True)
    stored["halluscope"]["format_version"] = 1
    for name in ("rows", "knows_rows"):
        del stored["halluscope"]["origin"][name]
    torch.save(stored, tmp_path / "old.ckpt")
    assert (
        main(calibrating(tmp_path / "old.ckpt", new_rows(), tmp_path / "run", "--tolerance=0.4"))
        == 0
    )
    assert "cannot tell" in capsys.readouterr().err
    assert "cannot tell" in halluscope.Probe.load(tmp_path / "run").origin.promise["statement"]


def test_a_split_column_cannot_put_a_training_question_under_a_bound():
    rows = [Example(id=str(n), question=f"Who wrote book {n % 3}?") for n in range(4)]
    splits, nothing = np.array(["train", "val", "calibration", "calibration"]), np.zeros(4, bool)
    dataset = Dataset(rows, [], np.array(list("abcd")), splits, np.zeros(4), nothing)
    assert bound_rows(dataset).tolist() == [2]
