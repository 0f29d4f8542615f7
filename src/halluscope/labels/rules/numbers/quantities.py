"""Compare an answer with a reference that is a number, with or without a unit."""

from collections.abc import Iterator
from dataclasses import replace
from fractions import Fraction
from math import isclose

import regex

from halluscope.data.words import FUNCTION_WORDS, fold, stem, without_asides, words
from halluscope.labels.rules.agreement import Agreement
from halluscope.labels.rules.clauses import FILLER, Clause, Question, split_clauses
from halluscope.labels.rules.numbers import units
from halluscope.labels.rules.numbers.amounts import Amount, find_amounts, plain_notation
from halluscope.labels.rules.stance import Found, Mention, Stance, agreement, in_text, put_forward

_ROUGHLY = r"(?:about|around|approximately|approx\.?|roughly|nearly|almost|some|circa|c\.|~|≈)"
_BOUND = r"(?:more than|less than|fewer than|over|under|up to|at least|at most)"
_LEAD_IN = regex.compile(rf"(?i)(?:(?:in|at|the|between|from|{_ROUGHLY}|{_BOUND}|[a-z] ?=) ?)*")
_IS_ROUGH = regex.compile(rf"(?i)(?<!\w)(?:{_ROUGHLY}|{_BOUND}) ?\p{{Sc}}?[0-9]")
_IS_BOUND = regex.compile(rf"(?i)\b{_BOUND}\b")
_TIMES = r"(?:[+×*/÷^]|- |plus|minus|times|divided by|multiplied by)"
_OPERATOR_BEFORE = regex.compile(rf"[0-9)](?: ?\p{{L}}+)? ?(?:{_TIMES}|-) ?\(?$|(?:√|sqrt[{{(])$")
_OPERATOR_AFTER = regex.compile(
    rf"(?: \p{{L}}+)?\)? ?(?:{_TIMES}|-(?=[0-9])) ?[(\p{{Sc}}{{-]?[0-9]"
)
_ODDS = regex.compile(r"(?<=[0-9]) (?:in|out of) (?=[0-9]{1,3}\b)")
_ERA = regex.compile(r"(?i)(?:century )?(?:(?P<before>b\.?c)|a\.?d\b|c\.?e\b)")
# How far a rough or converted figure may be from the reference.
_TOLERANCE = 0.02


def as_amount(reference: str) -> Amount | None:
    """Return the reference's value, if it is only a number and perhaps what that counts."""
    text = plain_notation(fold(without_asides(reference))).strip(" .")
    amounts = list(_joined(text))
    if len(amounts) != 1:
        return None
    start, end, amount = amounts[0]
    rest = text[end:].strip()
    counted = words(rest)
    if not _LEAD_IN.fullmatch(text[:start]) or len(counted) > 4:
        return None
    # "12 Angry Men" and "One for the Road" are names, and "2x" and "2\pi" are formulas.
    if regex.search(r"^\p{Lu}\p{Ll}{2}|[\\+=:(√!]|^\^|^[a-z]\b(?<![gmslhtp])", rest):
        return None
    return None if FUNCTION_WORDS.intersection(counted[:-1]) - {"s", "an", "a"} else amount


def compare_amounts(text: str, question: Question, reference: str) -> Agreement | None:
    """Compare the answer's amounts with the reference.

    None if the reference is no amount, or the answer states none.
    """
    if (wanted := as_amount(reference)) is None:
        return None
    text = plain_notation(fold(text))
    if 0 < wanted.value < 1 or wanted.unit.startswith("percent"):
        text = _ODDS.sub("/", text)
    mentions, working = stated_amounts(text, question)
    # Beside a length, a count or a year is not the answer.
    alike = [m for m in mentions if any(_is_alike(wanted, value) for value in m.values)]
    mentions = alike or mentions
    rough = bool(_IS_ROUGH.search(text) or _IS_ROUGH.search(reference))
    agreed = agreement(mentions, question, lambda given: _compare(wanted, given, rough), working)
    choice = put_forward(mentions, question, working)
    bounded = choice and _IS_BOUND.fullmatch(" ".join(choice[0].before[-2:]))
    is_edge = choice and all(value.upto is None for value in choice[0].values) and not wanted.upto
    if agreed and agreed > 0 and bounded and is_edge and not _IS_BOUND.search(reference):
        return Agreement.UNCLEAR
    return agreed


