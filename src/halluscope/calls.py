"""A call from Python, as against a command: it is quiet, and its messages name arguments.

A message names a setting through `flag`. Each public function says where its caller would put that
setting, and no finished message is rewritten.
"""

import json
import re
import shlex
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from functools import wraps
from typing import ParamSpec, TypeVar

Arguments = ParamSpec("Arguments")
Returned = TypeVar("Returned")
# How Python spells a flag, by its name, by a section such as "llm.", or by "" for all others.
# NAME stands for the rest of the flag.
Places = Mapping[str, str]

KEYWORD = "NAME=VALUE"
OVERRIDE = 'overrides={"NAME": VALUE}'
# Where the stage functions and `Features` take each setting.
STAGE_PLACES = {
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


RUN_PLACES = {
    "": OVERRIDE,
    **dict.fromkeys(
        (
            *("data", "model", "limit", "folds", "out", "actions", "budget"),
            *("escalate_to", "escalate_url", "retrieve_from"),
            "trust",
        ),
        KEYWORD,
    ),
    "backend": OVERRIDE.replace("NAME", "llm.backend"),
}

_CONSTANTS = {"true": "True", "false": "False", "null": "None"}


@dataclass(frozen=True)
class Call:
    places: Places
    progress: bool


_current: ContextVar[Call | None] = ContextVar("call", default=None)
# Not a context variable, which the threads of a server would not inherit.
_commands: list[None] = []


def current_call() -> Call | None:
    """Return the public function that the user's own Python is in, if it is in any."""
    return _current.get()


@contextmanager
def command_line() -> Iterator[None]:
    """Keep the flags in messages, although verbs call public functions too."""
    _commands.append(None)
    try:
        yield
    finally:
        _commands.pop()


def public(
    places: Places,
) -> Callable[[Callable[Arguments, Returned]], Callable[Arguments, Returned]]:
    """Mark a function of the public interface. It shows bars if it is given `progress=True`."""

    def decorate(function: Callable[Arguments, Returned]) -> Callable[Arguments, Returned]:
        @wraps(function)
        def call(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Returned:
            if _commands or _current.get():
                return function(*args, **kwargs)
            token = _current.set(Call(places, bool(kwargs.get("progress"))))
            try:
                return function(*args, **kwargs)
            finally:
                _current.reset(token)

        return call

    return decorate


def flag(setting: str, value: object = None) -> str:
    """Spell a setting, with any value, as the caller would give it: a flag, or an argument."""
    if not (call := _current.get()):
        return f"--{setting}" if value is None else f"--{setting} {shlex.quote(str(value))}"
    sections = (start for start in call.places if start.endswith(".") and setting.startswith(start))
    start = setting if setting in call.places else max(sections, key=len, default="")
    place, name = call.places[start], setting.removeprefix(start) or setting.rpartition(".")[2]
    if value is None:
        place = place.removesuffix("=VALUE")
    before, has_value, after = place.replace("NAME", name, 1).rpartition("VALUE")
    return f"`{before}{has_value and _in_python(value)}{after}`"


def _in_python(value: object) -> str:
    text = "..." if value is None else str(value)
    if re.fullmatch(r"true|false|null|[\d.]+", text):
        return _CONSTANTS.get(text, text)
    return json.dumps(text[1:-1].split(",") if text.startswith("[") else text, ensure_ascii=False)
