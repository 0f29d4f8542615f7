"""Mistakes in a recipe that its parser would pass over, or report without their line."""

from itertools import chain
from pathlib import Path

import yaml

from halluscope.errors import HalluscopeError, briefly
from halluscope.pipeline.config.aliases import current_name

MAX_BYTES = 10 * 1024**2
MAX_DEPTH, MAX_VALUES = 32, 100_000
TAG = "tag:yaml.org,2002:"
# Settings that are text, but whose likely values YAML reads as something else: Norwegian is `no`.
TEXTS = ("language", "system", "hub_config", "revision")


def check_recipe(path: Path, sections: set[str]) -> None:
    if path.stat().st_size > MAX_BYTES:
        raise HalluscopeError(f"{path} is over 10 MiB, so it is no recipe. Give data with --data.")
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
    """Aliases are counted at each use, since a few lines of them can stand for billions."""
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
        name = current_name(f"{prefix}{key.value}")
        place = f"{key.start_mark.name}, line {key.start_mark.line + 1}: `{prefix}{key.value}`"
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
