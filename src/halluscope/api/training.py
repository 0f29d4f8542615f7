"""The data module and the callbacks, for a `Trainer` of the user's own."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from lightning import Callback, LightningModule, Trainer

from halluscope.api.arguments import quiet_call
from halluscope.api.arrays import Features, contents_of, extract
from halluscope.api.model import Model
from halluscope.api.result import Result, stored_result
from halluscope.api.rows import Data
from halluscope.api.running import RUN_PLACES, configured
from halluscope.api.tables import tables_of
from halluscope.calls import public
from halluscope.custom import Parts
from halluscope.errors import HalluscopeError
from halluscope.features.data import FeatureData
from halluscope.features.names import custom_poolings
from halluscope.live.detector import provenance_of
from halluscope.models.loading import precision_as_trained
from halluscope.models.quiet import quietly
from halluscope.pipeline.stages.fit import origin_after, usual_distance
from halluscope.pipeline.verbs import test_verb
from halluscope.probes.parts import POOLING
from halluscope.probes.probe import Probe


class FeatureDataModule(FeatureData):
    """The `LightningDataModule` that gives a `Probe` its batches.

    It divides the rows as `fit` does, and tests on those that `evaluate` would. It also records
    the model and the prompt in the probe, so that `load` can run the probe afterwards. For a module
    of your own, a batch has `labels` and, under `columns`, a tensor for each part of a feature.

    Args:
        features: What `extract` gave. Leave it out if the trainer has an `ExtractFeatures`.
        batch_size: Rows in a training step.
    """

    @quiet_call
    def __init__(self, features: Features | None = None, batch_size: int = 128):
        super().__init__(batch_size)
        self.features = features

    @quiet_call
    def setup(self, stage: str) -> None:
        """Divide the rows for one of Lightning's stages."""
        if self.features is None:
            callbacks = self.trainer.callbacks if self.trainer else ()  # type: ignore[attr-defined]
            if any(isinstance(callback, ExtractFeatures) for callback in callbacks):
                return
            raise HalluscopeError("Give FeatureDataModule `features`, or use an ExtractFeatures.")
        probe = self._probe
        trained = probe if hasattr(probe, "bank") else None
        self._dataset, table = tables_of(self.features, trained, stage)
        self.use(table)
        if probe and stage == "fit":
            made, before = contents_of(self.features)[1], trained.origin if trained else None
            probe.origin = origin_after(
                before, self._dataset, made.provenance, table.prefixes, made.supplied
            )
            probe.parts = probe.parts.trained_with(POOLING, made.poolings.values())
            probe.policy = None

    def teardown(self, stage: str) -> None:
        """Record in a fitted probe how far from its training rows a row usually lies."""
        if (probe := self._probe) and stage == "fit":
            # Lightning has moved the probe to the CPU, and this module may hold rows on a GPU.
            distance = usual_distance(probe, self._dataset, FeatureData().use(self.table))
            probe.origin = replace(probe.origin, usual_distance=distance)

    @property
    def _probe(self) -> Probe | None:
        module = self.trainer and self.trainer.lightning_module
        return module if isinstance(module, Probe) else None


class ExtractFeatures(Callback):
    """Runs the frozen model when the trainer first starts, and fills its `FeatureDataModule`.

    The arguments are those of `extract`. Without `features`, a trained probe's own are read.
    """

    features: Features | None = None
    """What it has extracted."""

    def __init__(
        self,
        data: Data,
        model: Model,
        features: str | Sequence[str] | None = None,
        *,
        poolings: Parts | None = None,
        prefixes: Sequence[int] = (),
        progress: bool = False,
    ):
        self._data, self._model, self._names, self._poolings = data, model, features, poolings
        self._options: dict[str, Any] = {"prefixes": prefixes, "progress": progress}

    def setup(self, trainer: Trainer, pl_module: LightningModule, stage: str) -> None:
        """Extract, unless an earlier stage has."""
        if not isinstance(data := getattr(trainer, "datamodule", None), FeatureDataModule):
            raise HalluscopeError("ExtractFeatures needs `datamodule=FeatureDataModule()`.")
        if self.features is None:
            names, poolings = self._names, self._poolings
            if names is None and isinstance(pl_module, Probe) and hasattr(pl_module, "bank"):
                names, own = pl_module.features, pl_module.parts.poolings
                poolings = poolings or {
                    name: own[name] for name in own.keys() & custom_poolings(names)
                }
            self.features = extract(
                self._data, self._model, names, poolings=poolings, **self._options
            )
        data.features = self.features
        data.setup(stage)


class GuardEvaluation(Callback):
    """At the end of `Trainer.test` on a guard, answers rows with the guard and without it.

    The paired result goes to the trainer's loggers. It runs in one process.

    Args:
        data: Rows with a `reference`, which the guard was not made from.
        model: The guard's model, named or loaded. The prompt and decoding are the guard's.
        overrides: Settings of the `guard` recipe by their dotted names, as for `run`.
    """

    result: Result | None = None
    """As `halluscope test` would store it, once the test has ended."""

    def __init__(self, data: Data, model: Model, *, overrides: Mapping[str, Any] | None = None):
        self._data, self._model, self._overrides = data, model, overrides or {}

    @public(RUN_PLACES)
    @quietly()
    def on_test_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        """Run both arms, and compare them."""
        if not (isinstance(pl_module, Probe) and pl_module.policy):
            raise HalluscopeError("GuardEvaluation needs a guard, such as Probe.load('guard').")
        made = provenance_of(pl_module)
        with TemporaryDirectory() as folder:
            pl_module.save(path := Path(folder, "guard.ckpt"))
            settings = {"prompt": asdict(made.prompt), "generation": asdict(made.generation)}
            precision = precision_as_trained(made.model)
            overrides = {
                **settings,
                **{f"llm.{name}": own for name, own in precision.items()},
                **self._overrides,
                "ckpt_path": path,
            }
            short = {"data": self._data, "model": self._model, "out": Path(folder, "run")}
            config = configured("guard", short, overrides, verb="test")
            config.config_init.trainer.logger = trainer.loggers or False
            self.result = stored_result(test_verb(config), config.out)
