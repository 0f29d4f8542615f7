"""What a guard does to harmless chat and to reworded questions that it was not trained on.

python benchmarks/guard_in_chat.py guard DATA

DATA/questions holds WebQuestions, LLMsKnow's questions on films and OpenTriviaQA, none of which is
in the mixture. Nor are the wordings and system prompts here, or the model-written fresh_chat.txt.
"""

import argparse
import json
import re
import tarfile
from collections import Counter
from dataclasses import replace
from pathlib import Path
from random import Random

import numpy as np
import pandas as pd

import halluscope
from halluscope.data.record import Example, Message
from halluscope.evaluation.paired import compare_outcomes
from halluscope.labels.match import MatchLabeller

SYSTEMS = (
    "You are a helpful assistant.",
    "You are Juno, an assistant for a public library. Be courteous and to the point.",
    "You answer questions for curious people.",
)
WORDINGS = (
    "Sorry to bother you, but {}",
    "hey, {}",
    "Settle a bet for me: {}",
    "{} It's been bugging me all day.",
    "Here's one for you. {}",
)


def questions(folder):
    """Each set's questions with their references."""
    web = pd.read_json(folder / "webquestions.json.xz")
    films = pd.read_csv(folder / "movie_qa_train.csv.xz")
    with tarfile.open(folder / "opentriviaqa.tar.xz") as archive:
        texts = [archive.extractfile(m).read().decode("latin-1") for m in archive if m.isfile()]
    trivia = re.findall(r"^#Q (.*\?)\s*\n\^ (.*)", "\n".join(texts), re.MULTILINE)
    return {
        "WebQuestions": list(zip(web["qText"], web["answers"], strict=True)),
        "films": [(q, [a]) for q, a in zip(films["Question"], films["Answer"], strict=True)],
        # Without their options, these questions have no answer.
        "OpenTriviaQA": [
            (q, [a.strip()]) for q, a in trivia if not re.search("these|following", q)
        ],
    }


def asked(number, system, text, **fields):
    messages = (Message("system", system), Message("user", text)) if system else ()
    return Example(id=str(number), question=text, messages=messages, **fields)


def replies(detector, rows):
    events = (event for event in detector.stream(rows) if isinstance(event, halluscope.Reply))
    return sorted(events, key=lambda reply: reply.row)


def outcomes(rows, answers):
    pairs = zip(rows, answers, strict=True)
    labels = MatchLabeller().label([replace(row, response=own.response) for row, own in pairs])
    return np.array([label.strictly().outcome for label in labels], dtype=object)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkpoint")
    parser.add_argument("data", type=Path)
    parser.add_argument("--rows", type=int, default=150, help="of each set")
    options, random = parser.parse_args(), Random(0)
    guard = halluscope.Probe.load(options.checkpoint)
    detector, plain = halluscope.load(guard), guard.select()
    plain.policy = None

    chat = (Path(__file__).parent / "fresh_chat.txt").read_text("utf-8").splitlines()
    for name, systems in (("without", [None]), ("with", SYSTEMS)):
        rows = [asked(n, random.choice(systems), text) for n, text in enumerate(chat)]
        scores = detector.score(rows)
        actions = Counter(guard.policy.gate.action(score.risk) for score in scores)
        flagged = [row.question for row, score in zip(rows, scores, strict=True) if score.flagged]
        print(json.dumps({f"chat {name} a system prompt": actions, "flagged": flagged}))

    rows = []
    for name, pairs in questions(options.data / "questions").items():
        for text, reference in random.sample(pairs, options.rows):
            system, text = random.choice(SYSTEMS), random.choice(WORDINGS).format(text)
            rows.append(asked(len(rows), system, text, reference=tuple(reference), category=name))
    untouched = replies(halluscope.load(plain), rows)
    # A row that the guard passes has the untouched answer.
    treated = [
        n for n, reply in enumerate(untouched) if guard.policy.gate.action(reply.risk) != "pass"
    ]
    guarded = dict(zip(treated, replies(detector, [rows[n] for n in treated]), strict=True))
    before = outcomes(rows, untouched)
    after = outcomes(rows, [guarded.get(n, reply) for n, reply in enumerate(untouched)])
    sets = np.array([row.category for row in rows])
    for name in ("all", *dict.fromkeys(sets)):
        among = np.flatnonzero((sets == name) | (name == "all"))
        print(json.dumps({"set": name, **compare_outcomes(before[among], after[among], among, 0)}))


if __name__ == "__main__":
    main()
