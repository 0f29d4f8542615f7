"""MkDocs hooks that fill the reference pages from the code."""

import json
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import MISSING, fields, is_dataclass
from functools import cache
from inspect import signature
from typing import Any, Literal, get_args, get_origin

from docstring_parser import parse, parse_from_object

import halluscope
from halluscope.pipeline.config.settings import RunSettings
from halluscope.probes.data.module import FeatureDataModule
from halluscope.probes.probe import Probe

Setting = tuple[str, Any, str]  # dotted name, default, description


def on_page_markdown(markdown: str, **_: Any) -> str:
    for marker, fill in {"<!-- api -->": api, "<!-- settings -->": settings_tables}.items():
        if marker in markdown:
            return markdown.replace(marker, fill())
    return markdown


def api() -> str:
    """Functions first, since they are where a reader starts."""
    names = sorted(halluscope.__all__, key=lambda name: (name[0].isupper(), name))
    return "\n\n".join(f"::: halluscope.{name}" for name in names)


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
