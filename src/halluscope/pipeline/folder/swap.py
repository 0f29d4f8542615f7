"""Replacing a folder's result by another, so that a kill at any moment loses neither.

The new files are ready beforehand, and what they displace is copied to `earlier/`. A plan of the
renames is then written, and config.yaml is renamed first. That rename decides: before it a plan
is void, and after it whoever next opens the folder carries the plan out.
"""

import json
import logging
import os
import shlex
import shutil
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path

from filelock import FileLock, Timeout

from halluscope.calls import flag
from halluscope.errors import HalluscopeError
from halluscope.pipeline.folder.record import (
    WORK,
    RunRecord,
    check_inside,
    is_run_folder,
    read_record,
    refuse_links,
)
from halluscope.storage import CONFIG, RECORD, STORE, SWAP_PLAN, copy_file, write_json, write_text

logger = logging.getLogger(__name__)

EARLIER = "earlier"
DRAFT = WORK / "draft"


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Hold the folder against other commands. The system frees the lock if this one is killed."""
    lock = folder / "cache" / "lock"
    if folder.is_file():
        raise HalluscopeError(
            f"{folder} is a file. Give a folder with {flag('out')}.", setting="out"
        )
    refuse_links([lock.parent, folder / WORK])
    # Locking empties the file.
    has_content = lock.is_file() and lock.stat().st_size and not (folder / WORK).exists()
    if has_content or lock.is_symlink():
        raise foreign_file(lock)
    new = [path for path in (folder / WORK, lock.parent, folder) if not path.exists()]
    had_lock = lock.exists()
    (folder / WORK).mkdir(parents=True, exist_ok=True)
    try:
        held = FileLock(lock).acquire(timeout=0)
    except Timeout:
        raise HalluscopeError(
            f"Another run is using {folder}. Wait for it, or give another {flag('out')}.",
            setting="out",
        ) from None
    try:
        with held:
            _settle(folder)
            try:
                yield
            finally:
                # An interrupt in mid-swap need not wait for the next command.
                _settle(folder)
    finally:
        if not is_run_folder(folder):
            # A command that made nothing leaves nothing. Only an empty folder can be removed.
            with suppress(OSError):
                if not had_lock:
                    lock.unlink(missing_ok=True)
                for path in new:
                    path.rmdir()


def foreign_file(path: Path) -> HalluscopeError:
    return HalluscopeError(
        f"This command would overwrite {path}, which halluscope did not make. Move it, or give "
        f"another {flag('out')}.",
        setting="out",
    )


def swap(
    folder: Path,
    old: RunRecord,
    new: RunRecord,
    sources: Mapping[str, Path],
    displaces: bool,
    spared: Collection[str] = (),
) -> None:
    """Move `sources` into the folder, and remove the files that only `old` has and not `spared`.

    Without a config.yaml among them, the folder's stays as it is.
    """
    for name in sources:
        if not old.owns(name) and os.path.lexists(folder / name):
            raise foreign_file(folder / name)
    removed = [name for name in old.files if name not in new.files and name not in spared]
    touched = filter(old.owns, [*sources, *removed])
    if displaces or any(old.is_edited(folder, name) for name in touched):
        kept = _keep(folder, old)
        logger.info(
            "What this replaces is kept in %s. To bring it back: halluscope restore %s %s",
            *(kept, shlex.quote(str(folder)), kept.name),
        )
    config = sources.get(CONFIG, folder / DRAFT / CONFIG)
    if CONFIG not in sources and (folder / CONFIG).is_file():
        copy_file(folder / CONFIG, config)
    elif CONFIG not in sources:
        write_text(config, new.config or "")
    write_json(folder / DRAFT / RECORD, new.to_dict())
    moves = {CONFIG: config, **sources, RECORD: folder / DRAFT / RECORD}
    for name, source in moves.items():
        # Once the swap has begun, no rename may fail.
        (place := (folder / name).parent).mkdir(parents=True, exist_ok=True)
        if (folder / name).is_dir() or place.stat().st_dev != source.parent.stat().st_dev:
            raise HalluscopeError(
                f"{folder / name} is a folder, or on another disk than {folder / WORK}. Move it."
            )
    relative = {name: source.relative_to(folder).as_posix() for name, source in moves.items()}
    write_json(folder / SWAP_PLAN, {"moves": relative, "removed": removed})
    config.replace(folder / CONFIG)
    _carry_out(folder)


def earlier_results(folder: Path) -> dict[int, RunRecord]:
    """Return the earlier results by number, the latest last."""
    results = [path.parent for path in (folder / EARLIER).glob(f"*/{RECORD}")]
    records = {}
    for path in (path for path in results if path.name.isdecimal()):
        with suppress(HalluscopeError):
            records[int(path.name)] = read_record(path)
    return dict(sorted(records.items()))


def require_run_folder(folder: Path) -> None:
    if not is_run_folder(folder):
        raise HalluscopeError(
            f"{folder} is not a run folder. Name the {flag('out')} of a run.", setting="out"
        )


def restore(folder: Path, number: int | None = None) -> int:
    """Bring back an earlier result, and keep the present one in its turn. Gives its number.

    By default it is the latest that has a probe or a test, or else the latest.
    """
    require_run_folder(folder)
    with locked(folder):
        old, earlier = read_record(folder), earlier_results(folder)
        if number is None:
            others = [n for n, record in earlier.items() if record != old] or list(earlier)
            results = [n for n in others if earlier[n].stages.keys() & {"fit", "test"}]
            number = max(results or others, default=None)
        if number is None or number not in earlier:
            have = (
                f"It has: {', '.join(map(str, earlier))}." if earlier else "Nothing was replaced."
            )
            raise HalluscopeError(f"{folder} has no such earlier result. {have}")
        source, new = folder / EARLIER / str(number), earlier[number]
        names = [name for name in (CONFIG, *new.files) if (source / name).is_file()]
        for name in names:
            _duplicate(source / name, folder / DRAFT / name)
        new.files = {name: file for name, file in new.files.items() if name in names}
        swap(folder, old, new, {name: folder / DRAFT / name for name in names}, displaces=True)
        return number


def _keep(folder: Path, record: RunRecord) -> Path:
    """Copy the result to a run folder of its own under `earlier/`."""
    copy = folder / DRAFT / EARLIER
    for name in record.files:
        if (folder / name).is_file():
            _duplicate(folder / name, copy / name)
    write_text(copy / CONFIG, record.config or "")
    if record.is_edited(folder, CONFIG):
        copy_file(folder / CONFIG, copy / "config.edited.yaml")
    write_json(copy / RECORD, record.to_dict())
    (folder / EARLIER).mkdir(exist_ok=True)
    numbers = count(max(earlier_results(folder), default=0) + 1)
    places = (folder / EARLIER / str(number) for number in numbers)
    return copy.rename(next(place for place in places if not os.path.lexists(place)))


def _duplicate(source: Path, target: Path) -> None:
    """Copy a file of a result.

    The store is large and never edited in place, so a second name for it will do.
    """
    target.parent.mkdir(parents=True, exist_ok=True)
    if source.name == STORE:
        with suppress(OSError):
            return target.hardlink_to(source.resolve())
    copy_file(source, target)


def _carry_out(folder: Path) -> None:
    """Carry out a plan of renames. Every step can be done twice."""
    plan = json.loads((folder / SWAP_PLAN).read_bytes())
    check_inside(folder, [*plan["removed"], *plan["moves"], *plan["moves"].values()])
    if not (folder / plan["moves"][CONFIG]).exists():
        for name in plan["removed"]:
            (folder / name).unlink(missing_ok=True)
        for name, source in plan["moves"].items():
            # An earlier move may have put a link on the way.
            check_inside(folder, [name, source])
            if (folder / source).exists():
                (folder / source).replace(folder / name)
        emptied = {parent for name in plan["removed"] for parent in Path(name).parents[:-1]}
        check_inside(folder, plan["removed"])
        for parent in sorted(emptied, reverse=True):
            with suppress(OSError):
                (folder / parent).rmdir()
    check_inside(folder, [str(SWAP_PLAN)])
    (folder / SWAP_PLAN).unlink()


def _settle(folder: Path) -> None:
    """Finish any swap that has begun, and clear away what was never part of one."""
    if (folder / SWAP_PLAN).exists():
        _carry_out(folder)
    # A run removes whole folders of its own work, so none of them may lead elsewhere.
    folders = [folder / EARLIER, *(folder / EARLIER).glob("*"), *(folder / WORK).rglob("*")]
    refuse_links(filter(Path.is_dir, folders))
    shutil.rmtree(folder / DRAFT, ignore_errors=True)
    for torn in (folder / WORK).rglob(".*.draft"):
        torn.unlink(missing_ok=True)
