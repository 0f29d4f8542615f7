"""halluscope against lmprobe and steering-vectors, each in an environment of its own.

python benchmarks/against_peers.py --lmprobe ENV/bin/python --steering-vectors ENV/bin/python
"""

import json
import subprocess
from dataclasses import replace
from itertools import repeat
from pathlib import Path

import numpy as np
import torch
from sklearn.metrics import roc_auc_score
from workload import clocked, parser_for, scratch_run, setting

from halluscope.engine.steering import Steering, SteeringVector
from halluscope.pipeline import stored
from halluscope.pipeline.stages.fit import train_extra

# Its default, and one large enough to fill the hardware. The faster counts.
LMPROBE_BATCHES = (8, 64)
STEERED_ROWS = 128


def ask_peer(python, script, model, **task):
    dtype = str(model.module.dtype).removeprefix("torch.")
    task |= {"model": model.name, "dtype": dtype, "device": str(model.device)}
    command = [python, Path(__file__).parent / "peers" / script]
    done = subprocess.run(
        command, input=json.dumps(task), stdout=subprocess.PIPE, text=True, check=True
    )
    return json.loads(done.stdout.splitlines()[-1])


def probing(run, python):
    """From answers to the test rows' risks, by the last token's state at one layer."""
    model, encoder = run.llm.model, run.llm.encoder
    # Both sides are given the answers and their labels, and no features.
    dataset = stored.dataset(replace(run, features=[]))
    rows = dataset.rows

    def ours():
        table = stored.table(run, dataset, run.features)
        return table, train_extra(run, table, run.seed).risks_in(table, table.test_rows())

    seconds, (table, risks) = clocked(ours)
    texts = np.array([model.tokenizer.decode(encoder.encode(row).tokens) for row in rows])
    fitted, tested = np.union1d(table.rows("train"), table.rows("val")), table.rows("test")
    task = {
        "layer": int(run.features[0].partition("@")[2]),
        "wrong": texts[fitted[table.labels[fitted] == 1]].tolist(),
        "right": texts[fitted[table.labels[fitted] == 0]].tolist(),
        "tested": texts[tested].tolist(),
    }
    print(f"Extract and fit {run.features[0]}, {len(texts)} rows")
    auroc = roc_auc_score(table.labels[tested], risks)
    print(f"  halluscope {seconds:.1f} s, AUROC {auroc:.3f}")
    for size in LMPROBE_BATCHES:
        found = ask_peer(python, "with_lmprobe.py", model, batch_size=size, **task)
        theirs = roc_auc_score(table.labels[tested], found["risks"])
        ratio = found["seconds"] / seconds
        print(
            f"  lmprobe, batch {size}: {found['seconds']:.1f} s, {ratio:.2f}x, AUROC {theirs:.3f}"
        )
        if auroc < theirs - 0.05:
            raise SystemExit("halluscope's probe is worse.")


def steering(run, python):
    """One batch, with a random vector added at every token."""
    model, extractor, settings = run.llm.model, run.llm.extractor(), run.provenance.generation
    rows, layer = run.examples[:STEERED_ROWS], model.depth // 2
    vector = torch.randn(model.config.hidden_size, generator=torch.Generator().manual_seed(0))
    always = Steering(SteeringVector({layer: vector}, whole_prompt=True), 1.0)

    def ours(chosen):
        batches = extractor.generate(chosen, [], settings, steering=repeat(always))
        return {row.id: row.response for batch in batches for row in batch.rows}

    ours(rows[:2])
    seconds, texts = clocked(lambda: ours(rows))
    prompts = [extractor.encoder.encode(replace(row, response=None)).prompt for row in rows]
    task = {"layer": layer, "vector": vector.tolist(), "tokens": settings.max_new_tokens}
    found = ask_peer(python, "with_steering_vectors.py", model, prompts=prompts, **task)
    same = np.mean([texts[row.id] == text for row, text in zip(rows, found["texts"], strict=True)])
    print(f"Steered answers, {len(rows)} rows: halluscope {seconds:.1f} s")
    theirs = found["seconds"]
    print(f"  steering-vectors {theirs:.1f} s, {theirs / seconds:.2f}x, same text {same:.1%}")
    if model.module.dtype == torch.float32 and same < 1:
        raise SystemExit("The two disagree.")


def main():
    parser = parser_for(__doc__, rows=1500)
    parser.add_argument("--lmprobe", metavar="PYTHON")
    parser.add_argument("--steering-vectors", metavar="PYTHON")
    parser.add_argument("--layer", default="3L/4")
    options = parser.parse_args()
    with scratch_run(options, f"answer_last@{options.layer}") as run:
        print(setting(run.llm.model))
        if options.lmprobe:
            probing(run, options.lmprobe)
        if options.steering_vectors:
            steering(run, options.steering_vectors)


if __name__ == "__main__":
    main()
