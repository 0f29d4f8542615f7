"""What a run's rows become under actions. The live code takes them, and none is taken twice."""

import logging
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import torch

from halluscope.data.record import Example
from halluscope.engine.steering import Gate
from halluscope.errors import HalluscopeError
from halluscope.features.names import columns_of
from halluscope.labels.labeller import Label
from halluscope.live.actions.remedies import Remedies
from halluscope.live.actions.tasks import CallFailure, Outage, Task, run_tasks
from halluscope.live.actions.writer import Draft, Writer
from halluscope.live.detector import Detector, monitor_of
from halluscope.live.events import Action, Cost
from halluscope.live.monitor import Monitor
from halluscope.models.prompts import unanswered
from halluscope.pipeline.dataset import Dataset
from halluscope.pipeline.folder.cache import RowCache, append_rows, new_shard
from halluscope.pipeline.keys import feature_key, helper_keys, reading_key
from halluscope.pipeline.progress import progress
from halluscope.pipeline.run import Run
from halluscope.pipeline.stages.extract import feature_table
from halluscope.pipeline.stages.generate import answer_record, with_answer
from halluscope.pipeline.stages.label import has_current_labels, judge
from halluscope.probes.probe import Probe
from halluscope.steering.policy import WITHHELD
from halluscope.steering.rules import NEED_AN_ANSWER, Remedy, Rule
from halluscope.steering.voting import best_answer
from halluscope.storage import digest, settings_digest

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class State:
    """A row's answer after the actions so far."""

    place: int
    row: Example
    risk: float
    cost: Cost
    action: Action = "pass"
    was_acted_on: bool = False
    """It stays so if the answer is then refused."""
    failure: HalluscopeError | None = None
    """That of the latest action."""
    candidates: Sequence[Example] = ()

    @property
    def is_known(self) -> bool:
        """Whether this shows what the latest action does for the row."""
        return not isinstance(self.failure, CallFailure)


