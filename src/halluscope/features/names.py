"""Feature names, such as `answer_last@1..final+answer_mean@3L/4`.

A feature is one or more columns joined by `+`. A column is `pooling@layers`, a pooling that has
no layer, or a bare name for vectors computed elsewhere. Names are resolved against the model's
depth once, and stored resolved.
"""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Literal, cast

from halluscope.calls import flag
from halluscope.custom import Custom, Parts, by_name
from halluscope.engine.custom import CustomTap
from halluscope.engine.taps import (
    FINAL,
    LAYERLESS,
    POOLINGS,
    RESPONSE_POOLINGS,
    WHOLE,
    Pooling,
    Tap,
)
from halluscope.errors import HalluscopeError

# Stored with any per-token feature: the characters of the response that each token stands for.
OFFSETS = "token_offsets"
# The same for a per-sentence feature, and each sentence.
SENTENCE_OFFSETS = "sentence_offsets"
_RELATIVE_LAYER = re.compile(r"(?P<times>\d*)L(?:/(?P<over>[1-9]\d*))?(?:-(?P<less>\d+))?")
# One of our poolings, before another at the same layers.
_SHARED_LAYERS = re.compile(rf"\b({'|'.join(POOLINGS)})@([^+]+)(?=\+\w+@\2(?:\+|$))")
Poolings = Mapping[str, Custom]
Unit = Literal["row", "sentence", "token"]


@dataclass(frozen=True)
class FeatureSettings:
    """What the probe reads."""

    candidates: tuple[str, ...] = ()
    """A probe is trained on each, and the best on validation data is kept. `@*` is every layer."""
    prefixes: tuple[int, ...] = ()
    """Also train on these percentages of each answer, for a sound risk while it is written."""
    file: str | None = None
    """Features computed elsewhere (.npy, .npz or .h5). No model is loaded."""
    poolings: tuple[Custom, ...] = ()
    """Poolings of your own, each by `class_path`. A candidate names one as NAME@LAYERS."""
    verifier: str | None = None
    """The NLI classifier of `token_support` and `token_verifier`, by hub id or folder. By default
    DeBERTa-v3-base-mnli-fever-anli."""

    def __post_init__(self) -> None:
        named_poolings(self.poolings)
        if not all(0 < percent < WHOLE for percent in self.prefixes):
            raise HalluscopeError(
                f"{flag('features.prefixes')} are percentages from 1 to 99, not "
                f"{list(self.prefixes)}.",
                setting="features.prefixes",
            )


def named_poolings(parts: Parts | None) -> dict[str, Custom]:
    poolings = by_name(parts)
    for name in poolings:
        if name in POOLINGS or not name.isidentifier():
            raise HalluscopeError(
                f"A pooling of your own cannot be called {name!r}. Give it a name of letters, "
                "digits and underscores that none of the built-in poolings has."
            )
    return poolings


def resolve_features(
    names: Iterable[str], depth: int, poolings: Poolings | None = None
) -> list[str]:
    """Write layers as numbers, expand `*`, and drop repeats."""
    resolved = []
    for name in names:
        spellings = (
            [name.replace("*", str(k)) for k in range(1, depth + 1)] if "*" in name else [name]
        )
        for spelling in spellings:
            named = columns_of(spelling, poolings or ())
            columns = [_resolve_column(column, depth, poolings) for column in named]
            # Neighbours at the same layers name them once.
            resolved.append(_SHARED_LAYERS.sub(r"\1", "+".join(dict.fromkeys(columns))))
    if not resolved:
        raise HalluscopeError(
            f"No feature is named. Try {flag('features.candidates', '[answer_mean@3L/4]')}.",
            setting="features.candidates",
        )
    if len({unit_of(column) for name in resolved for column in columns_of(name)}) > 1:
        raise HalluscopeError(
            "A run cannot mix per-token, per-sentence and pooled features. Keep one kind."
        )
    return list(dict.fromkeys(resolved))


def resolved_in(known: Iterable[str], name: str, depth: int) -> str:
    """Return how these resolved features would spell `name`, or `name` if it is no feature."""
    # Only the poolings' names matter here, so nothing is imported for them.
    poolings = {pooling: Custom(pooling) for pooling in custom_poolings(known)}
    with suppress(HalluscopeError, ValueError):
        (name,) = resolve_features([name], depth, poolings)
    return name


def columns_of(feature: str, custom: Collection[str] = ()) -> list[str]:
    """Split a feature into its columns.

    A pooling without layers takes those of the next column that has some.
    """
    columns, layers = [], ""
    for column in reversed([part.strip() for part in feature.split("+")]):
        layers = column.partition("@")[2] or layers
        inherits = layers and (column in custom or (column in POOLINGS and column not in LAYERLESS))
        columns.append(f"{column}@{layers}" if inherits else column)
    return columns[::-1]


def custom_poolings(features: Iterable[str]) -> list[str]:
    """Return the names of the users' own poolings in these features."""
    named = (column.partition("@") for feature in features for column in columns_of(feature))
    return list(dict.fromkeys(name for name, _, layers in named if layers and name not in POOLINGS))


