"""English reworded as a model would reword it, by rules that never look at what is unsupported.

Otherwise any word that the passages lack would mark a hallucination.
"""

import random
from collections.abc import Iterable

import regex

from halluscope.data.documents.claims import Sentence, Word

SYNONYM_SHARE = 0.7
# The word before the colon may become any of the others.
_SYNONYM_TABLE = """
said: stated, noted, reported, explained | says: states, notes | told: informed
say: state, report | asked: requested | found: discovered, identified
shows: indicates, reveals | showed: revealed, indicated | began: started
started: began | ended: concluded | gave: provided | give: provide
gives: provides | used: utilized, employed | using: utilizing, with | uses: employs
built: constructed | bought: purchased | buy: purchase | helps: assists
helped: assisted | needed: required | want: wish
wanted: wished, hoped | tried: attempted | try: attempt | keep: maintain | kept: maintained
put: place | add: include | mix: combine | choose: select | pick: select
cause: lead to, result in | causes: leads to | caused: led to | reduce: lower, decrease
died: passed away, lost their life | killed: fatally injured | hurt: injured
arrested: detained, taken into custody | happened: occurred, took place | happens: occurs
went: traveled, headed | left: departed | saw: observed, noticed
thought: believed, felt | believe: think | seems: appears | seemed: appeared
became: turned into | includes: features, comprises | include: comprise, encompass
including: such as, among them | contains: holds, includes | located: situated
offers: provides, features | lives: resides | loved: enjoyed, praised
liked: appreciated | ordered: requested | recommend: suggest, endorse | people: individuals
person: individual | children: kids, youngsters | kids: children
police: authorities, law enforcement | officials: authorities | company: firm
doctor: physician | doctors: physicians | workers: employees | staff: employees, personnel
customers: patrons, clients | area: region | country: nation | home: residence | house: home
car: vehicle | job: position | money: funds | price: cost | prices: costs | problem: issue
problems: issues | way: method, manner | ways: methods | part: portion | type: kind
types: kinds, varieties | result: outcome | aim: goal | study: research | movie: film
film: movie | photo: picture, image | video: footage | illness: disease | big: large, sizeable
large: big, substantial | huge: enormous, massive | small: little, minor | good: decent, fine
great: excellent, outstanding | nice: pleasant | amazing: exceptional, impressive
awesome: excellent | delicious: tasty, flavorful | bad: poor | terrible: very poor
friendly: welcoming, courteous | important: significant, essential | main: primary, principal
common: frequent, widespread | easy: simple | hard: difficult | fast: quick
quickly: rapidly, promptly | cheap: inexpensive | expensive: costly, pricey | whole: entire
enough: sufficient | many: numerous, a number of | several: multiple, various | some: certain
different: various, distinct | very: highly, extremely | really: truly
usually: typically, generally | often: frequently | mostly: mainly, largely | almost: nearly
nearly: almost | only: solely, just | also: additionally, likewise | now: currently, at present
later: subsequently, afterwards | before: prior to | after: following | during: in the course of
but: yet, although, though | because: since, as | while: whereas | maybe: perhaps
may: might, could | must: has to | should: ought to | percent: per cent | two: 2 | three: 3
four: 4 | five: 5 | six: 6 | ten: 10 | 2: two | 3: three | 4: four | 5: five | don't: do not
didn't: did not | doesn't: does not | isn't: is not | wasn't: was not | can't: cannot
won't: will not | it's: it is | can: may
"""
_SYNONYMS = {
    word.strip(): [other.strip() for other in others.split(",")]
    for word, others in (entry.split(":") for entry in regex.split("[|\n]", _SYNONYM_TABLE.strip()))
}
_THIRD_PERSON = dict.fromkeys(("I", "we", "We"), "they") | dict.fromkeys(("me", "us"), "them")
_THIRD_PERSON |= dict.fromkeys(("my", "our"), "their") | {"I'm": "they are", "I've": "they have"}
_PARTS = regex.compile(r"(\W*)(.*?)(\W*)")
_CONNECTIVE = regex.compile(r"(?i)(?:but|and|so|however|also|still|yet|meanwhile),? (?=\S+ )")
_ATTRIBUTION = regex.compile(r"(?<=, )(?:[\w'’.-]+ ){1,5}(?:said|says|added|reported|wrote)\.$")
_OPENING_PHRASE = regex.compile(r"(?:in|on|at|after|during|since|if|when|for|because) [^,]+, ")
_LAST_CLAUSE = regex.compile(r".{40,}, (?=(?:which|who|and|but|where|while|so|with|\w+ing) )")
_ASIDE = regex.compile(r"(?<= )\([^()]*\) ")
_VERB = regex.compile(r" (?:is|are|was|were|has|can|will) (?!also|not)")
_ADVERBS = ("also", "reportedly", "in fact", "apparently", "indeed")
_MERIDIEM = regex.compile(r"(?i)(?<![a-z])[ap]\.?m\b")
_CLOCK = regex.compile(r"(?<!:)\b([01]?\d|2[0-3]):(\d\d?)\b(?!:)")


