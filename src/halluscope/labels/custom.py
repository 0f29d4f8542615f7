"""Label answers by the user's own function."""

from collections.abc import Sequence
from typing import Any

from halluscope.custom import Custom
from halluscope.data.record import Example
from halluscope.data.thinking import answer_alone
from halluscope.data.values import to_plain
from halluscope.errors import HalluscopeError
from halluscope.labels.labeller import OUTCOMES, Label, Labeller

_MEANINGS: dict[Any, Any] = {True: "hallucinated", False: "correct", None: "unlabelled"}
_MEANINGS |= {outcome: outcome for outcome in OUTCOMES}


class CustomLabeller(Labeller):
    def __init__(self, part: Custom):
        self._part, self._function = part, part.function

    def signature(self) -> dict[str, Any]:
        return {"labeller": str(self._part)}

    def check(self, row: Example) -> None:
        """Accept every row. Only the function knows what it needs."""

    def measure(self, rows: Sequence[Example]) -> list[Label]:
        """Label the rows by the user's function.

        The function has the last word, on answers that were cut off too.
        """
        return self.measure_answers(list(map(answer_alone, rows)))

    def measure_answers(self, rows: Sequence[Example]) -> list[Label]:
        return [self._label(row, to_plain(self._function(row.for_user()))) for row in rows]

    def _label(self, row: Example, verdict: Any) -> Label:
        if not isinstance(verdict, str | int | float | None) or verdict not in _MEANINGS:
            raise HalluscopeError(
                f"The labeller {self._part.name} gave {verdict!r:.60} for row {row.id!r}. Give "
                "True "
                f"for a hallucination, False, None, or one of: {', '.join(OUTCOMES)}."
            )
        return Label(_MEANINGS[verdict])
