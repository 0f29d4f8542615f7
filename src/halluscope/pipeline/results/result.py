"""What `evaluate` and `run` give: a dict of metrics that shows itself."""

from collections.abc import Mapping, Sequence
from io import StringIO
from pathlib import Path
from typing import Any, cast

import pandas as pd
from rich.console import Console

from halluscope.calls import KEYWORD, OVERRIDE, public
from halluscope.evaluation.metrics import Metrics
from halluscope.pipeline.folder.record import read_metrics
from halluscope.report.fragments import result_html
from halluscope.report.marked import Scored
from halluscope.report.studies import candidate_table
from halluscope.report.terminal import print_result, print_table
from halluscope.storage import read_jsonl

TEXT_WIDTH = 100
PLACES = {"": OVERRIDE, "folds": KEYWORD}


class Result(dict[str, Any]):
    """The content of a `metrics.json`. It shows as a verdict and a table with a plot.

    `result["auroc"]` is the test split's, as `value`, `low`, `high` and `n`. With folds,
    `result["cross_validated"]` has the same keys for all the rows.
    """

    predictions: pd.DataFrame
    """For each row its `id`, `split`, `group`, `outcome`, `hallucinated` and `risk`. With folds,
    `fold_risk` is the risk from the probe that was not trained on it."""

    def __init__(
        self,
        metrics: Mapping[str, Any],
        predictions: Sequence[Mapping[str, Any]] = (),
        index: pd.Index | None = None,
    ):
        super().__init__(metrics)
        self.predictions = pd.DataFrame(predictions, index=index)

    def to_pandas(self) -> pd.DataFrame:
        """Return the AUROC of the probe, of each feature and of each baseline, with its 95%
        interval.

        It has the cross-validated figures if there are any, and otherwise the test split's. The
        probe is the feature that validation rows chose, so no other figure had a part in that.
        """
        result = self.get("cross_validated", self)
        features = {
            name: candidate["auroc"] for name, candidate in result.get("candidates", {}).items()
        }
        kinds = {"probe": {"probe": result["auroc"]}, "feature": features}
        lines = [
            {"name": name, "kind": kind, "auroc": auroc["value"]}
            | {key: auroc[key] for key in ("low", "high", "n")}
            for kind, aurocs in (kinds | {"baseline": result["baselines"]}).items()
            for name, auroc in aurocs.items()
        ]
        return (
            pd.DataFrame(lines)
            .set_index("name")
            .astype(dict.fromkeys(("auroc", "low", "high"), float))
        )

    @public(PLACES)
    def __repr__(self) -> str:
        console = Console(
            file=(text := StringIO()), width=TEXT_WIDTH, force_jupyter=False, color_system=None
        )
        print_result(self._metrics, console)
        if (features := candidate_table(self._metrics)).rows:
            print_table(features, console)
        return text.getvalue().strip("\n")

    @public(PLACES)
    def _repr_html_(self) -> str:
        return result_html(self._metrics, self._scored())

    @property
    def _metrics(self) -> Metrics:
        return cast(Metrics, self)

    def _scored(self) -> Scored | None:
        if (rows := self.predictions).empty:
            return None
        risks = (
            rows["fold_risk"] if "fold_risk" in rows else rows["risk"].where(rows.split == "test")
        )
        tested = risks.notna() & rows["hallucinated"].notna()
        labels = rows["hallucinated"][tested].to_numpy(int)
        return Scored((), labels, risks[tested].to_numpy(float))


def stored_result(metrics: Mapping[str, Any], folder: Path) -> Result:
    """Return a Result with the predictions in a run folder. A trial leaves none."""
    path = folder / "predictions.jsonl"
    is_current = path.is_file() and read_metrics(folder) == metrics
    return Result(metrics, list(read_jsonl(path)) if is_current else ())
