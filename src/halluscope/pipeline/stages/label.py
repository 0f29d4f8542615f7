"""The label stage."""

import logging
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace
from functools import partial
from itertools import islice
from pathlib import Path

from halluscope.data.record import Example
from halluscope.errors import HalluscopeError
from halluscope.labels.labeller import CUT_OFF, Label, Labeller
from halluscope.labels.review import read_corrections
from halluscope.labels.settings import make_labeller
from halluscope.labels.verdicts import is_failure
from halluscope.pipeline.config.settings import RunSettings
from halluscope.pipeline.folder import version_1
from halluscope.pipeline.folder.cache import RowCache, append_rows, new_shard
from halluscope.pipeline.keys import label_key
from halluscope.pipeline.progress import progress
from halluscope.pipeline.run import Run
from halluscope.pipeline.stages.split import FITTED, preset_splits
from halluscope.storage import digest, read_jsonl, write_jsonl

logger = logging.getLogger(__name__)

NAME = "labels.jsonl"
CHUNK_ROWS = 64
MANY_CUT_OFF = 0.1


def label(run: Run, rows: Sequence[Example], may_change: bool = True) -> list[Label]:
    """Stored labels stay as they are under newer rules, since a result rests on them.

    With `may_change`, a judge is asked again where it failed, and --relabel is obeyed.
    """
    draft = run.draft
    if not draft.is_intact(NAME) or (may_change and run.settings.relabel):
        labels = _store(run, rows, _new_labels(run, rows))
    else:
        lines = read_jsonl(draft / NAME)
        labels = [Label(**{k: v for k, v in line.items() if k != "id"}) for line in lines]
        if not has_current_labels(run) and any(row.hallucinated is None for row in rows):
            logger.info(
                "The stored labels are kept, though the labeller has changed since. To label and "
                "train again: halluscope run %s --relabel true",
                shlex.quote(str(draft.folder)),
            )
        elif may_change and any(map(is_failure, labels)):
            labels = _retried(run, rows, labels)
    if warning := cut_off_warning(run.settings, labels):
        logger.warning("%s", warning)
    elif count := count_cut_off(labels):
        logger.info("%d answers were cut off by the token limit, and are unlabelled.", count)
    return labels


def has_current_labels(run: Run) -> bool:
    return run.draft.record.labeller == digest(run.labeller.signature())


def judge(run: Run, rows: Sequence[Example], fit_on: Sequence[bool] | None = None) -> list[Label]:
    """The labeller's word on each row that has no label of its own. Nothing is measured twice."""
    return run.labeller.label(rows, fit_on, partial(_measure, run))


def measured_in_chunks(
    labeller: Labeller, rows: Sequence[Example], total: int | None = None
) -> Iterator[list[Label]]:
    """`total` counts the rows that were measured before too."""
    total = total or len(rows)
    with progress("Labelling", total, total - len(rows)) as bar:
        for start in range(0, len(rows), CHUNK_ROWS):
            yield (labels := labeller.measure(rows[start : start + CHUNK_ROWS]))
            bar.update(len(labels))


def fitted_rows(run: Run, rows: Sequence[Example]) -> list[bool] | None:
    """Thresholds by rank come from the rows that training may see, if there are any."""
    if not run.settings.labels_by_rank:
        return None
    fitted = [split in FITTED for split in preset_splits(run, rows)]
    return fitted if any(fitted) else None


def count_cut_off(labels: Sequence[Label]) -> int:
    return sum(found.reason == CUT_OFF for found in labels)


def cut_off_warning(settings: RunSettings, labels: Sequence[Label]) -> str | None:
    if (count := count_cut_off(labels)) <= MANY_CUT_OFF * len(labels):
        return None
    return (
        f"{count:,} of {len(labels):,} answers were cut off by the token limit before they had "
        "answered, so they are unlabelled and the rest lean short. Raise "
        f"--generation.max_new_tokens (now {settings.generation.max_new_tokens}), or the "
        "limit under which given responses were written."
    )


def _store(run: Run, rows: Sequence[Example], labels: list[Label]) -> list[Label]:
    run.draft.record.labeller = digest(run.labeller.signature())
    with run.draft.making("labels") as folder:
        pairs = zip(rows, labels, strict=True)
        write_jsonl(folder / NAME, ({"id": row.id, **found.to_row()} for row, found in pairs))
    return labels


def _retried(run: Run, rows: Sequence[Example], stored: list[Label]) -> list[Label]:
    """A judge that still gives no verdict leaves the labels, and so the result, as they are."""
    try:
        labels = _new_labels(run, rows)
    except HalluscopeError as error:
        logger.warning("The stored labels are kept. %s", error)
        return stored
    has_more = sum(map(is_failure, labels)) < sum(map(is_failure, stored))
    return _store(run, rows, labels) if has_more else stored


def _new_labels(run: Run, rows: Sequence[Example]) -> list[Label]:
    settings, labels = run.settings.labels, judge(run, rows, fitted_rows(run, rows))
    if settings.abstained_is_correct:
        silent = Label("correct", "abstained")
        labels = [silent if found.outcome == "abstained" else found for found in labels]
    if settings.corrections:
        outcomes = read_corrections(Path(settings.corrections), rows)
        changed = [i for i, row in enumerate(rows) if row.id in outcomes]
        changed = [i for i in changed if outcomes[rows[i].id] != labels[i].outcome]
        for index in changed:
            labels[index] = Label(outcomes[rows[index].id], "corrected")
        logger.info("%s changes %d labels.", settings.corrections, len(changed))
    return labels


def _measure(run: Run, rows: Sequence[Example]) -> list[Label]:
    signature = run.labeller.signature()
    keys = [label_key(signature, row) for row in rows]
    cache = RowCache(run.draft.work / "labels", last=version_1.cached_files(run.draft, "labels"))
    missing = cache.missing(keys)
    stored = cache.read([key for key in keys if key not in missing])
    found = {record["key"]: Label(**record["label"]) for record in stored}
    if pending := {key: row for key, row in zip(keys, rows, strict=True) if key in missing}:
        shard, waiting = new_shard(cache.folder), iter(pending)
        labeller = _labeller_for(run, len(pending) / len(keys))
        for labels in measured_in_chunks(labeller, list(pending.values()), len(keys)):
            found |= (chunk := dict(zip(islice(waiting, len(labels)), labels, strict=True)))
            kept = (key for key in chunk if not is_failure(found[key]))
            append_rows(shard, ({"key": key, "label": asdict(found[key])} for key in kept))
    return [found[key] for key in keys]


def _labeller_for(run: Run, share: float) -> Labeller:
    """An endpoint may fail on a share of all the rows, and sees only this `share` of them."""
    settings = run.settings.labels
    asks_endpoint = settings.judge.url and settings.labeller in ("judge", "auto")
    if not asks_endpoint or share > settings.judge.max_failed:
        return run.labeller
    return make_labeller(replace(settings, judge=replace(settings.judge, max_failed=1.0)))
