"""What a stage is given besides its rows. A run makes one from its config, and so does Python."""

from collections.abc import Callable, Mapping
from copy import deepcopy
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from lightning import Callback, Trainer
from lightning.pytorch.callbacks import ModelCheckpoint, ProgressBar

from halluscope.features.provenance import Provenance
from halluscope.inference.actions import Helpers
from halluscope.labels.choice import make_labeller
from halluscope.labels.labeller import Labeller
from halluscope.pipeline.cache import Cache
from halluscope.pipeline.config.settings import RunSettings
from halluscope.pipeline.llm import LanguageModel
from halluscope.probes.data.module import FeatureDataModule
from halluscope.probes.probe import Probe

TRAINER_DEFAULTS: dict[str, Any] = {
    "devices": 1,
    "max_epochs": 100,
    "num_sanity_val_steps": 0,
    "log_every_n_steps": 1,
    "enable_checkpointing": False,
    "enable_model_summary": False,
    "enable_progress_bar": False,
}


@dataclass(frozen=True)
class Training:
    """How probes are trained: Lightning's `model`, `data` and `trainer`."""

    probe: Probe = field(default_factory=Probe)
    """An untrained one, whose settings the others copy."""
    data: Mapping[str, Any] = field(default_factory=dict)
    trainer: Mapping[str, Any] = field(default_factory=dict)
    alone: Mapping[str, Any] = field(default_factory=dict)
    """Changes to `trainer` where this process runs without the other ranks."""
    key: str = ""
    """A digest of the settings that change what is learnt."""

    def new_trainer(self, *callbacks: Callback, **changes: Any) -> Trainer:
        # The data module divides each batch among the ranks itself.
        settings: dict[str, Any] = TRAINER_DEFAULTS | {
            **self.trainer,
            **changes,
            "use_distributed_sampler": False,
        }
        theirs = settings.get("callbacks") or []
        callbacks = (*(theirs if isinstance(theirs, list) else [theirs]), *callbacks)
        needed = {"enable_checkpointing": ModelCheckpoint, "enable_progress_bar": ProgressBar}
        for switch, kind in needed.items():
            settings[switch] = settings[switch] or any(isinstance(c, kind) for c in callbacks)
        # A strategy object serves one trainer only.
        settings["strategy"] = deepcopy(settings.get("strategy", "auto"))
        settings["callbacks"] = list(callbacks)
        return Trainer(**settings)

    def data_module(self, features: Any = None) -> FeatureDataModule:
        return FeatureDataModule(**{**self.data, "features": features})


@dataclass(frozen=True, kw_only=True)
class Context:
    llm: LanguageModel
    """With the settings, and a model that is loaded only if a stage runs it."""
    seed: int = 0
    cache: Cache = field(default_factory=Cache)
    training: Training = field(default_factory=Training)
    functions: Mapping[str, Callable[..., Any]] = field(default_factory=dict)
    """A stronger model or a retriever from Python, by the name that the settings have for it."""
    start: Path | None = None
    """The checkpoint that the probe starts from."""
    guest: str | None = None
    """Names a checkpoint from elsewhere that is tested in place of a probe from these rows."""
    file_key: str = ""
    """A digest of the rows and of `features.file`, if the features come from one."""

    @classmethod
    def of(cls, settings: RunSettings, **fields: Any) -> "Context":
        return cls(llm=LanguageModel(settings, None), **fields)

    @property
    def settings(self) -> RunSettings:
        return self.llm.settings

    @property
    def provenance(self) -> Provenance | None:
        """None where the features come from a file, and no model is run."""
        return None if self.settings.features.file else self.llm.provenance

    @cached_property
    def labeller(self) -> Labeller:
        return make_labeller(self.settings.labels, self.settings.llm.device)

    @cached_property
    def helpers(self) -> Helpers:
        actions = self.settings.actions
        names = actions.escalate_to, actions.retrieve_from
        stronger, retriever = (name and self.functions.get(name, name) for name in names)
        return Helpers.of(
            stronger, actions.escalate_url, retriever, actions.timeout, self.settings.llm
        )

    def load_probe(self, path: Path) -> Probe:
        """Open a checkpoint with the user's own head and poolings that the settings name."""
        head = self.training.probe.parts.head
        return Probe.load(path, self.settings.poolings | ({head.name: head} if head else {}))
