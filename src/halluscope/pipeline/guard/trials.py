"""What rows become under a policy. No answer is generated or labelled twice."""

import logging
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from halluscope.data.general import HARMLESS
from halluscope.data.record import Example
from halluscope.engine.steering import Steering
from halluscope.errors import HalluscopeError
from halluscope.features.names import columns_of
from halluscope.guard.policy import NEED_AN_ANSWER, WITHHELD, Policy, Rule, Situation
from halluscope.guard.voting import best_answer
from halluscope.inference.actions import Actions
from halluscope.inference.calling import CallFailure, Outage
from halluscope.inference.detector import Detector, monitor_of
from halluscope.inference.events import Cost
from halluscope.inference.monitor import Monitor
from halluscope.inference.tasks import Task, run_tasks
from halluscope.inference.writer import Draft, Writer
from halluscope.labels.labeller import Label
from halluscope.models.prompts import PromptFormat, unanswered
from halluscope.pipeline.cache import Json, Pending
from halluscope.pipeline.context import Context
from halluscope.pipeline.keys import feature_key, helper_keys, is_answered, reading_key
from halluscope.pipeline.stages.generate import answer_record, generate_again, with_answer
from halluscope.pipeline.stages.label import label_rows
from halluscope.probes.data.table import FeatureTable
from halluscope.probes.probe import Probe
from halluscope.storage import digest, settings_digest

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Trial:
    """A row's answer after the rules so far."""

    place: int
    row: Example
    situation: Situation
    cost: Cost = field(default_factory=Cost)
    """Of the actions alone."""
    failure: HalluscopeError | None = None
    """That of the latest action."""
    candidates: Sequence[Example] = ()
    """All the answers that the latest action chose from."""

    @property
    def action(self) -> str:
        return self.situation.action

    @property
    def was_acted_on(self) -> bool:
        """Whether an action of the chain gave an answer, even one that was then refused."""
        return any(worked and not rule.by_risk for rule, worked in self.situation.attempts)

    @property
    def is_known(self) -> bool:
        """Whether this shows what the latest action does for the row."""
        return not isinstance(self.failure, CallFailure)

    def after(self, rule: Rule, worked: bool = True, **changes: Any) -> "Trial":
        """Return it with one more attempt, and with `changes` to its fields or its situation's."""
        fields: dict[str, Any] = {
            name: changes.pop(name)
            for name in ("row", "cost", "failure", "candidates")
            if name in changes
        }
        attempts = (*self.situation.attempts, (rule, worked))
        situation = replace(self.situation, attempts=attempts, **changes)
        fields.setdefault("failure", None)
        return replace(self, situation=situation, **fields)


