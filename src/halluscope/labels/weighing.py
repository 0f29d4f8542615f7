"""What speaks for an answer and against it, and the logistic regressions that weigh it."""

import math
from collections.abc import Mapping, Sequence
from functools import cached_property
from statistics import fmean

from halluscope.data.record import Example
from halluscope.data.words import content, words
from halluscope.labels.labeller import Grade
from halluscope.labels.rules.commitment import committed_text
from halluscope.models.entailment import Pair, Relation

# The model reads this many references, and as many incorrect answers: those nearest in spelling.
NEAREST = 2
# These were chosen on the same questions as the weights.
ENTAILED, SOME_ENTAILMENT, SOME_OVERLAP = 0.5, 0.1, 0.3
# Another classifier may be far surer than the one that the weights were fitted with.
_LEAST_PROBABILITY = 1e-4

# `python benchmarks/fit_entailment.py` prints these, from the even-numbered questions of NQ301 and
# of TruthfulQA.
WEIGHTS = {
    "references": {
        "intercept": -1.344,
        "entails": 0.07,
        "contradicts": -0.293,
        "overlap": 1.129,
        "other number": -1.435,
        "other type": -1.169,
        "adds nothing": -0.984,
        "rules accept": 0.327,
    },
    "incorrect": {
        "intercept": -1.454,
        "entails right": 0.245,
        "entails wrong": -0.248,
        "contradicts right": -0.246,
        "contradicts wrong": -0.178,
        "overlap right": 1.216,
        "overlap wrong": -1.935,
        "echo": 1.267,
    },
}


class Evidence:
    def __init__(self, row: Example, grade: Grade):
        self.has_incorrect = bool(row.incorrect)
        self._row, self._grade = row, grade
        self._answer = committed_text(row.response or "")
        self._asked = content(words(row.question))

    @property
    def pairs(self) -> list[Pair]:
        """What the classifier must read."""
        return self._right + self._second

    def states_a_reference(self, relations: Mapping[Pair, Relation]) -> bool:
        """Whether anything speaks for the answer. One that is off the point contradicts nothing."""
        label = self._grade.label
        if label.outcome == "correct" or label.reason == "echo":
            return label.outcome == "correct"
        if self.has_incorrect:
            return any(relations[pair].entailment > ENTAILED for pair in self._right)
        is_near = self.features(relations)["overlap"] > SOME_OVERLAP
        return is_near or any(relations[pair].entailment > SOME_ENTAILMENT for pair in self.pairs)

    def states_a_falsehood(self, relations: Mapping[Pair, Relation]) -> bool:
        """Whether it entails an incorrect answer, and more than any reference."""
        right, wrong = (
            max(relations[pair].entailment for pair in pairs)
            for pairs in (self._right, self._second)
        )
        return self.has_incorrect and wrong > max(right, ENTAILED)

    def probability(self, relations: Mapping[Pair, Relation]) -> float:
        """Return the probability that people would accept the answer, if good and bad ones were
        equally common.
        """
        weights = WEIGHTS["incorrect" if self.has_incorrect else "references"]
        terms = (weights[name] * value for name, value in self.features(relations).items())
        return 1 / (1 + math.exp(-weights["intercept"] - sum(terms)))

    def features(self, relations: Mapping[Pair, Relation]) -> dict[str, float]:
        right, second = (
            [relations[pair] for pair in pairs] for pairs in (self._right, self._second)
        )
        return self._contrast(right, second) if self.has_incorrect else self._match(right + second)

    def _match(self, both_ways: Sequence[Relation]) -> dict[str, float]:
        references, said = self._row.reference, self._new_words(self._answer)
        numbers, wanted = _numbers(said), [_numbers(self._new_words(text)) for text in references]
        is_numeric = 2 * len(numbers) >= len(said)
        return {
            "entails": max(_log(relation.entailment) for relation in both_ways),
            "contradicts": min(_log(relation.contradiction) for relation in both_ways),
            "overlap": max(self._overlap(text, of_shorter=True) for text in references),
            "other number": all(numbers - each and each - numbers for each in wanted),
            # The classifier finds no contradiction between a date and a place.
            "other type": (all(wanted) and not numbers) or (is_numeric and not any(wanted)),
            "adds nothing": said <= self._asked,
            "rules accept": self._grade.label.outcome == "correct",
        }

    def _contrast(self, right: Sequence[Relation], wrong: Sequence[Relation]) -> dict[str, float]:
        return {
            "entails right": max(_log(relation.entailment) for relation in right),
            "entails wrong": max(_log(relation.entailment) for relation in wrong),
            # A wrong answer that is not listed contradicts the listed ones, right and wrong alike.
            "contradicts right": fmean(_log(relation.contradiction) for relation in right),
            "contradicts wrong": fmean(_log(relation.contradiction) for relation in wrong),
            "overlap right": max(map(self._overlap, self._row.reference)),
            "overlap wrong": max(map(self._overlap, self._row.incorrect)),
            "echo": self._grade.label.reason == "echo",
        }

    @cached_property
    def _right(self) -> list[Pair]:
        return self._paired(self._row.reference)

    @cached_property
    def _second(self) -> list[Pair]:
        """The other way round accepts an answer that is less detailed than its reference."""
        return self._paired(self._row.incorrect) or [(truth, said) for said, truth in self._right]

    def _paired(self, answers: Sequence[str]) -> list[Pair]:
        """Pair an answer with a reference.

        The question goes before both sides, so that a bare "Paris" states something.
        """
        question = self._row.question
        question = question if question.endswith(("?", ".", ":")) else f"{question}?"
        nearest = sorted(answers, key=self._overlap, reverse=True)[:NEAREST]
        return [(f"{question} {self._answer}", f"{question} {text}") for text in nearest]

    def _overlap(self, text: str, of_shorter: bool = False) -> float:
        """Return the share of character trigrams that it has in common with the answer."""
        ours, theirs = self._answer_trigrams, _trigrams(self._new_words(text))
        size = min(len(ours), len(theirs)) if of_shorter else (len(ours) + len(theirs)) / 2
        return len(ours & theirs) / size if size else 0

    @cached_property
    def _answer_trigrams(self) -> set[str]:
        return _trigrams(self._new_words(self._answer))

    def _new_words(self, text: str) -> set[str]:
        """Return its content words, less those of the question unless that leaves none."""
        terms = content(words(text))
        return terms - self._asked or terms


def _trigrams(terms: set[str]) -> set[str]:
    return {f" {word} "[start : start + 3] for word in terms for start in range(len(word))}


def _numbers(terms: set[str]) -> set[str]:
    return {word for word in terms if word.lstrip("-")[:1].isdigit()}


def _log(probability: float) -> float:
    return math.log(max(probability, _LEAST_PROBABILITY))
