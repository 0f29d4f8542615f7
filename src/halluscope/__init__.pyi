from .engine.custom import TokenStates
from .errors import HalluscopeError, ModelMismatchError
from .evaluation.spans import ScoredSpan
from .inference.attach import attach
from .inference.detector import Detector
from .inference.events import (
    Cost,
    Event,
    Forecast,
    Reply,
    RiskWarning,
    Score,
    Scores,
    Sentence,
    Step,
    Token,
)
from .inference.loading import load
from .pipeline.callbacks import ExtractFeatures, GuardEvaluation
from .pipeline.llm import LLM
from .pipeline.results.result import Result
from .pipeline.stages.evaluate import evaluate
from .pipeline.stages.extract import extract
from .pipeline.stages.fit import fit
from .pipeline.stages.generate import answer
from .pipeline.stages.label import label
from .pipeline.stages.read import read
from .pipeline.verbs import run
from .probes.data.features import Features
from .probes.data.module import FeatureDataModule
from .probes.probe import Probe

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
