"""What a reader must know to take a result's figures for what they are."""

from collections import Counter
from collections.abc import Iterator, Sequence

from halluscope.data.duplicates import NearDuplicate
from halluscope.data.record import Example
from halluscope.features.tokens import NO_LABEL
from halluscope.pipeline.config.settings import RunSettings
from halluscope.pipeline.results.risk_bound import CANNOT_TELL
from halluscope.pipeline.stages.label import cut_off_warning
from halluscope.probes.data.table import TARGETS, Dataset
from halluscope.probes.probe import Probe


def caveats_on(
    settings: RunSettings, dataset: Dataset, probe: Probe, duplicates: Sequence[NearDuplicate]
) -> Iterator[str]:
    """Yield what may make a result look better than it is. These stand before the verdict."""
    if not settings.split.grouped:
        yield "Rows were split one by one. Related ones on both sides flatter the result."
    tested = _tested(dataset)
    if seen := settings.split.grouped and sum(map(probe.origin.has_seen, tested)):
        yield (
            f"{seen:,} test rows share a group or a question with training rows, which flatters "
            "the probe."
        )
    if near := sum(duplicate.split == "test" for duplicate in duplicates):
        yield (
            f"{near:,} test rows ask nearly the same as a row of another split, which may flatter "
            "the probe. Give such rows the same `group`."
        )
    labels = settings.labels
    if labels.abstained_is_correct:
        yield "Refusals count as correct, so the probe may only be predicting them."
    if labels.labeller == "similarity" and labels.similarity.compare == "sentence":
        yield (
            "Labels compare whole sentences, so a longer shared prefix makes a row look "
            "factual. See what prefix length alone achieves."
        )


def notes_on(settings: RunSettings, dataset: Dataset, probe: Probe, is_own: bool) -> Iterator[str]:
    yield from _on_labels(settings, dataset)
    if not probe.hparams["calibrate"]:
        yield "Calibration is off, so a risk is a score and not a probability."
    if known := dataset.seen.sum():
        yield (
            f"The starting probe had seen {known:,} rows or their groups, so no probability, "
            "threshold or bound rests on those."
        )
    if (settings.start.checkpoint or not is_own) and not probe.origin.knows_rows:
        yield CANNOT_TELL
    if held := sum(row.is_test_only for row in _tested(dataset)):
        yield f"{held:,} test rows are for testing only, as MathVista's are. None was trained on."
    if not is_own:
        yield "The probe comes from another run. The baselines were fitted on this run's rows."


def _tested(dataset: Dataset) -> list[Example]:
    return dataset.examples((dataset.splits == "test") & (dataset.targets != NO_LABEL))


def _on_labels(settings: RunSettings, dataset: Dataset) -> Iterator[str]:
    counts = dataset.counts
    if counts["abstained"] or counts["unlabelled"]:
        reasons = Counter(
            label.reason or label.outcome
            for label in dataset.labels
            if label.outcome not in TARGETS
        )
        listed = ", ".join(f"{count:,} {reason}" for reason, count in reasons.most_common())
        yield (
            f"{reasons.total():,} of {counts['total']:,} rows are neither correct nor "
            f"hallucinated, and were left out ({listed}). A risk is the chance of a "
            "hallucination given that an answer is one of the two."
        )
    if warning := cut_off_warning(settings, dataset.labels):
        yield warning
    if counts["dropped_for_balance"]:
        share = counts["hallucinated"] / (counts["hallucinated"] + counts["correct"])
        yield (
            f"{counts['dropped_for_balance']:,} rows were dropped to balance the classes. "
            f"Risks and accuracy are for a mix of half and half, not the {share:.0%} "
            "hallucinated that was found."
        )
