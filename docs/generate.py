"""Write the reference pages from the docstrings: python docs/generate.py"""

import json
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import MISSING, fields, is_dataclass
from functools import cache
from inspect import Signature, getdoc, isclass, isroutine, signature
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

from docstring_parser import parse, parse_from_object

import halluscope
from halluscope.pipeline.config.settings import RunSettings
from halluscope.probes.data.module import FeatureDataModule
from halluscope.probes.probe import Probe

Setting = tuple[str, Any, str]  # dotted name, default, description


FOLDER = Path(__file__).with_name("reference")
GENERATED = "<!-- Written by docs/generate.py from the docstrings. Edit those, and run it. -->"
API = """# Python API

These names, which are those in `halluscope.__all__`, are public. Submodules are internal."""
SETTINGS = """# Recipe settings

Write a setting in a recipe as nested YAML, or on the command line as `--llm.dtype float32`.
A recipe may change these defaults, and `halluscope fit --config RECIPE --print_config` shows the
outcome. The `trainer` section takes the arguments of Lightning's `Trainer`."""
# Lightning's hooks and the pipeline's own helpers are not for users to call.
MEMBERS = {
    "Detector": ("score", "ask", "stream"),
    "Features": ("open", "rows", "labels"),
    "LLM": ("model", "tokenizer"),
    "Probe": (
        *("load", "save", "risk", "forward", "select"),
        *("feature", "features", "threshold", "prompt_only"),
    ),
    "Result": ("to_pandas",),
    "Scores": ("to_pandas",),
}


def pages() -> dict[Path, str]:
    # Functions come first, since they are where a reader starts.
    names = sorted(halluscope.__all__, key=lambda name: (name[0].isupper(), name))
    parts = {
        "api.md": [API, *(text for name in names for text in _entry(name))],
        "settings.md": [SETTINGS, settings_tables()],
    }
    return {FOLDER / name: "\n\n".join([GENERATED, *texts]) + "\n" for name, texts in parts.items()}


def _entry(name: str) -> Iterator[str]:
    yield f"## {name}"
    item = getattr(halluscope, name)
    if choices := get_args(item):
        yield f"One of {', '.join(f'`{choice.__name__}`' for choice in choices)}."
        return
    yield from _described(name, item)
    for member in MEMBERS.get(name, ()):
        yield f"### {name}.{member}"
        yield from _described(member, getattr(item, member))


def _described(name: str, item: Any) -> Iterator[str]:
    """Yield the call, the text, the arguments or fields, and what is returned."""
    doc = parse_from_object(item) if isclass(item) else parse(getdoc(item) or "")
    described = {each.arg_name: each.description for each in doc.params if each.description}
    is_record = is_dataclass(item) and item.__dataclass_params__.init
    if isroutine(item) or (isclass(item) and doc.params and not is_record):
        arguments = signature(item).parameters.values()
        bare = [each.replace(annotation=each.empty) for each in arguments if each.name != "self"]
        yield f"`{name}{Signature(bare)}`"
    # A dataclass without a docstring is given its signature as one.
    if doc.description and not doc.description.startswith(f"{name}("):
        yield doc.description.strip()
    if is_record:
        described = {each.name: "" for each in fields(item) if each.name[0] != "_"} | described
    if described:
        yield "\n".join(
            f"- `{key}`" + (f": {' '.join(text.split())}" if text else "")
            for key, text in described.items()
        )
    if doc.returns and doc.returns.description:
        yield f"Returns: {' '.join(doc.returns.description.split())}"


@cache
def settings() -> list[Setting]:
    return [
        ("seed_everything", 0, "The seed of the sample, the split, sampling and training."),
        ("optimizer", None, "As in LightningCLI. It replaces Adam, `model.lr` and the penalty."),
        ("lr_scheduler", None, "As in LightningCLI, for that optimiser or the head's own."),
        *_fields(RunSettings, ""),
        *_arguments(Probe, "model."),
        *_arguments(FeatureDataModule, "data."),
    ]


def settings_tables() -> str:
    sections = defaultdict(list)
    for name, default, description in settings():
        section = name.partition(".")[0] if "." in name else "The run"
        sections[section].append(f"| `{name}` | `{json.dumps(default)}` | {description} |")
    return "\n\n".join(
        "\n".join([f"## {section}", "", "| Setting | Default | Meaning |", "|---|---|---|", *rows])
        for section, rows in sections.items()
    )


def _fields(settings: Any, prefix: str) -> Iterator[Setting]:
    described = {item.arg_name: item.description for item in parse_from_object(settings).params}
    for item in fields(settings):
        default = item.default if item.default_factory is MISSING else item.default_factory()
        if is_dataclass(default):
            yield from _fields(type(default), f"{prefix}{item.name}.")
        else:
            yield prefix + item.name, default, _sentence(described.get(item.name), item.type)


def _arguments(part: type, prefix: str) -> Iterator[Setting]:
    described = {item.arg_name: item.description for item in parse(part.__doc__).params}
    for name, item in signature(part).parameters.items():
        yield prefix + name, item.default, _sentence(described.get(name), item.annotation)


def _sentence(description: str | None, kind: Any) -> str:
    """The description on one line, followed by the choices if it does not name them all."""
    text = " ".join((description or "").split())
    literals = [part for part in (kind, *get_args(kind)) if get_origin(part) is Literal]
    choices = [choice for literal in literals for choice in get_args(literal)]
    if text and not all(choice in text for choice in choices):
        text += f" Choices: {', '.join(f'`{choice}`' for choice in choices)}."
    return text


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text, encoding="utf-8")
