"""Everything about a run besides Lightning's own `model`, `data` and `trainer`."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields, is_dataclass
from pathlib import Path
from typing import Any, Literal, TypeVar

from halluscope.calls import flag
from halluscope.custom import Custom, by_name
from halluscope.data.sources import ExampleSettings
from halluscope.data.splits import SplitSettings
from halluscope.engine.sampling import GenerationSettings
from halluscope.errors import HalluscopeError
from halluscope.evaluation.risk_bound import RiskBoundSettings
from halluscope.evaluation.verdict import BASELINE_TITLES
from halluscope.features.names import FeatureSettings, named_poolings
from halluscope.guard.settings import ActionSettings, SteeringSettings
from halluscope.labels.settings import LabelSettings
from halluscope.models.prompts import PromptFormat
from halluscope.models.settings import ModelSettings

ModelBaseline = Literal["sample_agreement", "self_check", "entailment"]


@dataclass(frozen=True)
class EvaluationSettings:
    """What `test` measures besides the test split."""

    folds: int | None = None
    """Add grouped cross-validation, with every choice made inside the folds. Also --folds."""
    seeds: int = 1
    """Draw the splits and train this many times, and report the spread.
    The first seed's probe is the one kept."""
    baselines: tuple[ModelBaseline | Custom, ...] = ()
    """Baselines that run a model, where `entailment` runs that of `labels.entailment.model`, and
    functions of your own from a row to a number, by `class_path`."""
    samples: int = 5
    """Sampled answers a row for `sample_agreement`."""
    leave_out_categories: bool = False
    """Cross-validate with each category as a fold, to see how the probe does on new kinds."""

    def __post_init__(self) -> None:
        if self.seeds < 1 or self.samples < 1:
            raise HalluscopeError("evaluation.seeds and evaluation.samples must be at least 1.")
        if self.folds is not None and self.folds < 2:
            raise HalluscopeError(
                f"{flag('folds')} is {self.folds}. Give 2 or more, or leave it out.",
                setting="folds",
            )
        if self.folds and self.leave_out_categories:
            raise HalluscopeError(
                f"Give {flag('folds')} or {flag('evaluation.leave_out_categories')}, not both.",
                setting="folds",
            )
        for name in self.custom_baselines:
            if name in ("probe", *BASELINE_TITLES):
                raise HalluscopeError(f"One of our own figures is called {name}. Rename yours.")

    @property
    def model_baselines(self) -> list[ModelBaseline]:
        return [name for name in self.baselines if not isinstance(name, Custom)]

    @property
    def custom_baselines(self) -> dict[str, Custom]:
        return by_name([part for part in self.baselines if isinstance(part, Custom)])

    @property
    def trains_again(self) -> bool:
        return bool(self.folds or self.seeds > 1 or self.leave_out_categories)


@dataclass(frozen=True)
class StartSettings:
    """Start from a trained probe instead of from nothing."""

    checkpoint: str | None = None
    """A probe.ckpt or guard.ckpt. Its feature replaces the candidates."""
    mode: Literal["keep", "recalibrate", "refit"] = "recalibrate"
    """Use it as it is, fit its probabilities to these rows, or also train its weights on them."""

    @property
    def trains(self) -> bool:
        return self.checkpoint is None or self.mode == "refit"


