"""A user's own pooling, head, labeller, baseline or reader: given in Python or by `class_path`."""

import inspect
import json
import re
import sys
from collections.abc import Callable, Iterable, Mapping
from functools import cached_property, partial
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any
from uuid import uuid4

from jsonargparse.typing import register_type

from halluscope.errors import HalluscopeError, briefly
from halluscope.storage import digest, file_digest

KEYS = ("class_path", "init_args", "name")


class Custom:
    """Nothing is imported until the part is used."""

    def __init__(
        self,
        class_path: str,
        init_args: Mapping[str, Any] | None = None,
        name: str | None = None,
        given: Callable[..., Any] | None = None,
    ):
        self.class_path, self.init_args, self._given = class_path, dict(init_args or {}), given
        self.name = name or class_path.rpartition(".")[2]

    @classmethod
    def of(cls, part: Any, name: str | None = None) -> "Custom":
        """Make one from a callable, an import path, or a mapping as a recipe writes it."""
        if isinstance(part, Custom):
            is_same = name in (None, part.name)
            return part if is_same else cls(part.class_path, part.init_args, name, part._given)
        if callable(part):
            has_keywords = isinstance(part, partial) and not part.args
            target, init_args = (part.func, part.keywords) if has_keywords else (part, {})
            named = target if hasattr(target, "__qualname__") else type(target)
            return cls(f"{named.__module__}.{named.__qualname__}", init_args, name, target)
        spec: Any = {"class_path": part} if isinstance(part, str) else part
        if not (
            isinstance(spec, Mapping)
            and spec.keys() <= set(KEYS)
            and isinstance(spec.get("class_path"), str)
            and re.fullmatch(r"\w+(\.[\w<>]+)+", spec["class_path"])
            and isinstance(spec.get("init_args") or {}, Mapping)
        ):
            raise HalluscopeError(
                f"{part!r:.100} is not a function or class of your own. Name one as "
                "{class_path: module.name}, with `init_args` and `name` if it needs them."
            )
        return cls(spec["class_path"], spec.get("init_args"), name or spec.get("name"))

    @cached_property
    def target(self) -> Callable[..., Any]:
        if self._given is not None:
            return self._given
        # The `halluscope` command, unlike `python`, does not look in the current folder.
        if (folder := str(Path.cwd())) not in sys.path:
            sys.path.append(folder)
        try:
            resolved = resolve_name(self.class_path)
        except (ImportError, AttributeError, ValueError, SyntaxError) as error:
            raise HalluscopeError(
                f"{self.class_path} cannot be imported: {briefly(error)} Define it in a module "
                "that is installed or in the current folder, or pass it in from Python."
            ) from error
        if not callable(resolved):
            raise HalluscopeError(f"{self.class_path} is neither a function nor a class.")
        return resolved

    @cached_property
    def bound(self) -> Callable[..., Any]:
        """The function or class with its `init_args` filled in."""
        try:
            if self.init_args:
                inspect.signature(self.target).bind_partial(**self.init_args)
        except TypeError as error:
            raise HalluscopeError(f"The init_args of {self.class_path}: {error}.") from error
        return partial(self.target, **self.init_args)

    @cached_property
    def function(self) -> Callable[..., Any]:
        """As `bound`, but of a class it is an instance."""
        made = self.bound() if inspect.isclass(self.target) else self.bound
        if not callable(made):
            raise HalluscopeError(f"The class {self.class_path} needs a `__call__` method.")
        return made

    @cached_property
    def fingerprint(self) -> str:
        """Changes with the part's code, so that a run reuses no work of an earlier version.

        In a script or notebook it covers the globals that the part uses, and otherwise its module.
        """
        from datasets.fingerprint import Hasher

        module = inspect.getmodule(self.target)
        file = module and module.__name__ != "__main__" and getattr(module, "__file__", None)
        try:
            content = Hasher.hash((self.target, self.init_args))
        except Exception:  # Any object can refuse to be pickled, in any way.
            content = uuid4().hex
        return digest(self.name, content, file and file_digest(Path(file)))

    def description(self) -> dict[str, str | None]:
        """Return what a checkpoint keeps of it, as text. An instance's arguments are not known."""
        is_instance = not (inspect.isroutine(self.target) or inspect.isclass(self.target))
        arguments = json.dumps(self._plain_arguments(), sort_keys=True)
        init_args = None if is_instance else arguments
        return {"name": self.name, "class_path": self.class_path, "init_args": init_args}

    def to_setting(self) -> dict[str, Any]:
        name = self.name != self.class_path.rpartition(".")[2] and self.name
        setting = zip(KEYS, (self.class_path, self._plain_arguments(), name), strict=True)
        return {key: value for key, value in setting if value}

    def _plain_arguments(self) -> dict[str, Any]:
        return json.loads(json.dumps(self.init_args, default=lambda value: type(value).__name__))

    def __str__(self) -> str:
        """Digests of settings hold this."""
        return f"{self.class_path}:{self.fingerprint}"

    def __repr__(self) -> str:
        return repr(self.to_setting())

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Custom) and self.to_setting() == other.to_setting()

    def __hash__(self) -> int:
        return hash(self.class_path)

    def __deepcopy__(self, _: Any) -> "Custom":
        """A part may hold a model, which the copies of settings and heads must not repeat."""
        return self


register_type(Custom, Custom.to_setting, Custom.of, deserializer_exceptions=HalluscopeError)

if TYPE_CHECKING:
    Part = Custom | Callable[..., Any]
else:
    # The parser of recipes reads annotations, and has a meaning of its own for `Callable`.
    Part = Custom
# Each is known by its key or, in a list, by its own name.
Parts = Iterable[Callable[..., Any] | Any] | Mapping[str, Callable[..., Any] | Any]


def by_name(parts: Parts | None) -> dict[str, Custom]:
    if isinstance(parts, Mapping):
        return {name: Custom.of(part, name) for name, part in parts.items()}
    listed = [parts] if callable(parts) or isinstance(parts, str) else parts or ()
    named: dict[str, Custom] = {}
    for part in map(Custom.of, listed):
        if part.name in named:
            raise HalluscopeError(
                f"Two of your own parts are called {part.name}. Give each a name: in Python as the "
                "key of a dict, and in a recipe with `name`."
            )
        named[part.name] = part
    return named
