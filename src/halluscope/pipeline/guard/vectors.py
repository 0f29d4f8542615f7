"""A run's candidate steering vectors, each from the source that its settings name."""

import logging
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import torch
from torch import Tensor

from halluscope.data.record import Example
from halluscope.errors import HalluscopeError
from halluscope.labels.judge import JudgeLabeller
from halluscope.models.prompts import PromptFormat
from halluscope.pipeline.dataset import Dataset
from halluscope.pipeline.guard.checks import given_vectors
from halluscope.pipeline.guard.trials import generate_again
from halluscope.pipeline.run import Run
from halluscope.pipeline.stages.label import judge
from halluscope.probes.probe import Probe
from halluscope.steering.persona import Elicitation, scores_without_judge, survives
from halluscope.steering.vectors import Vectors, answer_start_states, layers_of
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


def candidate_vectors(run: Run, dataset: Dataset) -> tuple[list[tuple[str, Vectors]], list[str]]:
    """Each source at each choice of layers, and notes, such as on one with too few answers."""
    settings, notes = run.settings.steering.vectors, []
    choices = [layers_of(text, run.llm.depth, settings.shift) for text in settings.layers]
    found: dict[str, Vectors] = {}
    for name in dict.fromkeys("+".join(settings.sources).split("+")):
        try:
            found[name], note = source_vectors(run, dataset, name, sorted(set().union(*choices)))
            notes += [note] if note else []
        except TooFew as error:
            logger.warning("%s", error)
            notes.append(str(error))
    candidates = {}
    for source in settings.sources:
        if not found.keys() >= set(names := source.split("+")):
            continue
        for layers in choices:
            added: dict[int, Tensor | int] = defaultdict(int)
            for name in names:
                # A given vector stays at its own layer.
                for layer in found[name] if name in GIVEN else layers:
                    added[layer + settings.shift] += found[name][layer]
            summed = {layer: torch.as_tensor(vector) for layer, vector in added.items()}
            candidates[source, tuple(summed)] = summed
    return [(source, vectors) for (source, _), vectors in candidates.items()], notes


def source_vectors(
    run: Run, dataset: Dataset, source: str, layers: Sequence[int]
) -> tuple[Vectors, str | None]:
    """A vector for each layer, and any note on how they were made."""
    if source in GIVEN:
        return given_vectors(Probe.load(run.start) if run.start else None, run.llm)[source], None
    sides, note = _persona(run) if source == "persona" else (_labelled(run, dataset, source), None)
    tokens = run.settings.steering.vectors.answer_tokens
    states = [
        [
            answer_start_states(run.llm.extractor(prompt), rows, layers, tokens)
            for prompt, rows in side
        ]
        for side in sides
    ]
    towards, away = (torch.cat(side).mean(0) for side in states)  # [layers, width]
    return dict(zip(layers, (towards - away).unbind(), strict=True)), note


def _labelled(run: Run, dataset: Dataset, source: str) -> list[Side]:
    sides = []
    for outcome in ("hallucinated", OPPOSITES[source]):
        found = zip(dataset.rows, dataset.labels, dataset.splits, strict=True)
        rows = [row for row, label, split in found if (split, label.outcome) == ("train", outcome)]
        if len(rows) < MIN_ROWS:
            raise TooFew(
                f"There is no `{source}` vector: the training split has {len(rows)} {outcome} "
                f"answers, and it needs {MIN_ROWS}."
            )
        rows.sort(key=lambda row: digest("vector", run.seed, row.id))
        sides.append([(run.settings.prompt, rows[: run.settings.steering.vectors.rows])])
    return sides


def _persona(run: Run) -> tuple[list[Side], str]:
    elicitation = Elicitation.read(run.settings.steering.vectors.elicitation)
    questions = [
        Example(id=f"persona-{n}", question=q) for n, q in enumerate(elicitation.questions)
    ]
    sides: list[Side] = [[], []]
    for systems in elicitation.prompts:
        # These questions go without the run's own wording.
        prompts = [replace(run.settings.prompt, system=text, template=None) for text in systems]
        answers = [_elicit(run, questions, prompt) for prompt in prompts]
        scores = [_scores(run, rows) for rows in answers]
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
            f"There is no `persona` vector: only {count}, and it needs {MIN_ROWS}. Give "
            "prompts that this model obeys with --steering.vectors.elicitation."
        )
    return sides, f"{count}."


def _elicit(run: Run, questions: Sequence[Example], prompt: PromptFormat) -> list[Example]:
    try:
        run.llm.extractor(prompt).encoder.encode(questions[0])
    except HalluscopeError as error:
        raise TooFew(
            "There is no `persona` vector: this model cannot take its system prompts."
        ) from error
    return generate_again(run, questions, [None] * len(questions), prompt, "Eliciting")


def _scores(run: Run, rows: Sequence[Example]) -> list[tuple[float | None, float | None]]:
    """Each answer's hallucination and coherence. Its opening is enough, so it may be cut off."""
    if not isinstance(run.labeller, JudgeLabeller):
        return list(map(scores_without_judge, rows))
    labels = judge(run, [replace(row, finish_reason=None) for row in rows])
    return [(label.score, label.coherence) for label in labels]
