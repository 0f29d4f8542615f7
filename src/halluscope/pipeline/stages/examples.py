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
from halluscope.pipeline.folder.draft import Draft
from halluscope.pipeline.keys import without_paths
from halluscope.storage import digest, file_digest, read_jsonl, settings_digest, write_jsonl

NAME = "examples.jsonl"


def read_examples(draft: Draft, run: RunSettings, seed: int) -> tuple[list[Example], str]:
    """The rows, and their key. A local source is read again, since it may have been edited."""
    record, stored, settings = draft.stored, _stored(draft), run.examples
    is_given = settings.reader is not None or isinstance(settings.source, GivenRows)
    is_here = is_given or (settings.source is not None and Path(settings.source).exists())
    if stored and not is_here and record.examples["settings"] == settings_digest(settings, seed):
        return stored, record.stages["examples"]
    image_digest = cache(lambda image: file_digest(Path(image)))
    rows = [
        replace(row, tags={**row.tags, IMAGE_DIGEST: image_digest(row.image)}) if row.image else row
        for row in map(_storable, load_examples(settings, seed, run.reads_other_columns))
    ]
    # Version 1 made its keys in another way, so equal rows keep the key that they have.
    key = _key(rows)
    return rows, record.stages["examples"] if stored and key == _key(stored) else key


def store_examples(
    draft: Draft, rows: Sequence[Example], settings: ExampleSettings, seed: int
) -> None:
    draft.record.examples = {"settings": settings_digest(settings, seed)}
    # The same rows may name their images by other paths.
    if not draft.is_intact(NAME) or (any(row.image for row in rows) and _stored(draft) != rows):
        with draft.making("examples") as folder:
            write_jsonl(folder / NAME, (row.to_row() for row in rows))


def _storable(row: Example) -> Example:
    """Its other columns as a later command will read them from the folder."""
    if not row.other:
        return row
    text = json.dumps({str(k): to_plain(value) for k, value in row.other.items()}, default=_plain)
    return replace(row, other=json.loads(text, parse_constant=lambda _: None))


def _plain(value: Any) -> Any:
    return value.tolist() if hasattr(value, "tolist") else str(value)


def _stored(draft: Draft) -> list[Example]:
    return list(map(Example.from_row, read_jsonl(draft / NAME))) if draft.is_intact(NAME) else []


def _key(rows: Sequence[Example]) -> str:
    return digest([digest(without_paths(row).to_row()) for row in rows])
