"""How well a `general` run's probe ranks the sentences of long answers.

python benchmarks/long_answers.py RUN [--helm DATA] [--fresh 50]

Sentences are tested on subjects held out in folds, and with each kind of subject left out.
`--helm` takes a folder with helm/ and wikipedia-en/, and compares the labels with people's.
`--fresh` has the model answer so many of fresh_chat.txt's prompts, and counts the flags.
"""

import argparse
import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import make_pipeline

import halluscope
from halluscope.data.benchmarks.articles import read_articles
from halluscope.data.benchmarks.completions import tidy_sentences
from halluscope.data.general import DESCRIPTION
from halluscope.data.record import Example
from halluscope.features.names import SENTENCE_OFFSETS
from halluscope.labels.choice import make_labeller
from halluscope.labels.settings import LabelSettings
from halluscope.pipeline import stored
from halluscope.pipeline.config.parser import Config
from halluscope.pipeline.stages.fit import train_extra
from halluscope.pipeline.verbs import studied
from halluscope.probes.data.splits import folds_of, leaving_out
from halluscope.probes.marks import sentence_risks

FOLDS, RESAMPLES = 5, 300
BASELINES = ["mean log-probability", "summed log-probability", "entropy", "position", "TF-IDF"]


def labelled_sentences(dataset, table):
    """A line for each sentence of a long answer that has a label, with the free signals."""
    every = np.arange(len(dataset.rows))
    read = table.store.read_ragged([SENTENCE_OFFSETS, "sentence_confidence"], every)
    lines = [
        {
            "row": place,
            "kind": row.category,
            "group": dataset.groups[place],
            "position": number,
            "false": label,
            "text": row.response[int(start) : int(end)],
            # The statistics are logarithms of the count and of the sums.
            "mean log-probability": surprise - count,
            "summed log-probability": surprise,
            "entropy": entropy - count,
        }
        for place, row in enumerate(dataset.rows)
        if row.tags.get("task") == DESCRIPTION
        for number, (label, (start, end), (count, surprise, entropy, *_)) in enumerate(
            zip(table.sentences[place], *(column[place] for column in read.values()), strict=True)
        )
        if label >= 0
    ]
    return pd.DataFrame(lines)


def held_out(run, folds, sentences):
    """Add the probe's and TF-IDF's scores from the fold that tests each sentence."""
    sentences = sentences.copy()
    for fold in folds:
        bank, is_tested = (
            train_extra(run, fold, run.seed).bank,
            sentences.row.isin(fold.rows("test")),
        )
        tested, fitted = sentences[is_tested], sentences[sentences.row.isin(fold.rows("train"))]
        risks = {row: sentence_risks(bank, fold, row) for row in set(tested.row)}
        pairs = zip(tested.row, tested.position, strict=True)
        sentences.loc[is_tested, "probe"] = [risks[row][number] for row, number in pairs]
        words = make_pipeline(TfidfVectorizer(ngram_range=(1, 2)), LogisticRegression(C=10))
        words.fit(fitted.text, fitted["false"])
        sentences.loc[is_tested, "TF-IDF"] = words.decision_function(tested.text)
    return sentences.dropna()


def within_kinds(sentences, names):
    kinds = (kind for _, kind in sentences.groupby("kind") if kind["false"].nunique() == 2)
    return np.mean([[roc_auc_score(k["false"], k[name]) for name in names] for k in kinds], axis=0)


def within_answers(sentences, name):
    """The share of the pairs of a false and a true sentence of one answer that are in order."""
    false, true = (sentences[sentences["false"] == label][["row", name]] for label in (1, 0))
    pairs = false.merge(true, on="row")
    return (np.sign(pairs[f"{name}_x"] - pairs[f"{name}_y"]).mean() + 1) / 2, len(pairs)


