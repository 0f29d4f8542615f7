"""What a run's rows become under a policy. No answer is generated or labelled twice."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from halluscope.data.general import HARMLESS
from halluscope.data.record import Example
from halluscope.engine.steering import Action, Steering
from halluscope.labels.labeller import Label
from halluscope.models.prompts import PromptFormat, unanswered
from halluscope.pipeline.dataset import Dataset
from halluscope.pipeline.folder import version_1
from halluscope.pipeline.folder.cache import RowCache, append_rows, new_shard
from halluscope.pipeline.keys import feature_key, is_answered, reading_key
from halluscope.pipeline.llm import LanguageModel
from halluscope.pipeline.progress import progress
from halluscope.pipeline.run import Run
from halluscope.pipeline.stages.extract import feature_table
from halluscope.pipeline.stages.generate import answer_record, with_answer
from halluscope.pipeline.stages.label import has_current_labels, judge
from halluscope.probes.probe import Probe
from halluscope.steering.policy import WITHHELD, Policy
from halluscope.storage import digest, settings_digest


@dataclass(frozen=True)
class Result:
    response: str
    label: Label
    action: Action


class _Treatment(NamedTuple):
    row: int
    vector: str | None = None
    strength: float = 0.0
    system: str | None = None


class _Pending(NamedTuple):
    key: str
    row: Example
    steering: Steering | None

    @property
    def image(self) -> str | None:
        return self.row.image

    @property
    def passages(self) -> tuple[str, ...]:
        return self.row.passages


class Trials:
    def __init__(self, run: Run, dataset: Dataset, gate: Probe):
        self.run, self.dataset = run, dataset
        rows = run.config.loaders(feature_table(run, dataset, gate.features)).predict_dataloader()
        self.risks = gate.head_risks(rows)[:, gate.chosen].astype(float)
        self._is_current = has_current_labels(run)
        self._known: dict[_Treatment, tuple[str, Label]] = {}

    @property
    def tuning_rows(self) -> np.ndarray:
        """The validation split, with abstentions. A gate from elsewhere frees the train split."""
        return self.dataset.among(
            *(["val"] if self.run.settings.start.trains else ["train", "val"])
        )

    def results(
        self, policies: Sequence[Policy], rows: np.ndarray, system: str | None = None
    ) -> list[list[Result]]:
        """For each policy, a result for each of `rows`. `system` adds to the system prompt."""
        plans = [[self._plan(policy, row, system) for row in rows.tolist()] for policy in policies]
        vectors = {policy.vector.key: policy.vector for policy in policies if policy.vector}
        wanted = (treatment for plan in plans for treatment, action in plan if action != "refuse")
        new = [treatment for treatment in dict.fromkeys(wanted) if treatment not in self._known]
        asked = [t for t in new if t != _Treatment(t.row) or not self._is_ours(t.row)]
        answers = generate_again(
            self.run,
            [self.dataset.rows[t.row] for t in asked],
            [Steering(vectors[t.vector], t.strength) if t.vector else None for t in asked],
            with_system(self.run.settings.prompt, system),
            "Steering" if vectors else "Answering",
        )
        answered = {t: self.dataset.rows[t.row] for t in new} | dict(
            zip(asked, answers, strict=True)
        )
        unjudged = {t: row for t, row in answered.items() if not self._keeps_label(t.row, row)}
        judged = dict(zip(unjudged, judge(self.run, list(unjudged.values())), strict=True))
        for treatment, row in answered.items():
            label = judged.get(treatment, self.dataset.labels[treatment.row])
            self._known[treatment] = row.response or "", label.strictly()
        refusal = WITHHELD, Label("abstained", "refused")
        return [
            [
                Result(*(refusal if action == "refuse" else self._known[t]), action)
                for t, action in plan
            ]
            for plan in plans
        ]

    def _plan(self, policy: Policy, row: int, system: str | None) -> tuple[_Treatment, Action]:
        risk = float(self.risks[row])
        strength = policy.strength(risk)
        vector = policy.vector.key if policy.vector and strength else None
        return _Treatment(row, vector, strength, system), policy.action(risk)

    def _is_ours(self, row: int) -> bool:
        """A given answer or label may come from another prompt, decoding or judge."""
        given = self.run.examples[row]
        # The label of harmless talk is that of its prompt, whatever the model answers.
        return not is_answered(given) and (given.hallucinated is None or given.category == HARMLESS)

    def _keeps_label(self, row: int, answered: Example) -> bool:
        """The same answer keeps a label that the user gave it, or that the present rules did."""
        is_same = self._is_ours(row) and answered.response == self.dataset.rows[row].response
        return is_same and (self._is_current or self.dataset.labels[row].reason == "corrected")


def with_system(prompt: PromptFormat, system: str | None) -> PromptFormat:
    """The prompt format, with more added to its system prompt."""
    if system is None:
        return prompt
    return replace(prompt, system="\n".join(filter(None, (prompt.system, system))))


def generate_again(
    run: Run,
    rows: Sequence[Example],
    steering: Sequence[Steering | None],
    prompt: PromptFormat,
    description: str,
) -> list[Example]:
    """The rows with new answers, under the run's own decoding."""
    made, rows = run.llm.provenance, [replace(unanswered(row), hallucinated=None) for row in rows]
    reading = reading_key(replace(made, prompt=prompt))
    decoding = settings_digest(made.generation, run.seed)
    keys = [
        # The None is version 1's place for a system prompt, and lets its answers be found.
        digest(feature_key(reading, row), row.id, decoding, None, _steering_key(how))
        for row, how in zip(rows, steering, strict=True)
    ]
    cache = RowCache(run.draft.work / "steered", last=version_1.cached_files(run.draft, "steered"))
    missing = cache.missing(keys)
    items = map(_Pending, keys, rows, steering)
    if pending := list({item.key: item for item in items if item.key in missing}.values()):
        arguments = prompt, run.seed, cache.folder
        with progress(description, len(pending)) as bar:
            for count in run.ranks.spread(_generate, run.llm, pending, *arguments):
                bar.update(count)
    return [with_answer(run, *pair) for pair in zip(rows, cache.read(keys), strict=True)]


def _steering_key(steering: Steering | None) -> tuple[str, float] | None:
    return (steering.vector.key, round(steering.strength, 6)) if steering else None


def _generate(
    llm: LanguageModel, pending: Sequence[_Pending], prompt: PromptFormat, seed: int, cache: Path
) -> Iterator[int]:
    """One rank's job."""
    rows, steering = [item.row for item in pending], [item.steering for item in pending]
    shard, settings = new_shard(cache), llm.provenance.generation
    for done in llm.extractor(prompt).generate(rows, [], settings, seed, steering):
        pairs = zip(done.places, done.rows, strict=True)
        append_rows(shard, (answer_record(row) | {"key": pending[at].key} for at, row in pairs))
        yield len(done.rows)
