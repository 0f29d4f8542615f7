"""Each claim of an answer beside its evidence, and the per-token features that follow."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import regex

from halluscope.data.record import Example
from halluscope.models.entailment import Classifier, Inference, Pair
from halluscope.models.frozen import FrozenModel
from halluscope.support.citations import wrong_citations
from halluscope.support.claims import CODE, Claim, claims_of
from halluscope.support.evidence import passages_of, terms_of
from halluscope.support.literals import Quantity, mentions_in, quantities_in, spellings_of

# The values of `token_support`, in the order on which stored probes depend. A token has those of
# its claim, and then its own.
SIGNALS = (
    *("claim", "log_entailment", "log_neutral", "log_contradiction", "entailment", "contradiction"),
    *("yes_or_no", "fragment", "in_evidence", "in_passages", "other_polarity", "length", "code"),
    *("has_new_number", "has_new_name", "has_misplaced_number", "has_other_unit"),
    *("number", "new_number", "far_number", "new_name", "new_identifier", "far_word"),
    "wrong_citation",
)
PLACE = {name: place for place, name in enumerate(SIGNALS)}
LEAST_PROBABILITY = math.exp(-8)

_NEGATION = regex.compile(r"(?i)\b(?:not|no|never|cannot|without|none|neither|nor)\b|n['’]t\b")
_WORD = regex.compile(r"\w+")


@dataclass(frozen=True)
class Verifier:
    classifier: Classifier

    @classmethod
    def beside(cls, model: FrozenModel, name: str) -> "Verifier":
        """Make one that runs on the model's device, and in int8 if the model does."""
        is_int8 = getattr(model.module, "quantization_method", None) == "int8"
        return cls(Classifier(name, str(model.device), is_int8))

    def risk(self, row: Example) -> tuple[float, int]:
        """Return how far the row's least supported claim is from entailed, and the tokens read."""
        checks = list(Checking(self, row).checks(row.response or ""))
        risk = max((1 - check.entailment for check in checks), default=0)
        return risk, sum(check.inference.length for check in checks)


@dataclass(frozen=True)
class Check:
    claim: Claim
    evidence: list[int]
    """Places among the passages' statements, the nearest first."""
    inference: Inference

    @property
    def entailment(self) -> float:
        return self.inference.relation[self.claim.form == "no"]

    @property
    def contradiction(self) -> float:
        return self.inference.relation[self.claim.form != "no"]


def explain(row: Example, place: int, signals: np.ndarray) -> dict[str, Any]:
    """Return the verdict, evidence and passage of a flagged claim, as a `ScoredSpan` has them.

    `place` is its riskiest character in the row's answer, and `signals` its `token_support` there.
    """
    values, passages = dict(zip(SIGNALS, signals.tolist(), strict=True)), passages_of(row.sources)
    claims = claims_of(row.response or "", row.question, row.language)
    claim = next((claim for claim in claims[::-1] if claim.start <= place), None)
    nearest = (
        passages.evidence(claim.text, claim.topic)[:1] if claim and row.has_source_text else []
    )
    if not (claim and nearest and passages.statements[nearest[0]].terms & terms_of(claim.text)):
        return {"verdict": "unsupported"}
    statement = passages.statements[nearest[0]]
    is_other_number = values["far_number"] and any(quantities_in(statement.text))
    conflicts = values["contradiction"] > 0.5 or (is_other_number and values["in_evidence"] > 0.5)
    verdict = "contradicted" if conflicts and not values["wrong_citation"] else "unsupported"
    return {"verdict": verdict, "evidence": statement.text, "passage": statement.passage}


