"""A file of data, and its lines."""

from collections.abc import Iterator
from pathlib import Path

from halluscope.errors import HalluscopeError

MAX_LINE_CHARACTERS = 100_000_000


class DataFile(str):
    """A file's name as the user knows it. Its content may be in an unpacked copy, at `path`."""

    path: Path
    folder: Path
    """What the paths in its rows are relative to."""

    def __new__(cls, name: str, path: Path | None = None, folder: Path | None = None) -> "DataFile":
        file = super().__new__(cls, name)
        file.path = path or Path(name).expanduser()
        file.folder = folder or file.path.parent
        return file

    @classmethod
    def of(cls, source: str) -> "DataFile":
        return source if isinstance(source, cls) else cls(source)

    @property
    def suffix(self) -> str:
        return self.path.suffix.lower()


def read_lines(file: DataFile) -> Iterator[str]:
    with file.path.open(encoding="utf-8-sig", newline="") as text:
        for number, line in enumerate(iter(lambda: text.readline(MAX_LINE_CHARACTERS + 1), ""), 1):
            if len(line) > MAX_LINE_CHARACTERS:
                raise HalluscopeError(
                    f"{file}, line {number}: over {MAX_LINE_CHARACTERS:,} characters. "
                    "Write one row a line."
                )
            yield line
