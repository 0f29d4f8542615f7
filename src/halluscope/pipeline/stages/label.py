"""The label stage."""

import logging
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from halluscope.calls import flag
from halluscope.custom import Custom
from halluscope.data.record import Example
from halluscope.errors import HalluscopeError
from halluscope.labels.choice import make_labeller
from halluscope.labels.labeller import CUT_OFF, Label, Labeller
from halluscope.labels.review import read_corrections
from halluscope.labels.settings import LabelSettings
from halluscope.labels.verdicts import is_failure
from halluscope.models.quiet import quiet_call
from halluscope.models.settings import ModelSettings
from halluscope.pipeline.cache import Json, Pending
from halluscope.pipeline.config.settings import RunSettings, settings_of
from halluscope.pipeline.context import Context
from halluscope.pipeline.keys import label_key
from halluscope.pipeline.stages.split import preset_splits
from halluscope.probes.data.frames import Data, Rows, with_label, without_label
from halluscope.probes.data.splits import FITTED

logger = logging.getLogger(__name__)

CHUNK_ROWS = 64
MANY_CUT_OFF = 0.1
# The sections of settings that each labeller reads.
READS = {"similarity": {"similarity"}, "entailment": {"entailment"}, "judge": {"judge"}}
READS |= {"auto": {"entailment", "judge"}, "support": {"entailment"}}


@quiet_call
def label(
    data: Data,
    labeller: str | Callable[..., Any] = "match",
    *,
    similarity: Mapping[str, Any] | None = None,
    entailment: Mapping[str, Any] | None = None,
    judge: Mapping[str, Any] | None = None,
    device: str = "auto",
    progress: bool = False,
) -> pd.DataFrame:
    """Judge each row's `response`. A `hallucinated` label of your own is kept as it is.

    Args:
        data: Answered rows. Labels that an earlier call gave them are replaced.
        labeller: match, similarity, entailment, judge or auto. Or a function of your own, from a
            row's dict to True for a hallucination, False, `"abstained"` or None.
        similarity: That labeller's settings, as under `labels.similarity` in a recipe.
        entailment: That labeller's settings, such as `{"model": ...}`.
        judge: That labeller's settings, such as `{"model": ..., "url": ...}`.
        device: Where a labeller's model runs.
        progress: Show a progress bar.

    Returns:
        The rows with `outcome`, `label_reason`, any `label_score`, and `hallucinated`, which is
            missing where the outcome is `abstained` or `unlabelled`.
    """
    given = {"similarity": similarity, "entailment": entailment, "judge": judge}
    sections = {name: values for name, values in given.items() if values}
    chosen = labeller if isinstance(labeller, str) else Custom.of(labeller)
    settings = settings_of(LabelSettings, {"labeller": chosen, **sections}, "`label`")
    if unused := sections.keys() - READS.get(settings.name, set()):
        name = unused.pop()
        raise HalluscopeError(f'`{name}` is not used by this labeller. Add `labeller="{name}"`.')
    rows = Rows.of(data)
    context = Context.of(RunSettings(labels=settings, llm=ModelSettings(device=device)))
    context.labeller.check_answers(examples := list(map(without_label, rows.examples)))
    # Thresholds by rank must not come from rows that the data sets aside for testing.
    fit_on = [row.split in (None, *FITTED) for row in examples]
    labels = label_rows(context, examples, fit_on if any(fit_on) else None)
    return replace(rows, examples=list(map(with_label, examples, labels))).to_pandas()


def label_rows(
    context: Context, rows: Sequence[Example], fit_on: Sequence[bool] | None = None
) -> list[Label]:
    """Return each row's own label or, without one, the labeller's."""
    return context.labeller.label(rows, fit_on, partial(_measure, context))


def label_answers(context: Context, rows: Sequence[Example]) -> list[Label]:
    """Judge the rows, and apply the settings' corrections and their rule for abstentions."""
    settings, labels = (
        context.settings.labels,
        label_rows(context, rows, fitted_rows(context, rows)),
    )
    if settings.abstained_is_correct:
        silent = Label("correct", "abstained")
        labels = [silent if label.outcome == "abstained" else label for label in labels]
    if settings.corrections:
        outcomes = read_corrections(Path(settings.corrections), rows)
        changed = [i for i, row in enumerate(rows) if row.id in outcomes]
        changed = [i for i in changed if outcomes[rows[i].id] != labels[i].outcome]
        for index in changed:
            labels[index] = Label(outcomes[rows[index].id], "corrected")
        logger.info("%s changes %d labels.", settings.corrections, len(changed))
    return labels


def fitted_rows(context: Context, rows: Sequence[Example]) -> list[bool] | None:
    """Mark the rows that training may see, from which thresholds by rank must come."""
    if not context.settings.labels_by_rank:
        return None
    fitted = [split in FITTED for split in preset_splits(context, rows)]
    return fitted if any(fitted) else None


def count_cut_off(labels: Sequence[Label]) -> int:
    return sum(label.reason == CUT_OFF for label in labels)


def cut_off_warning(settings: RunSettings, labels: Sequence[Label]) -> str | None:
    if (count := count_cut_off(labels)) <= MANY_CUT_OFF * len(labels):
        return None
    return (
        f"{count:,} of {len(labels):,} answers were cut off by the token limit before they had "
        "answered, so they are unlabelled and the rest lean short. Raise "
        f"{flag('generation.max_new_tokens')} (now {settings.generation.max_new_tokens}), or the "
        "limit under which given responses were written."
    )


def _measure(context: Context, rows: Sequence[Example]) -> list[Label]:
    def keys() -> Iterator[str]:
        return map(partial(label_key, context.labeller.signature()), rows)

    def job(_: None, pending: Sequence[Pending]) -> Iterator[dict[str, Json]]:
        labeller = _labeller_for(context, len(pending) / len(rows))
        for chunk in (
            pending[start : start + CHUNK_ROWS] for start in range(0, len(pending), CHUNK_ROWS)
        ):
            labels = labeller.measure([item.row for item in chunk])
            yield {
                item.key: {"label": asdict(label)}
                | ({"failure": True} if is_failure(label) else {})
                for item, label in zip(chunk, labels, strict=True)
            }

    return [
        Label(**record["label"])
        for record in context.cache.map("labels", rows, keys, job, title="Labelling")
    ]


def _labeller_for(context: Context, share: float) -> Labeller:
    """Return the labeller for a part of the rows.

    An endpoint may fail on a share of all the rows, and sees only this `share` of them.
    """
    settings = context.settings.labels
    asks_endpoint = settings.judge.url and settings.labeller in ("judge", "auto")
    if not asks_endpoint or share > settings.judge.max_failed:
        return context.labeller
    return make_labeller(replace(settings, judge=replace(settings.judge, max_failed=1.0)))
