"""A run's own copy of its examples, so that a stream is read once and the folder stands alone."""

import json
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

from halluscope.data.files.memory import GivenRows
from halluscope.data.record import IMAGE_DIGEST, Example
from halluscope.data.sources import ExampleSettings, load_examples
from halluscope.data.values import to_plain
from halluscope.pipeline.config.settings import RunSettings
from halluscope.pipeline.folder.staging import Staging
from halluscope.pipeline.keys import without_paths
from halluscope.probes.data.features import NO_QUESTION
from halluscope.storage import digest, file_digest, read_jsonl, settings_digest, write_jsonl

NAME = "examples.jsonl"


def read_examples(staging: Staging, run: RunSettings, seed: int) -> tuple[list[Example], str]:
    """Return the rows and their key. A local source is read again, in case it was edited."""
    record, stored, settings = staging.stored, _stored(staging), run.examples
    is_given = settings.reader is not None or isinstance(settings.source, GivenRows)
    is_here = is_given or (settings.source is not None and Path(settings.source).exists())
    # Only the folder has the rows that an earlier release made from documents.
    is_here = is_here and settings.format != "documents"
    if stored and not is_here and record.examples["settings"] == settings_digest(settings, seed):
        return stored, record.stages["examples"]
    image_digest = cache(lambda image: file_digest(Path(image)))
    # Imported features need no question. The file's name keeps its rows apart from another's.
    file = run.features.file
    question_for = (lambda row: NO_QUESTION + digest(Path(file).name, row)) if file else None
    rows = [
        replace(row, tags={**row.tags, IMAGE_DIGEST: image_digest(row.image)}) if row.image else row
        for row in map(
            _storable, load_examples(settings, seed, run.reads_other_columns, question_for)
        )
    ]
    # Version 1 made its keys in another way, so equal rows keep the key that they have.
    key = _key(rows)
    return rows, record.stages["examples"] if stored and key == _key(stored) else key


def store_examples(
    staging: Staging, rows: Sequence[Example], settings: ExampleSettings, seed: int
) -> None:
    staging.record.examples = {"settings": settings_digest(settings, seed)}
    # The same rows may name their images by other paths.
    if not staging.is_intact(NAME) or (any(row.image for row in rows) and _stored(staging) != rows):
        with staging.making("examples") as folder:
            write_jsonl(folder / NAME, (row.to_row() for row in rows))


def _storable(row: Example) -> Example:
    """Return it with its other columns as a later command will read them from the folder."""
    if not row.other:
        return row
    text = json.dumps({str(k): to_plain(value) for k, value in row.other.items()}, default=_plain)
    return replace(row, other=json.loads(text, parse_constant=lambda _: None))


def _plain(value: Any) -> Any:
    return value.tolist() if hasattr(value, "tolist") else str(value)


def _stored(staging: Staging) -> list[Example]:
    return (
        list(map(Example.from_row, read_jsonl(staging / NAME))) if staging.is_intact(NAME) else []
    )


def _key(rows: Sequence[Example]) -> str:
    return digest([digest(without_paths(row).to_row()) for row in rows])
