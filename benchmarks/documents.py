"""How a probe that was trained on documents alone does on real answers to other sources.

python benchmarks/documents.py runs/documents --data RAGTRUTH
"""

import argparse
from pathlib import Path

import numpy as np

import halluscope
from halluscope.data.benchmarks.ragtruth import read_ragtruth
from halluscope.evaluation.by_category import Decisions, by_category
from halluscope.evaluation.spans import characters, span_figures
from halluscope.storage import read_jsonl


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path, help="the run folder")
    parser.add_argument("--data", required=True, help="RAGTruth's file or folder")
    options = parser.parse_args()

    # `has_seen` would also drop the other sources that share an instruction with a training row.
    used = {row["group"] for row in read_jsonl(options.run / "examples.jsonl")}
    rows = [row for row in read_ragtruth(options.data) if row.group not in used]
    detector = halluscope.load(options.run, dtype="float32")
    scores = detector.score(rows)
    tasks, groups = [row.category for row in rows], [row.group for row in rows]
    risks, flags = np.array([(score.risk, score.flagged) for score in scores]).T
    print(f"{len(rows)} answers to {len(set(groups))} sources, of which {flags.mean():.1%} flagged")

    labels = [bool(row.spans) for row in rows]
    answers = by_category(labels, Decisions(risks, flags), {}, tasks, groups)
    for task, found in answers["categories"].items():
        print(f"AUROC on {task}: {found['auroc']}")
    print(f"Average AUROC: {answers['average']['auroc']}")
    true = [characters(row, row.spans) for row in rows]
    marked = [characters(row, score.spans) for row, score in zip(rows, scores, strict=True)]
    print(f"Average span F1: {span_figures(true, marked, {}, tasks, groups)['average']['f1']}")


if __name__ == "__main__":
    main()
