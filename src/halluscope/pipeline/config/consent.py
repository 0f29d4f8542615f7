"""The code and the endpoints that a file names, which need the caller's consent.

Files are read here before the parser sees them, because the parser imports what they name.
"""

import inspect
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, NamedTuple

import yaml
from jsonargparse import get_loader

from halluscope.calls import flag
from halluscope.errors import HalluscopeError
from halluscope.pipeline.config.recipes import MAX_BYTES, check_size
from halluscope.storage import recall, remember

FLAG = "--trust"
# Classes of these packages need no consent. The rest of torch can load code and start programs.
LIBRARIES = re.compile(
    r"(lightning\.(pytorch|fabric)|pytorch_lightning|lightning_fabric)"
    r"\.(accelerators|callbacks|loggers|plugins|profilers|strategies)\b|torch\.(nn|optim)\b"
)
# The settings that take a class path, alone or in a list.
PARTS = {"class_path", "reader", "poolings", "head", "labeller", "baselines", "rivals", "methods"}
# Any setting of these sections may take a class, a function or an address.
OPEN_SECTIONS = {"trainer", "vllm"}
# These are no settings files, however much they look like YAML.
DATA = {"source", "requests", "file", "corrections", "elicitation", "retrieve_from", "name"}
DATA |= {"checkpoint", "ckpt_path"}
_IMPORT_PATH = re.compile(r"\s*([^\W\d]\w*)[.:][\w.:<>]+\s*")
_FUNCTION = re.compile(r".+:[^\W\d]\w*")


class Claim(NamedTuple):
    """One thing that a file asks for."""

    setting: str
    effect: str
    needs_import: bool = False
    """The parser imports it, even if a flag then replaces it."""


def without_flag(arguments: Sequence[str]) -> tuple[list[str], bool]:
    """Take `--trust` out of the arguments, and return its value. No file can set it."""
    kept, is_given = [], False
    for before, argument in zip(["", *arguments], arguments, strict=False):
        name, _, value = argument.partition("=")
        if name == FLAG:
            is_given = value.lower() != "false"
        elif before == FLAG and argument.lower() in ("true", "false"):
            is_given = argument.lower() == "true"
        else:
            kept.append(argument)
    return kept, is_given


def require_consent(settings: Sequence[tuple[str, Any]], is_given: bool) -> None:
    """Refuse settings files that name code or an endpoint, unless the caller has consented."""
    typed = dict(settings)
    for name, value in settings:
        given = (isinstance(value, str) and _loaded(value)) or value
        for file, claims in _files_in(given, name, Path()):
            unknown = [
                claim
                for claim in claims
                if (claim.needs_import or claim.setting not in typed)
                and recall("consent", file, claim.effect) is None
            ]
            if is_given:
                _record(file, unknown)
            elif unknown:
                effects = "; ".join(dict.fromkeys(f"{c.effect} ({c.setting})" for c in unknown))
                raise HalluscopeError(
                    f"{file} would {effects}. If you trust it, add {flag('trust', 'true')}. "
                    "You are asked once.",
                    setting="trust",
                )


def record_own(file: Path, text: str) -> None:
    """Consent to the config that a run is writing, whose settings the caller gave or accepted."""
    _record(file, list(_claims(yaml.safe_load(text), "", file.parent, {file})))


def _record(file: Path, claims: Sequence[Claim]) -> None:
    for claim in claims:
        remember(claim.effect, "consent", file, claim.effect)


def _files_in(value: Any, name: str, folder: Path) -> Iterator[tuple[Path, list[Claim]]]:
    """Yield each settings file that a typed value names, with its claims."""
    for setting, leaf in _leaves(value, name):
        if (file := _file(setting, leaf, folder)) and (content := _read(file)):
            prefix = "" if "config".startswith(setting) else setting
            yield file, list(_claims(content, prefix, file.parent, {file}))


def _claims(value: Any, name: str, folder: Path, seen: set[Path]) -> Iterator[Claim]:
    for setting, leaf in _leaves(value, name):
        if claim := _claim(setting, leaf):
            yield claim
        # The parser also takes a section as a file of its own, or as a text in YAML or JSON.
        elif (file := _file(setting, leaf, folder)) and file not in seen:
            yield from _claims(_read(file), setting, file.parent, seen | {file})
        elif isinstance(leaf, str) and (inner := _loaded(leaf)):
            yield from _claims(inner, setting, folder, seen)


def _leaves(value: Any, name: str) -> Iterator[tuple[str, Any]]:
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from _leaves(inner, f"{name}.{key}".lstrip(".").rstrip("+"))
    elif isinstance(value, list):
        for inner in value:
            yield from _leaves(inner, name)
    else:
        yield name, value


def _claim(setting: str, value: Any) -> Claim | None:
    *sections, key = setting.split(".")
    is_open = not OPEN_SECTIONS.isdisjoint([*sections, key])
    if key == "trust_remote_code" and value:
        return Claim(setting, "run code from the model's repository")
    if not isinstance(value, str) or _loaded(value):
        return None
    # The parser reads a text again as YAML, which takes off quotes and comments.
    with suppress(yaml.YAMLError, ValueError):
        value = again if isinstance(again := yaml.safe_load(value), str) else value
    if value and (key in ("url", "escalate_url") or (is_open and "://" in value)):
        return Claim(setting, f"send data to {value}")
    if key in ("escalate_to", "retrieve_from") and _FUNCTION.fullmatch(value):
        return Claim(setting, f"run {value}")
    path = _IMPORT_PATH.fullmatch(value)
    is_code = ("." in value and key in PARTS) or (path and is_open and _is_module(path[1]))
    if is_code and not _is_library_class(value):
        return Claim(setting, f"run {value}", needs_import=is_open or key == "class_path")
    return None


def _is_module(name: str) -> bool:
    try:
        return find_spec(name) is not None or any(Path().glob(f"{name}.py"))
    except ValueError:  # It is loaded, and has no spec.
        return True


def _is_library_class(path: str) -> bool:
    """Whether a path names one of Lightning's or torch's own classes.

    A library's module also holds the modules that it imports, such as `os`.
    """
    if not LIBRARIES.match(path) or "._" in path:
        return False
    try:
        target = resolve_name(path)
    except (ImportError, AttributeError, ValueError):
        return True  # The parser will name the mistake.
    return inspect.isclass(target) and bool(LIBRARIES.match(target.__module__))


def _file(setting: str, value: Any, folder: Path) -> Path | None:
    section, _, key = setting.rpartition(".")
    if not isinstance(value, str) or key in DATA or section == "datasets":
        return None
    with suppress(OSError, ValueError, RuntimeError):
        if (path := folder / Path(value).expanduser()).is_file():
            return path.resolve()
    return None


def _read(file: Path) -> Any:
    if file.stat().st_size > MAX_BYTES:
        raise HalluscopeError(f"{file} is over 10 MiB, so it holds no settings.")
    return _loaded(file.read_text("utf-8-sig", "replace"), file)


def _loaded(text: str, source: object = "A setting") -> dict[str, Any] | list[Any] | None:
    """Return the mapping or list that a text spells, if it spells one."""
    # The parser names what is wrong with a text that it cannot read either.
    with suppress(yaml.YAMLError, ValueError, RecursionError):
        if isinstance(root := yaml.compose(text, yaml.SafeLoader), yaml.CollectionNode):
            check_size(root, source)
            return loaded if isinstance(loaded := get_loader("yaml")(text), dict | list) else None
    return None
