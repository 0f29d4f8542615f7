"""Measure `rewrite` on answers of several sentences, which reference facts label.

    python benchmarks/rewriting.py [--checkpoint general] [--limit N]

The model describes a country. A sentence that speaks of its capital, currency or language
claims that fact, and is right if it names what GeoNames or CLDR has.
"""

import argparse
import json
import re
from collections import defaultdict
from functools import partial
from pathlib import Path

import numpy as np

import halluscope
from halluscope.data.general.facts import relations
from halluscope.data.words import aliases, contains, words
from halluscope.evaluation.intervals import bootstrap
from halluscope.evaluation.paired import ratio
from halluscope.storage import digest, write_jsonl

PROMPT = (
    "Write three short sentences about {}: one on its capital, one on its currency and one on its "
    "official language."
)
TOPICS = {"capital": "The capital of", "currency": "The currency of", "language": "The official"}
MAX_TOKENS = 80


def countries():
    """Each one's accepted answers by topic, for those that have all three."""
    facts = defaultdict(dict)
    for relation in relations():
        for topic, start in TOPICS.items():
            if relation.kind == "countries" and relation.statement.startswith(start):
                for name, answers in relation.pairs.items():
                    facts[name][topic] = answers
    return {name: facts[name] for name in sorted(facts, key=digest) if len(facts[name]) == 3}


def claims(sentences, country, facts):
    """How many topics are stated rightly and wrongly. A topic's first statement counts."""
    verdicts = {}
    for sentence in sentences:
        for topic, answers in facts.items():
            # A sentence that the token limit cut off has not made its claim.
            if topic in sentence.lower() and re.search(r"[.!]\W*$", sentence):
                said = words(sentence.replace(country, ""))
                is_right = any(contains(form, said) for own in answers for form in aliases(own))
                verdicts.setdefault(topic, is_right)
    return sum(verdicts.values()), len(verdicts) - sum(verdicts.values())


def replies(detector, questions):
    events = detector.stream(questions, max_new_tokens=MAX_TOKENS)
    return sorted((e for e in events if isinstance(e, halluscope.Reply)), key=lambda e: e.row)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--checkpoint", default="general")
    parser.add_argument("--dtype")
    parser.add_argument("--limit", type=int)
    parser.add_argument("--answers", type=Path, help="a file in which to keep the answers")
    options = parser.parse_args()
    facts = dict(list(countries().items())[: options.limit])
    questions = [PROMPT.format(name) for name in facts]
    load = partial(halluscope.load, options.checkpoint, dtype=options.dtype)
    plain = replies(detector := load(), questions)
    rewritten = replies(load(actions="rewrite"), questions)

    def passed(reply):
        risky = (n for n, own in enumerate(reply.sentences) if own.risk > detector.threshold)
        return reply.sentences[: next(risky, None)]

    arms = {
        "untouched": [reply.sentences for reply in plain],
        "ending at the first risky sentence": list(map(passed, plain)),
        "rewrite": [reply.sentences for reply in rewritten],
    }
    texts = {arm: [[own.text for own in said] for said in arms[arm]] for arm in arms}
    if options.answers:
        lines = ({"country": c, **{a: texts[a][n] for a in arms}} for n, c in enumerate(facts))
        write_jsonl(options.answers, lines)
    statistics, ones = {}, np.ones(len(facts))
    for arm, answers in texts.items():
        right, wrong = np.array(list(map(claims, answers, facts, facts.values()))).T
        statistics[arm, "sentences"] = ratio(np.array(list(map(len, answers))), ones)
        statistics[arm, "right claims"] = ratio(right, ones)
        statistics[arm, "wrong claims"] = ratio(wrong, ones)
        statistics[arm, "share wrong"] = ratio(wrong, right + wrong)
    found = bootstrap(statistics, np.arange(len(facts)))
    for (arm, name), own in found.items():
        line = {"arm": arm, "figure": name, **own.estimate().to_json()}
        line["rewrite_minus"] = (found["rewrite", name] - own).estimate().to_json()
        print(json.dumps(line))
    acted = sum(bool(reply.steps) for reply in rewritten)
    print(json.dumps({"answers": len(facts), "with a sentence that did not pass": acted}))


if __name__ == "__main__":
    main()
