"""Features as arrays in memory, with the rows that they belong to."""

import re
from collections.abc import Iterator, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
import torch
import yaml
from numpy.typing import ArrayLike

from halluscope.api.arguments import quiet_call
from halluscope.api.model import Model, opened
from halluscope.api.rows import Data, Rows, label_of
from halluscope.custom import Parts
from halluscope.errors import HalluscopeError
from halluscope.features.names import (
    FeatureSettings,
    Poolings,
    columns_of,
    custom_poolings,
    is_per_token,
    named_poolings,
    reads_answer,
    resolved_in,
    stored_columns,
)
from halluscope.features.provenance import Provenance
from halluscope.features.store import Columns, check_finite
from halluscope.pipeline import checks
from halluscope.pipeline.config.recipes import find_recipe
from halluscope.pipeline.dataset import TARGETS
from halluscope.pipeline.keys import is_answered
from halluscope.pipeline.progress import model_progress
from halluscope.pipeline.stages.generate import with_confidence, with_spans


@dataclass(frozen=True)
class Extracted:
    """The arrays of `Features`, and what made them."""

    names: tuple[str, ...] = ()
    columns: Columns = field(default_factory=dict)
    prefixes: tuple[int, ...] = ()
    provenance: Provenance | None = None
    poolings: Poolings = field(default_factory=dict)
    supplied: frozenset[str] = frozenset()
    """The ids of the rows whose answers came as text alone."""

    def width(self, feature: str) -> int:
        return sum(self.columns[column][0].shape[-1] for column in columns_of(feature))


class Features(Mapping[str, Any]):
    """An array of [rows, width] in float32 for each feature's name. Made by `extract`.

    A name may be written as it was for `extract`, as in `features["answer_mean@3L/4"]`. A `token_`
    feature is a list with an array of [tokens, width] for each row. `features | {"mine": array}`
    adds a candidate of your own.

    Args:
        data: The rows, with `hallucinated` labels to fit on. Their `logprobs` and `entropies`, if
            they have any, give the baselines of confidence.
        arrays: Features computed elsewhere: one array or several by name, in the order of the
            rows. Or other `Features` of the same rows, to give them new labels or splits.
    """

    @quiet_call
    def __init__(self, data: Data, arrays: ArrayLike | Mapping[str, ArrayLike]):
        self._rows = Rows.of(data)
        if isinstance(arrays, Features):
            _check_same(self._rows, arrays._rows)
            self._made: Extracted = arrays._made
        else:
            named = arrays if isinstance(arrays, Mapping) else {"features": arrays}
            self._made = _adding(Extracted(), named, self._rows)

    @property
    def rows(self) -> pd.DataFrame:
        """A copy of the rows, in the order of the arrays."""
        return self._rows.to_pandas()

    @property
    def labels(self) -> np.ndarray:
        """For each row, 1 if it is hallucinated, 0 if it is correct, and NaN if it is neither."""
        found = (label_of(row).outcome for row in self._rows.examples)
        return np.array([TARGETS.get(outcome, np.nan) for outcome in found], dtype=float)

    def __getitem__(self, name: str) -> Any:
        made, resolved = self._made, str(name)
        if made.provenance:
            resolved = resolved_in(made.names, resolved, made.provenance.model.depth)
        if not made.columns.keys() >= set(columns_of(resolved)):
            raise KeyError(f"{name!r} is not among the features: {', '.join(self)}")
        parts: list[Any] = [made.columns[column] for column in columns_of(resolved)]
        if len(parts) == 1:
            return parts[0]
        return (
            list(map(np.hstack, zip(*parts, strict=True)))
            if is_per_token(resolved)
            else np.hstack(parts)
        )

    # A mapping's own comparison would ask whether whole arrays are true.
    __eq__, __hash__ = object.__eq__, object.__hash__

    def __iter__(self) -> Iterator[str]:
        return iter(self._made.names)

    def __len__(self) -> int:
        return len(self._made.names)

    @quiet_call
    def __or__(self, arrays: Mapping[str, ArrayLike]) -> "Features":
        joined = copy(self)
        joined._made = _adding(self._made, arrays, self._rows)
        return joined

    def __repr__(self) -> str:
        widths = (f"{name} ({self._made.width(name)})" for name in self)
        return f"Features of {len(self._rows.examples):,} rows, with widths: {', '.join(widths)}"


