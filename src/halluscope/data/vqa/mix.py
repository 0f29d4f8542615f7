"""A seeded mix of the six benchmarks in the proportions of HALP (Kogilathota et al. 2026)."""

import logging
from collections.abc import Callable, Iterator
from pathlib import Path

from halluscope.calls import flag
from halluscope.data.columns import plain_name
from halluscope.data.record import Example
from halluscope.data.vqa.amber import read_amber
from halluscope.data.vqa.hallusionbench import read_hallusionbench
from halluscope.data.vqa.haloquest import read_haloquest
from halluscope.data.vqa.mathvista import read_mathvista
from halluscope.data.vqa.mme import read_mme
from halluscope.data.vqa.pope import read_pope
from halluscope.errors import HalluscopeError
from halluscope.storage import digest

logger = logging.getLogger(__name__)

Reader = Callable[[Path, Path | None], Iterator[Example]]
BENCHMARKS: dict[str, Reader] = {
    "amber": read_amber,
    "haloquest": read_haloquest,
    "pope": read_pope,
    "mme": read_mme,
    "hallusionbench": read_hallusionbench,
    "mathvista": read_mathvista,
}
HALP_ROWS = dict(zip(BENCHMARKS, (3926, 2784, 1230, 885, 617, 558), strict=True))
HALP_SIZE = sum(HALP_ROWS.values())


def read_mix(
    source: Path, images: Path | None, *, size: int | None, seed: int, existing_only: bool
) -> Iterator[Example]:
    """Read HALP's mixture of benchmarks.

    No source makes up for a short one, so the others keep their proportions.
    """
    folders = _folders(source)
    image_folders = _folders(images) if images else {}
    wanted = quotas(size or HALP_SIZE)
    available = {}
    for name, read in BENCHMARKS.items():
        # POPE asks the same questions about present objects in each of its files.
        distinct = {
            (row.image, row.question): row for row in read(folders[name], image_folders.get(name))
        }
        rows = [
            row for row in distinct.values() if not existing_only or Path(row.image or "").is_file()
        ]
        available[name] = len(rows)
        drawn = set(sorted((row.id for row in rows), key=lambda i: digest(seed, i))[: wanted[name]])
        yield from (row for row in rows if row.id in drawn)
    _report_short(wanted, available, existing_only)


def quotas(size: int) -> dict[str, int]:
    """Return rows from each source, rounded by largest remainder so that they sum to `size`."""
    counts = {name: size * rows // HALP_SIZE for name, rows in HALP_ROWS.items()}
    by_remainder = sorted(counts, key=lambda name: -(size * HALP_ROWS[name] % HALP_SIZE))
    for name in by_remainder[: size - sum(counts.values())]:
        counts[name] += 1
    return counts


def _folders(parent: Path) -> dict[str, Path]:
    by_name = {plain_name(path.name): path for path in parent.glob("*") if path.is_dir()}
    if absent := [name for name in BENCHMARKS if name not in by_name]:
        raise HalluscopeError(
            f"{parent} has no folder {', '.join(absent)}. "
            f"For halp-mix, name a folder that holds all of {', '.join(BENCHMARKS)}."
        )
    return by_name


def _report_short(wanted: dict[str, int], available: dict[str, int], existing_only: bool) -> None:
    short = [name for name in wanted if available[name] < wanted[name]]
    if not short:
        return
    fitting = min(available[name] * HALP_SIZE // rows for name, rows in HALP_ROWS.items())
    logger.warning(
        "The mix has %s of %s rows and is not in HALP's proportions. Too few rows%s: %s. %s",
        f"{sum(min(wanted[name], available[name]) for name in wanted):,}",
        f"{sum(wanted.values()):,}",
        " with an image" if existing_only else "",
        ", ".join(f"{name} has {available[name]:,} of {wanted[name]:,}" for name in short),
        (f"Add the rest, or use {flag('limit', fitting)}.") if fitting else "Add the rest.",
    )
