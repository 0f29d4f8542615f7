"""Finding a recipe, checking its YAML, and the flags for it and for the short options."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import chain
from pathlib import Path
from typing import Any

import yaml

from halluscope.calls import flag
from halluscope.errors import HalluscopeError, briefly
from halluscope.pipeline.folder.record import is_run_folder
from halluscope.storage import CONFIG, shipped_files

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
    """Find a recipe, by a shipped name, a YAML file or a run folder."""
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
    """Return the run folder that a config belongs to.

    A run's own config means that folder, wherever it has been moved.
    """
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


MAX_BYTES = 10 * 1024**2
MAX_DEPTH, MAX_VALUES = 32, 100_000
TAG = "tag:yaml.org,2002:"
# Settings that are text, but whose likely values YAML reads as something else: Norwegian is `no`.
TEXTS = ("language", "system", "hub_config", "revision")


def check_recipe(path: Path, sections: set[str]) -> None:
    if path.stat().st_size > MAX_BYTES:
        raise HalluscopeError(
            f"{path} is over 10 MiB, so it is no recipe. Give data with {flag('data')}.",
            setting="data",
        )
    try:
        with path.open(encoding="utf-8-sig") as file:
            root = yaml.compose(file, yaml.SafeLoader)
    except UnicodeDecodeError as error:
        raise HalluscopeError(f"{path} is not UTF-8. Save it again as UTF-8.") from error
    except yaml.YAMLError as error:
        raise HalluscopeError(f"{path} is not valid YAML: {briefly(error)}") from error
    except RecursionError:
        raise too_deep(path) from None
    if not isinstance(root, yaml.MappingNode):
        raise HalluscopeError(f"{path} holds no settings. Write them as `name: value`.")
    check_size(root, path)
    _check_section(root, "", sections)


def too_deep(source: object) -> HalluscopeError:
    return HalluscopeError(
        f"{source} is nested too deeply or is too large. No setting is over {MAX_DEPTH} levels "
        f"deep, or has over {MAX_VALUES:,} values."
    )


def check_size(root: yaml.Node, path: object) -> None:
    """Refuse YAML that is too deep or too large.

    Aliases are counted at each use, since a few lines of them can stand for billions.
    """
    level, values = [root], 0
    for _ in range(MAX_DEPTH):
        inside: list[yaml.Node] = []
        for node in (node for node in level if isinstance(node, yaml.CollectionNode)):
            is_mapping = isinstance(node, yaml.MappingNode)
            inside += chain.from_iterable(node.value) if is_mapping else node.value
            if values + len(inside) > MAX_VALUES:
                raise too_deep(path)
        level, values = inside, values + len(inside)
    if level:
        raise too_deep(path)


def _check_section(section: yaml.MappingNode, prefix: str, sections: set[str]) -> None:
    seen = set()
    for key, value in section.value:
        name = f"{prefix}{key.value}"
        place = f"{key.start_mark.name}, line {key.start_mark.line + 1}: `{name}`"
        if name in seen:
            raise HalluscopeError(f"{place} is given twice. Join the two.")
        seen.add(name)
        if name in sections and not isinstance(value, yaml.MappingNode):
            if value.tag != f"{TAG}str":
                raise HalluscopeError(f"{place} needs indented settings under it. Or remove it.")
        elif name in sections:
            _check_section(value, f"{name}.", sections)
        elif key.value in TEXTS and value.tag in (f"{TAG}bool", f"{TAG}int", f"{TAG}float"):
            raise HalluscopeError(f'{place} is text. Write "{value.value}" in quotes.')
