"""The whole benchmark table beside lm-polygraph's five shared estimators, on one data set.

python benchmarks/against_lm_polygraph.py ENV/bin/python

The data set is the first in methods.yaml, whose path is from the current folder. Both tools run in
float32, and both load their models within their time.
"""

import argparse
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
from against_peers import ask_peer
from scipy.stats import spearmanr
from workload import clocked, setting

from halluscope.pipeline.benchmark.answers import P_TRUE, Answers
from halluscope.pipeline.benchmark.plan import read_plan
from halluscope.pipeline.benchmark.table import benchmark
from halluscope.pipeline.verbs import studied
from halluscope.storage import read_jsonl


def main(python, rows, out):
    flags = [f"--examples.limit={rows}", "--llm.quantization=none", "--llm.dtype=float32"]
    plan = read_plan(Path(__file__).with_name("methods.yaml"), out, flags)
    name, config = next(iter(plan.runs[0].items()))
    seconds, _ = clocked(lambda: benchmark(replace(plan, runs=[{name: config}]), out))
    with studied(config) as (run, dataset):
        settings, answers = run.settings, [row.response for row in dataset.rows]
        theirs = ask_peer(
            python,
            "with_lm_polygraph.py",
            run.llm.model,
            questions=[row.question for row in dataset.rows],
            answers=answers,
            samples=[[s.text for s in drawn] for drawn in Answers(run, dataset.rows).samples()],
            count=settings.evaluation.samples,
            system=settings.prompt.system,
            max_new_tokens=settings.generation.max_new_tokens,
            classifier=settings.labels.entailment.model,
            p_true=P_TRUE.of_answer.format(question="{q}", response="{a}"),
        )
        print(setting(run.llm.model))
    pairs = [(a.strip(), b.strip()) for a, b in zip(answers, theirs["answers"], strict=True)]
    same = [place for place, (a, b) in enumerate(pairs) if a == b]
    print("These answers differ:", [(a, b) for a, b in pairs if a != b])
    print(f"halluscope {seconds:.0f} s, lm-polygraph {theirs['seconds']:.0f} s")
    print(f"lm-polygraph with the question before each text: {theirs['with_questions']:.0f} s")
    ours = [line["scores"] for line in read_jsonl(out / "scores.jsonl")]
    for title, scores in sorted(theirs["scores"].items()):
        own = [line[title.partition(",")[0]][0] for line in ours]
        # Equal entropies differ in their last bits, and should tie.
        both = np.array([own, np.round(scores, 9)])
        every, alike = (spearmanr(*part).statistic for part in (both, both[:, same]))
        print(f"{every:.3f}, and {alike:.3f} on the same answers  {title}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("python")
    parser.add_argument("--rows", type=int, default=24)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        main(options.python, options.rows, Path(folder))
