"""Reading a run's answers in int8 and in float32, in turns: speed, states and probes.

python benchmarks/int8.py runs/qa

Both models are held at once, which takes over 20 GB for SmolLM3-3B.
"""

import argparse
import json
from pathlib import Path

import numpy as np
import torch
import yaml
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import StratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from workload import clocked, setting

from halluscope.data.record import Example
from halluscope.features.extractor import Extractor
from halluscope.models.int8 import Int8Linear
from halluscope.models.loading import open_model
from halluscope.models.prompts import PromptEncoder, PromptFormat
from halluscope.models.settings import ModelSettings

TURNS, ALONE = 4, 12
PRECISIONS = {"int8": {"quantization": "int8"}, "float32": {"dtype": "float32"}}


def labelled_answers(run):
    answers, labels = (
        list(map(json.loads, (run / name).read_text("utf-8").splitlines()))
        for name in ("answers.jsonl", "labels.jsonl")
    )
    pairs = zip(answers, labels, strict=True)
    kept = [
        (row, own["outcome"]) for row, own in pairs if own["outcome"] in ("correct", "hallucinated")
    ]
    rows = [Example(id=r["id"], question=r["question"], response=r["response"]) for r, _ in kept]
    return rows, np.array([outcome == "hallucinated" for _, outcome in kept])


def read(extractor, rows, columns):
    found = {}
    for done in extractor.read(rows, columns):
        found |= dict(zip(done.places, np.hstack(list(done.columns.values())), strict=True))
    return np.stack([found[place] for place in range(len(rows))])


def matrix_rate(model):
    """Operations a second of the bare int8 kernel, on 512 tokens and a block's own weights."""
    layers = [part for part in model.blocks[0].modules() if isinstance(part, Int8Linear)]
    inputs = [torch.randint(256, (512, own.in_features), dtype=torch.uint8) for own in layers]
    pairs = list(zip(layers, inputs, strict=True))
    times = [clocked(lambda: [own.product(x).shape for own, x in pairs])[0] for _ in range(7)]
    weights = sum(own.in_features * own.out_features for own in layers)
    return weights, 2 * 512 * weights / np.median(times)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path, help="a run folder with answers and labels")
    parser.add_argument("--rows", type=int)
    options = parser.parse_args()
    config = yaml.safe_load((options.run / "config.yaml").read_bytes())
    rows, wrong = (part[: options.rows] for part in labelled_answers(options.run))
    extractors = {}
    for name, precision in PRECISIONS.items():
        model = open_model(ModelSettings(config["llm"]["name"], **precision))
        extractors[name] = Extractor(PromptEncoder(model, PromptFormat(**config["prompt"])))
    layer, quantised = 2 * model.depth // 3, extractors["int8"]
    columns = [f"{pooling}@{layer}" for pooling in ("answer_mean", "answer_last", "prompt_last")]
    for extractor in extractors.values():
        read(extractor, rows[:1], columns)
    seconds, states, rates = dict.fromkeys(PRECISIONS, 0), {name: [] for name in PRECISIONS}, []
    for part in np.array_split(np.arange(len(rows)), TURNS):
        for name, extractor in extractors.items():
            took, found = clocked(
                lambda e=extractor, p=part: read(e, rows[p[0] : p[-1] + 1], columns)
            )
            seconds[name] += took
            states[name].append(found)
        weights, rate = matrix_rate(quantised.encoder.model)
        rates.append(rate)
    states = {name: np.vstack(own) for name, own in states.items()}
    # Neither padding nor the shared prefix counts as work.
    tokens = sum(len(own.tokens) - own.shared for own in map(quantised.encoder.encode, rows))
    share = 2 * weights * layer * tokens / seconds["int8"] / (rate := np.mean(rates))
    print(f"{setting(model)}: {len(rows)} rows, {tokens:,} tokens, {wrong.mean():.0%} wrong")
    print(f"To layer {layer}: int8 {seconds['int8']:.1f} s, float32 {seconds['float32']:.1f} s")
    print(f"{seconds['float32'] / seconds['int8']:.2f}x, {share:.0%} of {rate / 1e9:.0f} GOP/s")
    centred = [torch.from_numpy(own - states["float32"].mean(0)) for own in states.values()]
    print(f"Centred cosine {torch.cosine_similarity(*centred).mean():.4f}")

    risks = {(trained, used): np.empty(len(rows)) for trained in states for used in states}
    for train, test in StratifiedKFold(5, shuffle=True, random_state=0).split(rows, wrong):
        for trained, own in states.items():
            probe = make_pipeline(StandardScaler(), LogisticRegression(C=1e-3, max_iter=1000))
            probe.fit(own[train], wrong[train])
            for used, other in states.items():
                risks[trained, used][test] = probe.predict_proba(other[test])[:, 1]
    for (trained, used), own in risks.items():
        print(f"Trained in {trained}, used in {used}: AUROC {roc_auc_score(wrong, own):.4f}")
    together = states["int8"][test[:ALONE]]
    alone = np.vstack([read(quantised, [rows[place]], columns) for place in test[:ALONE]])
    moved = np.abs(probe.predict_proba(alone) - probe.predict_proba(together))[:, 1]
    print(
        f"Alone against in a batch, risks differ by {moved.mean():.4f}, at most {moved.max():.4f}"
    )


if __name__ == "__main__":
    main()
