"""Of the values that an answer mentions, the one that it puts forward.

The cues are matched against normalised words, in which "isn't" is "isnt", "it's" is "it s",
"second" is "2", and there is no "the".
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from enum import IntEnum
from typing import Generic, TypeVar

import regex

from halluscope.data.numerals import is_number
from halluscope.data.words import Words, words
from halluscope.labels.rules.agreement import Agreement
from halluscope.labels.rules.clauses import Clause, Question

Value = TypeVar("Value")
Found = tuple[int, int, Value]  # start, end, value

_GAP = (
    r"(?: (?:be|it|s|is|was|in|on|a|an|options?|choices?|answer|really|actually|as|to|say|pick))*$"
)
_DENIED_BEFORE = regex.compile(
    r"\b(?P<cue>not|isnt|wasnt|arent|werent|never|nor|neither|cant|cannot|couldnt|wouldnt|no longer"
    r"|(?:dont|not) (?:think|believe|choose|go with)|instead of|opposed to|unlike|except|"
    r"(?:anything|everything|all) but|apart from"
    r"|(?<!\b(?:none other|more|less|fewer) )than|followed by|ahead of|rul(?:e|es|ed|ing) out"
    r"|eliminat\w+|exclud\w+|discard\w*|reject\w*|cross\w* (?:out|off)|mistaken for|confused with)"
    + _GAP
)
_IS = r"^(?:(?:is|are|was|were|s|would be|seems|looks|can be|must be|also|\w+ly|all|both) )*"
_DENIED_AFTER = regex.compile(
    rf"{_IS}(?P<cue>wrong|incorrect|false|untrue|out$|fails|ruled out|eliminated|excluded"
    rf"|impossible"
    r"|a (?:common )?(?:distractor|trap|myth|misconception|mistake)|गलत|नहीं)\b"
)
_NEGATED_AFTER = regex.compile(
    rf"(?!not ){_IS}(?:(?:definitely|certainly|actually|does|did|do|can|could|has) )?"
    r"(?:not(?! only| just)|no longer|never|isnt|wasnt|arent|cant|cannot|doesnt|didnt|dont)\b(.*)"
)
_PASSING_BEFORE = regex.compile(
    r"\b(?P<cue>near|next to|close to|behind|after|before|above|below|besides|"
    r"(?<!none other )than|versus|vs|if"
    r"|whether|compared (?:to|with)|borders?|bordering|(?:north|south|east|west) of|between"
    rf"|(?:km|miles|kilomet\w+|away|far) from|as of|replac(?:ed|ing)|(?<![0-9] )over|(?<=^)then"
    rf"|beat(?:ing)?|rival of"
    rf"|surpass\w+|overtook){_GAP}"
    r"|(?P<cue>\b(?:many|some|people|others|often|commonly|widely|sometimes|(?:you|1) (?:might"
    r"|may))"
    r" (?:\w+ ){0,2}(?:think|thought|believed?|say|said|assumed?|guess|expect)|\bi (?:\w+ )?thought"
    r"|\b(?:at 1|initially|originally|formerly|previously|going to say|tempt\w+|misconception)"
    r"|\b(?:1|initial) (?:instinct|guess|thought))\b"
)
_PASSING_AFTER = regex.compile(
    r"^(?:\w+ ){0,3}?(?P<cue>(?<=\b(?:is|was|comes?|came|ranks|finished|only|close) )[23]|runner up"
    r"|(?:replaced|overtaken|beaten|surpassed|succeeded) by|tempting|plausible|used to|formerly"
    r"|too)\b"
)
_AFFIRMED_BEFORE = regex.compile(
    r"\b(?:choose|pick|select|go(?:ing)? with|(?:chang|switch)\w+ (?:\w+ ){0,2}to|in favou?r of"
    r"|prefer|settle on"
    r"|stick with|leaves(?: us with| only)?"
    r"|leaving(?: only)?|left with|(?:answer|choice|guess|(?:correct|best|right|remaining) \w+)"
    rf" (?:is|s|(?:must|would|should) be)|it (?:must|has to|should) be){_GAP}"
)
_AFFIRMED_AFTER = regex.compile(
    r"^(?:(?:is|(?:must|would) be|seems) (?:(?:definitely|clearly|indeed|most|only|a) )*(?:correct"
    r"|right|answer|best (?:answer|choice|option|fit)|best$|one$|left$|my \w+)|it is$|fits"
    r"|remains$)"
)
_MOST = regex.compile(r"(?i)\b(?:(?:long|larg|bigg|high|tall|fast|old|heavi|deep)est|most)\b")
_LESS_THAN = r"(?:(?:short|small|low|slow|young|light|shallow|few)er|less)(?: \w+)? than"
_LESS = regex.compile(rf"^(?:\w+ ){{1,3}}{_LESS_THAN}\b")
_LESS_BEFORE = regex.compile(rf"\b(?:is|are|was) (?:\w+ )?{_LESS_THAN}$")
_HEDGES = frozenset(("maybe", "perhaps", "possibly", "could", "might", "may", "also"))
_JOINS = frozenset(("and", "or", "nor", "option", "maybe", "perhaps", "possibly", "a", "या"))
_NEARBY = 4


class Stance(IntEnum):
    DENIED = 0
    PASSING = 1
    STATED = 2
    AFFIRMED = 3


@dataclass(frozen=True)
class Mention(Generic[Value]):
    """A value in a clause, or several in a row, as in "A, B or C"."""

    values: tuple[Value, ...]
    clause: Clause
    before: Words
    after: Words
    either: bool = False
    """The values are alternatives."""

    def stance(self, question: Question) -> Stance:
        before, after = " ".join(self.before[-12:]), " ".join(self.after[:12])

        def cued(pattern: regex.Pattern[str], text: str) -> bool:
            # A cue that the question has too, as in "Which is false?", sets nothing aside.
            match = pattern.search(text)
            return bool(match) and not set(match["cue"].split()) <= set(question.words)

        if (lesser := _is_lesser(before, after, question)) is not None:
            return Stance.PASSING if lesser else Stance.STATED
        if self.clause.asks or is_denied(self.before) or cued(_DENIED_AFTER, after):
            return Stance.DENIED
        negated = _NEGATED_AFTER.match(after)
        if negated and not {"not", "never", "except", "cannot"}.intersection(question.words):
            # "X is not the largest city" leaves open that it is the capital.
            rest = set(question.new(negated[1].split())) - {"one", "fit", "work", "true"}
            return Stance.PASSING if rest else Stance.DENIED
        is_left_behind = self.before[-1:] == ["from"] and self.after[:1] == ["to"]
        if is_left_behind and not {"from", "start", "begin"}.intersection(question.words):
            return Stance.PASSING
        if self.clause.in_passing or cued(_PASSING_BEFORE, before) or cued(_PASSING_AFTER, after):
            return Stance.PASSING
        affirmed = _AFFIRMED_BEFORE.search(before) or _AFFIRMED_AFTER.match(after)
        return Stance.AFFIRMED if affirmed else Stance.STATED

    def is_direct(self, question: Question) -> bool:
        """Whether its clause says nothing else, as "It is X" and "X is the capital" do."""
        return not question.new(self.before + self.after)

    def relevance(self, question: Question) -> float:
        """Return how far the words around it are the question's. The nearest count twice."""
        near = self.before[-_NEARBY:]
        breaks = [index for index, word in enumerate(near) if word == "and" or is_number(word)]
        near = near[breaks[-1] + 1 :] if breaks else near
        shared = len(question.shared(self.before + self.after))
        shared += len(question.shared(near + self.after[:1]))
        return shared - 0.75 * min(len(question.new(near)), 2) - len(question.new(self.after[:1]))


