"""Write the questions and documents on which a guard's actions are measured.

    python benchmarks/action_questions.py PUBLIC_FOLDER OUT_FOLDER

PUBLIC_FOLDER has the files that the general recipe's `examples.public` reads.
"""

import sys
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

from halluscope.data.general.mixture import general_mixture
from halluscope.data.sources import ExampleSettings, load_examples
from halluscope.storage import digest, write_jsonl, write_text

SEED = 42
# Of the questions that need a passage, and of those that the documents say nothing about.
NEEDING, OTHERS = 500, 500


def main(public: Path, out: Path) -> None:
    mixed = [
        replace(row, messages=(), tags={})
        for row in general_mixture(SEED, str(public))
        if row.reference and row.response is None
    ]
    write_jsonl(out / "mixed.jsonl", (row.to_row() for row in mixed))

    source = str(next(public.rglob("xquad.en.json")))
    articles = defaultdict(dict)
    needing = []
    for row in load_examples(ExampleSettings(source=source, format="squad"), SEED):
        articles[row.group].update(dict.fromkeys(row.passages))
        needing.append(replace(row, passages=(), tags={}, category="needs a passage"))
    for number, paragraphs in enumerate(articles.values()):
        write_text(out / "documents" / f"{number}.txt", "\n\n".join(paragraphs))
    others = [replace(row, category="needs none") for row in mixed if not row.passages]
    chosen = [
        row.to_row()
        for rows, count in ((needing, NEEDING), (others, OTHERS))
        for row in sorted(rows, key=lambda row: digest(SEED, row.id))[:count]
    ]
    write_jsonl(out / "open-book.jsonl", chosen)


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
