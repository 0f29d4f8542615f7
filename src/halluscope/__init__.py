"""Read a frozen model's hidden states to tell when it is about to make something up.

The names in `__all__` are the public interface. Submodules are internal and may move.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from halluscope.errors import HalluscopeError, ModelMismatchError

if TYPE_CHECKING:
    from halluscope.api.arrays import Features, extract
    from halluscope.api.model import LLM
    from halluscope.api.probing import evaluate, fit
    from halluscope.api.result import Result
    from halluscope.api.rows import answer, label, read
    from halluscope.api.running import run
    from halluscope.api.training import ExtractFeatures, FeatureDataModule, GuardEvaluation
    from halluscope.engine.custom import TokenStates
    from halluscope.live.attaching import attach
    from halluscope.live.detector import Detector
    from halluscope.live.events import (
        Cost,
        Event,
        Forecast,
        Reply,
        RiskWarning,
        Score,
        ScoredSpan,
        Sentence,
        Step,
        Token,
    )
    from halluscope.live.loading import load
    from halluscope.live.scores import Scores
    from halluscope.probes.probe import Probe

__all__ = [
    "LLM",
    "Cost",
    "Detector",
    "Event",
    "ExtractFeatures",
    "FeatureDataModule",
    "Features",
    "Forecast",
    "GuardEvaluation",
    "HalluscopeError",
    "ModelMismatchError",
    "Probe",
    "Reply",
    "Result",
    "RiskWarning",
    "Score",
    "ScoredSpan",
    "Scores",
    "Sentence",
    "Step",
    "Token",
    "TokenStates",
    "answer",
    "attach",
    "evaluate",
    "extract",
    "fit",
    "label",
    "load",
    "read",
    "run",
]

# Imported on first use, so that `halluscope --help` does not wait for torch.
_HOMES = {
    "api.arrays": ("Features", "extract"),
    "api.model": ("LLM",),
    "api.probing": ("evaluate", "fit"),
    "api.result": ("Result",),
    "api.rows": ("answer", "label", "read"),
    "api.running": ("run",),
    "api.training": ("ExtractFeatures", "FeatureDataModule", "GuardEvaluation"),
    "engine.custom": ("TokenStates",),
    "live.attaching": ("attach",),
    "live.detector": ("Detector",),
    "live.events": (
        *("Cost", "Event", "Forecast", "Reply", "RiskWarning"),
        *("Score", "ScoredSpan", "Sentence", "Step", "Token"),
    ),
    "live.loading": ("load",),
    "live.scores": ("Scores",),
    "probes.probe": ("Probe",),
}


def __getattr__(name: str) -> Any:
    for home, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"halluscope.{home}"), name)
    raise AttributeError(f"module 'halluscope' has no attribute {name!r}")


def __dir__() -> list[str]:
    """For completion in a notebook."""
    return sorted({*globals(), *__all__})
