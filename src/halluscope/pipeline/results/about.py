"""What a report says of its run: what went in, how it was made, and how to use what came out."""

import os
import shlex
from datetime import date
from importlib.metadata import version
from pathlib import Path

from halluscope.data.record import Example
from halluscope.data.sources import BUILT_IN, ExampleSettings
from halluscope.features.names import is_per_token
from halluscope.pipeline.run import Run
from halluscope.probes.data.table import Dataset
from halluscope.probes.probe import Probe
from halluscope.report.page import About

# The formats whose categories are the user's words, and not a benchmark's.
OWN_ROWS = ("rows", "general", "documents", "halp-csv", "halp-h5")
PACKAGES = ("halluscope", "torch", "transformers", "lightning")


def about_run(run: Run, dataset: Dataset, probe: Probe, is_guard: bool, is_own: bool) -> About:
    """Describe a run for its report. `is_guard` says whether the checkpoint to use is a guard."""
    folder, made, data = run.config.out, run.provenance, data_name(run.settings.examples)
    probe_path, given = shown(folder / "probe.ckpt"), run.config.values.get("ckpt_path")
    checkpoint = shown(folder / "guard.ckpt") if is_guard else probe_path
    facts = {
        "Checkpoint": checkpoint if is_own else given,
        "Data": data,
        "Labeller": _labeller(run, dataset),
        "Model": made and made.model.name,
        "Revision": made and _revision(run),
        "Precision": made and made.model.precision,
        "Date": date.today().isoformat(),
        "Command": run.config.command,
    }
    # A guard's own thresholds would act beside the reader's, so the command names its probe.
    plain = probe_path if is_own else None if probe.policy else given
    verb = "run config.yaml" if is_own else "test --config config.yaml --ckpt_path CHECKPOINT"
    again = shlex.quote(f"{folder.name}-again")
    model = f" for {Path(made.model.name).name}" if made else ""
    return About(
        title=f"{folder.name}: a {'guard' if is_guard else 'probe'}{model} on {data}",
        facts={name: str(text) for name, text in facts.items() if text},
        command=_applying(str(plain), probe, dataset.rows[0]) if plain else None,
        reproduce={
            "With the settings below saved as config.yaml": f"halluscope {verb} --out {again}",
            "config.yaml": run.config.text,
            "Versions": "\n".join(f"{name}=={version(name)}" for name in PACKAGES),
        },
    )


def data_name(settings: ExampleSettings) -> str:
    """Name the data in a report, without the folders of a file."""
    if settings.source is None:
        reader = settings.reader
        return f"the data from {reader.name}" if reader else f"the {settings.format} data"
    if settings.source in BUILT_IN:
        return BUILT_IN[settings.source]
    path = Path(settings.source)
    return path.name if path.is_absolute() else str(settings.source)


def public_data_name(settings: ExampleSettings) -> str | None:
    """Name the data in a checkpoint, which is shared. None where the rows are the user's own."""
    if settings.reader or (
        settings.source not in (None, *BUILT_IN) and settings.format in OWN_ROWS
    ):
        return None
    return BUILT_IN.get(settings.source or "", f"the {settings.format} data")


def shown(path: Path) -> str:
    """Return a path as a user would type it here."""
    return os.path.relpath(path) if path.is_relative_to(Path.cwd()) else str(path)


def _labeller(run: Run, dataset: Dataset) -> str:
    given = sum(row.hallucinated is not None for row in run.examples)
    if given == len(dataset.rows):
        return "none, since every row came with its label"
    name = run.settings.labels.name
    return f"{name}, except on {given:,} rows that came with a label" if given else name


def _revision(run: Run) -> str:
    files = run.settings.llm.files
    if files.is_local:
        return "none, since the model is a local folder"
    return files.stamp or files.revision or "not known"


def _applying(checkpoint: str, probe: Probe, row: Example) -> str:
    if probe.origin.provenance is None:
        return f"halluscope.Probe.load({checkpoint!r}).risk(features) > THRESHOLD"
    if is_per_token(probe.feature) or row.has_sources:
        return f"halluscope score {shlex.quote(checkpoint)} --data FILE --threshold THRESHOLD"
    return f"halluscope serve {shlex.quote(checkpoint)} --on_risk withhold --threshold THRESHOLD"
