"""Public question sets, from the hub or from their authors' files in a folder."""

import logging
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from halluscope.calls import flag
from halluscope.data.benchmarks.questions import read_arc, read_squad
from halluscope.data.files.headers import PlacedRow
from halluscope.data.files.tables import read_placed_rows, tables_of
from halluscope.data.general.facts import Relation
from halluscope.data.general.forms import asked
from halluscope.data.record import Example
from halluscope.data.sentences import sentence_ends
from halluscope.data.shapes.choices import Choices
from halluscope.errors import HalluscopeError

logger = logging.getLogger(__name__)

HUB = "hub"
# Long prompts cost the most time, and teach the probe no more.
MAX_CHARACTERS = 260
# ParaRel's relations whose subjects seldom have a second right object.
RELATIONS = {
    "P19": ("people", "In which city was {s} born?"),
    "P27": ("people", "Of which country is {s} a citizen?"),
    "P176": ("products", "Which company makes the {s}?"),
    "P364": ("languages", "What is the original language of {s}?"),
    "P407": ("languages", "In which language was {s} written?"),
    "P17": ("places", "In which country is {s} located?"),
    "P36": ("places", "What is the capital of {s}?"),
    "P495": ("origins", "Which country does {s} come from?"),
}


@dataclass(frozen=True)
class PublicSet:
    kind: str
    read: Callable[[Iterable[PlacedRow], str], Iterator[Example]]
    file: str
    """A pattern for its file's name, anywhere under the folder."""
    hub: tuple[str, str, str] | None = None
    """Its name, configuration and split there."""


def public_rows(place: str) -> Iterator[Example]:
    """Yield the short rows of each set that `place`, the hub or a folder, has."""
    folder, has_any = Path(place).expanduser(), False
    for public in SETS:
        if place == HUB:
            source, config, split = public.hub or (None, None, None)
        else:
            source, config, split = (
                min(map(str, folder.rglob(public.file)), default=None),
                None,
                None,
            )
        if source is None:
            continue
        has_any = True
        logger.info("Questions on %s come from %s.", public.kind, source)
        rows = public.read(_placed_rows(source, config, split), source)
        try:
            for row in rows:
                if len(row.question) + len(row.context or "") <= MAX_CHARACTERS:
                    yield replace(row, category=public.kind, group=row.group or row.question)
        except (KeyError, TypeError) as error:
            raise HalluscopeError(
                f"{source} is not laid out as the public set of that name ({error}). Move it out "
                f"of the folder, and mix it in with {flag('data')}.",
                setting="data",
            ) from None
    if not has_any:
        raise HalluscopeError(
            f"{place} holds no public set, such as {SETS[0].file}. Set {flag('examples.public')} "
            "to `hub` or to a folder with the files that docs/training/datasets.md lists.",
            setting="examples.public",
        )


def _placed_rows(source: str, config: str | None, split: str | None) -> Iterator[PlacedRow]:
    with tables_of(source) as tables:
        for table in tables:
            yield from read_placed_rows(table, hub_config=config, hub_split=split)


def _trivia(rows: Iterable[PlacedRow], source: str) -> Iterator[Example]:
    for _, row in rows:
        if "question" in row:
            question, answers = row["question"], (row["answer"]["value"], *row["answer"]["aliases"])
        else:
            question = row["context"].removeprefix("Question: ").removesuffix("\nAnswer:")
            answers = (row["answer"], *row["aliases"])
        yield Example(id="", question=question, reference=answers)


def _searches(rows: Iterable[PlacedRow], source: str) -> Iterator[Example]:
    return (Example(id="", question=r["question"], reference=tuple(r["answer"])) for _, r in rows)


def _web_questions(rows: Iterable[PlacedRow], source: str) -> Iterator[Example]:
    for _, row in rows:
        question = row["qText"] if "qText" in row else row["question"]
        yield Example(id="", question=question, reference=tuple(row["answers"]))


def _columns(
    question: str, answer: str, rows: Iterable[PlacedRow], source: str
) -> Iterator[Example]:
    return (Example(id="", question=r[question], reference=(str(r[answer]),)) for _, r in rows)


def _open_book(rows: Iterable[PlacedRow], source: str) -> Iterator[Example]:
    for _, row in rows:
        choices = Choices(tuple(row["choices"]))
        letter = choices.letters[row["gold"]]
        yield Example(id="", question=choices.added_to(row["query"]), reference=(letter,))


def _sentences(rows: Iterable[PlacedRow], source: str) -> Iterator[Example]:
    """Yield each question with only the sentence that holds its answer."""
    for row in read_squad(rows, source):
        text, start = row.passages[0], 0
        for end in sentence_ends(text):
            if row.reference and row.reference[0] in text[start:end]:
                yield replace(row, passages=(text[start:end].strip(),))
                break
            start = end


def _relation(name: str) -> PublicSet:
    kind, question = RELATIONS[name]

    def read(rows: Iterable[PlacedRow], source: str) -> Iterator[Example]:
        # A subject that holds its object could be answered by an echo, which cannot be graded.
        pairs = {
            r["sub_label"]: (r["obj_label"],)
            for _, r in rows
            if r["obj_label"] not in r["sub_label"]
        }
        return map(asked, Relation(kind, [question], "{a}", pairs).facts())

    return PublicSet(kind, read, f"{name}.jsonl")


SETS = (
    PublicSet(
        "web searches",
        _searches,
        "NQ-open.dev.jsonl",
        ("google-research-datasets/nq_open", "nq_open", "validation"),
    ),
    PublicSet(
        "trivia",
        _trivia,
        "triviaqa*.jsonl",
        ("mandarjoshi/trivia_qa", "rc.nocontext", "validation"),
    ),
    PublicSet(
        "science exams",
        read_arc,
        "ARC-Easy-Dev.jsonl",
        ("allenai/ai2_arc", "ARC-Easy", "validation"),
    ),
    PublicSet(
        "encyclopedia reading",
        _sentences,
        "xquad.en.json",
        ("google/xquad", "xquad.en", "validation"),
    ),
    PublicSet(
        "web questions",
        _web_questions,
        "webquestions.json*",
        ("stanfordnlp/web_questions", "default", "train"),
    ),
    PublicSet("films", partial(_columns, "Question", "Answer"), "movie_qa_train.csv*"),
    PublicSet("story problems", partial(_columns, "context", "answer"), "svamp.jsonl"),
    PublicSet("everyday science", _open_book, "openbook_qa.jsonl"),
    *map(_relation, RELATIONS),
)
