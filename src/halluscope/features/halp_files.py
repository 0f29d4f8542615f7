"""HALP's HDF5 files, with one group a question: both layouts in, the documented one out."""

import logging
import re
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path

import h5py
import numpy as np

from halluscope.calls import flag
from halluscope.data.files.hdf5 import open_hdf5
from halluscope.data.record import Example
from halluscope.data.vqa.halp_h5 import opened_part, question_groups
from halluscope.errors import HalluscopeError
from halluscope.features.hdf5 import new_hdf5
from halluscope.features.names import columns_of
from halluscope.features.store import BLOCK_ROWS, FeatureStore, StoreBuilder

logger = logging.getLogger(__name__)

HALP_FEATURES = (
    "vision_mean",
    *(
        f"{pooling}@{layer}"
        for pooling in ("image_last", "prompt_last")
        for layer in ("1", "L/4", "L/2", "3L/4", "L")
    ),
)

_VISION = "vision_only_representation"
_POOLINGS = {"vision_token": "image_last", "query_token": "prompt_last"}
_LABELS = ("0", "L4", "L2", "3L4", "L")
_LAYER = re.compile(
    rf"({'|'.join(_POOLINGS)})(?:_representation/|_)layer_(\d+|{'|'.join(_LABELS)})"
)
# HALP's scripts leave out a vector that failed, so the first question may not show them all.
_SURVEYED_QUESTIONS = 20


def is_halp(path: Path) -> bool:
    """Whether `path` is a folder of parts, or a file in one of HALP's layouts."""
    with suppress(OSError), open_hdf5(path) as file:
        items = (file.get(name) for name in islice(file, _SURVEYED_QUESTIONS))
        return any(isinstance(item, h5py.Group) and _vector_names(item) for item in items)
    return path.is_dir()


def halp_features(path: Path, candidates: Sequence[str]) -> list[str]:
    """Return the candidates if the files have them all, and otherwise every column of the files."""
    columns = _columns(path)
    labelled = [name.replace("/", "") for name in candidates]
    absent = [column for name in labelled for column in columns_of(name) if column not in columns]
    if unknown := [column for column in absent if "@" not in column and column != "vision_mean"]:
        raise HalluscopeError(f"{path} has no {unknown[0]!r}. It has: {', '.join(columns)}.")
    # A recipe names layers as the paper does, and the files in two other ways. Keeping the few
    # names that happen to agree would silently leave out most of the probes.
    if absent:
        logger.info("%s has no %s, so all its features are used.", path, absent[0])
    return labelled if labelled and not absent else list(columns)


def import_halp(path: Path, ids: Sequence[str], keys: Sequence[str], builder: StoreBuilder) -> None:
    columns = _columns(path)
    places = {question_id: (part, group.name) for part, question_id, group in question_groups(path)}
    # One of HALP's scripts puts this before each id.
    places = {
        question_id.removeprefix("question_id_"): place for question_id, place in places.items()
    } | places
    if absent := [row_id for row_id in ids if row_id not in places]:
        raise HalluscopeError(
            f"{path} has no features for {len(absent)} rows, such as {absent[0]!r}. "
            "Add the part that holds them, or remove those rows from the data."
        )
    rows_in = defaultdict(list)
    for row, row_id in enumerate(ids):
        rows_in[places[row_id][0]].append(row)
    widths: dict[str, int] = {}
    for part, rows in rows_in.items():
        with opened_part(part) as file:
            for start in range(0, len(rows), BLOCK_ROWS):
                block = rows[start : start + BLOCK_ROWS]
                groups = [file[places[ids[row]][1]] for row in block]
                values = {
                    column: np.stack([_vector(group, name, widths) for group in groups])
                    for column, name in columns.items()
                }
                builder.add([ids[row] for row in block], [keys[row] for row in block], values)


