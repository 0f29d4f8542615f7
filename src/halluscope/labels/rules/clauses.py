"""An answer as clauses, each with the part that it plays."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import regex

from halluscope.data.words import FUNCTION_WORDS, Words, fold, stem, words
from halluscope.labels.rules.commitment import ABBREVIATION, SECOND_THOUGHT

# Words that frame an answer without being one.
FILLER = FUNCTION_WORDS | frozenset(
    """i id im ill ive me my we you they he she his her their here so but however then now well
    hmm um oh ah ok okay sure certainly course yes no actually wait really definitely clearly
    probably likely most surely indeed just simply honestly sadly unfortunately frankly alas
    obviously think believe say guess estimate suspect mean get got go going choose pick would
    will must should can could might may maybe perhaps possibly either answer correct right final
    option choice therefore thus hence sorry thought reflection fact instead located situated
    found called named known about around approximately roughly exactly total equals equal result
    based according provided context passage text question great good let see explanation note
    reasoning solution pretty quite fairly confident certain still more turns out ultimately yet
    conclusion while whereas easy simple thing although though because since
    स्थित उत्तर शायद""".split()  # noqa: SIM905
)
_INITIAL = r"(?<![\w°'])[A-Z]"
_END = r"[.!?।]+[\"')]?\s+|[。\n…]\s*"
_SENTENCE_END = regex.compile(
    rf"((?<!{ABBREVIATION}|{_INITIAL}(?=\. (?!It|The|No|Wait)))(?:{_END}))"
)
_OPTIONS_SENTENCE_END = regex.compile(
    rf"((?<!{ABBREVIATION}|(?:^|\n) *[A-Z](?=\. (?!Sorry|No\b|Wait|Hmm|Actually)))(?:{_END}))"
)
_CONCESSION = r"(?:although|though|while|whereas|despite|unlike|contrary to|even though)\b"
_COPULA = r"\b(?:is|was|are|were|has|had)\b"
_CLAUSE_END = regex.compile(
    r"[;:](?:\s+|$)|\s*—\s*|(?<=\p{L}{2}) [–-] (?=\p{L}{2})"
    r"|,? (?=(?:(?<!(?:thing|all|one) )but|unless|(?<=, )yet|(?<=, )then|however|although|though"
    r"|whereas|while|because"
    r"|therefore|thus|hence|followed by"
    r"|rather than|instead of|so(?! (?:far|much|many))|and (?:it|he|she|they|not|so|then)"
    r"|लेकिन|परंतु|मगर|पण|પરંતુ|પણ)\b)"
    # An "and" joins clauses, and not names, if there is a verb on each side.
    rf"|(?<={_COPULA} [^,]{{1,60}}|{_COPULA} .{{1,60}},) and (?=(?:[^\s,]+ ){{1,4}}{_COPULA})"
    r"|, (?=(?:which|who|whose|where|when|with|not|no|yes|it|its|I|i|he|she|they|we|there|that"
    r"|this|a"
    r"|an|as|since|after|before|about|near|[a-z]{2,}ing|just|sorry|actually|wait|maybe)\b"
    r"(?![.)]))"
    rf"|(?<=^(?i:{_CONCESSION}|after|since|if|as of|between|of the)[^,]{{1,120}}),(?! [0-9]{{4}}) "
    r"|(?<=^(?i:yes|no|or no|nope|well|hmm+|wait|actually|however|sorry)), "
)
_ASKS = regex.compile(r"(?i)(?:but |so |or )?(?:is|was|are|were|does|did|do|could|can|wh\w+|how)\b")
# Any of these may be a second thought. It counts only if another answer follows.
_UNSETTLES = regex.compile(
    r"(?i)\b(?:no(?:pe)?$|nah|not$|never mind|really it|apolog\w+|error|mistak\w+|wrong|ignore"
    r"|disregard|forget|doubt it"
    r"|revis\w+|correction|re(?:consider|think|ject)\w*|confus\w+|mixed|turns out|thinking|thought"
    r"|ultimately|after all|more likely|conclusion)\b"
)
_CONCEDES = regex.compile(rf"(?i){_CONCESSION}")
_CONTRASTS = regex.compile(r"(?i)(?:but|however|yet|लेकिन)\b")
_CONCLUDES = regex.compile(
    r"(?i)(?:and )?(?:so|(?<=and )then|finally|therefore|thus|hence|in (?:total|all|conclusion"
    r"|summary|the end)|overall"
    r"|altogether|(?:that|which|this) (?:means|gives|makes)|by elimination|इसलिए|अतः)\b"
)
# A second thought reaches this many sentences beyond its own.
_REACH = 2


@dataclass(frozen=True)
class Question:
    text: str

    @cached_property
    def words(self) -> Words:
        return words(self.text)

    @cached_property
    def stems(self) -> frozenset[str]:
        return frozenset(stem(word) for word in self.words if word not in FUNCTION_WORDS)

    def shared(self, said: Iterable[str]) -> set[str]:
        return set(self.stems.intersection(map(stem, said)))

    def new(self, said: Iterable[str]) -> Words:
        """Return the words that say more than the question does."""
        return [word for word in said if word not in FILLER and stem(word) not in self.stems]


@dataclass(frozen=True)
class Clause:
    text: str
    sentence: int
    """Which sentence it is in, from 0."""
    asks: bool
    in_passing: bool
    """It concedes something."""
    revises: bool
    """It follows a second thought or a "but", so that a new answer in it replaces the old one."""
    concludes: bool


def split_clauses(text: str, initials: bool = True) -> list[Clause]:
    """Split a text into clauses.

    `initials` is false where a lone capital is an option's letter, and so can end a sentence.
    """
    pieces = (_SENTENCE_END if initials else _OPTIONS_SENTENCE_END).split(fold(text))
    clauses: list[Clause] = []
    rethought = -_REACH - 1
    for number, (sentence, end) in enumerate(zip(pieces[::2], [*pieces[1::2], ""], strict=True)):
        sentence = sentence.strip()
        asks = contrasts = False
        position = 0
        for part in filter(None, _CLAUSE_END.split(sentence)):
            start = sentence.find(part, position)
            position = start + len(part)
            thought = SECOND_THOUGHT.search(sentence + end, start, position + 2)
            if thought and thought.start() < position and (clauses or thought.start()):
                rethought = number
                # Its words, such as the "second" of "on second thoughts", are no part of an answer.
                part = part.replace(thought[0], "", 1) if " " in thought[0] else part
            elif clauses and _UNSETTLES.search(part):
                rethought = number
            asks = asks or ("?" in sentence[-1:] + end and bool(_ASKS.match(part)))
            concludes = bool(_CONCLUDES.match(part))
            contrasts = bool(_CONTRASTS.match(part)) or (contrasts and len(clauses[-1].text) < 9)
            concedes = bool(_CONCEDES.match(part)) and not part.startswith(("while", "whereas"))
            revises = contrasts or number - rethought <= _REACH
            clauses.append(Clause(part, number, asks, concedes, revises, concludes))
    return clauses
