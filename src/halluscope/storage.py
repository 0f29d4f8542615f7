"""Writing files so that a kill at any moment leaves the old version or the new one."""

import hashlib
import json
import os
import shutil
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import MISSING, fields, is_dataclass
from pathlib import Path
from typing import Any
from uuid import uuid4

from halluscope.errors import HalluscopeError

RECORD, CONFIG, STORE = "run.json", "config.yaml", "features.h5"
# In a run folder: the renames by which a new result is replacing the old one.
SWAP_PLAN = Path("cache", "halluscope", "swap.json")


def shipped_files(folder: str, suffix: str) -> dict[str, Path]:
    """Return the recipes or checkpoints that come with halluscope, by name."""
    package = Path(__file__).parent
    # The wheel has them inside the package, and a clone has them beside `src`.
    root = package if (package / folder).is_dir() else package.parents[1]
    return {path.stem: path for path in sorted((root / folder).glob(f"*{suffix}"))}


# The answers that a server's feedback folder keeps by default, and as many verdicts.
FEEDBACK_ROWS = 10_000


def digest(*parts: Any) -> str:
    """Return a short name for JSON-like values that is the same in every process."""
    text = json.dumps(parts, sort_keys=True, default=str)
    return hashlib.sha256(text.encode()).hexdigest()[:20]


def settings_digest(*parts: Any) -> str:
    """Return a digest in which dataclasses count only by the fields that differ from their
    defaults.

    A release that adds a setting then leaves the keys of stored work as they were. One that
    changed a default would take old work for new, so defaults are changed in recipes instead.
    """
    return digest(*map(_changes, parts))


def _changes(value: Any) -> Any:
    if not is_dataclass(value):
        return value
    changed = {}
    for item in fields(value):
        default = item.default if item.default_factory is MISSING else item.default_factory()
        if (given := getattr(value, item.name)) != default:
            changed[item.name] = _changes(given)
    return changed


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:20]


def stamp(path: Path) -> str:
    """Return a stamp that changes when a file, or any file in a folder, is rewritten.

    Reads no content.
    """
    files = sorted(path.rglob("*")) if path.is_dir() else [path]
    stats = [(file.name, file.stat()) for file in files if file.is_file()]
    return digest([(name, stat.st_size, stat.st_mtime_ns) for name, stat in stats])


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a draft path that is renamed to `path` if the block ends without an error."""
    path.parent.mkdir(parents=True, exist_ok=True)
    # A fixed name could be that of someone's file, or of another process's draft.
    draft = path.with_name(f".{path.name}.{uuid4().hex[:8]}.draft")
    try:
        yield draft
        with draft.open("rb+") as written:
            os.fsync(written.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def published(path: Path) -> Path | None:
    """Return where a run folder's file is, even after a kill in mid-swap. None if it has none."""
    # The plan holds once the config has been renamed, and is gone once all else has.
    with suppress(OSError, ValueError, LookupError, TypeError):
        plan = json.loads((path.parent / SWAP_PLAN).read_bytes())
        waiting = {name: path.parent / source for name, source in plan["moves"].items()}
        if not waiting["config.yaml"].exists():
            if path.name in plan["removed"]:
                return None
            if path.name in waiting and waiting[path.name].is_file():
                return waiting[path.name]
    return path if path.is_file() else None


@contextmanager
def private_files() -> Iterator[None]:
    """Let only their owner read the files and folders that this process makes within the block."""
    before = os.umask(0o077)
    try:
        yield
    finally:
        os.umask(before)


def remember(text: str, *key: Any) -> None:
    """Keep a text for this user alone, outside all that might be copied or shared."""
    with suppress(OSError, RuntimeError):
        write_text(_user_file(key), text)


def recall(*key: Any) -> str | None:
    with suppress(OSError, RuntimeError):
        return _user_file(key).read_text("utf-8")
    return None


def _user_file(key: tuple[Any, ...]) -> Path:
    home = os.environ.get("XDG_STATE_HOME") or Path.home() / ".local" / "state"
    return Path(home, "halluscope", key[0], digest(*key))


def copy_file(source: Path, target: Path) -> None:
    with replacing(target) as draft:
        shutil.copyfile(source, draft)


def json_line(row: Mapping[str, Any]) -> str:
    return json.dumps(row, ensure_ascii=False, allow_nan=False) + "\n"


def write_text(path: Path, text: str) -> None:
    with replacing(path) as draft:
        draft.write_text(text, encoding="utf-8")


def write_json(path: Path, value: Any) -> None:
    write_text(path, json.dumps(value, ensure_ascii=False, allow_nan=False, indent=2) + "\n")


def write_jsonl(path: Path, rows: Iterable[Mapping[str, Any]]) -> None:
    with replacing(path) as draft, draft.open("w", encoding="utf-8") as file:
        file.writelines(map(json_line, rows))


def read_jsonl(path: Path) -> Iterator[dict[str, Any]]:
    """Read a file written by `write_jsonl`. Users' files go through `halluscope.data`."""
    with path.open("rb") as file:
        yield from map(json.loads, file)


def check_format_version(path: Path, version: int, supported: int) -> None:
    if version > supported:
        raise HalluscopeError(
            f"{path} has format version {version}, and this halluscope reads up to {supported}. "
            "Upgrade halluscope to open it."
        )
