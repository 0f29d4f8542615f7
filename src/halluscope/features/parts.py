"""A row that is longer than the model's window, as overlapping parts that each fit."""

from dataclasses import dataclass, replace

from halluscope.errors import TooLongError
from halluscope.models.prompts import Encoded

# Neighbouring parts share this much, so that a claim or its evidence is whole in one of them.
OVERLAP = 1 / 4
MAX_PARTS = 256


@dataclass(frozen=True)
class Stretch:
    """Some of the answer, after each part of the passages."""

    rows: list[Encoded]
    repeated: int
    """How many of its first tokens an earlier stretch has too."""


def in_parts(row: Encoded, limit: int | None, name: str) -> list[Stretch]:
    """Divide a long row into parts that fit the model. One stretch of one row, if the row fits."""
    if limit is None or len(row.tokens) <= limit:
        return [Stretch([row], 0)]
    (start, end), answer = row.passages, row.answer or ()
    before, passages, after = row.prompt[:start], row.prompt[start:end], row.prompt[end:]
    room = limit - len(before) - len(after)
    if room < limit / 4 or row.image or row.thinking:
        raise TooLongError(
            f"{name} has {len(row.tokens):,} tokens, and at most {limit:,} are read at once. Only "
            "passages and a plain answer can be read in parts. Shorten the rest."
        )
    # The passages get two thirds of the room, unless one side leaves the other more.
    answer_room = min(len(answer), max(room - len(passages), room // 3))
    parts, stretches = _slices(len(passages), room - answer_room), _slices(len(answer), answer_room)
    if len(parts) * len(stretches) > MAX_PARTS:
        raise TooLongError(
            f"{name} has {len(row.tokens):,} tokens, which would take more than {MAX_PARTS} parts "
            f"of {limit:,}. Give fewer passages, or a model with a longer window."
        )
    prompts = [
        replace(row, prompt=(*before, *shown, *after), passages=(start, start + len(shown)))
        for shown in (passages[part] for part in parts)
    ]
    return [
        Stretch(
            [replace(prompt, answer=answer[stretch]) for prompt in prompts], earlier - stretch.start
        )
        for stretch, earlier in zip(
            stretches, [0, *(stretch.stop for stretch in stretches)], strict=False
        )
    ]


def _slices(length: int, size: int) -> list[slice]:
    """Cut a text into overlapping slices.

    The last ends with the text, so that all have the same size.
    """
    starts = range(0, length - size, max(int(size * (1 - OVERLAP)), 1))
    return [slice(start, start + size) for start in (*starts, max(length - size, 0))]
