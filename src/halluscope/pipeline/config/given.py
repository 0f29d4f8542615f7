"""What a caller in Python gives a run, and no recipe or flag could hold."""

from collections.abc import Callable
from dataclasses import dataclass, field
from os import PathLike, fspath
from typing import Any

from halluscope.custom import Custom
from halluscope.data.files.memory import GivenRows
from halluscope.errors import HalluscopeError
from halluscope.models.frozen import FrozenModel

# The settings that take one of the user's own parts, or several.
PART_SETTINGS = (
    "examples.reader",
    "features.poolings",
    "model.head",
    "labels.labeller",
    "evaluation.baselines",
)


@dataclass
class Given:
    rows: GivenRows | None = None
    model: FrozenModel | None = None
    parts: dict[str, Custom] = field(default_factory=dict)
    """By the class paths that stand for them while the settings are parsed."""
    helpers: dict[str, Callable[..., Any]] = field(default_factory=dict)
    """A stronger model or a retriever, by the name that stands for it in the settings."""

    def as_json(self, value: Any) -> Any:
        """For a value among the overrides that JSON has no form for."""
        if isinstance(value, PathLike):
            return fspath(value)
        if hasattr(value, "tolist"):
            return value.tolist()
        if not (callable(value) or isinstance(value, Custom)):
            raise HalluscopeError(
                f"`overrides` holds a {type(value).__name__}, which no setting takes. Give plain "
                "values, or an object for the trainer as {'class_path': ..., 'init_args': ...}."
            )
        self.parts[stand_in := f"given.part{len(self.parts)}"] = Custom.of(value)
        return {"class_path": stand_in}

    def in_place_of(self, parsed: Any) -> Any:
        if isinstance(parsed, list | tuple):
            return type(parsed)(map(self.in_place_of, parsed))
        return self.parts.get(parsed.class_path, parsed) if isinstance(parsed, Custom) else parsed
