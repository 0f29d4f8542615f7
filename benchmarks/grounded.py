"""What a `grounded` run on the rows of support_sets.py catches, and how fast.

python benchmarks/grounded.py RUN --rows rows.jsonl [--earlier CHECKPOINT]

The probe is tried on the model-written test rows. It is then trained again without each set of
small edits in turn. With `--earlier`, it is timed beside that checkpoint in float32.
"""

import argparse
from collections import defaultdict
from dataclasses import replace

import numpy as np
import pandas as pd
from workload import clocked

import halluscope
from halluscope.evaluation.summary import aurocs
from halluscope.pipeline import stored
from halluscope.pipeline.config.parser import Config
from halluscope.pipeline.stages.fit import train_extra
from halluscope.pipeline.verbs import studied
from halluscope.support.verifier import PLACE

# Each set's categories, and those of them that are measured. No probe trains on InfoTabs.
SMALL_EDITS = {
    "fever": ["fever"],
    "summedits": ["summedits-scitldr", "summedits-podcast"],
    "infotabs": ["infotabs"],
}
TASKS = ("questions", "summaries", "data-to-text")


def by_kind(detector, rows):
    rows = rows[(rows.category == "everyday") & (rows.split == "test")]
    scores = detector.score(rows[["id", "question", "context", "response"]])
    rows = rows.assign(
        flagged=[score.flagged for score in scores],
        warned=[bool(score.warnings) for score in scores],
        contradicted=[any(s.verdict == "contradicted" for s in each.spans) for each in scores],
    )
    for keys in (["hallucinated", "kind"], "hallucinated"):
        groups = rows.groupby(keys)
        shares = groups[["flagged", "contradicted", "warned"]].mean()
        print(shares.assign(rows=groups.size()).round(3), flush=True)


def each_set_left_out(folder):
    with studied(Config([f"--config={folder}/config.yaml"])) as (run, dataset):
        table = stored.table(run, dataset, run.features)
        categories = np.array([row.category for row in dataset.rows])
        for name, measured in SMALL_EDITS.items():
            splits = np.where(np.char.startswith(categories, name), "test", table.splits)
            is_same = (splits == table.splits).all()
            probe = (
                stored.probe(run)
                if is_same
                else train_extra(run, replace(table, splits=splits), run.seed)
            )
            for category in measured:
                rows = np.flatnonzero(categories == category)
                signals = table.store.read_ragged(["token_support"], rows)["token_support"]
                entailed = [s[s[:, PLACE["claim"]] > 0, PLACE["entailment"]] for s in signals]
                risks = {
                    "probe": probe.risks_in(table, rows),
                    "verifier alone": np.array([1 - each.min(initial=1) for each in entailed]),
                }
                figures = aurocs(dataset.targets[rows], risks, dataset.groups[rows])
                print(category, figures, flush=True)


def within_writers(folder, rows):
    risks = pd.read_json(f"{folder}/predictions.jsonl", lines=True, dtype={"id": str})
    rows = rows[rows.category == "data-to-text"].merge(risks[["id", "fold_risk"]])
    for writer, own in rows.groupby("writer"):
        print(writer, aurocs(own.hallucinated, {"probe": own.fold_risk.to_numpy()}, own.group))


def timed(detectors, rows, count):
    """No two rows share their passages, so the observer gains nothing from its prefix cache."""
    rows = rows[rows.category.isin([*TASKS, "everyday"]) & rows.question.notna()]
    rows = rows.drop_duplicates("group")
    rows = rows.groupby("category").sample(count, random_state=0)
    given = rows[["id", "question", "context", "response"]].to_dict("records")
    for detector in detectors.values():
        detector.score([{"question": "Is it wet?", "context": "It rains.", "response": "It is."}])
    seconds = defaultdict(list)
    for turn, row in enumerate(given):
        for name in np.roll(list(detectors), turn):
            seconds[name].append(clocked(lambda n=name, row=row: detectors[n].score([row]))[0])
    print("Seconds an answer:")
    print(pd.DataFrame(seconds).groupby(rows.category.to_numpy()).mean().round(2))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run")
    parser.add_argument("--rows", required=True)
    parser.add_argument("--earlier", help="a checkpoint to time it against, and do nothing else")
    parser.add_argument("--count", type=int, default=3, help="timed answers of each category")
    options = parser.parse_args()
    rows = pd.read_json(options.rows, lines=True, dtype={"id": str})
    detector = halluscope.load(options.run)
    if options.earlier:
        earlier = halluscope.load(options.earlier, dtype="float32")
        return timed({"now": detector, "earlier": earlier}, rows, options.count)
    by_kind(detector, rows)
    each_set_left_out(options.run)
    return within_writers(options.run, rows)


if __name__ == "__main__":
    main()
