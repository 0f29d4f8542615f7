"""From the share of wrong answers that a reader can tolerate to a threshold, and what it does."""

from dataclasses import dataclass

import numpy as np
from scipy.stats import binom

from halluscope.evaluation.coverage import cuts
from halluscope.evaluation.summary import operating_points
from halluscope.report.marked import Scored
from halluscope.report.tables import Json, Table, percentage

# In percent. The page's field rounds down to one of these.
TOLERANCES = (*np.arange(0.5, 10, 0.5).tolist(), *range(10, 100))
LISTED = (2, 5, 10, 20, 30, 50)
# A threshold that only just meets a tolerance on some rows misses it on others half the time. So
# it must have so few wrong answers that a threshold at the tolerance would match it this rarely.
LUCK = 0.2
DIGITS = 4


@dataclass(frozen=True)
class Choices:
    """Thresholds are chosen on one set of rows and measured on another, where the run has two."""

    saved: Json
    by_tolerance: dict[float, Json | None]
    """None where no threshold meets the tolerance."""

    @classmethod
    def of(cls, scored: Scored, own: float) -> "Choices":
        labels, risks = scored.validation or (scored.labels, scored.risks)
        # Rounded as they are printed, so that the command does just what was measured.
        candidates = np.unique(np.round([*cuts(risks, 500), 1.0], DIGITS))
        passes = risks[None] <= candidates[:, None]  # [candidates, rows]
        passed, wrong = passes.sum(1), (passes & labels.astype(bool)).sum(1)
        chosen = {}
        for percent in TOLERANCES:
            meets = binom.cdf(wrong, passed, percent / 100) <= LUCK
            chosen[percent] = max(candidates[meets].tolist(), default=None)
        groups = np.arange(len(scored.labels)) if scored.groups is None else scored.groups
        wanted = [cut for cut in chosen.values() if cut is not None]
        measured = operating_points(scored.labels, scored.risks, groups, own, others=wanted)
        points = {point["threshold"]: point for point in measured}
        return cls(points[own], {percent: points.get(cut) for percent, cut in chosen.items()})

    def table(self) -> Table:
        header = ["Tolerated", "Threshold", "Answered", "Wrong among those", "Correct answers lost"]
        table = Table(f"On the test split (n = {self.saved['passed']['n']:,})", header)
        rows = {f"{percent}% wrong": self.by_tolerance[percent] for percent in LISTED}
        for title, point in ({"as saved": self.saved} | rows).items():
            if point is None:
                table.add(title, "none found", "", "", "")
                continue
            shares = percentage(point["passed"]), _wrong(point), percentage(point["false_alarms"])
            table.add(title, f"{point['threshold']:.{DIGITS}f}", *shares)
            if point is not self.saved and point["threshold"] == 1:
                break  # It answers everything, as would any higher tolerance.
        return table

    def for_script(self) -> list[dict[str, object]]:
        """What the page shows for each tolerance, already worded."""
        return [
            {"percent": percent, **_worded(percent, point)}
            for percent, point in self.by_tolerance.items()
        ]


def _worded(percent: float, point: Json | None) -> dict[str, object]:
    if point is None:
        return {"text": f"No threshold is shown to meet {percent:g}%. Tolerate more, or add rows."}
    threshold, wrong = f"{point['threshold']:.{DIGITS}f}", point["wrong_if_passed"]
    if wrong["value"] is None:
        return {"text": f"The threshold of {threshold} lets no test answer through."}
    caveat = f"The test missed your {percent:g}%. " if 100 * wrong["value"] > percent else ""
    return {
        "threshold": threshold,
        "text": f"{caveat}A threshold of {threshold} answers {percentage(point['passed'])} of the "
        f"test questions, and of those answers {_wrong(point)} are wrong.",
    }


def _wrong(point: Json) -> str:
    """Resampling rows of which none is wrong gives an interval that would seem to promise none."""
    if point["wrong_if_passed"]["value"] == 0:
        return f"0 in {point['passed']['value'] * point['passed']['n']:,.0f}"
    return percentage(point["wrong_if_passed"])