def reworded(words: Sentence, generator: random.Random) -> Sentence:
    """Return the text shorter, in another order and with other words."""

    def maybe(pattern: regex.Pattern[str], chance: float, *, at_start: bool = False) -> list[int]:
        """Return the words at which the pattern starts and ends, if found in its turn."""
        text = " ".join(word.text for word in words)
        match = pattern.match(text) if at_start else pattern.search(text)
        is_taken = generator.random() < chance
        return [text.count(" ", 0, place) for place in match.span()] if match and is_taken else []

    if cut := maybe(_CONNECTIVE, 1, at_start=True):
        words = words[cut[1] :]
    if cut := maybe(_ASIDE, 0.6):
        words = words[: cut[0]] + words[cut[1] :]
    if cut := maybe(_ATTRIBUTION, 0.8):
        speaker, said = ended(words[cut[0] :], ""), ended(words[: cut[0]], ".")
        that = [Word("that", speaker[-1].unsupported and said[0].unsupported)]
        words = speaker + that + said if generator.random() < 0.6 else said
    elif cut := maybe(_LAST_CLAUSE, 0.3, at_start=True):
        words = ended(words[: cut[1]], ".")
    elif cut := maybe(_OPENING_PHRASE, 0.6, at_start=True):
        words = ended(words[cut[1] :], "") + ended(words[: cut[1]], ".")
    if cut := maybe(_VERB, 0.15):
        is_inside = words[cut[1] - 1].unsupported and words[cut[1]].unsupported
        adverb = _like(Word("", is_inside), generator.choice(_ADVERBS))
        words = words[: cut[1]] + adverb + words[cut[1] :]
    return list(_other_words(words, generator))


def ended(words: Sentence, mark: str) -> Sentence:
    """Return the text with `mark` in place of the closing punctuation."""
    last = words[-1].text
    return [*words[:-1], words[-1]._replace(text=(last.rstrip(".,;:!") or last) + mark)]


def _other_words(words: Sentence, generator: random.Random) -> Iterable[Word]:
    in_twelve_hours = generator.random() < 0.6 and not any(_MERIDIEM.search(w.text) for w in words)
    previous = ""
    for word in words:
        before, core, after = (
            parts.groups() if (parts := _PARTS.fullmatch(word.text)) else ("",) * 3
        )
        other = core
        if core in _THIRD_PERSON and not previous.istitle():
            other = _THIRD_PERSON[core]
        elif previous == "I" and core in ("am", "was"):
            other = "are" if core == "am" else "were"
        elif core in _SYNONYMS and not before and generator.random() < SYNONYM_SHARE:
            other = generator.choice(_SYNONYMS[core])
        elif ":" in core and in_twelve_hours:
            other = _CLOCK.sub(_twelve_hours, regex.sub(r"(?<=:\d\d?)-(?=\d\d?:)", " to ", core))
        elif after.startswith("%") and generator.random() < 0.5:
            after = " percent" + after[1:]
        previous = word.text
        yield from _like(word, before + other + after)


def _twelve_hours(time: regex.Match[str]) -> str:
    hour, minute = map(int, time.groups())
    # "7:30" may already count twelve hours, and be in the evening.
    if hour < 12 and len(time[2]) == 2 and not time[1].startswith("0"):
        return time[0]
    return f"{hour % 12 or 12}:{minute:02} {'AM' if hour < 12 else 'PM'}"


def _like(word: Word, text: str) -> Sentence:
    return [Word(new, word.unsupported) for new in text.split()]
