"""The plain files behind a source: those of a folder or an archive, or standard input."""

import atexit
import lzma
import shutil
import sys
import zlib
from codecs import BOM_UTF8
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp
from typing import IO

from halluscope.data.files.lines import DataFile
from halluscope.errors import HalluscopeError

if sys.version_info >= (3, 14):
    import zipfile

    from compression import zstd
else:
    from backports import zstd
    from backports.zstd import zipfile

STANDARD_INPUT = "-"
PACKED = (".gz", ".bz2", ".xz", ".zst", ".zip")
# zipfile raises RuntimeError for a password.
_DAMAGE = (
    *(OSError, EOFError, RuntimeError, zlib.error, lzma.LZMAError),
    *(zstd.ZstdError, zipfile.BadZipFile),
)


@contextmanager
def plain_files(source: str, suffixes: Collection[str]) -> Iterator[list[DataFile]]:
    """Yield the source's files in order of name, unpacked into a folder that lasts for the block.

    Readers go over a file more than once, and Parquet needs to seek.
    """
    if source == STANDARD_INPUT:
        yield [_saved(sys.stdin.buffer)]
        return
    with TemporaryDirectory(prefix="halluscope-") as scratch:
        files = list(_unpacked(DataFile(source), suffixes, Path(scratch)))
        if not files:
            raise HalluscopeError(f"{source} holds no data files ({', '.join(suffixes)}).")
        yield files


def zip_members(file: DataFile, folder: str) -> Iterator[tuple[str, bytes]]:
    """Yield the name and content of each JSON file in a folder of an archive."""
    with _unpacking(file), zipfile.ZipFile(file.path) as archive:
        # A member that was written again is listed twice, and its name gives the later one.
        for name in dict.fromkeys(archive.namelist()):
            if name.startswith(f"{folder}/") and name.endswith(".json"):
                yield name, archive.read(name)


def _unpacked(file: DataFile, suffixes: Collection[str], scratch: Path) -> Iterator[DataFile]:
    if file.path.is_dir():
        for path in sorted(file.path.rglob("*")):
            inner = path.relative_to(file.path)
            plain = Path(path.stem) if path.suffix.lower() in PACKED[:-1] else path
            is_hidden = any(part.startswith((".", "~$")) for part in inner.parts)
            if path.is_file() and not is_hidden and plain.suffix.lower() in (*suffixes, ".zip"):
                home = file.folder if file.path.is_relative_to(scratch) else path.parent
                yield from _unpacked(
                    DataFile(str(Path(file) / inner), path, home), suffixes, scratch
                )
    elif file.suffix in PACKED and file.path.exists():
        from fsspec.compression import compr
        from fsspec.utils import infer_compression

        target = Path(mkdtemp(dir=scratch)) / file.path.stem
        with _unpacking(file), file.path.open("rb") as packed:
            if file.suffix == ".zip":
                zipfile.ZipFile(packed).extractall(target)
            else:
                codec = compr[infer_compression(file.path.name)]
                with codec(packed, mode="rb") as content, target.open("wb") as copy:
                    shutil.copyfileobj(content, copy)
        if target.exists():
            yield from _unpacked(DataFile(file, target, file.folder), suffixes, scratch)
    else:
        yield file


@contextmanager
def _unpacking(file: DataFile) -> Iterator[None]:
    try:
        yield
    except _DAMAGE as error:
        raise HalluscopeError(f"{file} cannot be unpacked: {str(error).rstrip('.')}.") from error


@cache
def _saved(stream: IO[bytes]) -> DataFile:
    """Copy a stream to a file that lasts as long as the process, since it can be read only once."""
    folder = Path(mkdtemp(prefix="halluscope-"))
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    with (folder / "input").open("w+b") as copy:
        shutil.copyfileobj(stream, copy)
        copy.seek(0)
        is_json = copy.read(1000).removeprefix(BOM_UTF8).lstrip().startswith((b"{", b"["))
    path = (folder / "input").rename(folder / ("input.jsonl" if is_json else "input.csv"))
    return DataFile("standard input", path, Path())
