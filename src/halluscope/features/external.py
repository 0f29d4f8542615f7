"""Features that the user computed elsewhere, brought into the store."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import h5py
import numpy as np

from halluscope.data.files.hdf5 import open_hdf5
from halluscope.errors import HalluscopeError
from halluscope.features.halp_files import halp_features, import_halp, is_halp
from halluscope.features.names import columns_of
from halluscope.features.store import BLOCK_ROWS, StoreBuilder, read_rows


@contextmanager
def _opened(path: Path) -> Iterator[tuple[dict[str, Any], list[str] | None]]:
    """Yield the file's [rows, width] arrays by name, and its `ids` if it has them."""
    if path.suffix not in (".npy", ".npz", ".h5", ".hdf5"):
        raise HalluscopeError(f"{path} is not a .npy, .npz or .h5 file of features.")
    with ExitStack() as stack:
        try:
            arrays: Mapping[str, Any]
            if path.suffix == ".npy":
                arrays = {"features": np.load(path, mmap_mode="r")}
            elif path.suffix == ".npz":
                arrays = dict(stack.enter_context(np.load(path)))
            else:
                file = stack.enter_context(open_hdf5(path))
                group = file.get("features")
                arrays = {**file, **(group if isinstance(group, h5py.Group) else {})}
        except (OSError, ValueError, BadZipFile) as error:
            raise HalluscopeError(f"{path} could not be read as plain arrays: {error}") from error
        columns = {
            name: array
            for name, array in arrays.items()
            if getattr(array, "ndim", 0) == 2 and array.dtype.kind in "fiu" and ":" not in name
        }
        if not columns:
            raise HalluscopeError(f"{path} holds no array of numbers of the shape [rows, width].")
        if odd := [name for name in columns if "+" in name or "/" in name]:
            raise HalluscopeError(f"Rename the array {odd[0]!r} in {path}: no + or / is allowed.")
        ids = arrays["ids"][:].tolist() if "ids" in arrays else None
        yield columns, ids and [i.decode() if isinstance(i, bytes) else str(i) for i in ids]


def external_features(path: Path, candidates: Sequence[str]) -> list[str]:
    """Return the candidates that the file can supply or, if it has none of them, each of its
    arrays.
    """
    if is_halp(path):
        return halp_features(path, candidates)
    with _opened(path) as (columns, _):
        named = [name for name in candidates if columns.keys() >= set(columns_of(name))]
        # A recipe's own candidates name hidden states, and need not be in the file.
        if unknown := [name for name in candidates if name not in named and "@" not in name]:
            raise HalluscopeError(f"{path} has no {unknown[0]!r}. It has: {', '.join(columns)}.")
        return named or list(columns)


def import_features(
    path: Path, ids: Sequence[str], keys: Sequence[str], builder: StoreBuilder
) -> None:
    """Copy a file's features into the store.

    Rows are matched by the file's `ids`, and otherwise by their order.
    """
    if is_halp(path):
        return import_halp(path, ids, keys, builder)
    with _opened(path) as (columns, file_ids):
        expected = len(file_ids or ids)
        for name, array in columns.items():
            if len(array) != expected:
                raise HalluscopeError(
                    f"{name} in {path} has {len(array)} rows, but there are {expected} "
                    f"{'ids' if file_ids else 'examples'}. Give a row of features for each"
                    f"{'' if file_ids else ', or add an `ids` array to match them by'}."
                )
        place = {row_id: row for row, row_id in enumerate(file_ids or ids)}
        if len(place) < expected:
            raise HalluscopeError(f"The ids in {path} are not unique. Give each row its own.")
        if absent := [row_id for row_id in ids if row_id not in place]:
            raise HalluscopeError(
                f"{path} has no features for {len(absent)} rows, such as {absent[0]!r}. "
                "Add them, or remove those rows from the data."
            )
        for start in range(0, len(ids), BLOCK_ROWS):
            block = slice(start, start + BLOCK_ROWS)
            rows = np.array([place[row_id] for row_id in ids[block]])
            values = {name: read_rows(array, rows) for name, array in columns.items()}
            builder.add(ids[block], keys[block], values)
