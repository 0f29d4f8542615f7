"""Whether an answer says yes or no, in English, Hindi, Marathi or Gujarati."""

import regex

from halluscope.data.words import Words, stem, words
from halluscope.labels.rules.agreement import Agreement
from halluscope.labels.rules.clauses import Clause, Question, split_clauses

_YES = frozenset(words("yes yeah yep yup true हाँ हा होय हो सही सत्य खरे હા સાચું"))
_NO = frozenset(words("no nope nah negative false नहीं नही ना गलत असत्य नाही खोटे ના નહીં નથી ખોટું"))
_NEGATIONS = (_NO - {"ना"}) | frozenset(
    words("not never none nobody nothing without zero neither nor")
    + words("incorrect wrong untrue cannot can't isn't aren't wasn't")
    + words("weren't don't doesn't didn't hasn't haven't won't couldn't wouldn't absent unlikely")
)
_AGREEMENT = frozenset(
    words(
        "yes true correct right indeed certainly absolutely definitely sure course affirmative bet"
    )
    + words("हाँ होय सही सत्य હા")
)
_FRAME = frozenset(
    map(stem, words("image picture photo any can could will would true false yes no"))
)
# These negate nothing, or nothing but themselves.
_EMPHASIS = regex.compile(
    r"(?i)\b(?:(?:there(?: is|'s) )?no (?:doubt|question|denying)(?: about (?:it|that))?"
    r"|without (?:a |any )?(?:doubt|question)|undoubtedly)\b"
)
_IDIOM = regex.compile(
    r"(?i)\b(?:not (?:only|just)|yes and no|no (?:wonder|problem|matter|need to \w+|surprise)"
    r"|believe it or not|yes or no"
    r"|true or false|not surprisingly|if i'm not mistaken)\b"
)
_SIDE_REMARK = regex.compile(r"(?i),? (?=(?:with|without|and no|that (?:is|has|does)|which|who)\b)")
_SUBJECTS = frozenset(words("i it there they he she we you that this not because"))
_LEADS = frozenset(
    words("is s be so say ultimately then but therefore thus hence actually probably it")
)
_SHORT_YES = regex.compile(
    r"(?:it|there|they|he|she|i) (?:\w+ly )?(?:is|are|was|were|does|do|did|can|has|have|will"
    r"|think so|believe so)(?: 1)?"
)


def stated_polarity(reference: str) -> bool | None:
    """Return True or False for a reference that is just a yes or a no."""
    word = " ".join(words(reference))
    return True if word in _YES else False if word in _NO else None


def leading_polarity(reference: str) -> bool | None:
    """Return the side of a reference that says more, as "No, it cannot" and "Typically, no" do."""
    parts = reference.split(",")
    first = stated_polarity(parts[0])
    return stated_polarity(parts[-1]) if first is None else first


def compare_polarity(text: str, question: Question, expected: bool) -> Agreement | None:
    """Compare the answer's yes or no with the reference. None if the answer takes no side."""
    clauses = split_clauses(_IDIOM.sub("", _EMPHASIS.sub("certainly", text)))
    clauses = [c for c in clauses if not c.asks and words(c.text) not in ([], question.words)]
    outright = [(c, side) for c in clauses if (side := _outright(words(c.text))) is not None]
    if outright:
        revised = [side for clause, side in outright[1:] if clause.revises or clause.concludes]
        opens = outright[0][0] is clauses[0] and clauses[0].sentence == 0
        if not opens and clauses[-1].revises and outright[-1][0] is not clauses[-1]:
            later = _implied(clauses[-1:], question)
            if later is not None and later != outright[-1][1]:
                return Agreement.of(later == expected).weakened()
        return Agreement.of(
            (outright[0][1] if opens and not revised else outright[-1][1]) == expected
        )
    side = _implied(clauses, question)
    return None if side is None else Agreement.of(side == expected).weakened()


def _outright(said: Words) -> bool | None:
    """Return the side of a clause that has a yes or a no of its own, unlike that of "no collar"."""
    said = said[1:] if said[0] in ("जी", "answer") and said[1:] else said
    first, last = said[0], said[-1]
    if first in _YES | _NO and (
        first not in ("no", "negative") or not said[1:] or said[1] in _SUBJECTS
    ):
        return first in _YES
    if last in ("yes", "no", "true", "false") and _LEADS.intersection(said[-3:-1]):
        return (last in _YES) != bool(_NEGATIONS.intersection(said[:-1]))
    return True if "yes" in said and "no" not in said else None


def _implied(clauses: list[Clause], question: Question) -> bool | None:
    """Return the side of the clause that is most about the question."""
    claim = question.stems - _FRAME
    # A question ends with what it asks: of "Can penguins swim?", the swimming.
    focus = [stem(word) for word in question.words if stem(word) in claim][-1:]
    sides = []
    for clause in clauses:
        remarks = [words(part) for part in _SIDE_REMARK.split(clause.text)]
        if _SIDE_REMARK.search(question.text):
            remarks = [words(clause.text)]
        for said in remarks:
            shared = claim.intersection(map(stem, said))
            on_topic = bool(shared.intersection(focus))
            if _NEGATIONS.intersection(said):
                side = False
                if not on_topic and said is not remarks[0]:
                    continue
            elif (
                (claim and shared == claim)
                or ((on_topic or len(shared) > 1) and not question.new(said))
                or (_AGREEMENT.intersection(said) and len(question.new(said)) < 2)
                or _SHORT_YES.fullmatch(" ".join(said))
                or (on_topic and clause.revises)
            ):
                side = True
            else:
                continue
            sides.append(((on_topic, clause.concludes, clause.revises, len(shared)), side))
    return max(sides, key=lambda item: item[0])[1] if sides else None
