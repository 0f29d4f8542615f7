"""A raw row whose values are found by column name or by dotted path."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

from halluscope.data.columns import plain_name
from halluscope.data.values import to_plain, to_structure
from halluscope.errors import HalluscopeError

_ABSENT = object()


class NoAnswerError(HalluscopeError):
    """A log's line that records no answer. A file goes on without it."""

    def __init__(self, reason: str, detail: object):
        super().__init__(f"{reason} ({detail!s:.200}).")
        self.reason = reason


class MadeRow(dict[str, Any]):
    """A row made from another tool's records. It has only the columns that are meant to be kept."""

    def __init__(self, shape: str, columns: Mapping[str, Any]):
        super().__init__(columns)
        self.shape = shape


class Cell(NamedTuple):
    """A value, and the columns or dotted paths that it comes from."""

    value: Any
    columns: tuple[str, ...]


@dataclass(frozen=True)
class RowShape:
    """How some tool's row is read. Its cells go before the columns of the usual names."""

    name: str
    cells: Mapping[str, Cell | None]


class Row:
    def __init__(self, raw: Mapping[str, Any]):
        self.raw = raw
        self._header = _Header.of(tuple(raw))
        self.spellings = self._header.spellings

    def find(self, *paths: str) -> Cell | None:
        """Return the first of these columns or dotted paths that the row has, even if empty."""
        for column, steps in self._header[paths]:
            if (value := _follow(self.raw[column], steps)) is not _ABSENT:
                return Cell(value, (".".join([column, *steps]),))
        return None

    def get(self, *paths: str) -> Any:
        """Return the value that `find` finds, with a list or an object in a text parsed."""
        return to_structure(cell.value) if (cell := self.find(*paths)) else None

    def first_that(self, test: Callable[[Any], bool], paths: tuple[str, ...]) -> str | None:
        """Return the first of the paths whose value passes the test."""
        return next((p for p in paths if test(self.get(p))), None) if self._header[paths] else None


class _Header(dict[tuple[str, ...], list[tuple[str, list[str]]]]):
    """For each search, the columns to start from and the steps to take. Rows share the answers."""

    def __init__(self, columns: tuple[str, ...]):
        self.columns = columns
        self.spellings: dict[str, list[str]] = {}
        for column in columns:
            self.spellings.setdefault(plain_name(column), []).append(column)

    @staticmethod
    @lru_cache(maxsize=256)
    def of(columns: tuple[str, ...]) -> "_Header":
        return _Header(columns)

    def __missing__(self, paths: tuple[str, ...]) -> list[tuple[str, list[str]]]:
        starts = []
        for path in paths:
            steps = re.sub(r"\[(-?\d+)\]", r".\1", path).split(".")
            for name, rest in [(path, []), *_splits(steps)]:
                spelled = [name] if name in self.columns else self.spellings.get(plain_name(name))
                if spelled and (spelled[0], rest) not in starts:
                    starts.append((spelled[0], rest))
        self[paths] = starts
        return starts


def _splits(steps: Sequence[str]) -> Iterator[tuple[str, list[str]]]:
    """Yield each key that a path may begin with, and the steps after it. A key may contain dots."""
    return ((".".join(steps[:end]), list(steps[end:])) for end in range(1, len(steps) + 1))


def _follow(value: Any, steps: Sequence[str]) -> Any:
    """Follow a path into a value.

    A number picks from a list, and a name picks from each of its items.
    """
    if not steps:
        return to_plain(value)
    value, step = to_structure(value), steps[0]
    if isinstance(value, Mapping):
        for name, rest in _splits(steps):
            keys = (
                [name] if name in value else [k for k in value if plain_name(k) == plain_name(name)]
            )
            if keys and (found := _follow(value[keys[0]], rest)) is not _ABSENT:
                return found
        return _ABSENT
    if not isinstance(value, list | tuple):
        return _ABSENT
    if re.fullmatch(r"-?[0-9]{1,9}", step):
        is_within = -len(value) <= int(step) < len(value)
        return _follow(value[int(step)], steps[1:]) if is_within else _ABSENT
    branches = [_follow(item, steps[1:] if step == "*" else steps) for item in value]
    return [item for item in branches if item is not _ABSENT] or _ABSENT
