"""What a server keeps of its answers, so that a verdict on one makes a training row.

It is SQLite and not shards, because rows come one at a time, are found by id and are deleted again.
"""

import json
import sqlite3
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import replace
from hashlib import sha256
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np

from halluscope.data.record import Example
from halluscope.data.rows import to_example
from halluscope.errors import HalluscopeError
from halluscope.features.names import is_per_token
from halluscope.features.provenance import Provenance
from halluscope.storage import (
    FEEDBACK_ROWS,
    check_format_version,
    private_files,
    replacing,
    settings_digest,
    write_jsonl,
)

FORMAT_VERSION = 1
NAME = "feedback.sqlite"
EXPORTS = ("verdicts.jsonl", "features.npz")
_SCHEMA = """
CREATE TABLE IF NOT EXISTS source (format_version INTEGER, reading TEXT, feature TEXT);
CREATE TABLE IF NOT EXISTS answers (
    number INTEGER PRIMARY KEY, id TEXT UNIQUE, hallucinated INTEGER, row TEXT, features BLOB
);
CREATE INDEX IF NOT EXISTS by_verdict ON answers (hallucinated, number);
"""


def is_feedback(source: str) -> bool:
    return (Path(source) / NAME).is_file()


class FeedbackStore:
    """It holds `max_rows` answers that wait for a verdict, and as many that have one."""

    def __init__(self, folder: Path, made: Provenance, feature: str, max_rows: int = FEEDBACK_ROWS):
        if is_per_token(feature):
            raise HalluscopeError(
                "Feedback keeps pooled features, and this probe reads each token. Refit it on "
                "labelled rows with `halluscope run grounded --start.checkpoint`."
            )
        self.folder, self.max_rows = folder, max_rows
        reading = settings_digest(made.model.fingerprint, made.prompt)
        with self._transaction(create=True) as database:
            database.executescript(_SCHEMA)
            database.execute(
                "INSERT INTO source SELECT ?, ?, ? WHERE NOT EXISTS (SELECT * FROM source)",
                (FORMAT_VERSION, reading, feature),
            )
            version, stored = database.execute(
                "SELECT format_version, reading FROM source"
            ).fetchone()
        check_format_version(folder / NAME, version, FORMAT_VERSION)
        if stored != reading:
            raise HalluscopeError(
                f"{folder} holds the feedback of a probe with another model or prompt. Give that "
                "checkpoint, or another folder."
            )

    def keep(self, row: Example, columns: Mapping[str, np.ndarray]) -> None:
        """Store an answer and its features.

        `columns` has [width] for each. The oldest answer without a verdict makes room.
        """
        arrays: dict[str, Any] = dict(columns)
        np.savez(features := BytesIO(), **arrays)
        with self._transaction() as database:
            database.execute(
                "INSERT INTO answers (id, row, features) VALUES (?, ?, ?)",
                (row.id, json.dumps(_without_image(row).to_row()), features.getvalue()),
            )
            database.execute(
                "DELETE FROM answers WHERE number IN (SELECT number FROM answers WHERE "
                "hallucinated IS NULL ORDER BY number DESC LIMIT -1 OFFSET ?)",
                (self.max_rows,),
            )

    def judge(self, row_id: str, hallucinated: bool) -> bool:
        """Store a verdict on an answer.

        False if no such answer is kept. A later verdict replaces an earlier one.
        """
        with self._transaction() as database:
            database.execute("BEGIN IMMEDIATE")
            query = "SELECT row, hallucinated FROM answers WHERE id = ?"
            if not (stored := database.execute(query, (row_id,)).fetchone()):
                return False
            # A row that cannot be read, such as an empty question, would fail the whole refit.
            to_example(json.loads(stored[0]), 0)
            (judged,) = database.execute("SELECT count(hallucinated) FROM answers").fetchone()
            if stored[1] is None and judged >= self.max_rows:
                raise HalluscopeError(
                    f"The server holds {judged:,} verdicts, which is its limit. Restart it with a "
                    "higher --feedback_rows or another --feedback folder."
                )
            update = "UPDATE answers SET hallucinated = ? WHERE id = ?"
            database.execute(update, (hallucinated, row_id))
        return True

    def export(self) -> tuple[Path, Path]:
        """Write the judged answers as input rows, and as a file of the features that all have."""
        with self._transaction() as database:
            judged = database.execute(
                "SELECT id, hallucinated, row, features FROM answers "
                "WHERE hallucinated IS NOT NULL ORDER BY number"
            ).fetchall()
        if not judged:
            raise HalluscopeError(f"{self.folder} has no verdicts. Send some to POST /v1/feedback.")
        ids, verdicts, rows, stored = zip(*judged, strict=True)
        vectors = [dict(np.load(BytesIO(content))) for content in stored]
        shared = [name for name in vectors[0] if all(name in vector for vector in vectors)]
        arrays: dict[str, Any] = {n: np.stack([vector[n] for vector in vectors]) for n in shared}
        rows_file, features_file = map(self.folder.joinpath, EXPORTS)
        pairs = zip(rows, verdicts, strict=True)
        with private_files(), replacing(features_file) as draft, draft.open("wb") as file:
            write_jsonl(rows_file, (json.loads(r) | {"hallucinated": bool(v)} for r, v in pairs))
            np.savez(file, ids=np.array(ids), **arrays)
        return rows_file, features_file

    @contextmanager
    def _transaction(self, create: bool = False) -> Iterator[sqlite3.Connection]:
        """Open a transaction with a connection of its own, so that any thread may call."""
        try:
            if create:
                # Users' conversations are for the server's owner alone.
                self.folder.mkdir(0o700, parents=True, exist_ok=True)
                (self.folder / NAME).touch(0o600)
                for path in filter(Path.exists, map(self.folder.joinpath, (NAME, *EXPORTS))):
                    path.chmod(0o600)
            with closing(sqlite3.connect(self.folder / NAME, timeout=30)) as database, database:
                yield database
        except (OSError, sqlite3.Error) as error:
            if not create:
                raise
            raise HalluscopeError(
                f"Cannot keep feedback in {self.folder} ({error}). Give another folder."
            ) from error


def _without_image(row: Example) -> Example:
    """Remove a row's image.

    The features hold what the model saw. Rows about one image still share a split.
    """
    images = [turn.image for turn in row.messages if isinstance(turn.image, bytes)]
    messages = tuple(replace(turn, image=None) for turn in row.messages)
    return replace(row, messages=messages, group=sha256(images[0]).hexdigest() if images else None)
