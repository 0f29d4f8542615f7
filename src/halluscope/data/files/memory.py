"""Raw rows that are already in memory: a DataFrame, a `datasets` object or a list."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from halluscope.data.columns import FIELDS
from halluscope.data.record import Example
from halluscope.errors import HalluscopeError

GIVEN = "the data given in Python"


class GivenRows(str):
    """Stands where a source's name does, so that every reader of tables can read it."""

    rows: Iterable[Any]

    @classmethod
    def of(cls, data: Any, name: str = GIVEN) -> "GivenRows":
        source = cls(name)
        rows = raw_rows(data)
        # Readers may look at the first rows before they read them all.
        source.rows = list(rows) if isinstance(rows, Iterator) else rows
        return source

    def __reduce__(self) -> tuple[Any, ...]:
        """Settings are sent to other ranks, which are dealt their rows apart."""
        return str, (str(self),)


def raw_rows(data: Any) -> Iterable[Any]:
    if hasattr(data, "with_format") and not isinstance(data, Mapping):
        # A `datasets` object, whose format could make a table of each row.
        return data.with_format(None)
    data = data.to_pandas() if hasattr(data, "to_pandas") else data
    if hasattr(data, "columns") and hasattr(data, "to_dict"):
        if data.columns.has_duplicates:
            twice = data.columns[data.columns.duplicated()][0]
            raise HalluscopeError(f"The table has two columns called {twice!r}. Rename one.")
        # An index called `id` or `group` is that field.
        levels = [name for name in data.index.names if name in FIELDS and name not in data]
        data = data.assign(**{name: data.index.get_level_values(name) for name in levels})
        # Iterating over a table would give its column names as the questions.
        return data.to_dict("records")
    if hasattr(data, "with_format"):
        raise HalluscopeError(
            f"Give one split of the data set, such as data[{next(iter(data))!r}]."
        )
    if isinstance(data, str | bytes | Mapping | Example) or not isinstance(data, Iterable):
        raise HalluscopeError(
            "Give a list of rows, even for one: [row]. A DataFrame or a data set serves too."
        )
    return data
