"""Finding a recipe, and turning it with its overrides into arguments for LightningCLI."""

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from halluscope.errors import HalluscopeError
from halluscope.pipeline.folder.record import CONFIG, is_run_folder
from halluscope.storage import shipped_files

SHORT_OPTIONS = {
    "data": "examples.source",
    "model": "llm.name",
    "backend": "llm.backend",
    "limit": "examples.limit",
    "folds": "evaluation.folds",
    "out": "out",
    "actions": "actions.use",
    **{n: f"actions.{n}" for n in ("budget", "escalate_to", "escalate_url", "retrieve_from")},
}


def shipped_recipes() -> dict[str, Path]:
    return shipped_files("configs", ".yaml")


def find_recipe(recipe: str | Path) -> Path:
    """A shipped name, a YAML file or a run folder."""
    shipped, path = shipped_recipes(), Path(recipe)
    if str(recipe) in shipped:
        return shipped[str(recipe)]
    path = path / CONFIG if path.is_dir() else path
    if not path.is_file():
        raise HalluscopeError(
            f"There is no recipe {recipe}. Give a YAML file, a run folder or one of: "
            f"{', '.join(shipped)}."
        )
    return path


def run_folder_of(config: Path) -> Path | None:
    """A run's own config means that folder, wherever it has been moved."""
    return config.parent if config.name == CONFIG and is_run_folder(config.parent) else None


def recipe_arguments(
    recipe: str | Path, short: Mapping[str, Any], overrides: Sequence[str] = ()
) -> list[str]:
    given = [
        f"--{SHORT_OPTIONS[name]}={value}" for name, value in short.items() if value is not None
    ]
    return [f"--config={find_recipe(recipe)}", *given, *overrides]


def lightning_arguments(arguments: Sequence[str]) -> Iterator[str]:
    """Let LightningCLI's verbs take the short options, and any recipe as `--config`."""
    remaining = iter(arguments)
    for argument in remaining:
        name, equals, value = argument.removeprefix("--").partition("=")
        if not argument.startswith("--") or name not in ("config", *SHORT_OPTIONS):
            yield argument
            continue
        value = value if equals else next(remaining, "")
        if name == "config":
            yield f"--config={find_recipe(value)}"
        elif value.endswith((".yaml", ".yml", "}")):
            # Lightning's own meaning of --model and --data: the settings of that section.
            yield f"--{name}={value}"
        else:
            yield f"--{SHORT_OPTIONS[name]}={value}"


def override_arguments(
    overrides: Mapping[str, Any], as_json: Callable[[Any], Any] | None = None
) -> list[str]:
    return [
        f"--{name}={value if isinstance(value, str | Path) else json.dumps(value, default=as_json)}"
        for name, value in overrides.items()
    ]