def export_halp(store: FeatureStore, rows: Sequence[Example], depth: int, path: Path) -> None:
    """Write the documented layout. Its `layer_0` gets layer 1, the first that the paper names."""
    layers = [max(quarters * depth // 4, 1) for quarters in range(5)]
    column_of = {_VISION: "vision_mean"} | {
        f"{token}_layer_{label}": f"{pooling}@{layer}"
        for token, pooling in _POOLINGS.items()
        for label, layer in zip(_LABELS, layers, strict=True)
    }
    columns = list(dict.fromkeys(column_of.values()))
    if absent := [column for column in columns if column not in store.widths]:
        raise HalluscopeError(
            f"HALP's layout needs {', '.join(absent)}, which {store.path} lacks. Add them to "
            f"{flag('features.candidates')} and extract again.",
            setting="features.candidates",
        )
    place = {row_id: row for row, row_id in enumerate(store.ids)}
    if unfinished := [row.id for row in rows if row.id not in place or row.response is None]:
        raise HalluscopeError(
            f"{len(unfinished)} rows, such as {unfinished[0]!r}, lack an answer or features. "
            "Finish the run before exporting it."
        )
    with new_hdf5(path, track_order=True) as file:
        for start in range(0, len(rows), BLOCK_ROWS):
            block = rows[start : start + BLOCK_ROWS]
            values = store.read(columns, np.array([place[row.id] for row in block]))
            for index, row in enumerate(block):
                group = _new_group(file, row)
                for name, column in column_of.items():
                    group[name] = values[column][index]


def _new_group(file: h5py.File, row: Example) -> h5py.Group:
    # To HDF5 a slash and a lone dot are parts of a path, so the attribute keeps the true id.
    name = re.sub(r"[%/]|^\.$", lambda match: f"%{ord(match[0]):02X}", row.id)
    group = file.create_group(name)
    group.attrs["question_id"] = row.id
    texts = {
        "question": row.question,
        "gt_answer": "; ".join(row.reference),
        "model_answer": row.response or "",
        "image_name": Path(row.image).name if row.image else row.group or row.id,
    }
    for field, text in texts.items():
        group[field] = text.replace("\0", "\ufffd")
    return group


def _vector_names(group: h5py.Group) -> dict[str, str]:
    """Return the name within the group of each column."""
    names = list(group)
    for token in _POOLINGS:
        if isinstance(layers := group.get(f"{token}_representation"), h5py.Group):
            names += [f"{token}_representation/{layer}" for layer in layers]
    columns = {"vision_mean": _VISION} if _VISION in names else {}
    matches = filter(None, map(_LAYER.fullmatch, names))
    return columns | {f"{_POOLINGS[match[1]]}@{match[2]}": match[0] for match in matches}


def _columns(path: Path) -> dict[str, str]:
    names: dict[str, str] = {}
    for _, _, group in islice(question_groups(path), _SURVEYED_QUESTIONS):
        names |= _vector_names(group)
    if not names:
        raise HalluscopeError(f"{path} holds no features in HALP's layouts. Name one file in it.")
    return {column: names[column] for column in sorted(names, key=_shallow_first)}


def _shallow_first(column: str) -> tuple[bool, str, int]:
    pooling, _, layer = column.partition("@")
    return bool(layer), pooling, _LABELS.index(layer) if "L" in layer else int(layer or 0)


def _vector(group: h5py.Group, name: str, widths: dict[str, int]) -> np.ndarray:
    """Return [width]. `widths` remembers the first width seen under each name."""
    try:
        vector = np.atleast_1d(np.asarray(group[name][()], dtype=np.float32).squeeze())
    except (KeyError, OSError, TypeError, ValueError):
        fault = "is missing or unreadable"
    else:
        if vector.shape == (widths.setdefault(name, vector.shape[-1]),):
            return vector
        fault = f"has the shape {list(vector.shape)}, not [{widths[name]}]"
    raise HalluscopeError(
        f"{group.file.filename}, question {group.name[1:]!r}: {name} {fault}. "
        "Extract that question again, or remove it from the data."
    )
