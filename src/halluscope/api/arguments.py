"""How the functions' arguments stand for the settings of a recipe."""

from collections.abc import Callable, Mapping
from dataclasses import fields, is_dataclass
from typing import Any, TypeVar

from halluscope.calls import KEYWORD, OVERRIDE, Arguments, Returned, public
from halluscope.errors import HalluscopeError
from halluscope.models.quiet import quietly

Settings = TypeVar("Settings")

PLACES = {
    "": f"run({OVERRIDE})",
    **dict.fromkeys(("data", "model", "folds", "data.", "labels.labeller", "features."), KEYWORD),
    **dict.fromkeys(("llm.", "prompt.", "generation.", "backend"), f"LLM({KEYWORD})"),
    "trust_remote_code": f"load({KEYWORD})",
    **dict.fromkeys(("examples.", "limit"), f"read({KEYWORD})"),
    "examples.columns.": 'read(columns={"NAME": VALUE})',
    **{
        f"labels.{name}.": name + '={"NAME": VALUE}'
        for name in ("judge", "similarity", "entailment")
    },
    "features.candidates": "features=VALUE",
    "model.": f"Probe({KEYWORD})",
    "custom": f"Probe.load({KEYWORD})",
    "allow_other_model": f"load({KEYWORD})",
}


def quiet_call(function: Callable[Arguments, Returned]) -> Callable[Arguments, Returned]:
    """Marks a function whose messages name these arguments."""
    return public(PLACES)(quietly()(function))


def settings_of(kind: type[Settings], given: Mapping[str, Any], argument: str) -> Settings:
    """One of a recipe's sections, from a dict whose every key must be one of its settings."""
    known = {item.name: item.type for item in fields(kind)}  # type: ignore[arg-type]
    values = dict(given)
    for name, value in given.items():
        if name not in known:
            raise HalluscopeError(f"{argument} takes no {name!r}. It takes: {', '.join(known)}.")
        if isinstance(inner := known[name], type) and is_dataclass(inner):
            values[name] = settings_of(inner, value, f"`{name}`")
    return kind(**values)
