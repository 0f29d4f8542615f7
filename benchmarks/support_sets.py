"""Write the rows that the shipped `grounded` probe is trained and measured on, as JSON Lines.

python benchmarks/support_sets.py --ragtruth FOLDER --support FOLDER > rows.jsonl

`--support` has a folder for each public set, with its files as published and compressed with xz.
Each set gives a seeded sample of whole groups, so that pairs stay together.
"""

import argparse
import csv
import json
import re
import tarfile
from collections import defaultdict
from difflib import SequenceMatcher
from itertools import islice
from pathlib import Path

import pandas as pd
import yaml

from halluscope.data.benchmarks.ragtruth import instruction, read_ragtruth
from halluscope.storage import digest

CLAIM_QUESTIONS = ("What does the text say?", "Tell me one thing from this.", "What do we know?")
# Not even a fold trains on such a row.
TEST_ONLY = {"split": "test", "tags": {"test_only": "true"}}
SYSTEM_PROMPTS = (
    "You are a helpful assistant.",
    "Answer only from the documents. If they do not say, admit it.",
    "You are a friendly support agent. Keep your answers short.",
    "Use the following information to answer the user's question.",
)
DOMAINS = ("scitldr", "podcast", "ectsum", "news", "qmsumm", "sales_email")


def shuffled(items):
    return sorted(items, key=lambda item: digest(str(item)))


def sample(rows, groups, each):
    by_group = defaultdict(list)
    for row in rows:
        by_group[row["group"]].append(row)
    for group in shuffled(by_group)[:groups]:
        yield from islice(shuffled(by_group[group]), each)


def claim(category, group, passages, response, wrong, question=None, **more):
    question = question or CLAIM_QUESTIONS[int(digest(str(group)), 16) % len(CLAIM_QUESTIONS)]
    return {
        "question": question,
        "context": passages,
        "response": response,
        "hallucinated": bool(wrong),
        "group": f"{category}/{group}",
        "category": category,
        **more,
    }


def summary(category, document, text, original=None, **more):
    """Return a summary's row. The words that differ from a faithful `original` are its spans."""
    text, spans = untokenised(text), []
    if original is not None:
        words = list(re.finditer(r"\S+", text))
        edits = SequenceMatcher(None, untokenised(original).split(), [word[0] for word in words])
        for change, _, _, start, end in edits.get_opcodes():
            if change != "equal":
                # A deletion marks the word after it.
                first = words[min(start, len(words) - 1)]
                spans.append({"start": first.start(), "end": words[max(end, 1) - 1].end()})
                spans[-1]["end"] = max(spans[-1]["end"], first.end())
    question = instruction("summaries", document)
    row = claim(category, digest(document)[:8], [document.strip()], text, spans, question, **more)
    return row | {"spans": spans}


def untokenised(text):
    text = text.replace("-LRB- ", "(").replace(" -RRB-", ")").replace("`` ", '"')
    return re.sub(r" (?=[.,;:!?](?: |$)|'s\b|n't\b)", "", text.replace(" ''", '"')).strip()


def table(file):
    return pd.read_csv(file, sep="\t", quoting=csv.QUOTE_NONE).dropna().itertuples()


def fever(folder):
    file = folder / "fever-symmetric/fever_symmetric_dev.jsonl.xz"
    for row in pd.read_json(file, lines=True, dtype=False).itertuples():
        group, evidence = re.sub("000000[234]$", "", row.id), [untokenised(row.evidence)]
        yield claim("fever", group, evidence, untokenised(row.claim), row.label == "REFUTES")


def infotabs(folder):
    with tarfile.open(folder / "infotabs/tables.tar.xz") as archive:
        tables = {
            Path(f.name).stem: json.load(archive.extractfile(f)) for f in archive if f.isfile()
        }
    for row in table(folder / "infotabs/infotabs_train.tsv.xz"):
        if row.label != "N":
            cells = tables[row.table_id].items()
            record = {key.strip(): ", ".join(" ".join(v.split()) for v in vs) for key, vs in cells}
            passages = [json.dumps(record, ensure_ascii=False)]
            # Its authors point non-academic users to their datasheet, so nothing trains on it.
            wrong = row.label == "C"
            yield claim("infotabs", row.table_id, passages, row.hypothesis, wrong, **TEST_ONLY)


def summedits(folder, domain):
    for row in pd.read_json(folder / f"summedits/summedits_{domain}.json.xz").itertuples():
        original = None if row.label else row.original_summary
        yield summary(f"summedits-{domain}", row.doc, row.summary, original)


