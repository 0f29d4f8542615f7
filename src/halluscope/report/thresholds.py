"""From the share of wrong answers that a reader can tolerate to a threshold, and what it does."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from halluscope.evaluation.intervals import Statistic, bootstrap
from halluscope.evaluation.risk_bound import THRESHOLDS, Evidence, RiskBoundSettings
from halluscope.evaluation.statistics import share
from halluscope.report.tables import Json, Table, percentage

# In percent. The page's field rounds down to one of these.
TOLERANCES = (*np.arange(0.5, 10, 0.5).tolist(), *range(10, 100))
LISTED = (2, 5, 10, 20, 30, 50)
CONFIDENCE = RiskBoundSettings.confidence
DIGITS = 6


class Outcomes(NamedTuple):
    """Every row of a split, with those that abstained, have no label or were balanced away."""

    split: str
    risks: np.ndarray
    outcomes: np.ndarray
    groups: np.ndarray


@dataclass(frozen=True)
class Choices:
    """Thresholds are chosen as for a risk bound on one split, and measured on the test split."""

    chosen_on: Outcomes
    tested: Outcomes
    saved: Json | None
    """None for a guard, which does more than withhold at its threshold."""
    by_tolerance: dict[float, Json | None]
    """None where no threshold meets the tolerance."""

    @classmethod
    def of(cls, chosen_on: Outcomes, tested: Outcomes, threshold: float | None) -> "Choices":
        evidence = Evidence(chosen_on.risks, chosen_on.outcomes, chosen_on.groups)
        places = {percent: evidence.highest(percent / 100, CONFIDENCE) for percent in TOLERANCES}
        # Rounded as they are printed, so that the command does just what was measured.
        chosen = {
            percent: None if place is None else round(float(THRESHOLDS[place]), DIGITS)
            for percent, place in places.items()
        }
        points = _measured(
            tested, {cut for cut in (threshold, *chosen.values()) if cut is not None}
        )
        by_tolerance = {percent: points.get(cut) for percent, cut in chosen.items()}
        return cls(chosen_on, tested, points.get(threshold), by_tolerance)

    def table(self) -> Table:
        shares = ["Withheld", "Answered", "Wrong among those", "Correct answers lost"]
        table = Table(
            f"On the test split (n = {len(self.tested.risks):,})",
            ["Tolerated", "Threshold", *shares],
            "A question that the model declines is not answered. An answer that could not be "
            "judged counts as wrong.",
        )
        rows = {"as saved": self.saved} if self.saved else {}
        rows |= {f"{percent}% wrong": self.by_tolerance[percent] for percent in LISTED}  # type: ignore[misc]
        for title, point in rows.items():
            if point is None:
                table.add(title, "none found", *[""] * len(shares))
                continue
            cells = percentage(point["withheld"]), percentage(point["answered"]), _wrong(point)
            table.add(title, f"{point['threshold']:.{DIGITS}f}", *cells, percentage(point["lost"]))
            if point is not self.saved and point["threshold"] == 1:
                break  # It withholds nothing, as would any higher tolerance.
        return table

    def for_script(self) -> list[dict[str, object]]:
        """Return what the page shows for each tolerance, already worded."""
        return [
            {"percent": percent, **self._worded(percent, point)}
            for percent, point in self.by_tolerance.items()
        ]

    def _worded(self, percent: float, point: Json | None) -> dict[str, object]:
        if point is None:
            rows, groups = len(self.chosen_on.risks), len(set(self.chosen_on.groups))
            return {
                "text": f"No threshold is shown to meet {percent:g}% by {rows:,} rows in "
                f"{groups:,} groups. Tolerate more, or add rows."
            }
        threshold, wrong = f"{point['threshold']:.{DIGITS}f}", point["wrong"]["value"]
        if wrong is None:
            return {"text": f"The threshold of {threshold} lets no test answer through."}
        caveat = f"The test missed your {percent:g}%. " if 100 * wrong > percent else ""
        return {
            "threshold": threshold,
            "text": f"{caveat}A threshold of {threshold} answers {percentage(point['answered'])} "
            f"of the test questions, and of those answers {_wrong(point)} are wrong.",
        }


def _measured(tested: Outcomes, cuts: set[float]) -> dict[float | None, Json]:
    """Measure what withholding above each of the thresholds does."""
    correct, every = tested.outcomes == "correct", np.ones(len(tested.risks), dtype=bool)
    shares: dict[tuple[float, str], Statistic] = {}
    for cut in cuts:
        withheld = tested.risks > cut
        answered = ~withheld & (tested.outcomes != "abstained")
        shares |= {
            (cut, "withheld"): share(withheld, among=every),
            (cut, "answered"): share(answered, among=every),
            (cut, "wrong"): share(~correct, among=answered),
            (cut, "lost"): share(withheld, among=correct),
        }
    points: dict[float | None, Json] = {cut: {"threshold": cut} for cut in cuts}
    for (cut, name), resampled in bootstrap(shares, tested.groups).items():
        points[cut] = {**points[cut], name: resampled.estimate("no such answers").to_json()}
    return points


def _wrong(point: Json) -> str:
    """Return the wrong share, with an interval.

    Resampling rows of which none is wrong gives an interval that would seem to promise none.
    """
    if point["wrong"]["value"] == 0:
        return f"0 in {point['answered']['value'] * point['answered']['n']:,.0f}"
    return percentage(point["wrong"])
