"""Run folders of version 1, and configs with the names that settings had then."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from halluscope.data.groups import group_of
from halluscope.data.record import Example
from halluscope.data.splits import SplitSettings, assign_splits
from halluscope.storage import CONFIG, digest, file_digest, read_jsonl, settings_digest, stamp

# LightningCLI starts each config that it writes in this way, which a recipe does not.
_STORED_CONFIG = "# lightning.pytorch=="
_EVALUATION_DEFAULTS = {"folds": None, "seeds": 1, "rivals": (), "samples": 5}


def upgrade_config(text: str, settings: Any) -> Any:
    """Rename the settings that were loaded from `text`, if that is a stored config."""
    if not (text.startswith(_STORED_CONFIG) and isinstance(settings, dict)):
        return settings
    for section, old, new in (
        (settings, "promise", "risk_bound"),
        (settings.get("evaluation"), "rivals", "baselines"),
    ):
        if isinstance(section, dict) and old in section:
            section[new] = section.pop(old)
    return settings


def upgrade_record(
    folder: Path,
    stored: dict[str, Any],
    files: Mapping[str, Sequence[str]],
    digest_of: Callable[[str], Any],
) -> dict[str, Any]:
    """Return run.json's fields. Version 1 listed no files, so it owns its stages' `files`."""
    if not (keys := dict(stored.pop("stages"))):
        return {}
    config, start, rows = folder / CONFIG, folder / "start.ckpt", keys["rows"]
    text = config.read_text("utf-8", "replace") if config.is_file() else ""
    record: dict[str, Any] = {
        "stages": {},
        "files": {},
        "config": text,
        "finished": True,
        "labeller": "version 1",
    } | stored
    keys |= {"features": keys["answers"], "layers": rows, "other_probes": rows}
    keys["examples"] = stored.get("examples", {}).get("content", "")
    if stored.get("start") and start.is_file():
        keys["start"] = file_digest(start)
    has_probe = (folder / "probe.ckpt").is_file()
    trees = {"fit" if has_probe else "test": "tensorboard", "other_probes": "other_probes"}
    for stage in keys.keys() & files.keys():
        inside = (folder / trees[stage]).rglob("*") if stage in trees else ()
        for path in filter(Path.is_file, [*map(folder.joinpath, files[stage]), *inside]):
            name = path.relative_to(folder).as_posix()
            record["stages"][stage] = keys[stage]
            record["files"][name] = {"stage": stage, "digest": digest_of(name)}
    if has_probe:
        # It stored no splits. `recovered_splits` gives them, under this key.
        record["stages"]["splits"] = rows
    return record


def earlier_stage_keys(inputs: Any, stored: Mapping[str, str]) -> Iterator[dict[str, str]]:
    """Yield the keys that version 1 could have given these settings."""
    settings, answers = inputs.settings, inputs.answers
    now = asdict(settings.evaluation) | {"rivals": settings.evaluation.baselines}
    evaluation = {key: now[key] for key, usual in _EVALUATION_DEFAULTS.items() if now[key] != usual}
    for signature in _signatures(settings.labels):
        labels = settings_digest(answers, settings.labels, signature, *inputs.corrections)
        rows = settings_digest(labels, settings.split)
        fit, steer = inputs.after_splits(rows)
        test = settings_digest(steer, evaluation, settings.steering)
        keys = {"fit": fit, "steer": steer}
        keys["test"] = settings_digest(test, inputs.guest) if inputs.guest else test
        # Where test rows had a part in labels or splits, these last only as long as their result.
        is_result = stored.get("fit") == fit or stored.get("test") == keys["test"]
        if is_result or not settings.labels_by_rank:
            keys["labels"] = labels
        if is_result or not (settings.labels.balance or inputs.start or inputs.guest):
            keys |= dict.fromkeys(("splits", "layers", "other_probes"), rows)
        yield keys


def _signatures(settings: Any) -> list[dict[str, Any]]:
    match = {"labeller": "match", "rules": 3}
    similarity, entailment, judge = settings.similarity, settings.entailment, settings.judge
    if settings.labeller == "similarity":
        chosen = {name: getattr(similarity, name) for name in ("encoder", "compare", "screen")}
        return [{"labeller": "similarity", "rules": 3, **chosen}]
    if settings.labeller == "entailment":
        place = {"model": entailment.model, "at": _stamp(entailment.model)}
        return [{"labeller": "entailment", "rules": 1, "match": match, **place}]
    if settings.labeller == "judge":
        place = {"model": judge.model, "at": judge.url or _stamp(str(judge.model))}
        rules = {"labeller": "judge", "rules": 1, "instructions": "affa12f245cd584455fa", **place}
        # The default timeout was an integer, and one from a config file a float.
        timeouts = (int(judge.timeout), float(judge.timeout))
        return [rules | {"patience": [judge.retries, timeout]} for timeout in timeouts]
    return [match]


def _stamp(model: str) -> str | None:
    return stamp(folder) if (folder := Path(model).expanduser()).is_dir() else None


def earlier_cache(folder: Path, name: str, suffix: str) -> list[Path]:
    """Return its cache of answers, labels, steered answers or features, which is only ever read."""
    patterns = (f"{name}{suffix}", f"{name}.shards/*{suffix}", f"{name}/*{suffix}")
    return [path for pattern in patterns for path in sorted((folder / "cache").glob(pattern))]


def recovered_splits(
    predictions: Path | None,
    rows: Sequence[Example],
    targets: list[int | None],
    settings: SplitSettings,
    balance: bool,
    seed: int,
) -> list[dict[str, Any]]:
    """Return the lines of splits.jsonl: from any predictions, or else drawn as they were."""
    names = ("id", "split", "group", "hallucinated")
    if predictions:
        return [{n: line[n] for n in names} for line in read_jsonl(predictions)]
    if balance:
        classes = ([i for i, target in enumerate(targets) if target == kind] for kind in (0, 1))
        smaller, larger = sorted(classes, key=len)
        larger.sort(key=lambda index: digest("balance", seed, rows[index].id))
        dropped = set(larger[len(smaller) :])
        targets = [None if index in dropped else target for index, target in enumerate(targets)]
    groups = list(map(group_of, rows))
    free = [index for index, row in enumerate(rows) if not row.is_test_only]
    drawn = assign_splits(
        [groups[i] for i in free],
        [targets[i] for i in free],
        [rows[i].split for i in free],
        settings,
        seed,
    )
    splits = dict(zip(free, drawn, strict=True))
    return [
        dict(zip(names, (row.id, splits.get(i, "test"), groups[i], targets[i]), strict=True))
        for i, row in enumerate(rows)
    ]
