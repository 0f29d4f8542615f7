"""When a longer or a shorter name still names the same thing."""

from collections.abc import Sequence
from difflib import SequenceMatcher
from functools import cache

from halluscope.data.numerals import is_number
from halluscope.data.words import FUNCTION_WORDS, Words, contains, stem, words
from halluscope.labels.rules.agreement import Agreement
from halluscope.labels.rules.clauses import Question

_DIRECTIONS = frozenset(words("north south east west"))
# With one of these before it, a name is another's: West Virginia, New York, vice president.
_MODIFIERS = _DIRECTIONS | frozenset(words("new upper lower inner outer baja vice deputy anti non"))
# These say what kind of thing or person is named, and are often left out.
_KINDS = frozenset(
    map(
        stem,
        words(
            """river lake mt mountain ocean sea desert island isle bay gulf strait valley canal
            falls county state province region district republic kingdom empire dynasty company
            inc ltd corporation project club fc team band language planet gas era period war
            motor airline airways industry group bank tower bridge museum palace castle cathedral
            stadium university president king queen emperor pope sir lord lady dame dr mr mrs ms
            professor general captain senator justice prime minister st jr sr"""
        ),
    )
)
# What a firm deals in does not tell which firm it is, as "Standard" does in Standard Oil Company.
_TRADES = frozenset(
    words(
        """oil gas steel electric electrical power energy mining railway railroad aircraft car
        automobile telephone telegraph broadcasting publishing record film music computer software
        insurance trading shipping tea brewing tobacco chemical manufacturing food"""
    )
)
_STATES = ("republic", "kingdom", "state")
_SAME_PLACE = (["new", "delhi"],)


def is_kind(word: str) -> bool:
    return stem(word) in _KINDS


def with_neighbours(
    name: Words, before: Words, after: Words, names: Sequence[Words], question: Question
) -> Agreement:
    """Whether a reference, found between these words, is not just part of another name.

    `names` are the answer's runs of capitalised words.
    """
    previous, following = "".join(before[-1:]), "".join(after[:1])
    if question.shared([previous]) or [previous, *name] in _SAME_PLACE:
        previous = ""
    is_bare = len(before) == 1 and not after
    longer = [[previous, *name], [*name, following], [*before[-2:], *name]]
    if any(other != name and tuple(other) in _places() for other in longer if all(other)):
        return Agreement.WRONG
    if previous in _MODIFIERS and (
        is_bare or any(contains([previous, *name], run) for run in names)
    ):
        # South India is in India.
        is_part = previous in _DIRECTIONS and tuple(name) in _places()
        return Agreement.LIKELY_RIGHT if is_part else Agreement.LIKELY_WRONG
    goes_on = question.new([following]) and any(contains([*name, following], run) for run in names)
    if goes_on and following and not is_kind(following) and (following,) not in _places():
        # Kansas City is not a state, but Napoleon Bonaparte is Napoleon.
        is_other = question.shared(["state", "country"]) and not question.shared(["capital"])
        return Agreement.LIKELY_WRONG if is_other else Agreement.LIKELY_RIGHT
    # A sea lion is no lion, though a pet dog is a dog.
    is_compound = is_bare and question.new(before) and not any(contains(name, run) for run in names)
    return Agreement.LIKELY_RIGHT if is_compound else Agreement.RIGHT


def compare_names(wanted: Words, given: Words, question: Question) -> Agreement | None:
    """Whether `given` is the name `wanted` with parts left out, added or abbreviated."""
    if wanted[0] in FUNCTION_WORDS:
        return None
    if len(wanted) > 2 and given == ["".join(word[0] for word in wanted)]:
        return Agreement.LIKELY_RIGHT
    one, other = (
        [word for word in name if word not in FUNCTION_WORDS and not is_kind(word)]
        for name in (wanted, given)
    )
    if not one or not other or _MODIFIERS.intersection(one) != _MODIFIERS.intersection(other):
        return None
    if set(filter(is_number, one)) != set(filter(is_number, other)):
        return None
    kinds = [set(filter(is_kind, name[-1:])) for name in (wanted, given)]
    if all(kinds) and kinds[0] != kinds[1]:
        return None
    if tuple(given) in _places() and tuple(wanted) in _places():
        return None
    if "of" in wanted:
        # Texas is not the University of Texas, unless a university was asked for.
        is_implied = "of" in given or question.shared(wanted[:1]) or wanted[0] in _STATES
        return Agreement.LIKELY_RIGHT if one == other and is_implied else None
    if one == other or "".join(one) == "".join(other):
        return Agreement.LIKELY_RIGHT
    if _TRADES.issuperset(other):
        return None
    # A surname alone, or under the same first name with other middle names.
    starts_alike = len(other) == 1 or _is_short_for(one[0], other[0]) or contains(other, one)
    ends_alike = len(one) > 1 and _is_spelling(one[-1], other[-1])
    return Agreement.LIKELY_RIGHT if starts_alike and ends_alike else None


def _is_short_for(one: str, other: str) -> bool:
    short, long = sorted((one, other), key=len)
    return long.startswith(short[: max(len(short) - 1, 3)]) or _is_spelling(one, other)


def _is_spelling(one: str, other: str) -> bool:
    return one == other or (len(one) > 4 and SequenceMatcher(None, one, other).ratio() > 0.8)


@cache
def _places() -> frozenset[tuple[str, ...]]:
    """Return countries and regions of the world, from CLDR."""
    from babel import Locale

    names = [*Locale("en").territories.values(), "Northern Ireland", "New Guinea"]
    return frozenset(tuple(words(name)) for name in names)
