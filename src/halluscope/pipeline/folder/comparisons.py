"""The files of `transfer` and `report`, which belong to no one run."""

import json
import logging
import os
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory

from halluscope.pipeline.folder.swap import EARLIER, foreign_file

logger = logging.getLogger(__name__)


def check_ours(out: Path, names: Sequence[str], key: str) -> None:
    """Refuse to replace files that are not ours.

    The first of `names` is a JSON object, which shows by `key` that they are all ours.
    """
    with suppress(OSError, ValueError, AttributeError, RecursionError):
        if json.loads((out / names[0]).read_bytes()).keys() >= {"format_version", key}:
            return
    for path in filter(os.path.lexists, map(out.joinpath, names)):
        raise foreign_file(path)


@contextmanager
def replacing_together(out: Path, names: Sequence[str], key: str) -> Iterator[Path]:
    """Yield a folder in which to write `names`. What they replace in `out` is kept."""
    check_ours(out, names, key)
    out.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=out, prefix=".draft-") as draft:
        yield Path(draft)
        old = [name for name in names if (out / name).is_file()]
        if any((out / name).read_bytes() != Path(draft, name).read_bytes() for name in old):
            places = (out / EARLIER / f"{Path(names[0]).stem}-{number}" for number in count(1))
            (kept := next(place for place in places if not place.exists())).mkdir(parents=True)
            for name in old:
                shutil.copyfile(out / name, kept / name)
            logger.info("What this replaces is kept in %s", kept)
        for name in names:
            Path(draft, name).replace(out / name)