@quiet_call
def extract(
    data: Data,
    model: Model,
    features: str | Sequence[str] | None = None,
    *,
    poolings: Parts | None = None,
    prefixes: Sequence[int] = (),
    progress: bool = False,
) -> Features:
    """Read the model's hidden states on each row, in one forward pass however many are named.

    Args:
        data: The rows. They need a `response`, unless every feature is known before the answer.
        model: An `LLM` or, for the default prompt, a hub id, folder or loaded model.
        features: Names such as `answer_mean@3L/4`, where `@*` stands for every layer. By default
            the candidates of the `qa` recipe, and each of `poolings` at 3L/4.
        poolings: Functions of your own from `TokenStates` to a vector, as a list or as a dict by
            name. A feature names one as NAME@LAYERS.
        prefixes: Also read these percentages of each answer. A probe that is fitted on them gives
            a sound risk while an answer is being written.
        progress: Show a progress bar.
    """
    rows, own = Rows.of(data), named_poolings(poolings)
    llm = opened(model, FeatureSettings(prefixes=tuple(prefixes), poolings=tuple(own.values())))
    if features is None:
        recipe = yaml.safe_load(find_recipe("qa").read_bytes())
        features = [*recipe["features"]["candidates"], *(f"{name}@3L/4" for name in own)]
    examples = list(rows.examples)
    names = [features] if isinstance(features, str) or callable(features) else list(features)
    if not all(isinstance(name, str) for name in names):
        raise HalluscopeError(
            "`features` takes names. Give a function as `poolings=[mine]`, and name mine@3L/4."
        )
    names = checks.resolve(names, llm, examples)
    if unused := own.keys() - custom_poolings(names):
        name = unused.pop()
        raise HalluscopeError(f"None of `features` uses the pooling {name}. Add {name}@3L/4, say.")
    wanted = stored_columns(names, prefixes)
    blank = next((row for row in examples if not is_answered(row)), None)
    if blank and (late := next(filter(reads_answer, wanted), None)):
        raise HalluscopeError(
            f"Row {blank.id!r} has no `response`, and {late} reads the answer. Call `answer` "
            "first, or name only features such as prompt_last@3L/4."
        )
    rows.check_prompt(llm)
    checks.check_lengths(examples, llm, names)

    # The baselines need the model's confidence, which the same passes can give.
    lacks_confidence = not (blank or all(row.logprobs or row.token_ids == () for row in examples))
    found: dict[str, list[Any]] = {name: [None] * len(examples) for name in wanted}
    with model_progress("Extracting", llm, len(examples)) as stored:
        for done in llm.extractor().read(rows.examples, wanted, lacks_confidence):
            check_finite([row.id for row in done.rows], done.columns)
            read = with_confidence(done) if lacks_confidence else done.rows
            for at, place in enumerate(done.places):
                examples[place] = with_spans(read[at], examples[place])
                for name in wanted:
                    found[name][place] = done.columns[name][at]
            stored(len(done.places))
    made = Features.__new__(Features)
    made._rows = replace(rows, examples=examples)
    made._made = Extracted(
        names=tuple(names),
        columns={n: found.pop(n) if is_per_token(n) else np.stack(found.pop(n)) for n in wanted},
        prefixes=tuple(prefixes),
        provenance=llm.provenance,
        poolings=own,
        supplied=frozenset(row.id for row in rows.examples if row.is_supplied),
    )
    return made


def contents_of(features: Features) -> tuple[Rows, Extracted]:
    if not isinstance(features, Features):
        raise HalluscopeError(
            f"`features` is a {type(features).__name__}. Give what `extract` gives or, for arrays "
            "of your own, `Features(data, arrays)`."
        )
    return features._rows, features._made


def _adding(made: Extracted, arrays: Mapping[str, ArrayLike], rows: Rows) -> Extracted:
    added, count = {}, len(rows.examples)
    if any(map(is_per_token, made.names)) or not arrays:
        raise HalluscopeError("Give at least one array, and none beside token_ features.")
    for name, array in arrays.items():
        # In a model's features, POOLING@LAYERS would be read from the model when it runs.
        taken = r"[+:@]|^\s|\s$|^$" if made.provenance else r"[+:]|^\s|\s$|^$"
        if (
            not isinstance(name, str)
            or re.search(taken, name)
            or name in made.columns
            or is_per_token(name)
        ):
            raise HalluscopeError(
                f"An array cannot be called {name!r}. Give it a new name of letters and digits."
            )
        try:
            plain = array.detach().float().cpu() if isinstance(array, torch.Tensor) else array
            added[name] = values = np.asarray(plain, dtype=np.float32)
        except (TypeError, ValueError):
            raise HalluscopeError(f"{name} is not an array of numbers.") from None
        added[name] = values = values[:, None] if values.ndim == 1 else values
        if values.ndim != 2 or len(values) != count or not values.size:
            raise HalluscopeError(
                f"{name} has the shape {list(values.shape)}. Give [{count}, width]: a vector for "
                "each row of the data, in its order."
            )
    check_finite([row.id for row in rows.examples], added)
    return replace(made, names=(*made.names, *added), columns={**made.columns, **added})


def _check_same(rows: Rows, before: Rows) -> None:
    ours, theirs = ([(row.id, row.question) for row in own.examples] for own in (rows, before))
    if ours != theirs:
        raise HalluscopeError(
            "`data` has other rows than these features were made from, or another order. Start "
            "from `features.rows`, or call `extract` again."
        )