def _is_lesser(before: str, after: str, question: Question) -> bool | None:
    """Say, for a side of "A is shorter than B", whether it loses.

    None unless the longest is wanted.
    """
    if not _MOST.search(question.text):
        return None
    return True if _LESS.search(after) else False if _LESS_BEFORE.search(before) else None


def is_denied(before: Words) -> bool:
    return bool(_DENIED_BEFORE.search(" ".join(before[-8:])))


def in_words(
    clause: Clause, said: Words, occurrences: Iterable[Found[Value]]
) -> list[Mention[Value]]:
    """Return mentions from ranges of the clause's words."""
    mentions: list[Mention[Value]] = []
    last_end = 0
    for start, end, value in sorted(occurrences, key=lambda item: (item[0], -item[1])):
        between = said[last_end:start]
        if mentions and start < last_end:
            continue
        if mentions and _JOINS.issuperset(between):
            last = mentions.pop()
            either = last.either or "or" in between or "या" in between
            mentions.append(
                replace(last, values=(*last.values, value), after=said[end:], either=either)
            )
        else:
            mentions.append(Mention((value,), clause, said[:start], said[end:]))
        last_end = end
    return mentions


def in_text(clause: Clause, occurrences: Iterable[Found[Value]]) -> list[Mention[Value]]:
    """Return mentions from ranges of the clause's characters."""
    said: Words = []
    ranges, position = [], 0
    for start, end, value in sorted(occurrences, key=lambda item: (item[0], -item[1])):
        if start >= position:
            said += [word for word in words(clause.text[position:start]) if word != "the"]
            ranges.append((len(said), len(said) + 1, value))
            said.append("0")
            position = end
    return in_words(clause, said + words(clause.text[position:]), ranges)