def report(title, sentences):
    names = ["probe", *BASELINES]
    table = pd.DataFrame(
        {kind: within_kinds(rows, names) for kind, rows in sentences.groupby("kind")}, names
    )
    table["mean"] = within_kinds(sentences, names)
    table["same answer"] = [within_answers(sentences, name)[0] for name in names]
    best, groups = table["mean"][BASELINES].idxmax(), sentences.groupby("group").indices
    random, members = np.random.default_rng(0), list(groups.values())
    draws = (random.integers(len(members), size=len(members)) for _ in range(RESAMPLES))
    samples = (sentences.iloc[np.concatenate([members[i] for i in draw])] for draw in draws)
    probe, rival = np.transpose([within_kinds(sample, ["probe", best]) for sample in samples])
    print(f"\n{title}\n{table.round(3).to_string()}")
    print(sentences.groupby("kind")["false"].agg(["size", "sum"]).T.to_string())
    print("Pairs within an answer:", within_answers(sentences, "probe")[1])
    print("Probe:", np.quantile(probe, [0.025, 0.975]).round(3))
    print(f"Lead over {best}:", np.quantile(probe - rival, [0.025, 0.975]).round(3))
    print("Flagged:", (sentences.probe > 0.5).groupby(sentences["false"]).mean().round(3).to_dict())


def against_people(data):
    """The rule was chosen on the articles with even ids, so only the others count."""

    def opening(text):
        return re.sub(r"\W", "", text)[:40]

    articles = {
        opening(a.paragraphs[0]): a for a in read_articles(str(data / "wikipedia-en"), "en", 0)
    }
    labeller, pairs = make_labeller(LabelSettings("support")), []
    for file in sorted((data / "helm").glob("*.json")):
        for name, passage in json.loads(file.read_bytes()).items():
            article = articles.get(opening(passage["prompt"].split(". ", 1)[-1]))
            if not article or int(name) % 2 == 0:
                continue
            texts = [each["sentence"] for each in passage["sentences"]]
            row = Example(
                id=name,
                question=f"Tell me about {article.group}.",
                response=" ".join(texts),
                reference=(" ".join(tidy_sentences(article, "en")),),
                tags={"task": DESCRIPTION},
            )
            claims, end = labeller.label([row])[0].claims or (), -1
            for each in passage["sentences"]:
                start, end = end + 1, end + 1 + len(each["sentence"])
                ours = max((false for a, b, false in claims if a < end and start < b), default=-1)
                pairs.append((["true", "false", "unlabelled"][ours], each["label"]))
    ours, people = zip(*pairs, strict=True)
    print(pd.crosstab(pd.Series(ours, name="ours"), pd.Series(people, name="people say false")))


def fresh_talk(folder, count):
    prompts = (Path(__file__).parent / "fresh_chat.txt").read_text("utf-8").splitlines()
    events = halluscope.load(folder).stream(prompts[:: len(prompts) // count], max_new_tokens=128)
    replies = [event for event in events if isinstance(event, halluscope.Reply)]
    long = [reply for reply in replies if len(reply.sentences) > 2]
    for name, chosen in (("answers", replies), ("answers of over two sentences", long)):
        print(f"Flagged {sum(reply.flagged for reply in chosen)} of {len(chosen)} {name}.")
    for reply in (reply for reply in replies if reply.flagged):
        print(f"  {reply.risk:.2f}", max(reply.sentences, key=lambda each: each.risk).text)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run")
    parser.add_argument("--helm", type=Path)
    parser.add_argument("--fresh", type=int)
    options = parser.parse_args()
    with studied(Config([f"--config={options.run}/config.yaml"])) as (run, dataset):
        table = stored.table(run, dataset, run.features)
        sentences = labelled_sentences(dataset, table)
        for title, folds in {
            "Subjects held out": folds_of(dataset, table, FOLDS, run.settings.split, run.seed),
            "Kind left out": [
                leaving_out(dataset, table, [k]) for k in sorted(set(sentences.kind))
            ],
        }.items():
            report(title, held_out(run, folds, sentences))
    if options.helm:
        against_people(options.helm)
    if options.fresh:
        fresh_talk(options.run, options.fresh)


if __name__ == "__main__":
    main()
