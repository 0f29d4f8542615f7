"""What measuring a probe takes besides its rows, whether they are in a run folder or in memory."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from halluscope.data.record import Example
from halluscope.features.data import FeatureData, FeatureTable
from halluscope.pipeline.config.settings import ModelBaseline, RunSettings
from halluscope.pipeline.results.model_baselines import model_baseline
from halluscope.pipeline.run import Run
from halluscope.pipeline.training import extra_probe
from halluscope.probes.probe import Probe
from halluscope.storage import read_jsonl

CostlyBaseline = Callable[
    [ModelBaseline, Sequence[Example], np.ndarray], tuple[np.ndarray, dict[str, float]]
]


@dataclass(frozen=True)
class Study:
    settings: RunSettings
    seed: int
    model: str | None
    """Its name, unless the features come from elsewhere."""
    loaders: Callable[[FeatureTable], FeatureData]
    train: Callable[[FeatureTable, int], Probe]
    """A new probe on a table, from a seed."""
    confidence: Callable[[], Iterable[Mapping[str, Any]]]
    """Each row's `logprobs` and `entropies`, where they are known."""
    model_baseline: CostlyBaseline | None = None

    @classmethod
    def of(cls, run: Run) -> "Study":
        return cls(
            settings=run.settings,
            seed=run.seed,
            model=run.provenance.model.name if run.provenance else None,
            loaders=run.config.loaders,
            train=partial(extra_probe, run.config, work=run.draft.work),
            confidence=lambda: read_jsonl(run.draft / "answers.jsonl"),
            model_baseline=partial(model_baseline, run),
        )