@dataclass(frozen=True)
class RunSettings:
    """The pipeline's settings."""

    out: str | None = None
    """The run folder. By default runs/RECIPE."""
    batch_tokens: int | None = None
    """The most tokens that the frozen model runs at once. By default it suits the device."""
    check_language: bool = False
    """Stop after a few answers if most are loops, echoes or in the wrong script."""
    check_cut_off: bool = True
    """Stop after a few answers if the token limit cuts most of them off."""
    allow_other_model: bool = False
    """Let --ckpt_path be a probe that was trained on another model of the same shape."""
    relabel: bool = False
    """Label the answers again by the present rules. It is not kept in the run's config."""
    examples: ExampleSettings = field(default_factory=ExampleSettings)
    llm: ModelSettings = field(default_factory=ModelSettings)
    prompt: PromptFormat = field(default_factory=PromptFormat)
    generation: GenerationSettings = field(default_factory=GenerationSettings)
    labels: LabelSettings = field(default_factory=LabelSettings)
    features: FeatureSettings = field(default_factory=FeatureSettings)
    split: SplitSettings = field(default_factory=SplitSettings)
    evaluation: EvaluationSettings = field(default_factory=EvaluationSettings)
    start: StartSettings = field(default_factory=StartSettings)
    risk_bound: RiskBoundSettings = field(default_factory=RiskBoundSettings)
    steering: SteeringSettings = field(default_factory=SteeringSettings)
    actions: ActionSettings = field(default_factory=ActionSettings)

    def __post_init__(self) -> None:
        steering, evaluation = self.steering, self.evaluation
        projects = steering.gate == "projection"
        if self.features.file and (evaluation.model_baselines or self.makes_guard or projects):
            raise HalluscopeError(
                "A guard and evaluation.baselines run the model, and with features.file there is "
                "none. Leave out one of the two."
            )
        if (self.start.checkpoint or projects) and evaluation.trains_again:
            raise HalluscopeError(
                f"{flag('folds')} and evaluation.seeds train probes from nothing, so they say "
                "nothing of start.checkpoint or a projection. Leave them out.",
                setting="folds",
            )
        if self.start.checkpoint and projects:
            raise HalluscopeError(
                f"Give start.checkpoint or {flag('steering.gate', 'projection')}, not both.",
                setting="steering.gate",
            )
        if self.risk_bound.tolerance is not None and not self.split.calibration:
            raise HalluscopeError(
                "A risk bound needs rows that nothing else has used. Add "
                f"{flag('split.calibration', '0.25')}.",
                setting="split.calibration",
            )
        if self.risk_bound.tolerance is not None and (
            self.labels.abstained_is_correct or not self.split.grouped
        ):
            raise HalluscopeError(
                "A risk bound would be false with labels.abstained_is_correct, which counts "
                f"silence as answers, or with {flag('split.grouped', 'false')}, which leaks rows. "
                "Leave it out.",
                setting="split.grouped",
            )
        if self.actions.names and (self.risk_bound.tolerance is not None or projects):
            raise HalluscopeError(
                "A guard with actions takes neither a risk bound nor "
                f"{flag('steering.gate', 'projection')}. Leave out one of the two.",
                setting="steering.gate",
            )
        if self.makes_guard:
            self.check_fair_to_steering()
        if (self.features.file or "").endswith(".npy") and self.examples.limit:
            raise HalluscopeError(
                f"A .npy file is matched to the rows by order, so {flag('limit')} cannot sample "
                "them. Leave it out, or save a .npz with an `ids` array.",
                setting="limit",
            )
        if self.labels.corrections and not Path(self.labels.corrections).is_file():
            raise HalluscopeError(
                f"There is no file {self.labels.corrections} of corrections. Write one with "
                "`halluscope label --review`, or clear it with "
                f"{flag('labels.corrections', 'null')}.",
                setting="labels.corrections",
            )

    @property
    def poolings(self) -> dict[str, Custom]:
        return named_poolings(self.features.poolings)

    @property
    def reads_other_columns(self) -> bool:
        """Whether a function of the user's own is given the rows."""
        return isinstance(self.labels.labeller, Custom) or bool(self.evaluation.custom_baselines)

    @property
    def makes_guard(self) -> bool:
        return self.steering.enabled or bool(self.actions.names)

    @property
    def labels_by_rank(self) -> bool:
        """Whether a row's label depends on the other rows."""
        return self.labels.labeller == "similarity" and bool(self.labels.similarity.quantile)

    @property
    def needs_unseen_rows(self) -> bool:
        """Whether a starting probe gets new probabilities or a bound, which its own rows spoil."""
        is_refitted = self.start.mode != "keep" or self.risk_bound.tolerance is not None
        return self.start.checkpoint is not None and is_refitted

    def check_fair_to_steering(self) -> None:
        if self.labels_by_rank or self.labels.abstained_is_correct:
            raise HalluscopeError(
                "Steering cannot be judged by labels.similarity.quantile, whose thresholds move, "
                "or with labels.abstained_is_correct, which rewards silence. Leave that out."
            )


Settings = TypeVar("Settings")


def settings_of(kind: type[Settings], given: Mapping[str, Any], argument: str) -> Settings:
    """Build one of a recipe's sections, from a dict whose every key must be one of its settings."""
    known = {item.name: item.type for item in fields(kind)}  # type: ignore[arg-type]
    values = dict(given)
    for name, value in given.items():
        if name not in known:
            raise HalluscopeError(f"{argument} takes no {name!r}. It takes: {', '.join(known)}.")
        if isinstance(inner := known[name], type) and is_dataclass(inner):
            values[name] = settings_of(inner, value, f"`{name}`")
    return kind(**values)
