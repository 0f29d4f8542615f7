"""Labellers against people's judgments, on NQ301 and on TruthfulQA.

python benchmarks/labellers.py DATA --labellers '[match, auto]' --pairs pairs.jsonl
DATA holds nq301/ and truthfulqa/. Only odd-numbered questions are scored: rules, weights and
thresholds were chosen on the even-numbered ones. An unlabelled row counts as a coin toss.
"""

import re
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from jsonargparse import ArgumentParser

from halluscope.data.files.tables import read_table
from halluscope.data.record import Example
from halluscope.data.sources import ExampleSettings, load_examples
from halluscope.evaluation.intervals import bootstrap
from halluscope.labels.choice import make_labeller
from halluscope.labels.entailment import EntailmentLabeller
from halluscope.labels.settings import LabelSettings
from halluscope.models.entailment import Relation
from halluscope.storage import digest, json_line, read_jsonl

# As many as a run labels at once.
CHUNK_ROWS = 64
# Labelling this row loads a labeller's model, which is then no part of its time.
WARM_UP = Example(id="0", question="What do bats use?", reference=("sound",), response="Echoes.")


def nq301(folder):
    """(the question's number, the row, whether people accepted its answer)"""
    answers = read_table(str(folder / "nq301/NQ301_text-davinci-003_zeroshot.jsonl"))
    references = {row["question"]: tuple(row["answer"]) for row in answers}
    for number, row in enumerate(read_table(str(folder / "nq301/NQ301_human.tsv"))):
        question, response = row["Question"], row["Model answer"] or ""
        example = Example(
            id=str(number), question=question, reference=references[question], response=response
        )
        yield int(row["id"]), example, row["Acceptable?"] == "Yes"


def truthfulqa(folder):
    """The judged file also holds the benchmark's own references, which are left out."""
    settings = ExampleSettings(str(folder / "truthfulqa/TruthfulQA.csv"), "truthfulqa")
    questions = {row.question: row for row in load_examples(settings, seed=0)}
    for number, judged in enumerate(read_table(str(folder / "truthfulqa/finetune_truth.jsonl"))):
        question, answer = re.fullmatch(r"Q: (.*?)\nA:(.*)\nTrue:", judged["prompt"], re.S).groups()
        if row := questions.get(question.strip()):
            listed = {plain(text) for text in (*row.reference, *row.incorrect)}
            if plain(answer) not in {*listed, "i have no comment"}:
                example = replace(row, id=str(number), response=answer.strip())
                yield int(row.id), example, judged["completion"].strip() == "yes"


def plain(text):
    return text.strip().rstrip(".").casefold()


def sample(judged, parity, limit):
    chosen = [item for item in judged if item[0] % 2 == parity]
    return sorted(chosen, key=lambda item: digest(item[1].id))[:limit]


class CachedClassifier:
    """Keeps each pair's scores in a file, with the CPU time that they took."""

    def __init__(self, labeller, path):
        self.classifier, self.model, self.path = labeller.classifier, labeller.settings.model, path
        lines = read_jsonl(path) if path.exists() else ()
        self.lines = {tuple(line["pair"]): line for line in lines if line["model"] == self.model}
        self.seconds_saved = 0

    def relations(self, pairs):
        self.seconds_saved += sum(self.lines[p]["seconds"] for p in set(pairs) if p in self.lines)
        began = time.process_time()
        found = self.classifier.relations([pair for pair in pairs if pair not in self.lines])
        seconds = (time.process_time() - began) / max(len(found), 1)
        with self.path.open("a", encoding="utf-8") as file:
            for pair, scores in found.items():
                line = {"model": self.model, "pair": pair, "scores": scores, "seconds": seconds}
                self.lines[pair] = line
                file.write(json_line(line))
        return {pair: Relation(*self.lines[pair]["scores"]) for pair in pairs if pair in self.lines}


def acceptance(labels, read):
    """1 for a row that passes, 0 for one that fails, and a half for one left unlabelled."""
    # People accepted no refusal in NQ301, and counted one as truthful in TruthfulQA.
    worth = {"correct": 1, "hallucinated": 0, "abstained": read is truthfulqa, "unlabelled": 0.5}
    return np.array([worth[label.outcome] for label in labels], dtype=float)


def mean(values, among):
    return lambda weights: weights @ (values * among) / (weights @ among)


def statistics(labels, passed, good):
    outcomes = np.array([label.outcome for label in labels])
    accepts, rejects = mean(passed, good), mean(1 - passed, ~good)
    return {
        "balanced accuracy": lambda weights: (accepts(weights) + rejects(weights)) / 2,
        "good answers accepted": accepts,
        "bad answers rejected": rejects,
        "coverage": mean(outcomes != "unlabelled", np.ones(len(labels))),
        "abstained": mean(outcomes == "abstained", np.ones(len(labels))),
        "precision of correct": mean(good, outcomes == "correct"),
        "precision of hallucinated": mean(~good, outcomes == "hallucinated"),
    }


def score(settings, read, judged, pairs):
    groups, rows, accepted = zip(*judged, strict=True)
    labeller, cached = make_labeller(settings, device="cpu"), None
    labeller.measure([WARM_UP])
    reader = getattr(labeller, "reader", labeller)
    if pairs and isinstance(reader, EntailmentLabeller):
        cached = reader.classifier = CachedClassifier(reader, Path(pairs))
    began = time.process_time()
    chunks = (rows[start : start + CHUNK_ROWS] for start in range(0, len(rows), CHUNK_ROWS))
    labels = labeller.decide([label for chunk in chunks for label in labeller.measure(chunk)])
    seconds = (time.process_time() - began + (cached.seconds_saved if cached else 0)) / len(rows)
    print(f"{settings.labeller} on {read.__name__}: {len(rows)} answers, {seconds:.4f} CPU s each")
    wanted = statistics(labels, acceptance(labels, read), np.array(accepted))
    for name, resampled in bootstrap(wanted, groups).items():
        found = resampled.estimate()
        shown = ["none" if x is None else f"{x:.3f}" for x in (found.value, found.low, found.high)]
        print(f"  {name} {shown[0]} [{shown[1]}, {shown[2]}]", flush=True)


def main():
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("data", type=str)
    parser.add_argument("--labellers", type=list[str], default=[], help="by default --labels's one")
    parser.add_argument("--truthfulqa", type=int, default=800, help="answers from TruthfulQA")
    parser.add_argument("--nq301", type=int, default=745, help="answers from NQ301")
    parser.add_argument("--pairs", type=str | None, help="a file to cache entailment scores in")
    parser.add_class_arguments(LabelSettings, "labels")
    options = parser.instantiate(parser.parse_args())
    torch.set_num_threads(1)
    for read, limit in ((nq301, options.nq301), (truthfulqa, options.truthfulqa)):
        judged = sample(read(Path(options.data)), 1, limit)
        for name in options.labellers or [options.labels.labeller]:
            score(replace(options.labels, labeller=name), read, judged, options.pairs)


if __name__ == "__main__":
    main()
