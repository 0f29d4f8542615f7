"""Label an answer by whether what it commits to is one of the references."""

from collections.abc import Sequence
from typing import Any

from halluscope.data.record import Example
from halluscope.data.words import words
from halluscope.errors import HalluscopeError
from halluscope.labels.labeller import Grade, Label, Labeller

# Raise this with any change that can alter a label, here or in `rules`.
RULES_VERSION = 7


class MatchLabeller(Labeller):
    def signature(self) -> dict[str, Any]:
        return {"labeller": "match", "rules": RULES_VERSION}

    def measure_answers(self, rows: Sequence[Example]) -> list[Label]:
        return [self.grade(row).label for row in rows]

    def grade(self, row: Example) -> Grade:
        """Return the label of a row that `measure` has reduced to its answer, and whether it is
        sure.
        """
        # Compiling the rules takes half a second, which a mistyped command should not wait for.
        from halluscope.labels.rules.grading import grade_answer

        return grade_answer(row)

    def check(self, row: Example) -> None:
        super().check(row)
        if row.reference and not row.unanswerable and not any(map(words, row.reference)):
            raise HalluscopeError(
                f"Row {row.id!r} has no letter or digit in its `reference`, so no answer could "
                "match it. Write the reference in words, or give the row a `hallucinated` label."
            )
