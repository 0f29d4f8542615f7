"""Functions that the user names on a command line or in a recipe, and never in a checkpoint."""

import re
import runpy
from collections.abc import Callable
from pathlib import Path
from typing import Any

from halluscope.custom import Custom
from halluscope.errors import HalluscopeError, briefly

_FUNCTION = re.compile(r"(?P<place>.+\.py|[\w.]+):(?P<name>[^\W\d]\w*)")


def function_named(text: str) -> Callable[..., Any] | None:
    """That of `file.py:name` or `package.module:name`. None for any other text."""
    if not (found := _FUNCTION.fullmatch(text)) or Path(text).exists():
        return None
    place, name = found["place"], found["name"]
    if not place.endswith(".py"):
        return Custom(f"{place}.{name}").function
    try:
        function = runpy.run_path(str(Path(place).expanduser())).get(name)
    except Exception as error:
        raise HalluscopeError(f"{place} could not be imported: {briefly(error)}") from error
    if not callable(function):
        raise HalluscopeError(f"{place} has no function {name}. Write FILE.py:FUNCTION.")
    return function
