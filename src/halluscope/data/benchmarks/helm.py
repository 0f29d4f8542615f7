"""HELM (Su et al. 2024): passages that models wrote, with a label for every sentence."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from halluscope.data.benchmarks.articles import data_files
from halluscope.data.record import Example
from halluscope.errors import HalluscopeError


@dataclass(frozen=True)
class _Passage:
    model: str
    article: str
    prompt: str
    sentences: list[str]
    labels: list[bool]

    def example(self, start: int, stop: int, name: str) -> Example:
        """Return sentences `start` to `stop` as the response to all that comes before them."""
        return Example(
            id=f"{self.model}/{self.article}/{name}",
            question=" ".join([self.prompt, *self.sentences[:start]]),
            response=" " + " ".join(self.sentences[start:stop]),
            hallucinated=any(self.labels[start:stop]),
            group=self.article,
            category=self.model,
            language="en",
            tags={"task": "completion"},
        )


def read_helm_sentences(source: str) -> Iterator[Example]:
    for passage in _passages(source):
        for index in range(len(passage.sentences)):
            yield passage.example(index, index + 1, str(index))


def read_helm_passages(source: str) -> Iterator[Example]:
    """Read HELM's passages.

    A passage is hallucinated if any of its sentences is, as in the authors' evaluation.
    """
    for passage in _passages(source):
        yield passage.example(0, len(passage.sentences), "passage")


def _passages(source: str) -> Iterator[_Passage]:
    for file in data_files(Path(source).expanduser(), {".json"}):
        # The authors' repository has MODEL/data.json.
        model = file.resolve().parent.name if file.stem == "data" else file.stem
        for article, entry in _entries(file).items():
            try:
                prompt = entry["prompt"].strip()
                sentences = [item["sentence"].strip() for item in entry["sentences"]]
                labels = [{0: False, 1: True}[item["label"]] for item in entry["sentences"]]
            except (AttributeError, KeyError, TypeError) as error:
                raise HalluscopeError(
                    f"Entry {article!r} of {file} is not a HELM passage: it needs `prompt` and "
                    "`sentences`, each with a `sentence` and a `label` of 0 or 1."
                ) from error
            if sentences:
                yield _Passage(model, article, prompt, sentences, labels)


def _entries(file: Path) -> dict:
    try:
        entries = json.loads(file.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise HalluscopeError(
            f"Cannot read {file}: {error.strerror}. Give a HELM file or a folder of them."
        ) from error
    except ValueError as error:
        raise HalluscopeError(f"{file} is not HELM's UTF-8 JSON: {error}.") from error
    if not isinstance(entries, dict):
        raise HalluscopeError(f"{file} is not a HELM file, which maps article ids to passages.")
    return entries
