"""The hallucinated characters of a response. Errors finish a sentence about the column."""

import re
from collections.abc import Mapping
from typing import Any

from halluscope.calls import flag
from halluscope.data.record import Span
from halluscope.data.values import normalise, to_plain, to_structure, to_text
from halluscope.errors import HalluscopeError

MAX_SPANS = 1_000


def to_spans(value: Any, given: str | None, kept: str | None) -> tuple[Span, ...] | None:
    """Move spans from the characters of `given` to those of `kept`, its normalised form."""
    items = to_structure(value)
    if isinstance(items, str) and not items.strip():
        return None
    if not isinstance(items, list | tuple):
        raise _not_spans(value)
    if len(items) > MAX_SPANS:
        raise HalluscopeError(f"has {len(items):,} spans, and the limit is {MAX_SPANS:,}.")
    if given is None:
        if items:
            raise HalluscopeError("marks characters of a `response`, and the row has none.")
        return None
    bounds = {_bounds(to_plain(item), given) for item in items}
    if given != kept:
        bounds = {_moved(start, end, given) for start, end in bounds}
    return tuple(Span(start, end) for start, end in sorted(bounds))


def _bounds(item: Any, response: str) -> tuple[int, int]:
    pair = (item.get("start"), item.get("end")) if isinstance(item, Mapping) else item
    texts = [to_text(number) or "" for number in pair] if isinstance(pair, list | tuple) else []
    if len(texts) != 2 or not all(re.fullmatch("-?[0-9]{1,9}", text) for text in texts):
        raise _not_spans(item)
    start, end = map(int, texts)
    if not 0 <= start < end <= len(response):
        raise HalluscopeError(
            f"has a span from {start} to {end}, and the response has {len(response):,} characters. "
            "Count characters from 0, with the end excluded."
        )
    quoted = to_text(item.get("text")) if isinstance(item, Mapping) else None
    if quoted and quoted != to_text(response[start:end]):
        raise HalluscopeError(
            f"has a span of {quoted!r:.40}, and the response has {response[start:end]!r:.40} from "
            f"{start} to {end}. Count characters from 0, not bytes or UTF-16 units."
        )
    return start, end


def _moved(start: int, end: int, response: str) -> tuple[int, int]:
    start, end = (len(normalise(response[:place])) for place in (start, end))
    # A span of one accent becomes the letter that takes the accent in.
    return min(start, end - 1), end


def _not_spans(value: Any) -> HalluscopeError:
    return HalluscopeError(
        f'must be a list such as [{{"start": 0, "end": 5}}], not {value!r:.60}. If it means '
        f"something else, ignore it with {flag('examples.columns.spans')}.",
        setting="examples.columns.spans",
    )
