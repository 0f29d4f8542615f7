"""LightningCLI, extended by the pipeline's settings."""

import argparse
from collections.abc import Mapping, Sequence
from dataclasses import fields, replace
from functools import cached_property
from inspect import signature
from pathlib import Path
from textwrap import shorten
from typing import Any

import jsonargparse
import yaml
from lightning import Callback, Trainer
from lightning.pytorch.callbacks import ModelCheckpoint, ProgressBar
from lightning.pytorch.cli import LightningArgumentParser, LightningCLI
from lightning.pytorch.loggers import TensorBoardLogger
from lightning.pytorch.strategies import ParallelStrategy
from lightning.pytorch.utilities.exceptions import MisconfigurationException

from halluscope.custom import Custom
from halluscope.data.sources import BUILT_IN
from halluscope.errors import HalluscopeError, briefly
from halluscope.features.data import FeatureData, FeatureTable
from halluscope.pipeline.config.aliases import current_flag, with_current_names
from halluscope.pipeline.config.consent import require_consent, without_flag
from halluscope.pipeline.config.given import PART_SETTINGS, Given
from halluscope.pipeline.config.recipe_faults import check_recipe, too_deep
from halluscope.pipeline.config.recipes import run_folder_of
from halluscope.pipeline.config.settings import RunSettings
from halluscope.probes.probe import Probe
from halluscope.storage import digest

TRAINER_DEFAULTS = {
    "devices": 1,
    "max_epochs": 100,
    "num_sanity_val_steps": 0,
    "log_every_n_steps": 1,
    "enable_checkpointing": False,
    "enable_model_summary": False,
    "enable_progress_bar": False,
}
# The trainer's settings that change what is learnt. The rest concern where and how visibly.
LEARNING_SETTINGS = (
    *("fast_dev_run", "overfit_batches", "limit_train_batches", "limit_val_batches"),
    *("max_epochs", "min_epochs", "max_steps", "min_steps", "max_time"),
    *("precision", "accumulate_grad_batches", "gradient_clip_val", "gradient_clip_algorithm"),
    *("val_check_interval", "check_val_every_n_epoch"),
)
# The `model` settings that can change for a probe that is trained already.
FITTING_SETTINGS = ("lr", "weight_decay", "pos_weight", "patience", "calibrate", "threshold")
# The parser quotes a wrong value in full, however long it is.
MAX_MESSAGE = 1000
TRIAL_FLAGS = {"fast_dev_run": False, "overfit_batches": 0.0}
BATCH_LIMITS = tuple(f"limit_{loop}_batches" for loop in ("train", "val", "test", "predict"))
# Stored as absolute paths where they exist, so that the config works from any folder.
PATH_SETTINGS = (
    "examples.source",
    "examples.images",
    "examples.requests",
    "examples.public",
    "features.file",
    "labels.corrections",
    "labels.similarity.encoder",
    "llm.name",
    "labels.entailment.model",
    "start.checkpoint",
    "steering.vectors.elicitation",
    "steering.vectors.file",
    "actions.escalate_to",
    "actions.retrieve_from",
)

_load_yaml = jsonargparse.get_loader("yaml")
jsonargparse.set_loader(
    "halluscope", lambda text: with_current_names(_load_yaml(text)), (yaml.YAMLError,)
)


class _RunLogger(TensorBoardLogger):
    """A run's test has a trainer of its own, whose epoch 0 would wipe the chart of epochs."""

    def log_metrics(self, metrics: Mapping[str, float], step: int | None = None) -> None:
        if any(name.startswith("test_") for name in metrics):
            metrics = {name: value for name, value in metrics.items() if name != "epoch"}
        super().log_metrics(metrics, step)