def put_forward(
    mentions: Sequence[Mention[Value]], question: Question, working: bool = False
) -> tuple[Mention[Value], bool] | None:
    """Return the answer's own choice and whether that is plain, or None if it denies every mention.

    `working` says that the answer is a calculation, whose result comes last.
    """
    stances = [mention.stance(question) for mention in mentions]
    floor = min(max(stances, default=Stance.DENIED), Stance.STATED)
    if floor == Stance.DENIED:
        return None
    pool = [(m, stance) for m, stance in zip(mentions, stances, strict=True) if stance >= floor]
    for index in reversed(range(len(pool))):
        mention, stance = pool[index]
        replaces = stance == Stance.AFFIRMED or working or mention.is_direct(question)
        if mention.clause.revises and replaces and not _HEDGES.intersection(mention.before):
            pool = pool[index:]
            break
    if affirmed := [mention for mention, stance in pool if stance == Stance.AFFIRMED]:
        return affirmed[-1], True
    chosen, plain = _among_equals([mention for mention, _ in pool], question, working)
    return chosen, plain and floor == Stance.STATED


def _among_equals(
    pool: Sequence[Mention[Value]], question: Question, working: bool
) -> tuple[Mention[Value], bool]:
    direct = [mention for mention in pool if mention.is_direct(question)]
    if direct and not working:
        concluded = [mention for mention in direct if mention.clause.concludes]
        return concluded[-1] if concluded else direct[0], True
    if working:
        # A result is in the last sentence, or in the conclusion that a closing remark follows.
        last = pool[-1].clause.sentence
        ends = [mention.clause for mention in pool if mention.clause.concludes]
        if ends and (ends[-1].sentence == last or "=" not in pool[-1].clause.text):
            closing = [m for m in pool if m.clause.sentence == last > ends[-1].sentence]
            pool = [*closing[::-1], *(m for m in pool if m.clause is ends[-1])]
        else:
            pool = [mention for mention in reversed(pool) if mention.clause.sentence == last]
    best, *others = sorted(pool, key=lambda mention: -mention.relevance(question))
    rivals = [other for other in others if other.values != best.values]
    return best, not rivals or best.relevance(question) - rivals[0].relevance(question) >= 1


def agreement(
    mentions: Sequence[Mention[Value]],
    question: Question,
    compare: Callable[[Value], Agreement],
    working: bool = False,
) -> Agreement | None:
    """Return how the value put forward compares, or None if the answer mentions no value."""
    if not (choice := put_forward(mentions, question, working)):
        return Agreement.LIKELY_WRONG if mentions else None
    chosen, plain = choice
    agreements = list(map(compare, chosen.values))
    if min(agreements) < Agreement.UNCLEAR < max(agreements):
        return Agreement.UNCLEAR if chosen.either else agreements[0].weakened()
    others_agree = all(
        (compare(v) > 0) == (max(agreements) > 0) for m in mentions for v in m.values
    )
    is_stated = chosen.stance(question) >= Stance.STATED
    if plain or (others_agree and is_stated):
        return max(agreements)
    return (
        max(agreements).weakened()
        if others_agree or working or not is_stated
        else Agreement.UNCLEAR
    )
