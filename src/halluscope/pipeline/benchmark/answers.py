"""What a benchmark's method is given: a model's answers to a data set, and what methods share."""

import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, TypeVar

import numpy as np

from halluscope.data.record import Example
from halluscope.data.sentences import split_sentences
from halluscope.data.thinking import answer_alone
from halluscope.evaluation.uncertainty import semantic_clusters
from halluscope.features.names import columns_of, tap_of, unit_of
from halluscope.models.entailment import Classifier, Pair, Relation
from halluscope.pipeline import checks, stored
from halluscope.pipeline.cache import Json
from halluscope.pipeline.results.model_baselines import SelfCheck, classifier_key, self_doubt
from halluscope.pipeline.results.samples import Cost, Measure, Sample, measured, samples_of
from halluscope.pipeline.run import Run
from halluscope.storage import digest

Value = TypeVar("Value")
# The prompt of Kadavath et al. (2022), and the same for a text that was continued.
_CHOICE = "Is the proposed answer:\n (A) True\n (B) False\nThe proposed answer is:"
P_TRUE = SelfCheck(
    "p_true",
    "Question: {question}\nProposed Answer: {response}\n" + _CHOICE,
    "Proposed Answer: {question} {response}\n" + _CHOICE,
    *("false", "true"),
)


class Answers:
    """A model's answers to one data set, without their labels.

    Whatever a method asks for is computed once, kept in the run folder, and added to the cost of
    each method that asks for it.
    """

    def __init__(self, run: Run, rows: Sequence[Example]):
        self._run, self._rows = run, rows
        self._made: dict[str, tuple[Any, Cost]] = {}
        self._used: set[str] = set()
        self._waited = 0.0
        self._classifier: Classifier | None = None

    @property
    def rows(self) -> list[dict[str, Any]]:
        """Each row's `question`, `response`, `logprobs` and other fields."""
        return self._shared("rows", lambda: ([answer_alone(r).for_user() for r in self._rows], {}))

    def samples(self) -> list[list[Sample]]:
        """Return each row's sampled answers, each with its `text`, `logprobs` and `state`."""
        return self._shared("samples", partial(samples_of, self._run, self._rows))

    def states(self, feature: str) -> Any:
        """Return a feature as [rows, width], or a per-token one as each row's [tokens, width]."""

        def read() -> tuple[Any, Cost]:
            (name,) = checks.resolve([feature], self._run.llm, self._rows)
            store = stored.store(self._run, self._rows, [name])
            wanted = columns_of(name), np.arange(len(self._rows))
            if unit_of(name) == "row":
                return np.hstack(list(store.read(*wanted).values())), {}
            return list(map(np.hstack, zip(*store.read_ragged(*wanted).values(), strict=True))), {}

        return self._shared(feature, read)

    def layers(self, column: str) -> int:
        """Return how many layers a feature such as `token_attention@2..L` spans."""
        return len(tap_of(column, self._run.llm.depth).layers)

    def clusters(self) -> list[list[int]]:
        """Return, for each row's samples, numbers that are equal where their meanings are."""

        def cluster(
            rows: Sequence[Example], samples: list[list[str]], read: Any
        ) -> list[list[int]]:
            def entailed(pairs: list[Pair]) -> set[Pair]:
                relations = read(pairs).items()
                return {p for p, r in relations if r.entailment > max(r.contradiction, 1 - sum(r))}

            return semantic_clusters(samples, entailed)

        return self._classified("Clustering", cluster)

    def contradictions(self) -> list[list[float]]:
        """Return, for each sentence of each answer, how far the samples contradict it."""

        def contradict(rows: Sequence[Example], samples: list[list[str]], read: Any) -> list[Any]:
            grids = [
                [
                    [(text, _in_context(row, sentence)) for text in texts]
                    for sentence in split_sentences(row.response or "", row.language or "en")
                ]
                for row, texts in zip(rows, samples, strict=True)
            ]
            relations = read([pair for grid in grids for pairs in grid for pair in pairs])
            odds = {pair: r.contradiction / sum(r) for pair, r in relations.items()}
            return [[float(np.mean([odds[p] for p in pairs])) for pairs in grid] for grid in grids]

        return self._classified("Comparing", contradict)

    def doubts(self) -> list[float]:
        """Return the model's log-odds that each answer is false, when it is asked."""
        return self._shared("doubts", partial(self_doubt, self._run, self._rows, P_TRUE))

    def with_cost(self, method: Callable[["Answers"], Value]) -> tuple[Value, Cost]:
        """Return what a method gives, with the cost of its own work and of all that it used."""
        self._used, self._waited, began = set(), 0.0, time.perf_counter()
        value = method(self)
        own = (time.perf_counter() - began - self._waited) / len(self._rows)
        costs = [{"seconds_per_row": own}, *(self._made[name][1] for name in self._used)]
        units = ("seconds_per_row", "tokens_per_row")
        return value, {unit: sum(cost.get(unit, 0) for cost in costs) for unit in units}

    def _shared(self, name: str, make: Callable[[], tuple[Value, Cost]]) -> Value:
        if name not in self._made:
            began = time.perf_counter()
            self._made[name] = make()
            self._waited += time.perf_counter() - began
        self._used.add(name)
        return self._made[name][0]

    def _classified(self, title: str, step: Callable[..., list[Any]]) -> list[Any]:
        """Run a step that has the entailment model read pairs of each row's texts."""
        pairs = zip(self._rows, self.samples(), strict=True)
        texts = {row.id: [_in_context(row, s.text) for s in samples] for row, samples in pairs}

        def load() -> Measure:
            settings, made = self._run.settings, self._run.llm.provenance.model
            self._classifier = self._classifier or Classifier(
                settings.labels.entailment.model, settings.llm.device, made.quantization == "int8"
            )
            _ = self._classifier.width
            return partial(measure, self._classifier)

        def measure(classifier: Classifier, rows: Sequence[Example]) -> Iterator[Json]:
            lengths: list[int] = []

            def read(pairs: list[Pair]) -> dict[Pair, Relation]:
                inferences = dict(classifier.read(pairs))
                lengths.extend(inference.length for inference in inferences.values())
                return {pair: inference.relation for pair, inference in inferences.items()}

            values = step(rows, [texts[row.id] for row in rows], read)
            return ({"value": value, "tokens": sum(lengths) / len(rows)} for value in values)

        def make() -> tuple[list[Any], Cost]:
            model = classifier_key(self._run)
            keys = [digest(title, model, r.response, r.language, texts[r.id]) for r in self._rows]
            records, cost = measured(self._run, title, self._rows, lambda: keys, load)
            return [record["value"] for record in records], cost

        return self._shared(title, make)


def _in_context(row: Example, text: str) -> str:
    """Put the question first, since a short answer means little alone."""
    return f"{row.question} {text.strip()}"
