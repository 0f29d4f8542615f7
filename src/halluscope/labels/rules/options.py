"""Multiple choice: the options that a question lists and the one that an answer picks."""

from collections.abc import Iterator, Mapping, Set
from dataclasses import replace
from string import ascii_uppercase

import regex

from halluscope.data.words import find, fold, phrase, stem, words
from halluscope.labels.rules.agreement import Agreement
from halluscope.labels.rules.clauses import Clause, Question, split_clauses
from halluscope.labels.rules.stance import Found, Mention, Stance, agreement, in_words

_MARKER = regex.compile(r"(?<!\S)(?:\(([A-Za-z])\)|([A-Za-z])(?:\)|[.:](?=\s)))")
_ALONE = regex.compile(r"[\s(\[*]*+([A-Za-z])[\s)\].:*]*+")
_LETTER = regex.compile(
    # Before most words, "A" and "I" are the article and the pronoun.
    r"(?<![\w.'°-]|(?i:vitamin|type|plan) |[0-9] )(?:(?P<letter>[B-HJ-Z]|(?<=\p{Ll},? )A"
    r"|[AI](?! (?!(?:is|was|and|or|nor|because|since|it|seems|looks|would|must|can|cannot|does"
    r"|doesn|isn|fits|has)\b)\w))(?![\w'+#-]|\.\w)"
    r"|(?P<letter>[a-z])(?=[)\]])"
    r"|(?<=(?:^|(?i:option|choice|is|it's|so|not|with|choose|pick) ))"
    r"(?P<letter>[a-z](?=[.,]?$|[.,] )|[b-h](?= )))"
)
_VERDICT = regex.compile(r"\b([A-H])(?:[:?]| [-–—]) (?i:(?P<yes>yes)|no)(?=[.,;]|$)")
_TICK = regex.compile(r"(?i)(?:[-:,(→] ?(?:correct|yes|true|right)|[✓✔✅])\W*$")
_CROSS = regex.compile(r"(?i)(?:[-:,(→] ?(?:incorrect|no|false|wrong)|[✗✘❌])\W*$")


def as_letter(text: str) -> str | None:
    """Return the capital letter, if the text is nothing but one such as "b" or "(B)"."""
    match = _ALONE.fullmatch(text)
    return match[1].upper() if match else None


def listed_options(question: str) -> dict[str, str]:
    """Return each option's text by its letter.

    Empty unless the question has at least an A and a B.
    """
    markers: list[regex.Match[str]] = []
    for marker in _MARKER.finditer(question):
        letter = (marker[1] or marker[2]).upper()
        if letter == "A" and len(markers) < 2:
            markers = [marker]
        elif letter == ascii_uppercase[len(markers) : len(markers) + 1]:
            markers.append(marker)
    if len(markers) < 2:
        return {}
    ends = [marker.start() for marker in markers[1:]] + [len(question)]
    return {
        letter: question[marker.end() : end].strip().partition("\n")[0].removesuffix(" or")
        for letter, marker, end in zip(ascii_uppercase, markers, ends, strict=False)
    }


def compare_options(
    text: str, question: str, options: Mapping[str, str], right: Set[str]
) -> Agreement | None:
    """Compare the option that the answer picks with the right ones.

    None if the answer names no option. `options` is empty where the question lists none.
    """
    asked = _without_options(question)
    clauses = _clauses(text, options)
    mentions = [mention for clause in clauses for mention in _mentions(clause, options)]
    denied = {v for m in mentions if m.stance(asked) == Stance.DENIED for v in m.values}
    if mentions and all(mention.stance(asked) == Stance.DENIED for mention in mentions):
        if len(left := options.keys() - denied) == 1:
            return Agreement.of(left <= right)
        return Agreement.WRONG if right <= denied else Agreement.UNCLEAR

    def is_ruled_out(index: int, mention: Mention[str]) -> bool:
        later = (m for m in mentions[index + 1 :] if m.stance(asked) == Stance.DENIED)
        return any(set(mention.values) <= set(other.values) for other in later)

    standing = [m for index, m in enumerate(mentions) if not is_ruled_out(index, m)]
    # In "Of A and D, only D fits", the pair is a shortlist.
    if (
        standing
        and len(set(standing[-1].values)) == 1
        and standing[-1].stance(asked) >= Stance.STATED
    ):
        standing = [m for m in standing if len(set(m.values)) == 1]
    # "C. Mercury" under a letter that is not Mercury's, or "A and C", picks no one option.
    standing = [replace(m, either=True) if len(set(m.values)) > 1 else m for m in standing]
    return agreement(standing, asked, lambda letter: Agreement.of(letter in right))


def _clauses(text: str, options: Mapping[str, str]) -> list[Clause]:
    """Split an answer about options into clauses.

    An option quoted whole becomes its letter, so that its own "not" or "but" is no cue.
    """
    letters = {fold(option).rstrip("."): letter for letter, option in options.items()}
    quotable = {option.casefold(): letter for option, letter in letters.items() if " " in option}
    if quotable:
        quoted = regex.compile(r"(?i)(?<!\w)\L<options>(?!\w)", options=list(quotable))
        text = quoted.sub(
            lambda match: f"({letters.get(match[0]) or quotable.get(match[0].casefold(), '')})",
            fold(text),
        )
    return split_clauses(_spell_out_marks(text), initials=False)


def _spell_out_marks(text: str) -> str:
    """Turn ticks and crosses into words.

    A line that ends in a tick or a cross is a verdict on the option that starts it.
    """
    lines = []
    for line in text.splitlines():
        line = line.lstrip("-• ")
        line = _VERDICT.sub(lambda v: f"({v[1]}) is {'correct' if v['yes'] else 'wrong'}", line)
        if (marker := _MARKER.match(line)) and len(_MARKER.findall(line)) == 1:
            if _TICK.search(line):
                line = f"({marker[1] or marker[2]}) is correct"
            elif _CROSS.search(line):
                line = f"({marker[1] or marker[2]}) is wrong"
        lines.append(line)
    return "\n".join(lines)


def _mentions(clause: Clause, options: Mapping[str, str]) -> list[Mention[str]]:
    said: list[str] = []
    picks: list[Found[str]] = []
    position = 0
    for letter in _LETTER.finditer(clause.text):
        if letter["letter"].upper() in (options or ascii_uppercase):
            said += words(clause.text[position : letter.start()])
            picks.append((len(said), len(said) + 1, letter["letter"].upper()))
            said.append(letter["letter"].casefold())
            position = letter.end()
    said += words(clause.text[position:])
    return in_words(clause, said, [*picks, *_named(said, options)])


def _named(said: list[str], options: Mapping[str, str]) -> Iterator[Found[str]]:
    stems = list(map(stem, said))
    for letter, text in options.items():
        wanted = list(map(stem, phrase(text)))
        yield from ((start, start + len(wanted), letter) for start in find(wanted, stems))


def picks_option(text: str, question: str, options: Mapping[str, str]) -> bool:
    """Whether the text chooses an option, as opposed to discussing some."""
    asked = _without_options(question)
    clauses = _clauses(text, options)
    return len(listed_options(text)) < 2 and any(
        mention.stance(asked) == Stance.AFFIRMED
        or (mention.stance(asked) == Stance.STATED and mention.is_direct(asked))
        for clause in clauses
        for mention in _mentions(clause, options)
    )


def _without_options(question: str) -> Question:
    """Remove the options from a question.

    With the options' words, every clause about them would look like the question restated.
    """
    first = _MARKER.search(question)
    return Question(question[: first.start()] if first else question)