def stated_amounts(text: str, question: Question) -> tuple[list[Mention[Amount]], bool]:
    """Return the amounts that could be the answer, and whether they are steps of a calculation."""
    clauses = split_clauses(text)
    given = {amount.value for *_, amount in find_amounts(plain_notation(fold(question.text)))}
    mentions = [mention for clause in clauses for mention in _in_clause(clause, given)]
    if mentions and not any(clause.revises for clause in clauses):
        first = mentions[0]
        # What follows an answer that comes first is its explanation.
        is_bare = not first.before and len(first.after) < (2 if len(given) > 1 else 3)
        is_own = first.is_direct(question) and first.values[0].value not in given
        is_step = len(given) > 1 and any(mention.clause.concludes for mention in mentions)
        opens = first.clause.sentence == 0 and "=" not in first.clause.text
        opens = opens and first.stance(question) >= Stance.STATED
        if opens and (is_bare or (is_own and not is_step)):
            return [first], False
    return mentions, "=" in text or len(given) > 1


def _in_clause(clause: Clause, given: set[Fraction]) -> list[Mention[Amount]]:
    text = clause.text
    amounts = [
        (start, end, amount)
        for start, end, amount in _joined(text)
        if not _OPERATOR_BEFORE.search(text[max(start - 30, 0) : start])
        and not _OPERATOR_AFTER.match(text, end)
        and not regex.match(r" ?= ?\p{Sc}?-?[0-9.,/]++(?! ?[-+×*/÷])", text[end : end + 40])
    ]
    # A number of the question's is repeated from it, unless the clause has no other.
    new = [item for item in amounts if item[2].value not in given]
    return in_text(clause, new or amounts)


def _joined(text: str) -> Iterator[Found[Amount]]:
    """Yield amounts, of which "6 feet 4 inches" is one."""
    amounts = list(find_amounts(text))
    while amounts:
        start, end, amount = amounts.pop(0)
        while amounts and regex.fullmatch(r" ?[\p{L}']+,?(?: and)? ?", text[end : amounts[0][0]]):
            large, small = units.unit(amount.unit), units.unit(amounts[0][2].unit)
            ratio = large and small and units.convert(1, small, large)
            if not ratio or ratio >= 1:
                break
            _, end, part = amounts.pop(0)
            share = Fraction(ratio).limit_denominator(10**6)
            amount = replace(
                amount, value=amount.value + part.value * share, step=part.step * share
            )
        yield start, end, amount


def _is_year(amount: Amount) -> bool:
    return amount.step == 1 and 1000 <= amount.value <= 2100 and not _counted(amount)


def _counted(amount: Amount) -> str:
    """Return the word or sign after the number, unless it only goes on with the sentence."""
    match = regex.match(r"[\p{L}\p{M}]+|[\p{Sc}°'\"]", amount.unit)
    return "" if not match or match[0].casefold() in FILLER - {"s"} else match[0]


def _is_alike(wanted: Amount, given: Amount) -> bool:
    if given.is_ordinal and not wanted.is_ordinal:
        return False
    if not _counted(wanted) or not _counted(given):
        return _is_year(wanted) == _is_year(given) and not _counted(wanted)
    if stem(_counted(wanted).casefold()) == stem(_counted(given).casefold()):
        return True
    if units.currency(wanted.unit) and units.currency(given.unit):
        return True
    target, source = units.unit(wanted.unit), units.unit(given.unit)
    return bool(target and source) and units.convert(1, source, target) is not None


