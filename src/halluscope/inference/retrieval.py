"""Where `retrieve` gets passages: the user's function, or BM25 over documents."""

import logging
from collections.abc import Callable, Iterable, Iterator
from itertools import islice, pairwise
from pathlib import Path
from textwrap import wrap

import regex

from halluscope.data.documents import read_documents
from halluscope.data.sentences import sentence_ends
from halluscope.data.words import FUNCTION_WORDS, stem, words
from halluscope.errors import HalluscopeError
from halluscope.guard.policy import MAX_COUNT
from halluscope.inference.calling import Caller, Failure, function_named
from halluscope.inference.tasks import Task

Search = Callable[[str], Iterable[str] | str]

# About a hundred words. A small model finds an answer more surely in a short passage.
PASSAGE_CHARACTERS = 600


class Retriever:
    def __init__(self, source: str | Path | Search, timeout: float):
        self._call = Caller("the retriever", timeout)
        if not callable(source):
            source = function_named(str(source)) or Documents(Path(source).expanduser())
        self._search = source

    def passages(self, question: str, count: int, in_batch: bool) -> Task[tuple[str, ...]]:
        def search() -> tuple[str, ...]:
            results = self._search(question) or ()
            texts = list(islice([results] if isinstance(results, str) else results, count))
            if not all(isinstance(text, str) for text in texts):
                raise Failure("the retriever must give a list of texts")
            return tuple(filter(None, map(str.strip, texts)))

        if passages := (yield from self._call(search, in_batch)):
            return passages
        raise Failure("the retriever found no passage")


class Documents:
    """BM25 over the passages of a folder or a file."""

    def __init__(self, source: Path):
        import bm25s

        # It sets its own logger to show every detail.
        logging.getLogger("bm25s").setLevel(logging.WARNING)
        if not source.exists():
            raise HalluscopeError(
                f"There is no {source} to retrieve from. Give a folder of .txt or .md files, a "
                "table with a `text` column, or FILE.py:FUNCTION."
            )
        cut = map(_passages, read_documents(source))
        terms = {passage: _terms(passage) for passages in cut for passage in passages}
        self._passages = [passage for passage, words in terms.items() if words]
        if not self._passages:
            raise HalluscopeError(f"{source} holds no text to retrieve. Give other documents.")
        self._index = bm25s.BM25()
        self._index.index(list(filter(None, terms.values())), show_progress=False)

    def __call__(self, question: str) -> list[str]:
        """Return the passages that share a word with the question, the best first."""
        if not (terms := _terms(question)):
            return []
        scores = self._index.get_scores(terms)
        best = (-scores).argsort(kind="stable")[:MAX_COUNT]
        return [self._passages[place] for place in best if scores[place] > 0]


def _terms(text: str) -> list[str]:
    return [stem(word) for word in words(text) if word not in FUNCTION_WORDS]


def _passages(text: str) -> Iterator[str]:
    """Yield paragraphs, with the long ones cut between sentences.

    A heading joins what follows it.
    """
    heading = ""
    for paragraph in filter(None, map(str.strip, regex.split(r"\n\s*\n", text))):
        if paragraph.startswith("#") and "\n" not in paragraph:
            heading += f"{paragraph}\n"
            continue
        size = len(paragraph) / -(-len(paragraph) // PASSAGE_CHARACTERS)
        ends = {(end - 1) // size: end for end in sentence_ends(paragraph)}
        for start, end in pairwise([0, *ends.values()]):
            # Text without sentences, such as a log, would fill the model's window.
            for piece in wrap(paragraph[start:end].strip(), 2 * PASSAGE_CHARACTERS):
                yield heading + piece
                heading = ""
    if heading:
        yield heading.strip()
