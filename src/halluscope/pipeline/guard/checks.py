"""What steering asks of a run, checked before any answer is generated."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from halluscope.calls import flag
from halluscope.data.record import Example
from halluscope.errors import HalluscopeError
from halluscope.features.names import columns_of, is_per_token, reads_answer
from halluscope.guard.persona import Elicitation
from halluscope.guard.vectors import Vectors, import_vector, layers_of
from halluscope.inference.actions import Helpers, check_actions
from halluscope.labels.labeller import Labeller
from halluscope.pipeline.config.recipes import too_deep
from halluscope.pipeline.llm import LanguageModel
from halluscope.probes.probe import Probe


def check_steering(
    features: Sequence[str],
    started: Probe | None,
    llm: LanguageModel,
    rows: Iterable[Example],
    labeller: Labeller,
) -> None:
    steering, vectors = llm.settings.steering, llm.settings.steering.vectors
    if steering.gate == "projection":
        is_plain = len(features) == 1 and re.fullmatch(r"prompt_last@[1-9]\d*", features[0])
        if not is_plain or "+" in vectors.sources[0]:
            raise HalluscopeError(
                "A projection reads one layer along one vector. Give one source, and a feature "
                f"such as {flag('features.candidates', '[prompt_last@L/2]')}.",
                setting="features.candidates",
            )
    elif not steering.enabled or llm.settings.actions.names:
        return
    if late := [name for name in features if any(map(reads_answer, columns_of(name)))]:
        raise HalluscopeError(
            f"A guard decides before the first token, and {late[0]} reads the answer. Use "
            f"prompt-only features, such as {flag('features.candidates', '[prompt_last@3L/4]')}.",
            setting="features.candidates",
        )
    if steering.enabled:
        check_judgeable(rows, labeller)
    for text in vectors.layers:
        layers_of(text, llm.depth, vectors.shift)
    try:
        Elicitation.read(vectors.elicitation)
    except RecursionError:
        raise too_deep(vectors.elicitation) from None
    given_vectors(started, llm)


def check_action_run(
    features: Sequence[str],
    llm: LanguageModel,
    rows: Iterable[Example],
    labeller: Labeller,
    helpers: Helpers,
) -> None:
    actions = llm.settings.actions
    if any(map(is_per_token, features)):
        raise HalluscopeError(
            "Actions are tuned on pooled features, and these are per token. Train this probe "
            "without them, and name the actions to `ask` or `serve`."
        )
    has_blind = any(not any(map(reads_answer, columns_of(name))) for name in features)
    if "rewrite" in actions.names and has_blind:
        raise HalluscopeError(
            "To rewrite a sentence takes a probe that reads the answer. Leave out the prompt-only "
            f"features with {flag('features.candidates', '[]')}.",
            setting="features.candidates",
        )
    check_actions(actions.names, helpers, is_prompt_only=False)
    check_judgeable(rows, labeller)
    for text in actions.layers:
        layers_of(text, llm.depth)


def given_vectors(started: Probe | None, llm: LanguageModel) -> dict[str, Vectors]:
    """Return the vectors that come from files, by source."""
    vectors = llm.settings.steering.vectors
    given: dict[str, Vectors] = {}
    if vectors.file and vectors.file_layer:
        width = llm.model.config.hidden_size
        given["file"] = import_vector(Path(vectors.file), vectors.file_layer, llm.depth, width)
    if any("checkpoint" in source for source in vectors.sources):
        if not (started and started.policy and started.policy.vector):
            raise HalluscopeError(
                f"The source `checkpoint` needs a guard as {flag('start.checkpoint')}.",
                setting="start.checkpoint",
            )
        given["checkpoint"] = started.policy.vector.vectors
    for layer in (layer for by_layer in given.values() for layer in by_layer):
        layers_of(layer, llm.depth, vectors.shift)
    return given


def check_judgeable(rows: Iterable[Example], labeller: Labeller) -> None:
    """Refuse a row that trains the gate by its own label, but whose new answer has no reference."""
    for row in rows:
        if row.hallucinated is not None and labeller.fault_of(row):
            raise HalluscopeError(
                f"Row {row.id!r} has no usable `reference`. A guard writes new answers, which a "
                "`hallucinated` label says nothing about. Add one, or use "
                f"{flag('labels.labeller', 'judge')}.",
                setting="labels.labeller",
            )
