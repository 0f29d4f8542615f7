"""Reading rows into a DataFrame. A run reads the same way, in `folder/examples.py`."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from halluscope.data.sources import ExampleSettings
from halluscope.errors import HalluscopeError
from halluscope.models.quiet import quiet_call
from halluscope.pipeline.config.settings import settings_of
from halluscope.probes.data.frames import Data, Rows


@quiet_call
def read(
    data: Data,
    *,
    columns: Mapping[str, str] | None = None,
    format: str = "rows",
    limit: int | None = None,
    seed: int = 0,
    **settings: Any,
) -> pd.DataFrame:
    """Check rows of any known shape, and give them under the names of an input row's fields.

    The other functions read their `data` in the same way, so call this one only to map columns,
    take a sample or read a benchmark. Columns that fill no field are kept, and so is the index of
    a DataFrame that is read whole.

    Args:
        data: A DataFrame, a `datasets` object, a list of dicts or of questions, a function that
            gives one of those, a file, a hub data set, or `"facts"` for the built-in questions.
        columns: Your column for each field, as in `{"question": "Prompt"}`.
        format: A benchmark's format, such as `truthfulqa`.
        limit: Take a seeded sample of this many rows.
        seed: The seed of that sample.
        settings: Any other of a recipe's `examples` settings, such as `hub_split`.
    """
    given = {"columns": dict(columns or {}), "format": format, "limit": limit, **settings}
    if taken := settings.keys() & {"source", "reader"}:
        raise HalluscopeError(f"`read` takes no {taken.pop()!r}. Give that as `data`.")
    return Rows.of(data, settings_of(ExampleSettings, given, "`read`"), seed).to_pandas()
