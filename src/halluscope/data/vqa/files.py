"""What the readers share: finding a benchmark's files and images, and reading its cells."""

import re
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any, TypeVar

from halluscope.calls import flag
from halluscope.data import values
from halluscope.data.columns import plain_name
from halluscope.data.files.tables import read_placed_rows
from halluscope.errors import HalluscopeError

T = TypeVar("T")
ImageFinder = Callable[[str], str]


def find_files(source: Path, *patterns: str) -> list[Path]:
    """Return the file itself, or the folder's files that fit the first pattern that any fits."""
    if source.is_file():
        return [source]
    if not source.is_dir():
        raise HalluscopeError(f"{source}: no such file or folder. It is {source.absolute()}.")
    for pattern in patterns:
        if files := sorted(file for file in source.glob(pattern) if file.name[0] != "."):
            return files
    raise HalluscopeError(f"{source} holds no {patterns[0]}. Name that file or its folder.")


def image_finder(source: Path, images: Path | None, *usual_folders: str) -> ImageFinder:
    """Return a function that finds an image's file.

    Looks in `images` or else beside the questions. A missing file gets its likeliest path.
    """
    if images is not None and not images.is_dir():
        raise HalluscopeError(
            f"{flag('examples.images')} {images} is not a folder. Check the path.",
            setting="examples.images",
        )
    home = source if source.is_dir() else source.parent
    folders = [images] if images else [*(home / name for name in usual_folders), home]
    tags: dict[str, str] = {}

    def find(name: str) -> str:
        if name not in tags:
            paths = [values.to_image_path(name, folder) or name for folder in folders]
            tags[name] = next((path for path in paths if Path(path).is_file()), paths[0])
        return tags[name]

    return find


def convert_rows(
    file: Path, convert: Callable[[dict[str, Any]], T], key_column: str = "question"
) -> Iterator[T]:
    """Convert each row, and say which one a complaint is about."""
    for place, raw in read_placed_rows(str(file), key_column=key_column):
        try:
            yield convert(raw)
        except HalluscopeError as error:
            raise HalluscopeError(f"{file}, {place}: {error}") from None


def column_of(raw: Mapping[str, Any], *names: str) -> str | None:
    """Return the row's own spelling of the first of `names` that it has."""
    if names[0] in raw:
        return names[0]
    spellings = {plain_name(column): column for column in raw}
    return next((spellings[name] for name in map(plain_name, names) if name in spellings), None)


def optional_text(raw: Mapping[str, Any], *names: str) -> str | None:
    if (column := column_of(raw, *names)) is None:
        return None
    try:
        return values.to_text(values.to_plain(raw[column]))
    except HalluscopeError as error:
        raise HalluscopeError(f"{column!r} {error}") from None


def text(raw: Mapping[str, Any], *names: str) -> str:
    if (value := optional_text(raw, *names)) is not None:
        return value
    if column := column_of(raw, *names):
        raise HalluscopeError(f"{column!r} is empty. Fill it in or remove the row.")
    raise HalluscopeError(
        f"no {' or '.join(map(repr, names))} among {', '.join(map(str, raw)):.300}. Check that "
        f"the file is the one that {flag('examples.format')} names.",
        setting="examples.format",
    )


def yes_or_no(answer: str) -> str:
    try:
        return "yes" if values.to_flag(answer) else "no"
    except HalluscopeError:
        raise HalluscopeError(f"the answer is {answer!r:.60}. Write yes or no.") from None


def coco_group(image_name: str) -> str | None:
    """Return the group of a COCO image.

    COCO_val2014_000000006040.jpg and 000000006040.jpg are one photograph.
    """
    match = re.fullmatch(r"(?:COCO_[a-z]+\d{4}_)?(\d{12})", Path(image_name).stem)
    return f"coco/{int(match[1])}" if match else None
