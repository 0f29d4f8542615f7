"""A grounded checkpoint against sentence-wise entailment on unseen answers: speed and AUROC.

python benchmarks/grounded.py checkpoints/grounded.ckpt --data RAGTRUTH
"""

import argparse
from collections import Counter, defaultdict
from dataclasses import replace

import numpy as np
import pandas as pd
import torch
from halluscope.labels.nli.support import unsupported_risks
from workload import clocked

import halluscope
from halluscope.data.benchmarks.ragtruth import read_ragtruth
from halluscope.evaluation.summary import aurocs
from halluscope.models.entailment import Classifier
from halluscope.storage import digest


def sample(rows, seed):
    """One answer to each source, of the class that its task has fewer of so far if there is one.

    No two share their passages, so the observer gains nothing from its prefix cache.
    """
    sources = defaultdict(list)
    for row in sorted(rows, key=lambda row: digest(seed, row.id)):
        sources[row.group].append(row)
    chosen, counts = [], Counter()
    for answers in sources.values():
        chosen.append(min(answers, key=lambda row: counts[row.category, bool(row.spans)]))
        counts[chosen[-1].category, bool(chosen[-1].spans)] += 1
    return chosen


def print_aurocs(rows, risks):
    """Risks are ranked within each task, whose own rows are too few for an interval."""
    ranks = pd.DataFrame(risks).groupby([row.category for row in rows]).rank(pct=True)
    scores = {name: column.to_numpy() for name, column in ranks.items()}
    labels, groups = [bool(row.spans) for row in rows], [row.group for row in rows]
    for name, found in aurocs(labels, scores, groups).items():
        print(f"AUROC of {name}: {found}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkpoint")
    parser.add_argument("--data", required=True, help="RAGTruth's file or folder")
    parser.add_argument("--nli", default="facebook/bart-large-mnli")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()

    # The classifier runs in float32, so the observer does too.
    detector = halluscope.load(options.checkpoint, dtype="float32")
    unseen = [row for row in read_ragtruth(options.data) if not detector.probe.origin.has_seen(row)]
    rows = sample(unseen, options.seed)
    classifier = Classifier(options.nli, "auto")
    ways = {
        "halluscope": lambda row: detector.score([row])[0].risk,
        "entailment": lambda row: unsupported_risks(classifier, [row])[0][0],
    }
    # Both load their weights on a row that leaves none of the timed passages in a cache.
    for way in ways.values():
        way(replace(rows[0], passages=("It rained.",), response="It was wet.", spans=None))

    seconds, risks = defaultdict(list), defaultdict(list)
    for turn, row in enumerate(rows):
        for name in np.roll(list(ways), turn):
            took, risk = clocked(lambda name=name, row=row: ways[name](row))
            seconds[name].append(took)
            risks[name].append(risk)
            print(f"{row.category} {row.id}, {name}: risk {risk:.6f} in {took:.1f} s", flush=True)

    print(f"Seconds an answer, over {len(rows)} answers on {torch.get_num_threads()} threads:")
    times = pd.DataFrame(seconds).groupby([row.category for row in rows]).mean()
    times.loc["average"] = times.mean()
    print(times.assign(ratio=times["entailment"] / times["halluscope"]).round(1))
    print_aurocs(rows, risks)


if __name__ == "__main__":
    main()