class ActionTrials:
    def __init__(self, run: Run, dataset: Dataset, probe: Probe):
        self.run, self.dataset, self.probe = run, dataset, probe
        store = feature_table(run, dataset, probe.features).store
        read = store.read(columns_of(probe.feature), np.arange(len(dataset.rows)))
        self.columns = {name: torch.from_numpy(values) for name, values in read.items()}
        self.inputs = torch.cat(list(self.columns.values()), dim=1)
        self.risks = probe.risk(self.inputs).astype(float)
        self._cache = RowCache(run.draft.work / "actions")
        self._is_current = has_current_labels(run)

    def first(self, places: np.ndarray) -> list[State]:
        states = []
        for place in places.tolist():
            row = replace(self.dataset.rows[place], hallucinated=None)
            cost = Cost(tokens=len(self.run.llm.encoder.with_passages(row).tokens))
            states.append(State(place, row, self.risks[place], cost))
        return states

    def labels(self, states: Sequence[State]) -> list[Label]:
        """An unchanged answer keeps a label that the user corrected, or the present rules gave."""
        kept = list(map(self._kept_label, states))
        pairs = list(zip(states, kept, strict=True))
        judged = iter(judge(self.run, [state.row for state, label in pairs if not label]))
        return [(label or next(judged)).strictly() for label in kept]

    def right(self, states: Sequence[State]) -> np.ndarray:
        return np.array([label.outcome == "correct" for label in self.labels(states)], dtype=float)

    def chained(
        self, rules: Sequence[Rule], gate: Gate, places: np.ndarray, benefits: Mapping[Remedy, Any]
    ) -> list[State]:
        """As a live `Chain` decides. `benefits` has each action's for each of the rows."""
        states = self.first(places)
        for rule in rules:
            due = [
                index
                for index, state in enumerate(states)
                if state.action != "escalate"
                if state.failure
                or rule.is_due(
                    benefits[rule.action][index],
                    state.risk > self.probe.threshold,
                    follows=state.action != "pass",
                )
            ]
            acted = self.after(rule, gate, [states[index] for index in due])
            for index, state in zip(due, acted, strict=True):
                states[index] = state
        return [
            _refused(state)
            if state.risk > gate.refuse_above and state.action != "escalate"
            else state
            for state in states
        ]

    def after(self, rule: Rule, gate: Gate, states: Sequence[State]) -> list[State]:
        """`gate` has any steering vector. A row on which the action fails stays as it was."""
        source = self._source(rule, gate)
        reading = reading_key(self.run.llm.provenance)
        rows = [s.row if rule.action in NEED_AN_ANSWER else unanswered(s.row) for s in states]
        keys = [digest(source, row.id, feature_key(reading, row)) for row in rows]
        missing = self._cache.missing(keys)
        pending = {key: state for key, state in zip(keys, states, strict=True) if key in missing}
        failed = self._take(rule, gate, pending) if pending else {}
        stored = self._cache.read([key for key in keys if key not in failed])
        return [
            replace(state, failure=failed[key])
            if key in failed
            else self._state(rule, state, next(stored))
            for key, state in zip(keys, states, strict=True)
        ]

    def _source(self, rule: Rule, gate: Gate) -> str:
        """Digests all besides the row that an action's result depends on."""
        made, probe = self.run.llm.provenance, self.probe
        steering = gate.vector and (gate.vector.key, gate.alpha)
        sampling = rule.samples, rule.temperature
        helper = helper_keys(self.run.settings.actions).get(rule.action)
        own = {
            "steer": steering,
            "retry": sampling,
            "rewrite": (sampling, rule.max_rewrites, steering, probe.threshold),
            "retrieve": (helper, rule.passages),
            "escalate": helper,
        }
        # A stronger model's answers are dear, and outlast a probe that is trained again.
        weights = rule.action != "escalate" and [t.tolist() for t in probe.state_dict().values()]
        is_sampled = rule.action in NEED_AN_ANSWER or made.generation.temperature
        seed = [self.run.seed] if self.run.seed and is_sampled else []
        return settings_digest(rule.action, own[rule.action], made.generation, weights, *seed)

    def _take(
        self, rule: Rule, gate: Gate, pending: Mapping[str, State]
    ) -> dict[str, HalluscopeError]:
        """Store the results and give the failures, which other settings will try again."""
        if reason := self.run.helpers.lack(rule.action):
            raise HalluscopeError(f"This guard cannot be tested: {reason}.")
        remedies = Remedies((rule,), gate, self.run.helpers)
        failed: dict[str, HalluscopeError] = {}
        shard = new_shard(self._cache.folder)
        tasks = (self._task(remedies, key, state) for key, state in pending.items())
        with progress(rule.action.capitalize(), len(pending)) as bar:
            for record in run_tasks(tasks):
                if "failure" in record:
                    failed[record["key"]] = record["failure"]
                else:
                    append_rows(shard, [record])
                bar.update()
        for cause, count in Counter(map(str, failed.values())).most_common(1):
            logger.warning(
                "Could not %s on %d of %d rows, which keep their answers. On %d of them, %s.",
                *(rule.action, len(failed), len(pending), count, cause.rstrip(".")),
            )
        return failed

    def _task(self, remedies: Remedies, key: str, state: State) -> Task[None]:
        (rule,), llm = remedies.rules, self.run.llm
        engine, settings = llm.extractor().engine, llm.provenance.generation
        writer = Writer(self._monitor, engine, settings, in_batch=True, seed=self.run.seed)
        try:
            if rule.action == "escalate":
                # No action follows this one, so its answer's risk is paid for but not read.
                draft = Draft((yield from remedies.hand_over(writer, state.row)), state.risk)
                writer.spend(Cost(tokens=len(llm.encoder.with_passages(draft.row).tokens)))
            else:
                draft = yield from remedies.take(rule, writer, Draft(state.row, state.risk))
        except Outage as error:
            raise HalluscopeError(
                f"Could not {rule.action} on many rows in a row: {error}. Mend that and run again. "
                "Finished work is kept."
            ) from None
        except HalluscopeError as error:
            yield {"key": key, "failure": error}
        else:
            drafts = draft.candidates[1:] or [draft]
            yield {
                "key": key,
                "answers": [answer_record(own.row) | {"risk": own.risk} for own in drafts],
                "passages": draft.row.passages,
                "cost": asdict(writer.take_cost()),
            }

    def _state(self, rule: Rule, before: State, record: Mapping[str, Any]) -> State:
        asked = replace(unanswered(before.row), passages=tuple(record["passages"]))
        rows = [with_answer(self.run, asked, answer) for answer in record["answers"]]
        risks, best = [answer["risk"] for answer in record["answers"]], 0
        if rule.action == "retry":
            rows, risks = [before.row, *rows], [before.risk, *risks]
            best = best_answer(rows, risks)
        cost = before.cost + Cost(**record["cost"])
        state = State(
            before.place,
            rows[best],
            risks[best],
            cost,
            rule.action,
            was_acted_on=True,
            candidates=rows,
        )
        return _refused(state) if rule.action == "rewrite" and not state.row.response else state

    def _kept_label(self, state: State) -> Label | None:
        if state.action == "refuse":
            return Label("abstained", "refused")
        own, label = self.dataset.rows[state.place], self.dataset.labels[state.place]
        is_same = own.hallucinated is None and state.row == own
        return label if is_same and (self._is_current or label.reason == "corrected") else None

    @cached_property
    def _monitor(self) -> Monitor:
        settings = self.run.settings
        detector = Detector(self.probe, self.run.llm.model, None, settings.allow_other_model)
        return monitor_of(detector)


def _refused(state: State) -> State:
    return replace(state, row=replace(unanswered(state.row), response=WITHHELD), action="refuse")
