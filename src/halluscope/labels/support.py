"""Label each claim of a long answer by what the verifier finds in a document."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import regex

from halluscope.data.general import DESCRIPTION
from halluscope.data.record import Example
from halluscope.labels.abstention import abstains
from halluscope.labels.degenerate import defect
from halluscope.labels.labeller import Label, Labeller
from halluscope.labels.match import MatchLabeller
from halluscope.labels.settings import EntailmentSettings
from halluscope.models.entailment import Classifier
from halluscope.support.verifier import Check, Checking, Verifier

# Raise this with any change that can alter a label, here or in `support`.
RULES_VERSION = 1
NOT_COVERED = "not covered"
# The verifier often takes another fact about the same subject for a contradiction. So unless it
# is sure, a claim is false only if it also has a name or number that the document lacks.
LIKELY, SURE = 0.5, 0.9
_FINISHED = regex.compile(r"""\p{Sentence_Terminal}["'\p{Pf})*]*\s*$""")


class SupportLabeller(Labeller):
    """Rows that ask about a document's subject are checked against it, and others are matched."""

    def __init__(self, settings: EntailmentSettings, device: str = "auto"):
        self._model, self._device, self._rules = settings.model, device, MatchLabeller()

    def signature(self) -> dict[str, Any]:
        steps = [self._rules.signature(), self._model]
        return {"labeller": "support", "rules": RULES_VERSION, "steps": steps}

    def check(self, row: Example) -> None:
        self._rules.check(row)

    def measure_answers(self, rows: Sequence[Example]) -> list[Label]:
        return [
            self._label(row)
            if row.tags.get("task") == DESCRIPTION
            else self._rules.grade(row).label
            for row in rows
        ]

    def _label(self, row: Example) -> Label:
        """One false claim makes an answer hallucinated. Without any, one true claim makes it
        correct.
        """
        text = row.response or ""
        if reason := defect(text):
            return Label("unlabelled", reason)
        if not (claims := list(self._claims(row, text))):
            return Label("abstained") if abstains(text) else Label("unlabelled", NOT_COVERED)
        has_false = any(is_false for _, _, is_false in claims)
        return Label("hallucinated" if has_false else "correct", claims=claims)

    def _claims(self, row: Example, text: str) -> Iterator[list[int]]:
        """Yield the start and end of each claim that the document decides, and 1 if it is false."""
        checking = Checking(self._verifier, replace(row, passages=row.reference))
        checks = list(checking.checks(text))
        if row.finish_reason == "length" and not _FINISHED.search(text):
            checks = checks[:-1]
        for check in checks:
            is_false = _is_false(check, checking.new_literals(check))
            if is_false is not None and not abstains(text[check.claim.start : check.claim.end]):
                yield [check.claim.start, check.claim.end, int(is_false)]

    @cached_property
    def _verifier(self) -> Verifier:
        from halluscope.models.loading import choose_device

        is_cpu = choose_device(self._device).type == "cpu"
        return Verifier(Classifier(self._model, self._device, int8=is_cpu))


def _is_false(check: Check, new: set[str]) -> bool | None:
    if check.entailment > LIKELY:
        return False
    return True if check.contradiction > (LIKELY if new else SURE) else None
