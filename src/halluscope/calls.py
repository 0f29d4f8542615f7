"""A call from Python, as against a command: it is quiet, and its messages name arguments.

A message is written once, with the flag of the setting that it means. Each public function says
here where its caller would put that setting.
"""

import json
import logging
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from functools import wraps
from typing import ParamSpec, TypeVar

from halluscope.errors import HalluscopeError

Arguments = ParamSpec("Arguments")
Returned = TypeVar("Returned")
# How Python spells a flag, by its name, by a section such as "llm.", or by "" for all others.
# NAME stands for the rest of the flag.
Places = Mapping[str, str]

KEYWORD = "NAME=VALUE"
OVERRIDE = 'overrides={"NAME": VALUE}'
SECTIONS = (
    "examples|llm|prompt|generation|labels|features|split|evaluation|start|risk_bound|steering"
    "|actions|model|data|trainer"
)
SHORT = (
    "backend|limit|folds|out|custom|allow_other_model|check_language|trust_remote_code|trust"
    "|check_cut_off|budget|escalate_to|escalate_url|retrieve_from"
)
# A whole command, which stays as it is, or a flag with what is plainly its value.
_FLAG = re.compile(
    rf"`halluscope [^`]*`|(?<![^\s(])--(?P<flag>(?:{SECTIONS})(?:\.\w+)*|{SHORT})\b"
    r"(?:[ =](?P<value>true\b|false\b|null\b|\d+(?:\.\d+)?(?![\w.]\w)|'[^']*')"
    r"| (?P<word>(?!(?:is|must|and|or)\b)\w+(?:\.\w+)*))?"
)
# The word after one of these is its value. After other flags it is the rest of the sentence.
_TAKE_WORDS = (
    *("examples.columns.", "llm.dtype", "llm.quantization", "llm.device_map", "backend"),
    *("labels.labeller", "model.head", "steering.gate"),
)
_CONSTANTS = {"true": "True", "false": "False", "null": "None"}


@dataclass(frozen=True)
class Call:
    places: Places
    progress: bool


_current: ContextVar[Call | None] = ContextVar("call", default=None)
# Not a context variable, which the threads of a server would not inherit.
_commands: list[None] = []


def current_call() -> Call | None:
    """The public function that the user's own Python is in, if it is in any."""
    return _current.get()


@contextmanager
def command_line() -> Iterator[None]:
    """Verbs call public functions too, and their messages keep the flags."""
    _commands.append(None)
    try:
        yield
    finally:
        _commands.pop()


def public(
    places: Places,
) -> Callable[[Callable[Arguments, Returned]], Callable[Arguments, Returned]]:
    """Marks a function of the public interface. It shows bars if it is given `progress=True`."""

    def decorate(function: Callable[Arguments, Returned]) -> Callable[Arguments, Returned]:
        @wraps(function)
        def call(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Returned:
            if _commands or _current.get():
                return function(*args, **kwargs)
            # A filter sees only the records of its own logger, and is added only once.
            for name in list(logging.root.manager.loggerDict):
                if name.startswith("halluscope."):
                    logging.getLogger(name).addFilter(_reworded)
            token = _current.set(Call(places, bool(kwargs.get("progress"))))
            try:
                return function(*args, **kwargs)
            except HalluscopeError as error:
                error.args = (for_python(str(error)),)
                raise
            finally:
                _current.reset(token)

        return call

    return decorate


def for_python(message: str) -> str:
    call = _current.get()
    return _FLAG.sub(lambda found: _spelt(found, call.places), message) if call else message


def _reworded(record: logging.LogRecord) -> bool:
    if _current.get():
        record.msg, record.args = for_python(record.getMessage()), ()
    return True


def _spelt(found: re.Match[str], places: Places) -> str:
    if not (flag := found["flag"]):
        return found[0]
    value, word = found["value"], found["word"]
    if word and flag.startswith(_TAKE_WORDS):
        value, word = f"'{word}'", None
    sections = (start for start in places if start.endswith(".") and flag.startswith(start))
    start = flag if flag in places else max(sections, key=len, default="")
    place, name = places[start], flag.removeprefix(start) or flag.rpartition(".")[2]
    if value is None:
        place = place.removesuffix("=VALUE")
    argument = place.replace("NAME", name).replace("VALUE", _value(value or "..."))
    return f"`{argument}` {word}" if word else f"`{argument}`"


def _value(typed: str) -> str:
    if not typed.startswith("'"):
        return _CONSTANTS.get(typed, typed)
    text = typed.strip("'")
    return json.dumps(text[1:-1].split(",") if text.startswith("[") else text, ensure_ascii=False)
