"""A look at the first rows of the data, before a verb spends seconds importing torch.

The verb reads all the rows itself. So whatever is unusual here is left for it to deal with.
"""

import logging
from collections.abc import Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import yaml

from halluscope.data.files.archives import STANDARD_INPUT
from halluscope.data.rows import FIRST_ROWS, read_rows
from halluscope.errors import HalluscopeError
from halluscope.pipeline.config.recipes import find_recipe

_COLUMN = "examples.columns."
# With one of these, the settings are not all in sight, or the data will not be read.
_OPAQUE = ("help", "print_config", "config", "examples", "examples.columns", "labels")


def check_columns_early(verb: str, arguments: Sequence[str]) -> None:
    positional, settings = _given(arguments)
    if verb not in ("judge", "score", "ask"):
        settings = (_recipe(positional[0]) if positional else {"config": None}) | settings
    source = settings.get("data", settings.get("examples.source"))
    if (
        "-h" in arguments
        or not settings.keys().isdisjoint(_OPAQUE)
        or settings.get("examples.format", "rows") != "rows"
        or source == STANDARD_INPUT
        or not (isinstance(source, str) and Path(source).expanduser().is_file())
    ):
        return
    columns = {
        name.removeprefix(_COLUMN): str(column or "")
        for name, column in settings.items()
        if name.startswith(_COLUMN)
    }
    requests = settings.get("examples.requests")
    logging.disable(logging.WARNING)
    try:
        rows = read_rows(
            source,
            columns=columns,
            requests=None if requests == "null" else requests,
            # These two verbs report each bad row themselves, and go on.
            on_bad=(lambda error: None) if verb in ("score", "judge") else None,
        )
        first = list(islice(rows, FIRST_ROWS))
    finally:
        logging.disable(logging.NOTSET)
    labeller = settings.get("labeller", settings.get("labels.labeller", "match"))
    is_blank = not any(r.reference or r.unanswerable or r.hallucinated is not None for r in first)
    if first and is_blank and labeller == "match" and verb not in ("generate", "score", "ask"):
        from halluscope.labels.match import MatchLabeller

        MatchLabeller().check(first[0])


def _given(arguments: Sequence[str]) -> tuple[list[str], dict[str, Any]]:
    positional, settings, waiting = [], {}, None
    for argument in arguments:
        if argument.startswith("--"):
            name, equals, value = argument[2:].partition("=")
            settings[name], waiting = value, None if equals else name
        elif waiting:
            settings[waiting], waiting = argument, None
        else:
            positional.append(argument)
    return positional, settings


def _recipe(name: str) -> dict[str, Any]:
    """Return its settings for rows and labels, under their dotted names."""
    try:
        path = find_recipe(name)
        # A recipe is a few kilobytes. A longer file is data that was given in its place.
        is_small = path.stat().st_size < 100_000
        recipe = yaml.safe_load(path.read_bytes()) if is_small else None
    except (HalluscopeError, yaml.YAMLError, ValueError, RecursionError):
        recipe = None
    if not isinstance(recipe, dict):
        return {"config": None}
    for section in ("examples", "examples.columns", "labels"):
        if isinstance(recipe.get(section), dict):
            recipe |= {f"{section}.{key}": value for key, value in recipe.pop(section).items()}
    # In a recipe, `data` is Lightning's section.
    return {str(name): value for name, value in recipe.items() if name != "data"}