class Checking:
    """Checks answers to one row. A claim that it has read is not read again."""

    def __init__(self, verifier: Verifier, row: Example):
        self._classifier, self._row = verifier.classifier, row
        self._read: dict[Pair, Inference] = {}

    def checks(self, answer: str) -> Iterator[Check]:
        passages = passages_of(self._row.sources)
        claims = claims_of(answer, self._row.question, self._row.language)
        evidence = [passages.evidence(claim.text, claim.topic) for claim in claims]
        pairs = [(passages.text(e), claim.text) for claim, e in zip(claims, evidence, strict=True)]
        self._read.update(self._classifier.read([pair for pair in pairs if pair not in self._read]))
        return map(Check, claims, evidence, map(self._read.__getitem__, pairs))

    def token_features(self, answer: str, offsets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return `token_support` and `token_verifier` for tokens at `offsets` [tokens, 2].

        A token outside any claim has zeros.
        """
        signals = np.zeros((len(offsets), len(SIGNALS)), np.float32)
        states = np.zeros((len(offsets), self._classifier.width), np.float32)
        code = [block.span() for block in CODE.finditer(answer) if block[0].startswith("```")]

        def within(start: int, end: int) -> np.ndarray:
            return (offsets[:, 0] < end) & (offsets[:, 1] > start)

        checks = list(self.checks(answer))
        for check in checks:
            claim, (_, vectors, ends, _) = check.claim, check.inference
            tokens, values = within(claim.start, claim.end), self._of_claim(check)
            values["code"] = any(start <= claim.start < end for start, end in code)
            for name, start, end in self._of_words(check):
                signals[tokens & within(start + claim.shift, end + claim.shift), PLACE[name]] = 1
                if name.startswith("new_"):
                    values["has_new_number" if name == "new_number" else "has_new_name"] = 1
            for name, value in values.items():
                signals[tokens, PLACE[name]] = value
            # The states of a bare yes or no would be those of the question, whichever it says.
            if len(ends) and not values["yes_or_no"]:
                nearest = np.searchsorted(ends + claim.shift, offsets[tokens, 1])
                states[tokens] = vectors[nearest.clip(max=len(ends) - 1)]
        claims = [check.claim for check in checks]
        for start, end in wrong_citations(answer, claims, self._row.sources):
            signals[within(start, end), PLACE["wrong_citation"]] = 1
        return signals, states

    def new_literals(self, check: Check) -> set[str]:
        """Return which of name, number and identifier the claim has one of that the row lacks."""
        signals = (name.partition("new_") for name, _, _ in self._of_words(check))
        return {kind for _, is_new, kind in signals if is_new}

    def _of_claim(self, check: Check) -> dict[str, float]:
        passages, claim = passages_of(self._row.sources), check.claim
        terms, nearest = terms_of(claim.text), passages.text(check.evidence[:1])
        weight = passages.weight(terms) or 1
        relations = {"entailment": check.entailment, "contradiction": check.contradiction}
        three = relations | {"neutral": 1 - sum(relations.values())}
        is_negated = bool(_NEGATION.search(claim.text)) != (claim.form == "no")
        misplaced, other_unit = self._of_numbers(claim)
        return {
            **relations,
            **{f"log_{name}": math.log(max(p, LEAST_PROBABILITY)) for name, p in three.items()},
            "claim": 1,
            "yes_or_no": claim.form in ("yes", "no"),
            "fragment": claim.form == "fragment",
            "in_evidence": passages.weight(terms & terms_of(passages.text(check.evidence)))
            / weight,
            "in_passages": passages.weight(terms & passages.terms) / weight,
            "other_polarity": is_negated != bool(_NEGATION.search(nearest)),
            "length": math.log(claim.end - claim.start),
            "has_misplaced_number": misplaced,
            "has_other_unit": other_unit,
        }

    def _of_numbers(self, claim: Claim) -> tuple[float, bool]:
        """Return how much better another number fits the words around one, and if a unit differs.

        The verifier often accepts a number that the passages have about something else.
        """
        rarity, misplaced, other_unit = passages_of(self._row.sources).rarity, 0.0, False
        for value, unit, context in quantities_in(claim.text):
            fits = [0.0, 0.0]  # of the best other number, and of the best same one
            units = [given.unit for given in self._quantities if given.value == value]
            for given in self._quantities if units else ():
                shared = (w * given.context.get(t, 0) * rarity(t) for t, w in context.items())
                fits[given.value == value] = max(fits[given.value == value], sum(shared))
            misplaced = max(misplaced, (fits[0] - fits[1]) / (1 + fits[0]))
            other_unit |= bool(unit and units) and all(units) and unit not in units
        return misplaced, other_unit

    def _of_words(self, check: Check) -> Iterator[tuple[str, int, int]]:
        """Yield signals with the characters of the claim's text that have them."""
        claim, sources = check.claim, self._row.sources
        if claim.form in ("yes", "no"):
            return
        passages, first = passages_of(sources), max(claim.start - claim.shift, 0)
        known = spellings_of("\n".join(sources)) | spellings_of(self._row.question)
        near = spellings_of(passages.text(check.evidence[:2]))
        for mention in (each for each in mentions_in(claim.text) if each.start >= first):
            names = [f"new_{mention.kind}"] * (not mention.is_in(known))
            if mention.kind == "number":
                names += ["number"] + ["far_number"] * (not mention.is_in(near))
            yield from ((name, mention.start, mention.end) for name in names)
        terms = terms_of(passages.text(check.evidence))
        for word in _WORD.finditer(claim.text, first):
            if not terms_of(word[0]) <= terms:
                yield "far_word", word.start(), word.end()

    @cached_property
    def _quantities(self) -> list[Quantity]:
        statements = passages_of(self._row.sources).statements
        return [each for statement in statements for each in quantities_in(statement.text)]
