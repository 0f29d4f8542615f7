"""LightningCLI, extended by the pipeline's settings."""

import argparse
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from inspect import signature
from itertools import groupby
from os import PathLike, fspath
from pathlib import Path
from textwrap import shorten
from typing import Any

import jsonargparse
import yaml
from lightning import Trainer
from lightning.pytorch.cli import LightningArgumentParser, LightningCLI
from lightning.pytorch.strategies import ParallelStrategy
from lightning.pytorch.utilities import LightningEnum
from lightning.pytorch.utilities.exceptions import MisconfigurationException

from halluscope.calls import flag
from halluscope.custom import Custom, by_name
from halluscope.data.files.memory import GivenRows
from halluscope.data.sources import BUILT_IN
from halluscope.errors import HalluscopeError, briefly
from halluscope.migrations.run_folder import upgrade_config
from halluscope.models.frozen import FrozenModel
from halluscope.pipeline.config.consent import require_consent, without_flag
from halluscope.pipeline.config.recipes import (
    SHORT_OPTIONS,
    check_recipe,
    find_recipe,
    run_folder_of,
    too_deep,
)
from halluscope.pipeline.config.settings import RunSettings
from halluscope.pipeline.context import TRAINER_DEFAULTS, Context, Training
from halluscope.pipeline.llm import LLM, LanguageModel, for_run
from halluscope.probes.data.frames import source_of
from halluscope.probes.data.module import FeatureDataModule
from halluscope.probes.probe import Probe
from halluscope.storage import digest

# The trainer's settings that change what is learnt. The rest concern where and how visibly.
LEARNING_SETTINGS = (
    *("fast_dev_run", "overfit_batches", "limit_train_batches", "limit_val_batches"),
    *("max_epochs", "min_epochs", "max_steps", "min_steps", "max_time"),
    *("precision", "accumulate_grad_batches", "gradient_clip_val", "gradient_clip_algorithm"),
    *("val_check_interval", "check_val_every_n_epoch"),
)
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
    "examples.documents",
    "features.file",
    "features.verifier",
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

OPTIMIZER_SETTINGS = ("optimizer", "lr_scheduler")

_load_yaml = jsonargparse.get_loader("yaml")
jsonargparse.set_loader(
    "halluscope", lambda text: upgrade_config(text, _load_yaml(text)), (yaml.YAMLError,)
)


@dataclass
class Given:
    """What a caller in Python gives a run, and no recipe could hold."""

    rows: GivenRows | None = None
    model: FrozenModel | None = None
    functions: dict[str, Callable[..., Any]] = field(default_factory=dict)