class Config(LightningCLI):
    """A command's settings. With one of Lightning's verbs, it takes that verb's options too."""

    settings: RunSettings
    seed: int
    out: Path
    command: str | None = None
    """As it was typed, unless the run was started from Python."""

    def __init__(
        self, arguments: Sequence[str], verb: str | None = None, given: Given | None = None
    ):
        self._verb, self.given = verb, given or Given()
        self._verb_options: list[str] = []
        arguments, self._is_trusted = without_flag(arguments)
        super().__init__(
            Probe,
            FeatureData,
            args=list(map(current_flag, arguments)),
            run=False,
            save_config_callback=None,
            trainer_defaults=TRAINER_DEFAULTS,
            seed_everything_default=0,
            auto_configure_optimizers=False,
            load_from_checkpoint_support=False,
            parser_kwargs={
                "prog": f"halluscope {verb or 'run'}",
                "epilog": "--trust true consents to the code and endpoints that a file names.",
                "exit_on_error": False,
                "allow_abbrev": False,
                "parser_mode": "halluscope",
            },
        )

    def add_arguments_to_parser(self, parser: LightningArgumentParser) -> None:
        parser.add_class_arguments(RunSettings, as_group=False, instantiate=False)
        if self._verb:
            skipped: set[str | int] = {*self.subcommands()[self._verb]}
            self._verb_options = parser.add_method_arguments(Trainer, self._verb, skip=skipped)

    def parse_arguments(self, parser: LightningArgumentParser, args: Any) -> None:
        for name, _, path in (argument.partition("=") for argument in args):
            if name == "--config":
                check_recipe(Path(path), set(parser.groups or ()))
        try:
            require_consent(args, self._is_trusted)
            self.config = parser.parse_args(args)
        except argparse.ArgumentError as error:
            raise _mistake(error) from error
        except RecursionError:
            raise too_deep("A setting") from None

    def before_instantiate_classes(self) -> None:
        config = self.config
        for name in PATH_SETTINGS:
            if name == "actions.escalate_to" and config.get("actions.escalate_url"):
                continue  # An endpoint knows its model by the name as typed.
            if (value := config.get(name)) not in (None, "", *BUILT_IN):
                path = Path(value).expanduser()
                config[name] = str(path.resolve()) if path.exists() else value
        for name in PART_SETTINGS:
            config[name] = self.given.in_place_of(config[name])
        self.recipes = [Path(recipe.absolute) for recipe in config.config or () if recipe]
        if config.out is None:
            recipe = self.recipes[-1] if self.recipes else Path("run")
            config.out = run_folder_of(recipe) or Path("runs") / recipe.stem
        self.out = Path(config.out).expanduser().resolve()
        config.out = str(self.out)

    def instantiate_classes(self) -> None:
        try:
            super().instantiate_classes()
        except (ValueError, MisconfigurationException) as error:
            raise _mistake(error) from error
        self.settings = RunSettings(
            **{f.name: self.config_init[f.name] for f in fields(RunSettings)}
        )
        if self.given.rows is not None:
            examples = replace(self.settings.examples, source=self.given.rows)
            self.settings = replace(self.settings, examples=examples)
        self.seed = int(self.config.seed_everything)
        if self.trainer.precision not in ("32-true", "16-mixed", "bf16-mixed"):
            raise HalluscopeError(
                f"A probe's weights are float32, so trainer.precision cannot be "
                f"{self.trainer.precision}. The frozen model's is set by --llm.dtype."
            )
        llm = self.settings.llm
        if self.given.model and (self.trainer.world_size > 1 or llm.backend == "vllm"):
            raise HalluscopeError(
                "Several ranks and vLLM load a model themselves. Give its id or folder as `model`."
            )
        if self.trainer.world_size > 1 and llm.backend == "vllm":
            raise HalluscopeError(
                "vLLM spreads the work over devices itself. Leave the trainer one device, and set "
                "llm.vllm.data_parallel_size or llm.vllm.tensor_parallel_size."
            )
        if self.trainer.world_size > 1 and (llm.device_map or ":" in llm.device):
            raise HalluscopeError(
                "llm.device_map or a numbered llm.device places one model, and several ranks have "
                "a copy each on their own device. Use one or the other."
            )

    def instantiate_trainer(self, *more: Callback, **settings: Any) -> Trainer:
        """As configured, with `more` callbacks and other `settings`."""
        configured = dict(self.config_init.trainer.items())
        if hasattr(self, "trainer") and not isinstance(configured["strategy"], str):
            # A strategy object serves one trainer only.
            configured["strategy"] = self.parser.instantiate(self.config).trainer.strategy
        # The data module divides each batch among the ranks itself.
        configured |= settings | {"use_distributed_sampler": False}
        theirs = configured["callbacks"] or []
        configured["callbacks"] = [*(theirs if isinstance(theirs, list) else [theirs]), *more]
        needed = {"enable_checkpointing": ModelCheckpoint, "enable_progress_bar": ProgressBar}
        for switch, kind in needed.items():
            if any(isinstance(callback, kind) for callback in configured["callbacks"]):
                configured[switch] = True
        return Trainer(**configured)

    def writing_to(self, folder: Path, tensorboard: bool = True) -> dict[str, Any]:
        """The settings of a trainer that writes in `folder`, unless the user has chosen a place."""
        logger, root = (self.config_init.trainer[name] for name in ("logger", "default_root_dir"))
        if logger in (None, True):
            options: dict[str, Any] = {"version": "", "default_hp_metric": False}
            logger = tensorboard and _RunLogger(folder, "tensorboard", **options)
        return {"logger": logger, "default_root_dir": root or folder}

    @property
    def alone(self) -> dict[str, Any]:
        """The settings of a trainer that this process runs without the other ranks."""
        if not isinstance(self.trainer.strategy, ParallelStrategy):
            return {}
        device = self.trainer.strategy.parallel_devices[0]  # type: ignore[index]
        devices = 1 if device.type == "cpu" else [device.index]
        return {"strategy": "auto", "devices": devices, "num_nodes": 1}

    def new_probe(self) -> Probe:
        return Probe(**self.config.model.as_dict())

    def load_probe(self, path: Path) -> Probe:
        """With the head and the poolings of the user's own that these settings name."""
        head = self.config.model.head
        parts = self.settings.poolings | ({head.name: head} if isinstance(head, Custom) else {})
        return Probe.load(path, parts)

    def load_start(self, path: Path) -> Probe:
        """Open a probe to go on from. It keeps its head, and takes the other `model` settings."""
        probe = self.load_probe(path).select()
        probe.hparams.update({name: self.config.model[name] for name in FITTING_SETTINGS})
        return probe

    def loaders(self, table: FeatureTable | None = None) -> FeatureData:
        data = FeatureData(**self.config.data.as_dict())
        return data.use(table) if table else data

    def training_key(self, instead: Mapping[str, Any] | None = None) -> str:
        """Digests the settings that change what is learnt, with some of the trainer's replaced."""
        trainer = {**self.config.trainer.as_dict(), **(instead or {})}
        # As in `settings_digest`, a default is left out, so that a new setting changes no key.
        defaults = signature(Probe).parameters
        model = {k: v for k, v in self.config.model.as_dict().items() if v != defaults[k].default}
        learning = {name: trainer[name] for name in LEARNING_SETTINGS}
        return digest(model, self.config.data.batch_size, learning)

    def trial_flags(self, trained_with: str | None) -> dict[str, Any]:
        """The flags that make this command a trial, each with the value that it has otherwise.

        A limit on batches can also be meant, so it is a trial only where it would replace a probe.
        `trained_with` is the config.yaml of that probe.
        """
        usual: dict[str, Any] = dict(TRIAL_FLAGS)
        if trained_with:
            stored = _load_yaml(trained_with).get("trainer", {})
            usual = {name: stored.get(name) for name in (*TRIAL_FLAGS, *BATCH_LIMITS)}
        given = self.config.trainer
        return {
            name: value
            for name, value in usual.items()
            if given[name] not in (value, TRIAL_FLAGS.get(name))
        }

    @cached_property
    def text(self) -> str:
        """config.yaml: every setting, valid for each verb.

        `out` is left to mean the file's own folder.
        """
        config = self.config.clone()
        config.out, config.relabel = None, False
        for name in self._verb_options:
            config.pop(name, None)
        # A null may be a choice, where the default is something else.
        return self.parser.dump(config, format="yaml", skip_unset=False, skip_validation=True)

    @property
    def input_paths(self) -> list[Path]:
        """The files and folders that the settings name. A run's own config.yaml is not one."""
        named = (self.config.get(name) for name in PATH_SETTINGS)
        recipes = [path for path in self.recipes if run_folder_of(path.resolve()) != self.out]
        return [*map(Path, filter(None, named)), *recipes]


def _mistake(error: Exception) -> HalluscopeError:
    text = str(error).replace(str(Custom), "your own as {class_path, init_args, name}")
    message = shorten(briefly(text), MAX_MESSAGE, placeholder=" …")
    return HalluscopeError(f"{message} `halluscope fit --help` lists every setting.")
