"""A benchmark's YAML file: its models, data sets, methods and seeds."""

import inspect
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NoReturn

from jsonargparse import get_loader

from halluscope.custom import Custom
from halluscope.errors import HalluscopeError
from halluscope.pipeline.benchmark.methods import METHODS, Estimator, Method, ProbeMethod
from halluscope.pipeline.config.consent import require_consent, without_flag
from halluscope.pipeline.config.parser import Config
from halluscope.pipeline.config.recipes import check_recipe, find_recipe
from halluscope.probes.probe import Probe
from halluscope.storage import digest

DEFAULTS: dict[str, Any] = {
    "models": [None],
    "datasets": None,
    "methods": list(METHODS),
    "seeds": [0, 1, 2],
    "folds": 5,
    "samples": 10,
    "transfer": [],
    "settings": {},
}
MAX_SEEDS = 100


@dataclass(frozen=True)
class Plan:
    runs: Sequence[Mapping[str, Config]]
    """For each model, the run on each data set."""
    methods: Sequence[Method]
    seeds: Sequence[int]
    folds: int
    transfer: Sequence[tuple[str, str]]
    """The data sets to train on and to test on."""


def read_plan(path: Path, out: Path, overrides: Sequence[str] = ()) -> Plan:
    """Read and check the file. `overrides` are flags for every run."""
    if not path.is_file():
        raise HalluscopeError(f"There is no file {path}. Give a benchmark's YAML file.")
    check_recipe(path, {"datasets", "settings"})
    require_consent([("config", str(path))], without_flag(overrides)[1])
    given = get_loader("yaml")(path.read_text("utf-8-sig"))

    def refuse(name: str, remedy: str) -> NoReturn:
        raise HalluscopeError(f"{path}: `{name}` {remedy}")

    for name in given.keys() - DEFAULTS.keys():
        refuse(name, f"is not part of a benchmark, which has: {', '.join(DEFAULTS)}.")
    values = DEFAULTS | {name: value for name, value in given.items() if value is not None}
    models, methods, seeds, transfer = (
        value if isinstance(value := values[name], list) else [value]
        for name in ("models", "methods", "seeds", "transfer")
    )
    if not isinstance(datasets := values["datasets"], dict) or not datasets:
        refuse("datasets", "needs a name and a file for each data set, as in `trivia: q.jsonl`.")
    datasets = {str(name): entry for name, entry in datasets.items()}
    for name, entry in datasets.items():
        if not re.fullmatch(r"[^\W_][^./\\:]{0,79}", name) or not isinstance(entry, str | dict):
            refuse(
                name, "needs a short name without . / \\ or :, and a file or a recipe's settings."
            )
    if len(set(map(str.casefold, datasets))) < len(datasets):
        refuse("datasets", "has two names that differ only in case. Rename one.")
    if not isinstance(values["settings"], dict):
        refuse("settings", "needs a recipe's settings, indented under it.")
    if not _are_distinct(models, str | None):
        refuse("models", "needs a list of different hub ids or folders.")
    is_listed = isinstance(values["seeds"], list) and len(seeds) <= MAX_SEEDS
    if not (is_listed and _are_distinct(seeds, int) and all(0 <= seed < 2**31 for seed in seeds)):
        refuse("seeds", f"needs a list of up to {MAX_SEEDS} different numbers, such as [0, 1, 2].")
    for name in ("folds", "samples"):
        if type(values[name]) is not int or values[name] < 2:
            refuse(name, "must be a whole number, at least 2.")
    pairs = [tuple(map(str, pair)) if isinstance(pair, list) else () for pair in transfer]
    if any(len(pair) != 2 or len(set(pair) & datasets.keys()) != 2 for pair in pairs):
        refuse("transfer", "needs pairs of two of the data sets, as in [[train_on, test_on]].")
    chosen = list(map(_method, methods))
    if not _are_distinct([method.title for method in chosen], str):
        refuse("methods", "needs at least one method, and a different name for each.")

    def config(model: str | None, name: str) -> Config:
        entry = datasets[name]
        own = {"examples.source": entry} if isinstance(entry, str) else dict(entry)
        shared = dict(values["settings"])
        recipe = find_recipe(str(own.pop("recipe", shared.pop("recipe", "qa"))))
        # Two models may have one name in different folders.
        folder = f"{Path(model).name}-{digest(model)[:6]}" if model else "model"
        fixed = {"out": str(out / "runs" / folder / name), "evaluation.samples": values["samples"]}
        fixed |= {"llm.name": model} if model else {}
        trust = {"trust": without_flag(overrides)[1]}
        return Config([f"--config={recipe}", shared, own, *overrides, fixed | trust])

    runs = [{name: config(model, name) for name in datasets} for model in models]
    if any(len({each.settings.llm.name for each in row.values()}) > 1 for row in runs):
        refuse("models", "is needed, since the data sets' recipes name different models.")
    return Plan(runs, chosen, seeds, values["folds"], list(dict.fromkeys((a, b) for a, b in pairs)))


def _are_distinct(values: list[Any], kind: Any) -> bool:
    return all(isinstance(value, kind) for value in values) and 0 < len(set(values)) == len(values)


def _method(entry: Any) -> Method:
    """Make a published method, a probe from its `features` and `model`, or the user's function."""
    if isinstance(entry, str) and "." not in entry:
        spellings = {
            _plain(spelling): m for name, m in METHODS.items() for spelling in (name, m.title)
        }
        if _plain(entry) not in spellings:
            raise HalluscopeError(
                f"There is no method {entry!r:.60}. Give one of {', '.join(METHODS)}, or your own "
                "as {class_path: module.name}."
            )
        return spellings[_plain(entry)]
    if not isinstance(entry, dict) or "class_path" in entry:
        part = Custom.of(entry)
        return Estimator(str(part.name), part.function)
    features, model = entry.get("features") or [], entry.get("model")
    features = features if isinstance(features, list) else [features]
    if not (
        {"name"} <= entry.keys() <= {"name", "features", "model"}
        and all(isinstance(feature, str) for feature in features)
        and isinstance(model, dict | None)
        and set(model or ()) <= inspect.signature(Probe).parameters.keys()
    ):
        raise HalluscopeError(
            f"{entry!r:.100} is not a method. A probe of your own has a `name`, and may have "
            "`features` and the `model` settings of a recipe."
        )
    try:
        Probe(**model or {})
    except TypeError as error:
        raise HalluscopeError(
            f"A `model` setting of {entry['name']} has the wrong type."
        ) from error
    return ProbeMethod(str(entry["name"]), features, model)


def _plain(name: str) -> str:
    return re.sub(r"[\W_]", "", name).casefold()
