"""Finished runs as the methods of a benchmark: those on the same rows are compared in pairs."""

from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from halluscope.evaluation.ranking import Column, rank_methods
from halluscope.storage import published, read_jsonl


def paired_runs(folders: Mapping[str, Path]) -> dict[str, dict[str, Any]]:
    """Return the `rival` and the `difference` of each run that shares its rows and their labels."""
    alike: dict[tuple[Any, ...], dict[str, np.ndarray]] = defaultdict(dict)
    for name, folder in folders.items():
        path = published(folder / "predictions.jsonl")
        lines = (
            [line for line in read_jsonl(path) if line["hallucinated"] is not None] if path else []
        )
        risk = "fold_risk" if any("fold_risk" in line for line in lines) else "risk"
        tested = sorted(
            (line["id"], line["group"], line["hallucinated"], line[risk])
            for line in lines
            if risk in line and (risk == "fold_risk" or line["split"] == "test")
        )
        alike[tuple(row[:3] for row in tested)][name] = np.array([[row[3] for row in tested]])
    columns = [
        Column(np.array([row[2] for row in rows]), np.array([row[1] for row in rows]), scores)
        for rows, scores in alike.items()
        if rows and len(scores) > 1
    ]
    return {
        name: {key: cell[key] for key in ("rival", "difference")}
        for cells in rank_methods(columns)
        for name, cell in cells.items()
        if "rival" in cell
    }
