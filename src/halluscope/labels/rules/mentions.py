"""Where an answer puts a phrase forward, as opposed to copying it from the question."""

from collections.abc import Iterable

from halluscope.data.words import FUNCTION_WORDS, Words, contains, content, find

_OR = frozenset(("or", "या", "अथवा", "किंवा", "અથવા", "કે"))
# Words that a restated question gains without saying anything new.
_FILLER = frozenset(("located", "situated", "found", "called", "named", "known", "answer", "स्थित"))
_NEARBY = 4


def question_copies(said: Words, asked: Words) -> set[int]:
    """Return the places of the words that are part of a verbatim copy of the question."""
    return _covered(said, [asked]) if len(asked) > 2 or said == asked else set()


def without_question(said: Words, asked: Words) -> Words:
    copied = question_copies(said, asked)
    return [word for index, word in enumerate(said) if index not in copied]


def restates(said: Words, asked: Words) -> bool:
    """Whether the answer is a sentence built from the question's words alone."""
    return len(said) > 2 and content(said) - _FILLER <= set(asked)


def mentions(wanted: Words, said: Words, others: Iterable[Words] = ()) -> list[int]:
    """Return where `wanted` starts, unless it is only part of a longer one of `others`."""
    starts = list(find(wanted, said))
    if not starts:
        return []
    inside = _covered(said, (o for o in others if len(o) > len(wanted) and contains(wanted, o)))
    return [start for start in starts if not inside.issuperset(range(start, start + len(wanted)))]


def claims(wanted: Words, said: Words, asked: Words, others: Iterable[Words]) -> list[int]:
    """Return the mentions that are the answer's own, where the question has the phrase too."""
    starts = mentions(wanted, said, others)
    in_question = list(find(wanted, asked)) if starts else []
    if not in_question or said == wanted:
        return starts
    if alternatives(wanted, asked):
        return [start for start in starts if not _OR.intersection(_around(wanted, said, start))]
    contexts = {context for start in in_question for context in _contexts(wanted, asked, start)}
    copies = {start for start in find(wanted, said) if contexts & _contexts(wanted, said, start)}
    return [start for start in starts if start not in copies]


def alternatives(wanted: Words, asked: Words) -> list[Words]:
    """Return the nearest word of each rival, if the question offers `wanted` as one of "X or Y"."""
    asked = [word for word in asked if word not in ("a", "an")]
    rivals = []
    for start in find(wanted, asked):
        end = start + len(wanted)
        if _OR.intersection(asked[end : end + 1]):
            rivals.append(asked[end + 1 : end + 2])
        if start > 1 and asked[start - 1] in _OR:
            rivals.append(asked[start - 2 : start - 1])
    return rivals


def _covered(said: Words, phrases: Iterable[Words]) -> set[int]:
    return {
        index
        for wanted in phrases
        for start in find(wanted, said)
        for index in range(start, start + len(wanted))
    }


def _around(wanted: Words, text: Words, start: int) -> Words:
    end = start + len(wanted)
    return text[max(start - 1, 0) : start] + text[end : end + 1]


def _contexts(wanted: Words, text: Words, start: int) -> set[tuple[str, ...]]:
    """Return the words on each side of a mention, as far as the first that carries meaning."""
    end = start + len(wanted)
    sides = {"<": text[max(start - _NEARBY, 0) : start][::-1], ">": text[end : end + _NEARBY]}
    contexts = set()
    for side, nearby in sides.items():
        meaningful = [index for index, word in enumerate(nearby) if word not in FUNCTION_WORDS]
        if meaningful:
            contexts.add((side, *nearby[: meaningful[0] + 1]))
    return contexts
