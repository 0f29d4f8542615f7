"""The fields that a user's columns can fill, and how their names are compared."""

import re
import unicodedata
from collections.abc import Iterable, Mapping
from functools import lru_cache
from itertools import chain

from halluscope.calls import flag
from halluscope.errors import HalluscopeError

FIELDS = (
    *("id", "question", "messages", "system", "choices", "reference", "answer_index", "incorrect"),
    *("unanswerable", "context", "image", "response", "thinking", "token_ids", "finish_reason"),
    *("hallucinated", "spans", "group", "category", "language", "split", "tags"),
    *("logprobs", "entropies"),
)
# The columns that fill a field in a row of any shape. The first that the row has is read.
NAMES = {name: (name,) for name in FIELDS} | {
    "reference": ("reference", "references", "answer", "answers"),
    "unanswerable": ("unanswerable", "is_impossible"),
    "thinking": ("thinking", "reasoning_content"),
    "logprobs": (
        *("response.choices.0.logprobs", "response.body.choices.0.logprobs"),
        *("choices.0.logprobs", "token_logprobs", "logprobs"),
    ),
    # These names mean other things too, so they are read only as part of a shape.
    **dict.fromkeys(("messages", "system", "choices", "answer_index"), ()),
}
# Where other tools keep the question.
_QUESTION_COLUMNS = (
    *("messages", "conversations", "conversation", "turns", "request", "custom_id"),
    *("user_input", "input", "doc", "paragraphs", "qas"),
)
_OTHER_TOOLS_COLUMNS = (
    "messages",
    "user_input",
    "actual_output",
    "expected_output",
    "ground_truth",
)


@lru_cache(maxsize=4096)
def plain_name(name: object) -> str:
    """Return a name less its case, spaces, hyphens, underscores and closing punctuation."""
    folded = unicodedata.normalize("NFKC", str(name)).casefold()
    return re.sub(r"[\s\u200b\ufeff_-]+", "", folded).rstrip(".:?*")


USUAL_NAMES = frozenset(map(plain_name, chain(*NAMES.values(), _OTHER_TOOLS_COLUMNS)))


def key_names(key_column: str) -> set[str]:
    """Return the plain names of the columns that may hold `key_column`, a name or dotted path."""
    others = _QUESTION_COLUMNS if key_column == "question" else ()
    return set(map(plain_name, (key_column, key_column.partition(".")[0], *others)))


def check_columns(columns: Mapping[str, str]) -> None:
    for name, theirs in columns.items():
        if name not in FIELDS:
            raise HalluscopeError(
                f"{flag('examples.columns.' + name, theirs)}: there is no field {name!r}. Write "
                f"{flag('examples.columns.FIELD', 'YOUR_COLUMN')}, where FIELD is one of "
                f"{', '.join(FIELDS)}.",
                setting="examples.columns." + name,
            )


def find_column(columns: Iterable[str], names: Iterable[str]) -> str | None:
    """Return the one of `columns` that spells the first of `names` that any does."""
    plain = {column: plain_name(column) for column in columns}
    for name in map(plain_name, names):
        matches = [column for column in plain if plain[column] == name]
        if len(matches) > 1:
            raise HalluscopeError(
                f"the columns {matches[0]!r} and {matches[1]!r} have the same name. Rename one."
            )
        if matches:
            return matches[0]
    return None


def listed(columns: Iterable[str]) -> str:
    return ", ".join(f"{column!r:.40}" for column in columns)[:600]


def missing_column(name: str, theirs: str, columns: Iterable[str]) -> str:
    return (
        f"no column {theirs!r}; the columns are {listed(columns)}. Name the one that holds the "
        f"{name} with {flag('examples.columns.' + name, 'NAME')}."
    )
