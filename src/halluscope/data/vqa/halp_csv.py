"""HALP's table of questions, a model's answers and their reviewed labels."""

import logging
import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from halluscope.calls import flag
from halluscope.data.record import Example
from halluscope.data.values import to_flag
from halluscope.data.vqa.files import (
    column_of,
    convert_rows,
    find_files,
    image_finder,
    optional_text,
    text,
)
from halluscope.data.vqa.haloquest import split_answers
from halluscope.data.vqa.mix import BENCHMARKS
from halluscope.errors import HalluscopeError

logger = logging.getLogger(__name__)

_LABEL = "is_hallucinating_manual"
_TAG_COLUMNS = {
    "domain": ("domain_type", "domain"),
    "answer_type": ("answer_type",),
    "hallucination_type": ("basic_hallucination_type", "hallucination_type"),
}
# HALP joined the letters of AMBER's answers as if they were a list of objects.
_SPELT_OUT = re.compile(r"y,\s*e,\s*s|n,\s*o", re.IGNORECASE)


def read_halp_csv(source: Path, images: Path | None = None) -> Iterator[Example]:
    """Read HALP's table.

    Without a folder of images the rows have none, which is enough for imported features.
    """
    file, *others = find_files(source, "*.csv")
    if others:
        raise HalluscopeError(f"{source} holds several tables. Name one, such as {file}.")
    if images is None and (file.parent / "images").is_dir():
        images = file.parent / "images"
    if images is None:
        logger.info(
            f"No {flag('examples.images')} was given, so these rows suit only "
            f"{flag('features.file')}."
        )
    find_image = image_finder(file, images)

    def convert(raw: dict[str, Any]) -> Example:
        reference = optional_text(raw, "ground_truth_answer", "gt_answer", "answer")
        example = halp_example(text(raw, "question_id"), raw, reference)
        response, label = optional_text(raw, "model_answer"), _label(raw)
        if response is None and label is not None and column_of(raw, "model_answer"):
            # The label is about an empty answer, not about one still to be generated.
            response = ""
        image = find_image(example.group or "") if images else None
        return replace(example, image=image, response=response, hallucinated=label)

    return convert_rows(file, convert)


def halp_example(question_id: str, raw: Mapping[str, Any], reference: str | None) -> Example:
    """Make an example from what HALP's table and its HDF5 files have in common."""
    image = text(raw, "image_id", "image_name")
    if reference and _SPELT_OUT.fullmatch(reference):
        reference = re.sub(r"\W", "", reference)
    tags = {name: optional_text(raw, *columns) for name, columns in _TAG_COLUMNS.items()}
    tags["source"] = _source(optional_text(raw, "dataset", "source"), image)
    return Example(
        id=question_id,
        question=text(raw, "question"),
        reference=split_answers(reference or ""),
        group=image,
        category=optional_text(raw, "category"),
        tags={name: tag for name, tag in tags.items() if tag},
    )


def _label(raw: Mapping[str, Any]) -> bool | None:
    label = optional_text(raw, _LABEL)
    try:
        return to_flag(label)
    except HalluscopeError as error:
        raise HalluscopeError(f"{_LABEL!r} {error}") from None


def _source(named: str | None, image: str) -> str | None:
    """Return the benchmark that an image is from.

    HALP starts an image's name with its benchmark's, as in math_vista_522.jpg.
    """
    start = re.sub(r"[\W_]", "", (named or image).lower())
    if start.startswith("cocoval2014"):
        return "pope"
    return next((name for name in BENCHMARKS if start.startswith(name)), named)
