"""Digests of all that a stage or a row depends on. Equal keys mean that work can be reused."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from halluscope.data.record import IMAGE_DIGEST, Example
from halluscope.engine.steering import Steering
from halluscope.features.provenance import Provenance
from halluscope.guard.settings import ActionSettings
from halluscope.labels.settings import JudgeSettings
from halluscope.models.prompts import PromptFormat
from halluscope.pipeline.config.settings import RunSettings
from halluscope.storage import digest, file_digest, settings_digest, stamp


@dataclass(frozen=True)
class Inputs:
    """What a run's result depends on."""

    settings: RunSettings
    seed: int
    examples: str
    provenance: Provenance | None
    features: Sequence[str]
    prefixes: Sequence[int]
    training: str
    callbacks: Any
    start: str | None
    guest: str | None

    @property
    def answers(self) -> str:
        if made := self.provenance:
            source = made.model.fingerprint, made.prompt, made.generation
            return settings_digest(self.examples, self.seed, *source)
        return settings_digest(
            self.examples, self.seed, stamp(Path(str(self.settings.features.file)))
        )

    @property
    def corrections(self) -> list[str]:
        return _digests(self.settings.labels.corrections)

    def after_splits(self, splits: str) -> tuple[str, str]:
        """Return the keys of the fit and steer stages."""
        settings, steering = self.settings, self.settings.steering
        files = _digests(steering.vectors.elicitation, steering.vectors.file)
        vectors = settings_digest(steering.vectors, files)
        fit = settings_digest(
            *(splits, self.features, self.prefixes, self.training, self.callbacks),
            settings.risk_bound,
            self.start and (self.start, settings.start.mode),
            vectors if steering.gate == "projection" else None,
            *settings.features.poolings,
        )
        actions = settings.actions
        more = (actions, helper_keys(actions)) if actions.names else ()
        return fit, settings_digest(fit, steering.enabled, vectors, steering.tuning, *more)


def stage_keys(inputs: Inputs) -> dict[str, str]:
    """Return each stage's key.

    The labeller's rules are in none of these, so that a new release voids no finished result.
    """
    settings, answers = inputs.settings, inputs.answers
    by_rank = settings.labels_by_rank and (settings.split, inputs.guest is None)
    # How patiently a judge is asked, and where its verdicts are kept, changes no label.
    manner = ("timeout", "retries", "max_wait", "concurrency", "max_failed", "cache")
    judge = replace(settings.labels.judge, **{n: getattr(JudgeSettings, n) for n in manner})
    labelling = replace(settings.labels, judge=judge)
    labels = settings_digest(answers, labelling, inputs.corrections, *(by_rank or ()))
    avoided = settings.needs_unseen_rows and inputs.start
    splits = settings_digest(labels, settings.split, avoided, inputs.guest is None)
    fit, steer = inputs.after_splits(splits)
    return {
        "examples": inputs.examples,
        "start": inputs.start or "",
        **dict.fromkeys(("answers", "features"), answers),
        "labels": labels,
        **dict.fromkeys(("splits", "layers", "other_probes"), splits),
        "fit": fit,
        "steer": steer,
        "test": settings_digest(steer, settings.evaluation, settings.steering, inputs.guest),
    }


def helper_keys(actions: ActionSettings) -> dict[str, str]:
    """Return the stronger model and the retriever by name and, if they are files here, by their
    state.
    """

    def key(name: str | None) -> str:
        module = (name or "").rpartition(":")[0]
        files = (
            Path(candidate).expanduser()
            for candidate in (name, module, module and f"{module}.py")
            if candidate
        )
        return digest(name, [stamp(file) for file in files if file.exists()])

    stronger = digest(actions.escalate_to, []) if actions.escalate_url else key(actions.escalate_to)
    return {
        "escalate": digest(actions.escalate_url, stronger),
        "retrieve": key(actions.retrieve_from),
    }


def reading_key(provenance: Provenance) -> str:
    """Digest what the states of a given text depend on."""
    return settings_digest(provenance.model.fingerprint, provenance.prompt)


def feature_key(reading: str, row: Example) -> str:
    """Return the key of a row's features.

    Rows with the same prompt and answer have the same features, whatever their ids.
    """
    shown = row.question, row.context, row.tags.get(IMAGE_DIGEST), row.token_ids
    return digest(reading, *shown, *_further(row, thinking=row.thinking))


def answer_key(reading: str, decoding: str, row: Example) -> str:
    source = row.response if is_answered(row) else decoding
    ending = [row.finish_reason] if row.finish_reason else []
    return digest(feature_key(reading, row), row.id, source, *ending)


def label_key(signature: Mapping[str, Any], row: Example) -> str:
    tags = {name: value for name, value in row.tags.items() if name != IMAGE_DIGEST}
    judged = (row.question, row.context, row.reference, row.incorrect, row.response)
    further = _further(
        row,
        thinking=row.thinking,
        cut_off=row.finish_reason == "length",
        unanswerable=row.unanswerable,
        other=row.other,
    )
    return digest(signature, judged, row.language, tags, *further)


def is_answered(row: Example) -> bool:
    return row.response is not None or row.token_ids is not None


def without_paths(row: Example) -> Example:
    """Remove the path of a row's image.

    An image is known by the digest in its row's tags, so it may move.
    """
    messages = (
        replace(message, image="image") if isinstance(message.image, str) else message
        for message in row.messages
    )
    return replace(row, image=row.image and "image", messages=tuple(messages))


def _further(row: Example, **values: Any) -> list[dict[str, Any]]:
    """Return the further parts of a row's key.

    Nothing for a plain question and answer, whose keys are those that version 1 stored.
    """
    if row.messages:
        values["messages"] = [message.to_row() for message in without_paths(row).messages]
    if len(row.passages) > 1:
        values["passages"] = row.passages
    further = {name: value for name, value in values.items() if value}
    return [further] if further else []


def _digests(*files: str | None) -> list[str]:
    return [file_digest(Path(file)) for file in files if file]


def steered_keys(
    made: Provenance,
    seed: int,
    prompt: PromptFormat,
    rows: Sequence[Example],
    steering: Sequence[Steering | None],
) -> Iterator[str]:
    reading, decoding = (
        reading_key(replace(made, prompt=prompt)),
        settings_digest(made.generation, seed),
    )
    for row, how in zip(rows, steering, strict=True):
        vector = (how.vector.key, round(how.strength, 6)) if how else None
        # The None is version 1's place for a system prompt, and lets its answers be found.
        yield digest(feature_key(reading, row), row.id, decoding, None, vector)