def bump(folder, excluded):
    for row in pd.read_json(folder / "bump/task1_dataset.json.xz").itertuples():
        if not any(row.article[20:100] in source for source in excluded):
            yield summary("bump", row.article, row.edited_summary, row.reference_summary)
            yield summary("bump", row.article, row.reference_summary)


def counterfactual(folder):
    # Each original pair is followed by its four edits.
    for row in table(folder / "counterfactual-nli/train.tsv.xz"):
        wrong = row.gold_label != "entailment"
        yield claim("counterfactual-nli", row.Index // 5, [row.sentence1], row.sentence2, wrong)


def fool_me_twice(folder):
    for row in pd.read_json(folder / "fool-me-twice/dev.jsonl.xz", lines=True).itertuples():
        page, evidence = row.wikipedia_page, " ".join(part["text"] for part in row.gold_evidence)
        passages, question = [f"{page}\n{evidence}"], f"Tell me about {page}."
        yield claim("fool-me-twice", page, passages, row.text, row.label == "REFUTES", question)


def everyday(file):
    """Read model-written answers. `[[...]]` marks what the passages do not support."""
    for source in yaml.safe_load(file.read_text(encoding="utf-8")):
        for item in source["questions"]:
            for answer in item["answers"]:
                ((kind, marked),) = answer.items()
                text, spans = "", []
                for place, part in enumerate(re.split(r"\[\[(.*?)\]\]", marked, flags=re.DOTALL)):
                    spans += [{"start": len(text), "end": len(text) + len(part)}] * (place % 2)
                    text += part
                group = digest(*source["passages"])[:8]
                more = {"spans": spans, "kind": kind, "language": item.get("language", "en")}
                yield claim("everyday", group, source["passages"], text, spans, item["q"], **more)


def as_chat(row):
    """Lay some sources out as applications do: under a system prompt, in a chat or from a tool."""
    number, text = int(digest(row["group"]), 16), "\n\n".join(row["context"])
    system, asked = SYSTEM_PROMPTS[number // 14 % len(SYSTEM_PROMPTS)], row["question"]
    greeting = [("user", "Hi, I have a question."), ("assistant", "Hello! How can I help?")]
    layouts = [
        [("system", system), *greeting, ("user", asked)],
        [("system", f"{system}\n\nContext:\n{text}"), *greeting, ("user", asked)],
        [("system", system), ("user", asked), *(("tool", passage) for passage in row["context"])],
        [("user", f"{system}\n\n{text}\n\nQuestion: {asked}")],
    ]
    if (layout := number % 14) >= len(layouts):
        return row
    messages = [{"role": role, "content": content} for role, content in layouts[layout]]
    dropped = ("question", "context") if layout else ("question",)
    return {name: value for name, value in row.items() if name not in dropped} | {
        "messages": messages
    }


def rows(ragtruth, folder, count):
    answers = list(read_ragtruth(ragtruth))
    sources = set(shuffled({f"{row.category}/{row.group}" for row in answers})[:count])
    for row in (row for row in answers if f"{row.category}/{row.group}" in sources):
        spans = [{"start": span.start, "end": span.end} for span in row.spans]
        more = {"spans": spans, "writer": row.tags["model"]}
        yield claim(
            row.category, row.group, row.passages, row.response, spans, row.question, **more
        )
    yield from sample(fever(folder), 90, 4)
    yield from sample(infotabs(folder), 45, 6)
    for domain in DOMAINS:
        is_short = domain in ("scitldr", "ectsum")
        yield from sample(summedits(folder, domain), 17 if is_short else 12, 12)
    distinct = {str(row): row for row in bump(folder, {row.context for row in answers})}
    yield from sample(distinct.values(), 20, 8)
    yield from sample(counterfactual(folder), 60, 5)
    yield from sample(fool_me_twice(folder), 100, 3)
    for file in sorted(Path(__file__).with_name("everyday").glob("*.yaml")):
        yield from (
            row | TEST_ONLY if file.stem == "test" else as_chat(row) for row in everyday(file)
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ragtruth", required=True)
    parser.add_argument("--support", required=True, type=Path)
    parser.add_argument("--sources", type=int, default=286, help="how many of RAGTruth's to use")
    options = parser.parse_args()
    every = rows(options.ragtruth, options.support, options.sources)
    for row in {digest(row): row for row in every}.values():
        print(json.dumps({"id": digest(row)[:12], **row}))


if __name__ == "__main__":
    main()
