"""Which rows must stay on one side of a split."""

import logging
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Sequence

import regex

from halluscope.data.record import IMAGE_DIGEST, Example
from halluscope.storage import digest

logger = logging.getLogger(__name__)

# A question asked in more settings than this is about its setting, as "Summarise this" is.
MAX_SETTINGS = 10
# A question with fewer letters than this, such as "Why?", always is.
MIN_LETTERS = 10
# A chain of more groups than this, with more than this share of the rows, leaves too few to split.
MAX_CHAIN, MAX_CHAIN_SHARE = 10, 0.4

# Between digits, punctuation is part of a number or a sum.
_PUNCTUATION = regex.compile(r"(?<!\d)[\p{P}`´]+|[\p{P}`´]+(?!\d)")
_UNUSUAL_SPACE, _ZERO_WIDTH = regex.compile(r"\p{Zs}"), regex.compile("[\u200b\u2060\ufeff]")
_SPACING = regex.compile(r"[\s\p{Cf}]+")


def question_key(row: Example) -> str:
    """Return the question without regard to case, spacing and punctuation."""
    return _plain(row.question)


def content_key(row: Example) -> str:
    """Return a digest of all that the model is shown, whatever the row's id, group and answer."""
    return digest(question_key(row), _image(row), _setting(row))


def group_of(row: Example, exact: bool = False) -> str:
    """Return the row's group, or else one that it shares with rows on the same image, context or
    text.

    Checkpoints store digests of these names. Older ones have them with their `exact` spaces.
    """
    spaced = str if exact else _with_plain_spaces
    if row.group:
        return spaced(row.group)
    text = " ".join(message.text for message in row.conversation)
    return digest(_image(row) or spaced(row.context or "") or " ".join(text.casefold().split()))


def groups_of(rows: Sequence[Example]) -> list[str]:
    """Return each row's `group_of`, joined with the groups that ask the same question.

    Joined groups take the first of their names, a user's own before any other.
    """
    names = [group_of(row) for row in rows]
    questions = asked_questions(rows)
    joined = _components(rows, names, zip(names, questions, map(_passages, rows), strict=True))
    links = Counter(name for name, _ in set(zip(joined, names, strict=True)))
    repeats = Counter(name for name, _ in set(zip(joined, questions, strict=True)))
    chains = {
        name
        for name, size in Counter(joined).items()
        if min(links[name], repeats[name]) > MAX_CHAIN and size > MAX_CHAIN_SHARE * len(rows)
    }
    if not chains:
        return joined
    logger.warning(
        "Repeated questions link most groups into a chain that could not be split. Its rows are "
        "grouped by their `group` or image, or else by their question and not by their passages."
    )
    return [
        name if name not in chains else mine if row.group or row.image else digest(question)
        for row, name, mine, question in zip(rows, joined, names, questions, strict=True)
    ]


def asked_questions(rows: Sequence[Example]) -> list[str]:
    """Return what each row asks: its `question_key`, or its `content_key` if the question is
    generic.
    """
    keys = [question_key(row) for row in rows]
    askers = defaultdict(list)
    for key, row in zip(keys, rows, strict=True):
        if not row.image:
            askers[key].append(row)
    generic = {key for key, same in askers.items() if _is_generic(key, same)}
    return [
        content_key(row) if row.image or (key in generic and _setting(row)) else key
        for key, row in zip(keys, rows, strict=True)
    ]


def _is_generic(key: str, rows: Sequence[Example]) -> bool:
    if len(key) < MIN_LETTERS:
        return True
    if len(rows) <= MAX_SETTINGS or len(set(map(_setting, rows))) <= MAX_SETTINGS:
        return False
    # One answer in every setting shows a question of fact.
    answers = [set(map(_plain, row.reference)) for row in rows if row.reference]
    return not (answers and set.intersection(*answers))


def _plain(text: str) -> str:
    folded = _SPACING.sub("", unicodedata.normalize("NFKC", text).casefold())
    return _PUNCTUATION.sub("", folded) or folded


def _with_plain_spaces(text: str) -> str:
    return text if text.isascii() else _UNUSUAL_SPACE.sub(" ", _ZERO_WIDTH.sub("", text))


def _image(row: Example) -> str | None:
    return row.tags.get(IMAGE_DIGEST, row.image)


def _setting(row: Example) -> tuple[str, ...]:
    """Return the passages and the other messages that come with the question."""
    others = [message.text for message in row.messages if message.text != row.question]
    return (*sorted(map(_with_plain_spaces, row.passages)), *map(_with_plain_spaces, others))


def _passages(row: Example) -> frozenset[str] | None:
    """Return the row's passages as a set, where they decide its group.

    Passages in another order are the same passages.
    """
    passages = frozenset(map(_with_plain_spaces, row.passages))
    return passages if passages and not (row.group or row.image) else None


def _components(
    rows: Sequence[Example], names: Sequence[str], keys: Iterable[tuple[Hashable, ...]]
) -> list[str]:
    """Join rows into groups.

    Rows that have a key in common, directly or through others, get one of their `names`.
    """
    from scipy.sparse import coo_array, csgraph

    first: dict[Hashable, int] = {}
    edges = [
        (index, first.setdefault((kind, key), index))
        for index, row_keys in enumerate(keys)
        for kind, key in enumerate(row_keys)
        if key is not None
    ]
    if not edges:
        return []
    graph = coo_array(([True] * len(edges), tuple(zip(*edges, strict=True))), (len(rows),) * 2)
    components = csgraph.connected_components(graph, directed=False)[1].tolist()
    chosen: dict[int, str] = {}
    for index in sorted(range(len(rows)), key=lambda i: (not rows[i].group, names[i])):
        chosen.setdefault(components[index], names[index])
    return [chosen[component] for component in components]
