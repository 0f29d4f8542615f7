"""The steering-evaluation callback."""

import json
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, get_args

import numpy as np
from lightning import Callback, LightningModule, Trainer
from lightning.pytorch.loggers import TensorBoardLogger

from halluscope.engine.steering import NEVER, Action
from halluscope.evaluation.coverage import coverage, risk_coverage
from halluscope.evaluation.intervals import bootstrap
from halluscope.evaluation.paired import advantage, compare_outcomes, ratio
from halluscope.labels.degenerate import defect
from halluscope.pipeline.dataset import Dataset
from halluscope.pipeline.guard.arms import default_arms, further_arms
from halluscope.pipeline.guard.latency import measure_latency
from halluscope.pipeline.guard.trials import Result, Trials
from halluscope.pipeline.run import Run
from halluscope.probes.probe import Probe
from halluscope.report.guard import measured_arms
from halluscope.report.plots.results import coverage_plot
from halluscope.steering.policy import Policy
from halluscope.storage import write_jsonl

LOGGED = ("relative_error_reduction", "wrong_reduction", "correct_retained", "coherence")


class SteeringEvaluation(Callback):
    """During `test`, runs the frozen model with and without the guard on the same rows.

    An arm differs from the untouched one in its treatment alone: a row that it passes is not
    generated or judged again, and the others have the same prompt, decoding and labeller.
    """

    result: dict[str, Any]

    def __init__(self, run: Run, dataset: Dataset, guard: Probe, folder: Path, is_own: bool):
        self._run, self._dataset, self._guard = run, dataset, guard
        self._folder, self._is_own = folder, is_own

    def on_test_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self.result = self._evaluate(Trials(self._run, self._dataset, self._guard))
        for logger in trainer.loggers:
            logger.log_metrics(dict(self._scalars()), step=0)
            if isinstance(logger, TensorBoardLogger):
                logger.experiment.add_figure("steering/risk_coverage", coverage_plot(self.result))

    def _evaluate(self, trials: Trials) -> dict[str, Any]:
        run, dataset, policy = trials.run, trials.dataset, self._guard.policy or Policy()
        alone = replace(policy, refuse_above=NEVER)
        own: dict[str, Any] = {"notes": []}
        if self._is_own:
            tuning = json.loads((run.draft / "tuning.json").read_bytes())
            alone = replace(alone, steer_above=tuning["steering_alone"]["steer_above"])
            own = {"notes": tuning["notes"], "tried": tuning["tried"]}
        rows = np.flatnonzero(dataset.splits == "test")
        groups, risks, settings = dataset.groups[rows], trials.risks[rows], run.settings.steering
        held = trials.tuning_rows
        arms = default_arms(policy, alone, run.seed)
        arms |= further_arms(settings.arms, alone, trials.risks[held if len(held) else rows])
        results = {
            name: trials.results([arm.policy or Policy()], rows, arm.system)[0]
            for name, arm in arms.items()
        }
        outcomes = {name: np.array([r.label.outcome for r in results[name]]) for name in arms}
        untouched = outcomes["untouched"]
        summaries = {
            name: {
                **compare_outcomes(untouched, outcomes[name], groups, run.seed),
                **_describe(results[name], groups, run.seed),
                "answers": coverage(outcomes[name]),
            }
            for name in arms
        }
        # Timing needs an empty cache for each row, and so an engine that is quick to make.
        if run.settings.llm.backend == "transformers" and (
            timed := np.random.default_rng(run.seed)
            .permutation(rows)[: settings.latency_rows]
            .tolist()
        ):
            examples = [dataset.rows[row] for row in timed]
            for name, latency in measure_latency(run, self._guard, arms, examples).items():
                summaries[name]["latency"] = latency
        for file, name in (("baseline.jsonl", "untouched"), ("guarded.jsonl", "policy")):
            write_jsonl(self._folder / file, _lines(trials, rows, results[name], name == "policy"))
        return {
            "policy": policy.describe(),
            "steering_alone": alone.describe(),
            "arms": summaries,
            "steering_minus": {
                name: advantage(
                    untouched, outcomes["steering_alone"], outcomes[name], groups, run.seed
                )
                for name in ("random_direction", "refusing_instead")
            },
            "risk_coverage": {
                name: risk_coverage(risks, outcomes[name])
                for name in ("untouched", "steering_alone")
            },
            **own,
        }

    def _scalars(self) -> Iterator[tuple[str, float]]:
        for name, arm in measured_arms(self.result).items():
            counts = arm["treated_outcomes"] | arm["paths"]
            figures = {key: count / arm["n"] for key, count in counts.items()}
            estimates = {key: arm[key] for key in LOGGED} | arm.get("latency", {})
            figures |= {key: estimate["value"] for key, estimate in estimates.items()}
            for key, value in figures.items():
                if value is not None:
                    yield f"steering/{name}/{key}", value


def _describe(results: Sequence[Result], groups: np.ndarray, seed: int) -> dict[str, Any]:
    """Coherence is that of the model's own text, so the guard's refusals are left out of it."""
    actions = Counter(result.action for result in results)
    generated = np.array([result.action != "refuse" for result in results])
    scores = np.array([_coherence(result) for result in results]) * generated
    (coherence,) = bootstrap({"coherence": ratio(scores, generated)}, groups, seed).values()
    return {
        "paths": {action: actions[action] for action in get_args(Action)},
        "coherence": coherence.estimate("every row was refused").to_json(),
    }


def _coherence(result: Result) -> float:
    if result.label.coherence is not None:
        return result.label.coherence / 100
    return float(defect(result.response) is None)


def _lines(
    trials: Trials, rows: np.ndarray, results: Sequence[Result], guarded: bool
) -> Iterator[dict[str, Any]]:
    for index, result in zip(rows, results, strict=True):
        row = trials.dataset.rows[index]
        line = {
            "id": row.id,
            "question": row.question,
            "group": trials.dataset.groups[index],
            "response": result.response,
            "outcome": result.label.outcome,
        }
        yield line | (
            {"action": result.action, "risk": float(trials.risks[index])} if guarded else {}
        )
