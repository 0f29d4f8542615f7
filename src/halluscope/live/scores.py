"""What `Detector.score` gives: a list that shows itself in a notebook."""

from collections.abc import Iterable, Sequence

import pandas as pd

from halluscope.data.record import Example
from halluscope.live.events import Score, as_json


class Scores(list[Score]):
    """A `Score` for each row, in their order. A notebook shows the first answers, marked."""

    def __init__(
        self,
        scores: Iterable[Score] = (),
        rows: Sequence[Example] = (),
        threshold: float | None = None,
        index: pd.Index | None = None,
    ):
        super().__init__(scores)
        self._threshold = threshold
        # By the score itself, since the caller may sort the list or take some away.
        places = range(len(rows)) if index is None else index
        self._rows = {score: (row, at) for score, row, at in zip(self, rows, places, strict=False)}

    def to_pandas(self) -> pd.DataFrame:
        """A line for each score, under the index of the DataFrame that was scored."""
        index = [self._rows[score][1] for score in self] if self._knows_rows else None
        return pd.DataFrame(list(map(as_json, self)), index=index)

    @property
    def _knows_rows(self) -> bool:
        return len(set(self) & self._rows.keys()) == len(self)

    def _repr_html_(self) -> str | None:
        from halluscope.report.fragments import scores_html

        if not (self and self._knows_rows):
            return None
        return scores_html([self._rows[score][0] for score in self], self, self._threshold)
