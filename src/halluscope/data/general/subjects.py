"""Requests for several sentences about a subject, each with a document to check them against."""

import heapq
from collections.abc import Iterator
from importlib.resources import files
from itertools import islice
from pathlib import PurePath
from random import Random

import regex
import yaml

from halluscope.data.benchmarks.articles import Article, read_articles
from halluscope.data.benchmarks.completions import tidy_sentences
from halluscope.data.files.tables import is_hub_id
from halluscope.data.general import DESCRIPTION
from halluscope.data.record import Example
from halluscope.errors import HalluscopeError
from halluscope.storage import digest

# How many documents are asked about, and how often each of the built-in subjects.
DOCUMENTS, WORDINGS_A_SUBJECT = 450, 3
# A shorter document decides few claims, and what a model says is mostly near a document's start.
MIN_CHARACTERS, MAX_CHARACTERS = 300, 20_000
OTHER = "other subjects"
_ANY = ("Tell me about {}.", "What do you know about {}?", "Write a paragraph about {}.")
WORDINGS = {
    "biographies": (*_ANY, "Write a short biography of {}.", "Who was {}?"),
    "landmarks": (*_ANY, "Describe {}.", "Give me some facts about {}."),
    "works": (*_ANY, "What is {} about?", "Give me an overview of {}."),
    "events": (*_ANY, "Summarise {}.", "What happened in {}?"),
    "explanations": (*_ANY, "Explain {}.", "Can you explain {} in simple terms?"),
    OTHER: _ANY,
}
# A document's kind of subject, by its first sentence.
_KINDS = {
    "biographies": r"\((?:[^()]*\bborn\b|[^()]*\d{3} ?[–-][^()]*\d{3}\)).*? (?:is|was) (?:an?|the)",
    "works": r"\b(?:song|album|single|film|episode|novel|book|video game|opera|poem|painting)\b",
    "events": r"\b(?:battle|fought|hurricane|storm|cyclone|took place|was held|election|attack)\b",
    "landmarks": r"\b(?:highway|route|town|city|castle|church|bridge|river|island|park|building)\b",
}


def built_in_subjects(seed: int) -> Iterator[Example]:
    kinds = yaml.safe_load((files(__package__) / "subjects.yaml").read_text("utf-8"))
    for kind, references in kinds.items():
        for subject, reference in references.items():
            for wording in Random(digest(seed, subject)).sample(WORDINGS[kind], WORDINGS_A_SUBJECT):
                yield _row(wording, subject, reference, kind)


def document_subjects(source: str, seed: int) -> Iterator[Example]:
    """Yield a row for each of a sample of the documents, which asks about its title."""
    usable = filter(_is_usable, read_articles(source, "en", seed, by_file=True))
    articles = islice(usable, DOCUMENTS if is_hub_id(source) else None)
    if not (chosen := heapq.nsmallest(DOCUMENTS, articles, lambda a: digest(seed, a.group))):
        raise HalluscopeError(
            f"{source} has no document with a title and {MIN_CHARACTERS} characters. Give rows "
            "with `title` and `text`, or text files that are named after their subjects."
        )
    for article in chosen:
        sentences = list(tidy_sentences(article, "en"))
        kind = next((k for k, sign in _KINDS.items() if regex.search(sign, sentences[0])), OTHER)
        wording = Random(digest(seed, article.group)).choice(WORDINGS[kind])
        yield _row(wording, _title(article), " ".join(sentences)[:MAX_CHARACTERS], kind)


def _is_usable(article: Article) -> bool:
    is_named = article.group != digest(article.paragraphs)
    return is_named and sum(map(len, article.paragraphs)) >= MIN_CHARACTERS


def _title(article: Article) -> str:
    is_file = regex.search(r"(?i)\.(?:txt|md)$", article.group)
    title = PurePath(article.group).stem if is_file else article.group
    # Dumps that were tokenised have spaces around punctuation.
    return regex.sub(r"(?<=\() | (?=[:,)]|'s\b)| ?@(?=-)|(?<=-)@ ?", "", title.replace("_", " "))


def _row(wording: str, subject: str, reference: str, kind: str) -> Example:
    question = wording.format(subject).replace("..", ".")
    tags = {"task": DESCRIPTION, "subject": subject}
    return Example(
        id="", question=question, reference=(reference,), group=subject, category=kind, tags=tags
    )
