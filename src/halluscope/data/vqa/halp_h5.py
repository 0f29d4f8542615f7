"""The questions in HALP's HDF5 files. Their vectors are read by `features.halp_files`."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import h5py

from halluscope.data.files.hdf5 import open_hdf5
from halluscope.data.record import Example
from halluscope.data.vqa.files import column_of, find_files, optional_text
from halluscope.data.vqa.halp_csv import halp_example
from halluscope.errors import HalluscopeError

_TEXTS = (
    *("question", "image_id", "image_name"),
    *("gt_answer", "ground_truth_answer", "model_answer", "answer"),
)


def read_halp_h5(source: Path) -> Iterator[Example]:
    for part, question_id, group in question_groups(source):
        try:
            raw = _texts(group)
            if column_of(raw, "model_answer", "answer") is None:
                raise HalluscopeError("the model's answer is not stored. Use format halp-csv.")
            # Unlike in HALP's table, `answer` is the model's here.
            response = optional_text(raw, "model_answer", "answer") or ""
            reference = optional_text(raw, "gt_answer", "ground_truth_answer")
            yield replace(halp_example(question_id, raw, reference), response=response)
        except HalluscopeError as error:
            raise HalluscopeError(f"{part}, question {question_id!r}: {error}") from None


def question_groups(source: Path) -> Iterator[tuple[Path, str, h5py.Group]]:
    """Yield each question of a file or a folder of parts.

    A group is open until the next is asked for.
    """
    part_of: dict[str, Path] = {}
    for part in find_files(source, "*.h5", "*.hdf5"):
        with opened_part(part) as file:
            for name, group in file.items():
                if not isinstance(group, h5py.Group):
                    continue
                question_id = str(_decoded(group.attrs.get("question_id", name)))
                if question_id in part_of:
                    raise HalluscopeError(
                        f"Question {question_id!r} is in both {part_of[question_id]} and {part}. "
                        "Keep only the parts of one extraction in the folder."
                    )
                part_of[question_id] = part
                yield part, question_id, group


@contextmanager
def opened_part(part: Path) -> Iterator[h5py.File]:
    try:
        file = open_hdf5(part)
    except OSError as error:
        raise HalluscopeError(
            f"{part} is not a whole HDF5 file. Copy it again (from Git, with `git lfs pull`)."
        ) from error
    with file:
        yield file


def _texts(group: h5py.Group) -> dict[str, Any]:
    """Read a question's texts.

    HALP's documentation leaves open whether they are attributes, data sets or a subgroup.
    """
    texts: dict[str, Any] = {}
    for holder in [group["metadata"], group] if "metadata" in group else [group]:
        texts |= {name: holder.attrs[name] for name in holder.attrs if name in _TEXTS}
        if isinstance(holder, h5py.Group):
            texts |= {name: holder[name][()] for name in holder if name in _TEXTS}
    return {name: _decoded(value) for name, value in texts.items()}


def _decoded(value: Any) -> Any:
    return value.decode(errors="replace") if isinstance(value, bytes) else value