class Config(LightningCLI):
    """A command's settings. A subclass with a method for one of Lightning's verbs also runs it."""

    values: Any
    """Every setting as it was parsed, whatever the verb."""
    settings: RunSettings
    training: Training
    seed: int
    out: Path
    command: str | None = None
    """As it was typed, unless the run was started from Python."""

    def __init__(
        self,
        arguments: Sequence[str | Mapping[str, Any]],
        verb: str | None = None,
        given: Given | None = None,
    ):
        """`arguments` has flags, and mappings of values by dotted name. Later ones win."""
        self._verb, self.given = verb, given or Given()
        parser = {
            "prog": "halluscope" if verb else "halluscope run",
            "epilog": "--trust true consents to the code and endpoints that a file names.",
            "exit_on_error": False,
            "allow_abbrev": False,
            "parser_mode": "halluscope",
        }
        super().__init__(
            Probe,
            FeatureDataModule,
            args=list(arguments),  # type: ignore[arg-type]
            run=verb is not None,
            save_config_callback=None,
            trainer_defaults=TRAINER_DEFAULTS,
            seed_everything_default=0,
            # A probe has no weights until it knows its features, so it builds the optimiser itself.
            auto_configure_optimizers=False,
            load_from_checkpoint_support=False,
            parser_kwargs=parser | ({verb: dict(parser)} if verb else {}),
        )

    @classmethod
    def from_python(
        cls,
        recipe: str | Path,
        short: Mapping[str, Any],
        overrides: Mapping[str, Any],
        tokenizer: Any = None,
    ) -> "Config":
        """Build it from the arguments of `run`. Rows, a model and functions may be in memory."""
        given, short, model = Given(), dict(short), short["model"]
        if tokenizer is not None and isinstance(model, LLM | str | Path | None):
            raise HalluscopeError("`tokenizer` goes with a loaded `model`. Give both, or neither.")
        if not isinstance(model, str | Path | None):
            given.model, changes = for_run(
                model if isinstance(model, LLM) else LLM(model, tokenizer)
            )
            short["model"], overrides = None, changes | dict(overrides)
        if short["data"] is not None:
            short["data"] = source = source_of(short["data"])
            if isinstance(source, GivenRows):
                given.rows, overrides = source, {"examples.reader": None, **overrides}
        for option in ("escalate_to", "retrieve_from"):
            if callable(function := short.get(option)):
                # The name changes with the code, so that no answer of an earlier version is reused.
                short[option] = f"{(part := Custom.of(function)).name}-{part.fingerprint}"
                given.functions[short[option]] = function
        named = {
            name: list(by_name(parts).values())
            for name in ("features.poolings", "evaluation.baselines")
            if isinstance(parts := overrides.get(name), Mapping)
        }
        values = {SHORT_OPTIONS[name]: value for name, value in short.items() if value is not None}
        return cls(
            [
                f"--config={find_recipe(recipe)}",
                _parseable(values),
                _parseable({**overrides, **named}),
            ],
            None,
            given,
        )

    def subcommands(self) -> dict[str, set[str]]:  # type: ignore[override]
        """Offer the command's own verb alone, since each takes long to build a parser for."""
        return {
            verb: skipped for verb, skipped in super().subcommands().items() if verb == self._verb
        }

    def add_arguments_to_parser(self, parser: LightningArgumentParser) -> None:
        parser.add_class_arguments(RunSettings, as_group=False, instantiate=False)
        parser.add_optimizer_args()
        parser.add_lr_scheduler_args()

    def parse_arguments(self, parser: LightningArgumentParser, args: Any) -> None:
        sections = set(self._parser(self._verb).groups or ()) - set(OPTIMIZER_SETTINGS)
        sources, is_trusted = _grouped(args)
        try:
            named = [pair for source in sources for pair in _pairs(source)]
            for path in (value for name, value in named if name == "config"):
                check_recipe(Path(path), sections)
            require_consent(named, is_trusted)
            self.config = parser.parse_args([self._verb, *sources[0]] if self._verb else sources[0])
            for source in filter(None, sources[1:]):
                parse: Any = (
                    parser.parse_object if isinstance(source, Mapping) else parser.parse_args
                )
                self.config = parse(source, self.config)
        except argparse.ArgumentError as error:
            raise _mistake(error) from error
        except RecursionError:
            raise too_deep("A setting") from None
        self.values = self.config[self._verb] if self._verb else self.config

    def _parse_ckpt_path(self) -> None:
        """Take no setting from a checkpoint. The parser would import any class that it names."""

    def before_instantiate_classes(self) -> None:
        config = self.values
        for name in PATH_SETTINGS:
            if name == "actions.escalate_to" and config.get("actions.escalate_url"):
                continue  # An endpoint knows its model by the name as typed.
            if (value := config.get(name)) not in (None, "", *BUILT_IN):
                path = Path(value).expanduser()
                config[name] = str(path.resolve()) if path.exists() else value
        # Some defaults, such as Timer's interval, are enums, and config.yaml has their texts.
        callbacks = config.trainer.callbacks or []
        for callback in callbacks if isinstance(callbacks, list) else [callbacks]:
            for name, value in callback.items():
                callback[name] = value.value if isinstance(value, LightningEnum) else value
        if config.model.head == "linear" and config.model.widths:
            config.model.head = "mlp"
        if config.data.features is not None:
            raise HalluscopeError(
                f"A run extracts its own features. To import some, use {flag('features.file')}.",
                setting="features.file",
            )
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
            **{f.name: self._get(self.config_init, f.name) for f in fields(RunSettings)}
        )
        if self.given.rows is not None:
            examples = replace(self.settings.examples, source=self.given.rows)
            self.settings = replace(self.settings, examples=examples)
        self.seed = int(self.values.seed_everything)
        if self.trainer.precision not in ("32-true", "16-mixed", "bf16-mixed"):
            raise HalluscopeError(
                "A probe's weights are float32, so trainer.precision cannot be "
                f"{self.trainer.precision}. The frozen model's is set by {flag('llm.dtype')}.",
                setting="llm.dtype",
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

    def instantiate_trainer(self, **kwargs: Any) -> Trainer:
        values = self.values.as_dict()
        # As config.yaml has them, where a default of 0 has become 0.0, so that keys stay the same.
        self.model.optimizers_from = {
            name: _load_yaml(self.text)[name] for name in OPTIMIZER_SETTINGS if values.get(name)
        }
        settings = dict(self._get(self.config_init, "trainer").items())
        training = Training(self.model, values["data"], settings)
        trainer, alone = training.new_trainer(**kwargs), {}
        if isinstance(trainer.strategy, ParallelStrategy):
            device = trainer.strategy.parallel_devices[0]  # type: ignore[index]
            devices = 1 if device.type == "cpu" else [device.index]
            alone = {"strategy": "auto", "devices": devices, "num_nodes": 1}
        self.training = replace(training, alone=alone)
        return trainer

    def context(self, record: dict[str, Any] | None = None, **fields: Any) -> Context:
        """Return what the stages need. `record` is what a run folder knows of the model."""
        llm, training = (
            LanguageModel(self.settings, record, self.given.model),
            replace(self.training, key=self.training_key()),
        )
        return Context(
            llm=llm, seed=self.seed, training=training, functions=self.given.functions, **fields
        )

    def training_key(self, instead: Mapping[str, Any] | None = None) -> str:
        """Digest the settings that change what is learnt, with some of the trainer's replaced."""
        trainer = {**self.values.trainer.as_dict(), **(instead or {})}
        # As in `settings_digest`, a default is left out, so that a new setting changes no key.
        defaults = signature(Probe).parameters
        model = {k: v for k, v in self.values.model.as_dict().items() if v != defaults[k].default}
        if model.get("head") == "mlp" and model.get("widths"):
            del model["head"]  # The widths say it all.
        learning = {name: trainer[name] for name in LEARNING_SETTINGS}
        return digest(model | self.model.optimizers_from, self.values.data.batch_size, learning)

    def trial_flags(self, trained_with: str | None) -> dict[str, Any]:
        """Return the flags that make this command a trial, each with the value that it has usually.

        A limit on batches can also be meant, so it is a trial only where it would replace a probe.
        `trained_with` is the config.yaml of that probe.
        """
        usual: dict[str, Any] = dict(TRIAL_FLAGS)
        if trained_with:
            stored = _load_yaml(trained_with).get("trainer", {})
            usual = {name: stored.get(name) for name in (*TRIAL_FLAGS, *BATCH_LIMITS)}
        given = self.values.trainer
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
        config = self.values.clone()
        config.out, config.relabel = None, False
        if verb := self._verb:
            # Such as ckpt_path, which belongs to one call and which `run` does not take.
            for name in (
                signature(getattr(Trainer, verb)).parameters.keys() - self.subcommands()[verb]
            ):
                config.pop(name, None)
        # A null may be a choice, where the default is something else.
        return self._parser(self._verb).dump(
            config, format="yaml", skip_unset=False, skip_validation=True
        )

    @property
    def input_paths(self) -> list[Path]:
        """The files and folders that the settings name. A run's own config.yaml is not one."""
        named = (self.values.get(name) for name in PATH_SETTINGS)
        recipes = [path for path in self.recipes if run_folder_of(path.resolve()) != self.out]
        return [*map(Path, filter(None, named)), *recipes]


def _mistake(error: Exception) -> HalluscopeError:
    text = str(error).replace(str(Custom), "your own as {class_path, init_args, name}")
    message = shorten(briefly(text), MAX_MESSAGE, placeholder=" …")
    return HalluscopeError(f"{message} `halluscope fit --help` lists every setting.")


def _grouped(arguments: Sequence[Any]) -> tuple[list[Any], bool]:
    """Join neighbouring flags into lists, and take out `trust`, which no file can set."""
    sources: list[Any] = []
    is_trusted = False
    for is_flag, group in groupby(arguments or [""], lambda argument: isinstance(argument, str)):
        if is_flag:
            flags, is_given = without_flag(list(group) if arguments else [])
            sources, is_trusted = [*sources, flags], is_trusted or is_given
        for values in () if is_flag else map(dict, group):
            is_trusted = values.pop("trust", False) is True or is_trusted
            sources.append(values)
    return sources, is_trusted


def _pairs(source: Sequence[str] | Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    """Yield each setting's name and value as they were given."""
    if isinstance(source, Mapping):
        yield from source.items()
        return
    for argument, following in zip(source, [*source[1:], ""], strict=False):
        if argument.startswith("-"):
            name, equals, value = argument.lstrip("-").partition("=")
            yield name, value if equals else following


def _parseable(value: Any) -> Any:
    """Turn a value from Python into plain values and the user's own parts."""
    if isinstance(value, Mapping):
        return {name: _parseable(inner) for name, inner in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_parseable, value))
    if isinstance(value, PathLike) or hasattr(value, "tolist"):
        return fspath(value) if isinstance(value, PathLike) else value.tolist()
    if callable(value):
        return Custom.of(value)
    if not isinstance(value, str | int | float | Custom | None):
        raise HalluscopeError(
            f"`overrides` holds a {type(value).__name__}, which no setting takes. Give plain "
            "values, or an object for the trainer as {'class_path': ..., 'init_args': ...}."
        )
    return str(value) if isinstance(value, GivenRows) else value