def reads_answer(column: str) -> bool:
    if "@" in column and column.partition("@")[0] not in POOLINGS:
        return True
    return column.startswith(RESPONSE_POOLINGS) and ("@" in column or column in LAYERLESS)


def unit_of(feature: str) -> Unit:
    """Return what a feature has one vector for. All its columns have the same."""
    column = columns_of(feature)[0].partition(":")[0]
    pooling = column.partition("@")[0]
    if pooling in POOLINGS and Tap(pooling).is_per_token:
        return "token"
    is_ours = pooling in POOLINGS and reads_answer(column)
    return "sentence" if is_ours and Tap(cast(Pooling, pooling)).is_per_sentence else "row"


def is_per_token(feature: str) -> bool:
    return unit_of(feature) == "token"


def at_percent(column: str, percent: int) -> str:
    """Return the column that holds the same pooling of the start of the answer."""
    is_cut = percent < WHOLE and reads_answer(column) and not is_per_token(column)
    return f"{column}:{percent}%" if is_cut and column != SENTENCE_OFFSETS else column


def stored_columns(features: Iterable[str], prefixes: Sequence[int] = ()) -> list[str]:
    """Return every column that training on these features needs."""
    columns = [column for feature in features for column in columns_of(feature)]
    columns += [f"{unit}_offsets" for unit in set(map(unit_of, columns)) - {"row"}]
    return list(dict.fromkeys(at_percent(c, p) for p in (WHOLE, *prefixes) for c in columns))


def input_columns(features: Iterable[str], prefixes: Sequence[int] = ()) -> list[str]:
    """Return the stored columns without the sentences' offsets, which no head reads."""
    return [name for name in stored_columns(features, prefixes) if name != SENTENCE_OFFSETS]


def tap_of(column: str, depth: int, poolings: Poolings | None = None) -> Tap:
    known = (*POOLINGS, *(poolings or ()))
    name, _, percent = column.partition(":")
    pooling, _, layers = name.partition("@")
    if pooling in LAYERLESS:
        if name != pooling:
            raise HalluscopeError(f"{column!r} is not a feature: {pooling} has no layer.")
        return Tap(cast(Pooling, pooling), (), int(percent.rstrip("%") or WHOLE))
    if pooling not in known or not layers:
        raise HalluscopeError(
            f"{column!r} is not a feature. Write POOLING@LAYER, such as answer_mean@3L/4; "
            f"the poolings are {', '.join(known)}."
        )
    first, _, last = ("1..L" if layers == "all" else layers).partition("..")
    start, end = _layer(first, depth, column), _layer(last or first, depth, column)
    if end == FINAL:
        chosen = (*range(depth if start == FINAL else start, depth), FINAL)
    else:
        chosen = tuple(range(start, end + 1)) if start != FINAL else ()
    if not chosen:
        raise HalluscopeError(f"The layers of {column!r} run backwards. Put the lower one first.")
    if Tap(cast(Pooling, pooling)).reads_attention and min(chosen) < 1:
        raise HalluscopeError(f"{column!r} is not a feature: attention is in layers 1 to {depth}.")
    share = int(percent.rstrip("%") or WHOLE)
    if poolings and pooling in poolings:
        return CustomTap("token_state", chosen, share, part=poolings[pooling])
    return Tap(cast(Pooling, pooling), chosen, share)


def place_of(feature: str) -> tuple[str | None, int | None]:
    """Return the pooling and layer under which a layer table lists a feature.

    Joins have neither.
    """
    # HALP's documented files label layers L4, L2 and so on, without saying how many there are.
    match = re.fullmatch(r"(\w+)(?:@(?:(\d+)|3?L[24]?))?", feature)
    if match is None:
        return None, None
    return match[1], None if match[2] is None else int(match[2])


def _resolve_column(column: str, depth: int, poolings: Poolings | None) -> str:
    if ":" in column:
        raise HalluscopeError(
            f"{column!r} is not a feature. For prefixes use {flag('features.prefixes')}.",
            setting="features.prefixes",
        )
    tap = tap_of(column, depth, poolings)
    if not tap.layers:
        return tap.pooling
    ends = dict.fromkeys("final" if k == FINAL else str(k) for k in (tap.layers[0], tap.layers[-1]))
    return f"{column.partition('@')[0]}@{'..'.join(ends)}"


def _layer(text: str, depth: int, column: str) -> int:
    if text == "final":
        return FINAL
    if relative := _RELATIVE_LAYER.fullmatch(text):
        share = int(relative["times"] or 1) * depth // int(relative["over"] or 1)
        layer = max(share, 1) - int(relative["less"] or 0)
    else:
        layer = int(text) if text.isdecimal() else -1
    if not 0 <= layer <= depth:
        raise HalluscopeError(
            f"{column!r} names layer {text}, but this model's layers are 0 (the embeddings) to "
            f"{depth}. Use one of those, a fraction such as 3L/4, or `final`."
        )
    return layer
