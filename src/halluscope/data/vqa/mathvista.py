"""MathVista (Lu et al. 2024): mathematical questions on figures, with options or a number."""

from collections.abc import Iterator
from pathlib import Path
from string import ascii_uppercase
from typing import Any

from halluscope.data.record import Example
from halluscope.data.values import to_plain
from halluscope.data.vqa import kinds
from halluscope.data.vqa.files import (
    ImageFinder,
    convert_rows,
    find_files,
    image_finder,
    optional_text,
    text,
)
from halluscope.errors import HalluscopeError


def read_mathvista(source: Path, images: Path | None = None) -> Iterator[Example]:
    file = find_files(source, "testmini.json", "data/testmini.json")[0]
    find_image = image_finder(file, images)
    # The authors' file is one object that maps each id to its problem.
    for table in convert_rows(file, dict):
        for key, raw in table.items() if "question" not in table else [(table.get("pid"), table)]:
            try:
                yield _convert(raw if isinstance(raw, dict) else table, find_image, images)
            except HalluscopeError as error:
                raise HalluscopeError(f"{file}, problem {key}: {error}") from None


def _convert(raw: dict[str, Any], find_image: ImageFinder, images: Path | None) -> Example:
    question, answer, image = text(raw, "question"), text(raw, "answer"), text(raw, "image")
    choices = [str(choice).strip() for choice in to_plain(raw.get("choices")) or ()]
    if {choice.lower() for choice in choices} == {"yes", "no"}:
        question, answer_type = f"{question}\nAnswer yes or no.", kinds.YES_NO
    elif choices:
        options = zip(ascii_uppercase, choices, strict=False)
        question += "".join(f"\n({letter}) {choice}" for letter, choice in options)
        answer_type = kinds.SELECTION
    else:
        question += _form_of_number(raw)
        answer_type = kinds.OPEN_ENDED if raw.get("answer_type") == "list" else kinds.NUMERIC
    # The file says images/1.jpg, and the user may name that folder or the one above it.
    inside_images = images is not None and not (images / "images").is_dir()
    return Example(
        id=f"mathvista-{text(raw, 'pid')}",
        question=question,
        reference=(answer,),
        image=find_image(image.removeprefix("images/") if inside_images else image),
        group=f"mathvista/{image}",
        category=optional_text(raw.get("metadata") or {}, "task"),
        tags=kinds.tags("mathvista", kinds.MATH, answer_type),
    )


def _form_of_number(raw: dict[str, Any]) -> str:
    """Say in which form to give a number.

    The reference has a fixed unit and precision, which the question itself leaves open.
    """
    unit, places = optional_text(raw, "unit"), optional_text(raw, "precision")
    return (f"\nUnit: {unit}." if unit else "") + (f"\nDecimal places: {places}." if places else "")
