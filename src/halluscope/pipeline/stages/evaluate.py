"""The test stage, and Lightning's other loops over a trained probe."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import mkdtemp
from typing import Any

from halluscope.pipeline.actions.evaluation import ActionEvaluation
from halluscope.pipeline.callbacks import Extraction
from halluscope.pipeline.dataset import Dataset
from halluscope.pipeline.folder.swap import DRAFT
from halluscope.pipeline.guard.evaluation import SteeringEvaluation
from halluscope.pipeline.results.about import about_run, public_data_name
from halluscope.pipeline.results.metrics import measure
from halluscope.pipeline.results.study import Study
from halluscope.pipeline.run import Run
from halluscope.pipeline.stages.extract import feature_table
from halluscope.probes.probe import Probe
from halluscope.report.card import stored_scores
from halluscope.report.guard import guard_acts
from halluscope.report.page import render_report
from halluscope.storage import write_json, write_jsonl, write_text


def evaluate(run: Run, dataset: Dataset, probe: Probe, guard: Probe | None) -> None:
    """Test the run's own probe or, in a folder without one, its guest."""
    if run.draft.has("test"):
        return
    with run.draft.making("test") as folder:
        metrics = write_results(run, dataset, probe, guard, folder, is_own=not run.guest)
        # A checkpoint travels without its folder, so it carries its own result.
        for name in filter(run.draft.holds, ("candidates.ckpt", "probe.ckpt", "guard.ckpt")):
            scored = Probe.load(run.draft / name)
            data = public_data_name(run.settings.examples)
            scores = stored_scores(metrics, bool(scored.policy), data)
            if scores != scored.origin.scores:
                scored.origin = replace(scored.origin, scores=scores)
                scored.save(folder / name)


def write_results(
    run: Run, dataset: Dataset, probe: Probe, guard: Probe | None, folder: Path, is_own: bool
) -> dict[str, Any]:
    extraction = _extraction(run, dataset, probe)
    acts = guard and guard.policy and guard.policy.tried
    kind = ActionEvaluation if acts else SteeringEvaluation
    # A policy that was carried over was not tuned here, and the model may not be at hand.
    is_tried = guard and (run.settings.makes_guard or not is_own)
    steering = [kind(run, dataset, guard, folder, is_own)] if guard and is_tried else []
    settings = run.config.alone | run.config.writing_to(folder)
    trainer = run.config.instantiate_trainer(extraction, *steering, **settings)
    trainer.test(probe, datamodule=run.config.loaders(), verbose=False)

    study, table = Study.of(run), extraction.table
    metrics, predictions, scored = measure(study, dataset, table, probe, is_own, guard)
    if steering:
        metrics["actions" if acts else "steering"] = steering[0].result
    elif guard and guard.policy:
        metrics["carried"] = {"policy": guard.policy.describe()}
    if bound := (guard or probe).origin.promise:
        caveat = "" if is_own else "Stated for the probe's own data, and not for these rows: "
        metrics["promise"] = bound | {"statement": caveat + bound["statement"]}
    write_jsonl(folder / "predictions.jsonl", predictions)
    about = about_run(run, dataset, probe, guard_acts(metrics), is_own)
    write_text(folder / "report.html", render_report(metrics, scored, about))
    write_json(folder / "metrics.json", metrics)
    return metrics


def apply_probe(run: Run, dataset: Dataset, probe: Probe, loop: str, **options: Any) -> Any:
    """Run Lightning's `validate`, `test` or `predict`, which leaves nothing in the run folder."""
    (run.draft.folder / DRAFT).mkdir(parents=True, exist_ok=True)
    scratch = Path(mkdtemp(dir=run.draft.folder / DRAFT))
    settings = run.config.alone | run.config.writing_to(scratch, tensorboard=False)
    trainer = run.config.instantiate_trainer(_extraction(run, dataset, probe), **settings)
    return getattr(trainer, loop)(probe, datamodule=run.config.loaders(), **options)


def _extraction(run: Run, dataset: Dataset, probe: Probe) -> Extraction:
    prefixes = probe.origin.prefixes if run.provenance else ()
    return Extraction(partial(feature_table, run, dataset, probe.features, prefixes))