def _compare(wanted: Amount, given: Amount, rough: bool) -> Agreement:
    same = _compare_values(wanted, given, rough and not _is_year(wanted))
    percent = [amount.unit.startswith("percent") for amount in (wanted, given)]
    if percent[0] != percent[1] and not _counted(given if percent[0] else wanted):
        scaled = _scaled(given, Fraction(100) if percent[0] else Fraction(1, 100))
        # "0.5%" is not 0.5, though "50%" is what a reference of 50 means.
        is_share = percent[1] and 0 < wanted.value < 1 and same > 0
        return max(same.weakened() if is_share else same, _compare_values(wanted, scaled, rough))
    if not _counted(wanted) or not _counted(given) or wanted.unit == given.unit.rstrip("."):
        return same
    eras = [_ERA.match(amount.unit) for amount in (wanted, given)]
    if eras[0] and eras[1]:
        return same if bool(eras[0]["before"]) == bool(eras[1]["before"]) else Agreement.WRONG
    money = units.currency(wanted.unit), units.currency(given.unit)
    if money[0] and money[1]:
        if money[0] in units.HUNDREDTHS.get(money[1], ()):
            return _compare_values(wanted, _scaled(given, Fraction(1, 100)), rough)
        if money[1] in units.HUNDREDTHS.get(money[0], ()):
            return _compare_values(wanted, _scaled(given, Fraction(100)), rough)
        issuers = {units.issuer(wanted.unit), units.issuer(given.unit)} - {None}
        return same if money[0] == money[1] and len(issuers) < 2 else Agreement.WRONG
    return _compare_units(wanted, given, same, rough)


def _compare_units(wanted: Amount, given: Amount, same: Agreement, rough: bool) -> Agreement:
    target, source = units.unit(wanted.unit), units.unit(given.unit)
    if target == source and target is not None:
        return same
    # A bare "degrees" may be of any scale.
    if not target or not source or {str(target)[:7], str(source)[:7]} == {"degree", "degree_"}:
        if same < 0 or stem(_counted(wanted).casefold()) in map(stem, words(given.unit)):
            return same
        # Eleven people may be eleven players, but five kilometres are not five stops.
        is_synonym = bool(target) == bool(source) and len(words(wanted.unit)) < 2
        return same.weakened() if is_synonym else Agreement.UNCLEAR
    value, further = (
        units.convert(float(given.value + s), source, target) for s in (0, given.step)
    )
    if value is None or further is None:
        return Agreement.WRONG
    if isclose(value, wanted.value, rel_tol=1e-9, abs_tol=1e-9):
        return Agreement.RIGHT
    # Either figure may be the other one converted and rounded, unless the units differ by tens.
    rounding = max(abs(further - value), float(wanted.step)) / 2
    is_metric = f"{units.convert(1, source, target):e}".startswith("1.000000")
    near = rough or (abs(value - wanted.value) <= rounding and not is_metric)
    if near and isclose(value, wanted.value, rel_tol=_TOLERANCE):
        return Agreement.LIKELY_RIGHT
    return Agreement.WRONG


def _scaled(amount: Amount, factor: Fraction) -> Amount:
    upto = amount.upto and amount.upto * factor
    return replace(amount, value=amount.value * factor, step=amount.step * factor, upto=upto)


def _compare_values(wanted: Amount, given: Amount, rough: bool) -> Agreement:
    if (wanted.value, wanted.upto) == (given.value, given.upto):
        return Agreement.RIGHT
    if wanted.upto is not None:
        inside = wanted.value <= given.value <= (given.upto or given.value) <= wanted.upto
        return Agreement.LIKELY_RIGHT if inside else Agreement.LIKELY_WRONG
    if given.upto is not None:
        if _is_year(wanted) and wanted.value in (given.value, given.upto):
            return Agreement.LIKELY_RIGHT
        return Agreement.UNCLEAR if given.value <= wanted.value <= given.upto else Agreement.WRONG
    gap, size = abs(wanted.value - given.value), abs(wanted.value)
    step = max(wanted.step, given.step)
    # One is the other rounded: 3.14 and 3.14159, or 8.8 million and 8,804,190.
    if step != 1 and 2 * gap <= step and gap <= size * Fraction(_TOLERANCE):
        return Agreement.LIKELY_RIGHT
    if rough and gap <= size * Fraction(_TOLERANCE):
        return Agreement.LIKELY_RIGHT
    return (
        Agreement.LIKELY_WRONG
        if rough or wanted.is_ordinal != given.is_ordinal
        else Agreement.WRONG
    )
