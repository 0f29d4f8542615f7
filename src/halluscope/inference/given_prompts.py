"""Comparing a prompt that another program made with those that the probe was trained on."""

from collections.abc import Sequence
from copy import copy

from halluscope.data.record import Example
from halluscope.models.prompts import PromptEncoder

# Stands for any text in a prompt. Every tokenizer can spell it.
BLANK = "zqxjzq"


def frame_of(encoder: PromptEncoder, row: Example) -> list[str]:
    """Return the parts of the row's prompt around each BLANK. Any date is a blank too."""
    undated = copy(encoder)
    undated.date_text = BLANK
    return _text(encoder, undated.encode(row).prompt).split(BLANK)


def blanks_in(encoder: PromptEncoder, prompt: Sequence[int], frame: Sequence[str]) -> str | None:
    """Return what the prompt has between the parts of `frame`, or None if it lacks a part."""
    text = _text(encoder, prompt)
    if len(frame) == 1:
        return "" if text == frame[0] else None
    first, *middle, last = frame
    if not (text.startswith(first) and text.endswith(last)):
        return None
    blanks, rest = "", text.removeprefix(first).removesuffix(last)
    for part in filter(None, middle):
        blank, is_there, rest = rest.partition(part)
        if not is_there:
            return None
        blanks += blank
    return blanks + rest


def _text(encoder: PromptEncoder, prompt: Sequence[int]) -> str:
    """Decode without spaces, which tokenizers add and drop around special tokens."""
    return "".join(encoder.tokenizer.decode(list(prompt)).split())
