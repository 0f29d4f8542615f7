"""`halluscope run`, from Python."""

from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

from halluscope.api.model import LLM, Model, for_run
from halluscope.api.result import Result, stored_result
from halluscope.api.rows import Data, source_of
from halluscope.calls import KEYWORD, OVERRIDE, public
from halluscope.custom import Custom, by_name
from halluscope.data.files.memory import GivenRows
from halluscope.errors import HalluscopeError
from halluscope.models.quiet import quietly
from halluscope.pipeline.config.given import Given
from halluscope.pipeline.config.parser import Config
from halluscope.pipeline.config.recipes import SHORT_OPTIONS, override_arguments, recipe_arguments
from halluscope.pipeline.verbs import complete

RUN_PLACES = {
    "": OVERRIDE,
    **dict.fromkeys((*SHORT_OPTIONS, "trust"), KEYWORD),
    "backend": OVERRIDE.replace("NAME", "llm.backend"),
}


@public(RUN_PLACES)
@quietly()
def run(
    recipe: str | Path,
    *,
    data: Data | None = None,
    model: Model | None = None,
    tokenizer: Any = None,
    limit: int | None = None,
    folds: int | None = None,
    out: str | Path | None = None,
    overrides: Mapping[str, Any] | None = None,
    progress: bool = False,
    actions: str | list[str] | None = None,
    budget: float | None = None,
    escalate_to: str | Path | Callable[[list[dict[str, Any]]], str] | None = None,
    escalate_url: str | None = None,
    retrieve_from: str | Path | Callable[[str], Iterable[str]] | None = None,
    trust: bool = False,
) -> Result:
    """Do every stage that the run folder lacks, and give the content of its metrics.json.

    Args:
        recipe: A shipped name such as `qa`, a YAML file or a run folder.
        data: The rows, in any form that `read` takes. The folder keeps a copy.
        model: A hub id, a folder, a loaded model, or an `LLM`. What an `LLM` sets to other than
            its default goes before the recipe.
        tokenizer: That of a loaded model. By default the one from where the model was loaded.
        limit: Take a seeded sample of this many rows.
        folds: Add grouped cross-validation.
        out: The run folder. By default runs/RECIPE.
        overrides: Settings by their dotted names, as in `{"trainer.max_epochs": 20}`. Where a
            recipe takes a `class_path`, this takes the function or class itself.
        progress: Show progress bars.
        actions: Make a guard of those among these actions that pay. They are named as for `load`.
        budget: The share of questions that it may act on.
        escalate_to: The stronger model, as for `load`.
        escalate_url: The endpoint that has it.
        retrieve_from: Documents or a retriever, as for `load`.
        trust: Consent to the code and the endpoints that the recipe names. Once is enough.
    """
    short = {"data": data, "model": model, "limit": limit, "folds": folds, "out": out}
    short |= {"actions": actions, "budget": budget, "retrieve_from": retrieve_from}
    short |= {"escalate_to": escalate_to, "escalate_url": escalate_url}
    config = configured(recipe, short, {**(overrides or {}), "trust": trust}, tokenizer)
    return stored_result(complete(config), config.out)


def configured(
    recipe: str | Path,
    short: Mapping[str, Any],
    overrides: Mapping[str, Any],
    tokenizer: Any = None,
    verb: str | None = None,
) -> Config:
    """Rows, a model and parts that are in memory go past the parser, which gets their names."""
    given, short, model = Given(), dict(short), short["model"]
    if tokenizer is not None and isinstance(model, LLM | str | Path | None):
        raise HalluscopeError("`tokenizer` goes with a loaded `model`. Give both, or neither.")
    if not isinstance(model, str | Path | None):
        given.model, own = for_run(model if isinstance(model, LLM) else LLM(model, tokenizer))
        short["model"], overrides = None, own | dict(overrides)
    if short["data"] is not None:
        short["data"] = source = source_of(short["data"])
        if isinstance(source, GivenRows):
            given.rows, overrides = source, {"examples.reader": None, **overrides}
    for option in ("escalate_to", "retrieve_from"):
        if callable(function := short.get(option)):
            # The name changes with the code, so that no answer of an earlier version is reused.
            short[option] = f"{(part := Custom.of(function)).name}-{part.fingerprint}"
            given.helpers[short[option]] = function
    named = {
        name: list(by_name(parts).values())
        for name in ("features.poolings", "evaluation.baselines")
        if isinstance(parts := overrides.get(name), Mapping)
    }
    typed = override_arguments({**overrides, **named}, given.as_json)
    return Config(recipe_arguments(recipe, short, typed), verb, given)
