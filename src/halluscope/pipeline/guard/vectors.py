"""A run's candidate steering vectors, each from the source that its settings name."""

import logging
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import torch
from torch import Tensor

from halluscope.calls import flag
from halluscope.data.record import Example
from halluscope.errors import HalluscopeError
from halluscope.guard.persona import Elicitation, scores_without_judge, survives
from halluscope.guard.vectors import Vectors, answer_start_states, layers_of
from halluscope.labels.judge import JudgeLabeller
from halluscope.models.prompts import PromptFormat
from halluscope.pipeline.context import Context
from halluscope.pipeline.guard.checks import given_vectors
from halluscope.pipeline.stages.generate import generate_again
from halluscope.pipeline.stages.label import label_rows
from halluscope.probes.data.table import Dataset
from halluscope.probes.probe import Probe
from halluscope.storage import digest

logger = logging.getLogger(__name__)

MIN_ROWS = 10
# Each of these sources is hallucinated answers minus answers of this outcome.
OPPOSITES = {"abstentions": "abstained", "errors": "correct"}
GIVEN = ("file", "checkpoint")

# One side of a contrast: its answers, under each prompt format that gave some.
Side = list[tuple[PromptFormat, list[Example]]]


class TooFew(HalluscopeError):
    """A contrast has too few answers on one side."""


def candidate_vectors(
    context: Context, dataset: Dataset
) -> tuple[list[tuple[str, Vectors]], list[str]]:
    """Return each source at each choice of layers, and notes on any that failed."""
    settings, notes = context.settings.steering.vectors, []
    choices = [layers_of(text, context.llm.depth, settings.shift) for text in settings.layers]
    by_source: dict[str, Vectors] = {}
    for name in dict.fromkeys("+".join(settings.sources).split("+")):
        try:
            by_source[name], note = source_vectors(
                context, dataset, name, sorted(set().union(*choices))
            )
            notes += [note] if note else []
        except TooFew as error:
            logger.warning("%s", error)
            notes.append(str(error))
    candidates = {}
    for source in settings.sources:
        if not by_source.keys() >= set(names := source.split("+")):
            continue
        for layers in choices:
            added: dict[int, Tensor | int] = defaultdict(int)
            for name in names:
                # A given vector stays at its own layer.
                for layer in by_source[name] if name in GIVEN else layers:
                    added[layer + settings.shift] += by_source[name][layer]
            summed = {layer: torch.as_tensor(vector) for layer, vector in added.items()}
            candidates[source, tuple(summed)] = summed
    return [(source, vectors) for (source, _), vectors in candidates.items()], notes


def source_vectors(
    context: Context, dataset: Dataset, source: str, layers: Sequence[int]
) -> tuple[Vectors, str | None]:
    """Return a vector for each layer, and any note on how they were made."""
    if source in GIVEN:
        return given_vectors(Probe.load(context.start) if context.start else None, context.llm)[
            source
        ], None
    sides, note = (
        _persona(context) if source == "persona" else (_labelled(context, dataset, source), None)
    )
    tokens = context.settings.steering.vectors.answer_tokens
    states = [
        [
            answer_start_states(context.llm.extractor(prompt), rows, layers, tokens)
            for prompt, rows in side
        ]
        for side in sides
    ]
    towards, away = (torch.cat(side).mean(0) for side in states)  # [layers, width]
    return dict(zip(layers, (towards - away).unbind(), strict=True)), note


def _labelled(context: Context, dataset: Dataset, source: str) -> list[Side]:
    sides = []
    for outcome in ("hallucinated", OPPOSITES[source]):
        labelled = zip(dataset.rows, dataset.labels, dataset.splits, strict=True)
        rows = [
            row for row, label, split in labelled if (split, label.outcome) == ("train", outcome)
        ]
        if len(rows) < MIN_ROWS:
            raise TooFew(
                f"There is no `{source}` vector: the training split has {len(rows)} {outcome} "
                f"answers, and it needs {MIN_ROWS}."
            )
        rows.sort(key=lambda row: digest("vector", context.seed, row.id))
        sides.append([(context.settings.prompt, rows[: context.settings.steering.vectors.rows])])
    return sides


def _persona(context: Context) -> tuple[list[Side], str]:
    elicitation = Elicitation.read(context.settings.steering.vectors.elicitation)
    questions = [
        Example(id=f"persona-{n}", question=q) for n, q in enumerate(elicitation.questions)
    ]
    sides: list[Side] = [[], []]
    for systems in elicitation.prompts:
        # These questions go without the run's own wording.
        prompts = [replace(context.settings.prompt, system=text, template=None) for text in systems]
        answers = [_elicit(context, questions, prompt) for prompt in prompts]
        scores = [_scores(context, rows) for rows in answers]
        if kept := [i for i, pair in enumerate(zip(*scores, strict=True)) if survives(*pair)]:
            for side, prompt, rows in zip(sides, prompts, answers, strict=True):
                side.append((prompt, [rows[index] for index in kept]))
    passed, pairs = (
        sum(len(rows) for _, rows in sides[0]),
        len(elicitation.prompts) * len(questions),
    )
    count = f"{passed} of {pairs} pairs of answers passed the persona filter"
    if passed < MIN_ROWS:
        raise TooFew(
            f"There is no `persona` vector: only {count}, and it needs {MIN_ROWS}. Give prompts "
            f"that this model obeys with {flag('steering.vectors.elicitation')}.",
            setting="steering.vectors.elicitation",
        )
    return sides, f"{count}."


def _elicit(context: Context, questions: Sequence[Example], prompt: PromptFormat) -> list[Example]:
    try:
        context.llm.extractor(prompt).encoder.encode(questions[0])
    except HalluscopeError as error:
        raise TooFew(
            "There is no `persona` vector: this model cannot take its system prompts."
        ) from error
    return generate_again(context, questions, [None] * len(questions), prompt, "Eliciting")


def _scores(context: Context, rows: Sequence[Example]) -> list[tuple[float | None, float | None]]:
    """Return each answer's hallucination and coherence.

    Its opening is enough, so it may be cut off.
    """
    if not isinstance(context.labeller, JudgeLabeller):
        return list(map(scores_without_judge, rows))
    labels = label_rows(context, [replace(row, finish_reason=None) for row in rows])
    return [(label.score, label.coherence) for label in labels]