class Trials:
    def __init__(self, context: Context, table: FeatureTable, probe: Probe, answers_anew: bool):
        """With `answers_anew`, a row that came with an answer or a label is answered again.

        Those may be from another prompt, decoding or judge than a steered answer would be.
        """
        assert table.dataset is not None
        self.context, self.dataset, self.probe = context, table.dataset, probe
        self._table, self._answers_anew = replace(table, features=probe.features), answers_anew
        self.risks = probe.risks_in(self._table)
        self._answers: dict[tuple[Any, ...], Example] = {}
        self._labels: dict[tuple[Any, ...], Label] = {}

    @cached_property
    def columns(self) -> dict[str, np.ndarray]:
        """The probe's feature for every row or its riskiest sentence, which actions' gates read."""
        names, bank = columns_of(self.probe.feature), self.probe.select().bank
        parts = [
            bank.riskiest(batch["columns"])
            for batch in self._table.loader(np.arange(len(self.risks)))
        ]
        return {name: torch.cat([part[name] for part in parts]).numpy() for name in names}

    @cached_property
    def inputs(self) -> Tensor:
        return torch.from_numpy(np.hstack(list(self.columns.values())))

    @property
    def tuning_rows(self) -> np.ndarray:
        """The validation split, with abstentions. A gate from elsewhere frees the train split."""
        return self.dataset.among(
            *(["val"] if self.context.settings.start.trains else ["train", "val"])
        )

    def first(
        self, places: np.ndarray, benefits: Mapping[str, np.ndarray] | None = None
    ) -> list[Trial]:
        """Return the rows before any action. `benefits` has each gate's for each of them."""
        each = {action: values.tolist() for action, values in (benefits or {}).items()}
        return [
            Trial(
                place,
                self.dataset.rows[place],
                Situation(self.risks[place], benefits={name: each[name][at] for name in each}),
            )
            for at, place in enumerate(places.tolist())
        ]

    def under(
        self,
        policies: Sequence[Policy],
        places: np.ndarray,
        benefits: Mapping[str, np.ndarray] | None = None,
        system: str | None = None,
    ) -> list[list[Trial]]:
        """Return what each policy makes of each row. `system` adds to the system prompt."""
        first, threshold = self.first(places, benefits), self.probe.threshold
        arms = [list(first) for _ in policies]
        steering: dict[tuple[int, int], Steering | None] = {}
        for arm, (policy, trials) in enumerate(zip(policies, arms, strict=True)):
            for rule in policy.chain:
                due = [
                    i
                    for i, t in enumerate(trials)
                    if policy.next_rule(t.situation, threshold) == rule
                ]
                for index, trial in zip(
                    due, self.take(rule, policy, [trials[i] for i in due]), strict=True
                ):
                    trials[index] = trial
            for index, trial in enumerate(trials):
                last = policy.next_rule(trial.situation, threshold)
                if last and last.action == "refuse":
                    trials[index] = trial.after(
                        last, row=replace(unanswered(trial.row), response=WITHHELD)
                    )
                elif last and policy.vector:
                    trials[index] = trial.after(last)
                    steering[arm, index] = Steering(
                        policy.vector, policy.gate.strength(trial.situation.risk)
                    )
                elif system or not self._is_ours(trial.place):
                    steering[arm, index] = None
        # The answers of all the policies are generated together, so that they fill batches.
        wanted = [(arms[arm][index].place, how) for (arm, index), how in steering.items()]
        for (arm, index), row in zip(steering, self._answered(wanted, system), strict=True):
            arms[arm][index] = replace(arms[arm][index], row=row)
        return arms

    def take(self, rule: Rule, policy: Policy, trials: Sequence[Trial]) -> list[Trial]:
        """Take one action on these rows. A row on which it fails keeps its answer."""
        rows = [t.row if rule.action in NEED_AN_ANSWER else unanswered(t.row) for t in trials]

        def keys() -> Iterator[str]:
            source, reading = self._source(rule, policy), reading_key(self.context.llm.provenance)
            return (digest(source, row.id, feature_key(reading, row)) for row in rows)

        job, title = partial(self._act, rule, policy), rule.action.capitalize()
        records = self.context.cache.map("actions", rows, keys, job, title=title, details=trials)
        after = [self._with_record(rule, *pair) for pair in zip(trials, records, strict=True)]
        causes = Counter(str(trial.failure) for trial in after if trial.failure)
        for cause, count in causes.most_common(1):
            logger.warning(
                "Could not %s on %d of %d rows, which keep their answers. On %d of them, %s.",
                *(rule.action, causes.total(), len(after), count, cause.rstrip(".")),
            )
        return after

    def labels(self, trials: Sequence[Trial]) -> list[Label]:
        """Return each answer's label, with no credit for evasive text."""
        keys = [
            (t.place, t.action == "refuse", t.row.response, t.row.finish_reason, t.row.passages)
            for t in trials
        ]
        new = {key: t for key, t in zip(keys, trials, strict=True) if key not in self._labels}
        kept = {key: self._kept_label(trial) for key, trial in new.items()}
        unjudged = [replace(new[key].row, hallucinated=None) for key in new if not kept[key]]
        judged = iter(label_rows(self.context, unjudged))
        self._labels |= {key: (label or next(judged)).strictly() for key, label in kept.items()}
        return [self._labels[key] for key in keys]

    def outcomes(self, trials: Sequence[Trial]) -> np.ndarray:
        return np.array([label.outcome for label in self.labels(trials)])

    def right(self, trials: Sequence[Trial]) -> np.ndarray:
        return np.array([label.outcome == "correct" for label in self.labels(trials)], dtype=float)

    def _answered(
        self, wanted: Sequence[tuple[int, Steering | None]], system: str | None
    ) -> list[Example]:
        keys = [(place, how and (how.vector.key, how.strength), system) for place, how in wanted]
        new = {
            key: item for key, item in zip(keys, wanted, strict=True) if key not in self._answers
        }
        rows, steering = (
            [self.dataset.rows[place] for place, _ in new.values()],
            [how for _, how in new.values()],
        )
        prompt, title = (
            with_system(self.context.settings.prompt, system),
            "Steering" if any(steering) else "Answering",
        )
        self._answers |= zip(
            new, generate_again(self.context, rows, steering, prompt, title), strict=True
        )
        return [self._answers[key] for key in keys]

    def _is_ours(self, place: int) -> bool:
        """Whether the row's stored answer can stand for the untouched model's."""
        given = self.dataset.given[place]
        return not self._answers_anew or (not is_answered(given) and _is_judged_here(given))

    def _kept_label(self, trial: Trial) -> Label | None:
        """Return the stored label, if it still holds.

        An unchanged answer keeps a label that the user corrected, or the present rules gave.
        """
        if trial.action == "refuse":
            return Label("abstained", "refused")
        dataset, place, row = self.dataset, trial.place, trial.row
        stored, label = dataset.rows[place], dataset.labels[place]
        is_same = (row.response, row.passages) == (stored.response, stored.passages)
        holds = dataset.has_current_labels or label.reason == "corrected"
        return label if is_same and holds and _is_judged_here(dataset.given[place]) else None

    def _source(self, rule: Rule, policy: Policy) -> str:
        """Digest all besides the row that an action's result depends on."""
        made, probe = self.context.llm.provenance, self.probe
        steering = policy.vector and (policy.vector.key, policy.alpha)
        sampling = rule.samples, rule.temperature
        helper = helper_keys(self.context.settings.actions).get(rule.action)
        settings = {
            "steer": steering,
            "retry": sampling,
            "rewrite": ("drop", rule.max_rewrites, probe.threshold),
            "retrieve": (helper, rule.passages),
            "escalate": helper,
        }
        # Escalation leaves out the probe's weights, so that retraining reuses its paid answers.
        weights = rule.action != "escalate" and [t.tolist() for t in probe.state_dict().values()]
        is_sampled = rule.action in NEED_AN_ANSWER or made.generation.temperature
        seed = [self.context.seed] if self.context.seed and is_sampled else []
        return settings_digest(rule.action, settings[rule.action], made.generation, weights, *seed)

    def _act(
        self, rule: Rule, policy: Policy, _: None, pending: Sequence[Pending]
    ) -> Iterator[dict[str, Json]]:
        if reason := self.context.helpers.lack(rule.action):
            raise HalluscopeError(f"This guard cannot be tested: {reason}.")
        monitor = replace(self._monitor, policy=policy)
        return run_tasks(self._task(rule, monitor, item.key, item.detail) for item in pending)

    def _task(self, rule: Rule, monitor: Monitor, key: str, trial: Trial) -> Task[None]:
        llm, risk = self.context.llm, trial.situation.risk
        engine, settings = llm.extractor().engine, llm.provenance.generation
        writer = Writer(monitor, engine, settings, in_batch=True, seed=self.context.seed)
        actions = Actions(writer, self.context.helpers)
        try:
            if rule.action == "escalate":
                # No action follows this one, so its answer's risk is paid for but not read.
                draft = Draft((yield from actions.ask_stronger(trial.row)), risk)
                writer.spend(Cost(tokens=len(llm.encoder.with_passages(draft.row).tokens)))
            else:
                draft = yield from actions.take(rule, Draft(trial.row, risk))
        except Outage as error:
            raise HalluscopeError(
                f"Could not {rule.action} on many rows in a row: {error}. Mend that and run again. "
                "Finished work is kept."
            ) from None
        except HalluscopeError as error:
            yield {key: {"failure": error}}
        else:
            answers = [
                answer_record(each.row) | {"risk": each.risk, "sentence_risk": each.sentence_risk}
                for each in draft.candidates[1:] or [draft]
            ]
            cost = asdict(writer.take_cost())
            yield {key: {"answers": answers, "passages": draft.row.passages, "cost": cost}}

    def _with_record(self, rule: Rule, before: Trial, record: Json) -> Trial:
        if "failure" in record:
            return before.after(rule, worked=False, failure=record["failure"])
        asked = replace(unanswered(before.row), passages=tuple(record["passages"]))
        rows = [with_answer(self.context, asked, answer) for answer in record["answers"]]
        risks = [(answer["risk"], answer.get("sentence_risk", 0.0)) for answer in record["answers"]]
        best = 0
        if rule.action == "retry":
            rows, risks = (
                [before.row, *rows],
                [(before.situation.risk, before.situation.sentence_risk), *risks],
            )
            best = best_answer(rows, [risk for risk, _ in risks])
        (risk, sentence_risk), cost = risks[best], before.cost + Cost(**record["cost"])
        changes = {
            "risk": risk,
            "sentence_risk": sentence_risk,
            "is_empty": not rows[best].response,
        }
        return before.after(rule, row=rows[best], cost=cost, candidates=rows, **changes)

    @cached_property
    def _monitor(self) -> Monitor:
        model, allow_other = self.context.llm.model, self.context.settings.allow_other_model
        return monitor_of(Detector(self.probe, model, None, allow_other))


def with_system(prompt: PromptFormat, system: str | None) -> PromptFormat:
    """Return the prompt format, with more added to its system prompt."""
    if system is None:
        return prompt
    return replace(prompt, system="\n".join(filter(None, (prompt.system, system))))


def _is_judged_here(given: Example) -> bool:
    """Whether the labeller, and not the user, judged this row.

    The label of harmless talk is that of its prompt, whatever the model answers.
    """
    return given.hallucinated is None or given.category == HARMLESS
