"""What `score` and `judge` share: rows that may be bad, and results that survive a kill."""

import json
import logging
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from halluscope.data.record import Example
from halluscope.errors import HalluscopeError
from halluscope.storage import digest, private_files

logger = logging.getLogger(__name__)

# If so many rows in a row are bad from the start, the fault is the file's or the command's.
HOPELESS_ROWS = 200


class BadRows:
    """Reports each row that cannot be used, once some other row has been."""

    def __init__(self) -> None:
        self.count = 0
        self._held: list[HalluscopeError] | None = []

    def __call__(self, error: HalluscopeError) -> None:
        self.count += 1
        if self._held is None:
            return logger.error("Left out: %s", error)
        self._held.append(error)
        if self.count >= HOPELESS_ROWS:
            raise self._held[0]
        return None

    def after_good_row(self) -> None:
        held, self._held = self._held, None
        for error in held or ():
            logger.error("Left out: %s", error)

    def check_any_good(self) -> None:
        """Raise the first row's error if no row was good."""
        if self._held:
            raise self._held[0]

    def check_none(self) -> None:
        if self.count:
            rows = "1 row was" if self.count == 1 else f"{self.count:,} rows were"
            raise HalluscopeError(f"{rows} left out, for the reasons above. The others are done.")


class Journal:
    """Each row's result so far, under a digest of the row and of what computed it."""

    def __init__(self, database: sqlite3.Connection | None, maker: Any):
        self._database, self._maker = database, digest(maker)
        self.is_kept = database is not None

    def get(self, row: Example) -> Any:
        return self.recall(self._key(row)) if self._database else None

    def put(self, row: Example, result: Any) -> None:
        if self._database:
            self.remember(self._key(row), result)

    def recall(self, key: str) -> Any:
        assert self._database is not None
        stored = self._database.execute("SELECT value FROM results WHERE key = ?", [key]).fetchone()
        return stored and json.loads(stored[0])

    def remember(self, key: str, value: Any) -> None:
        assert self._database is not None
        self._database.execute("REPLACE INTO results VALUES (?, ?)", [key, json.dumps(value)])

    def _key(self, row: Example) -> str:
        return digest(self._maker, row.to_row(), row.given_response)


@contextmanager
def journal_for(output: Path | None, maker: Any) -> Iterator[Journal]:
    """Yield the journal beside an output file, and delete it if the block ends without an error."""
    if output is None:
        yield Journal(None, maker)
        return
    path = output.with_name(f"{output.name}.unfinished")
    path.parent.mkdir(parents=True, exist_ok=True)
    with private_files():
        path.touch()
    with closing(sqlite3.connect(path, isolation_level=None, timeout=0)) as database:
        try:
            # The lock is held to the end, so that two commands never write one output.
            database.executescript(
                "PRAGMA locking_mode = EXCLUSIVE; PRAGMA synchronous = OFF; BEGIN EXCLUSIVE; "
                "CREATE TABLE IF NOT EXISTS results (key TEXT PRIMARY KEY, value TEXT); COMMIT;"
            )
            yield Journal(database, maker)
        except sqlite3.Error as error:
            raise HalluscopeError(
                f"{path} cannot be used: {error}. If no other command is writing {output.name} "
                "and the disk has room, delete it."
            ) from error
    path.unlink()
