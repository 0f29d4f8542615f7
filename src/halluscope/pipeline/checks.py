"""Mistakes that can be found before the frozen model answers anything."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from halluscope.calls import flag
from halluscope.data.general import HARMLESS
from halluscope.data.record import Example
from halluscope.data.splits import require_both_classes
from halluscope.engine.custom import not_on_vllm
from halluscope.engine.taps import NO_TOKENS_ON_VLLM, Tap
from halluscope.errors import HalluscopeError, TooLongError
from halluscope.features.external import external_features
from halluscope.features.names import custom_poolings, resolve_features, stored_columns, tap_of
from halluscope.features.reading import Reading
from halluscope.labels.labeller import Labeller
from halluscope.pipeline.config.settings import RunSettings
from halluscope.pipeline.keys import is_answered
from halluscope.pipeline.llm import LanguageModel
from halluscope.probes.probe import Probe

logger = logging.getLogger(__name__)

# What a verb asks of the rows: nothing, a way to label each, or also both classes to train on.
Needs = Literal["questions", "labels", "classes"]


def check_rows(
    rows: Sequence[Example], settings: RunSettings, labeller: Labeller, needs: Needs
) -> None:
    from_halp = settings.examples.format in ("halp-csv", "halp-h5")
    if from_halp and not settings.features.file and not any(row.image for row in rows):
        raise HalluscopeError(
            f"These rows have no images. Give their folder with {flag('examples.images')}, or "
            f"HALP's own features with {flag('features.file')}.",
            setting="examples.images",
        )
    if settings.llm.backend == "vllm" and any(row.image for row in rows):
        raise HalluscopeError(
            f"The vLLM back end reads no images. Use {flag('backend', 'transformers')}.",
            setting="backend",
        )
    if needs != "questions":
        _check_labels(rows, labeller, runs_model=not settings.features.file)
    if needs == "classes":
        _check_trainable(rows)


def check_lengths(rows: Sequence[Example], llm: LanguageModel, features: Sequence[str]) -> None:
    """Refuse rows that do not fit the model.

    Per-token features of a given answer can be read in parts.
    """
    taps = _taps(features, llm)
    for row in rows:
        try:
            llm.encoder.encode_ahead(row, llm.settings.generation.max_new_tokens)
        except TooLongError:
            if not is_answered(row):
                raise
            Reading(llm.encoder, row, taps)


def resolve(candidates: Sequence[str], llm: LanguageModel, rows: Sequence[Example]) -> list[str]:
    """Return the features' stored names, if the model or the file of features can supply them."""
    if file := llm.settings.features.file:
        return external_features(Path(file), candidates)
    features = resolve_features(candidates, llm.depth, llm.settings.poolings)
    taps = _taps(features, llm)
    if llm.settings.llm.backend == "vllm" and custom_poolings(features):
        raise not_on_vllm()
    if llm.settings.llm.backend == "vllm" and any(tap.is_per_token for tap in taps):
        raise HalluscopeError(NO_TOKENS_ON_VLLM)
    if any(tap.reads_image for tap in taps) and not any(row.image for row in rows):
        raise HalluscopeError(
            "The features read an image, and no row has one. Add an `image` column, or use "
            "the `qa` recipe."
        )
    return features


def check_probe(probe: Probe, llm: LanguageModel, rows: Sequence[Example]) -> None:
    read = () if llm.settings.features.file else probe.features
    probe.parts.require(
        read, f"give a head as {flag('model.head')}, and poolings as {flag('features.poolings')}"
    )
    if (trained_on := probe.origin.provenance) and not llm.settings.features.file:
        trained_on.check_reading(llm.provenance, llm.settings.allow_other_model)
    if absent := set(probe.features).difference(resolve(probe.features, llm, rows)):
        raise HalluscopeError(f"The probe reads {absent.pop()}, which this run cannot supply.")


def check_unseen(probe: Probe, rows: Sequence[Example]) -> None:
    if all(map(probe.origin.has_seen, rows)):
        raise HalluscopeError(
            "The probe was fitted on all these rows or on their groups, so they cannot show how "
            "it does on others. Give new rows, with new names for any `group`."
        )


def check_parts(settings: RunSettings, features: Sequence[str]) -> None:
    """Import the user's own parts, so that a mistyped one does not wait for the answers."""
    for part in (*settings.poolings.values(), *settings.evaluation.custom_baselines.values()):
        _ = part.function
    for name in settings.poolings.keys() - custom_poolings(features):
        logger.warning("No feature uses the pooling %s. Add one such as %s@3L/4.", name, name)


def _taps(features: Sequence[str], llm: LanguageModel) -> list[Tap]:
    return [tap_of(name, llm.depth, llm.settings.poolings) for name in stored_columns(features)]


def _check_trainable(rows: Sequence[Example]) -> None:
    given = [row.hallucinated for row in rows if not row.is_test_only]
    if not given:
        raise HalluscopeError(
            "MathVista's terms forbid training, and there are no other rows. Test a probe on them "
            "with `halluscope test --ckpt_path`, or, if you have permission, add "
            f"{flag('examples.train_on_mathvista', 'true')}.",
            setting="examples.train_on_mathvista",
        )
    if None not in given:
        require_both_classes([int(bool(label)) for label in given])


def _check_labels(rows: Sequence[Example], labeller: Labeller, runs_model: bool) -> None:
    labeller.check_rows(rows)
    for row in (row for row in rows if row.hallucinated is None):
        if not runs_model and row.response is None:
            raise HalluscopeError(
                f"Row {row.id!r} has neither `hallucinated` nor a `response` to label. "
                "With features.file no model runs, so give one of them."
            )
    judged = (row for row in rows if row.hallucinated is not None and row.category != HARMLESS)
    blind = sum(not is_answered(row) for row in judged)
    if blind and runs_model:
        logger.warning(
            "%d rows have a `hallucinated` label but no `response`. They are answered now and "
            "keep that label, which is right only if the model answers as it did then.",
            blind,
        )
