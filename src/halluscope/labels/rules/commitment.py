"""The part of an answer that it stands by: what it marks as final, or says after a retraction."""

import json
from itertools import islice
from typing import Any

import regex

# Rules read this many characters from each end of an answer.
LONGEST_END = 4000

_FLAGS = regex.IGNORECASE | regex.MULTILINE
_ANSWER_KEYS = (
    *("finalanswer", "answer", "shortanswer", "choice", "option", "result", "response"),
    *("prediction", "output", "verdict", "label", "value", "status"),
)
_OBJECT = regex.compile(r"\{\s*[\"']")
_MOST_OBJECTS = 20
# Python's quotes, and JSON that the token limit left open.
_LOOSE_FIELD = regex.compile(
    r"""["'](?:final[_ ]?)?answer["']\s*:\s*(?:"([^"]*)"|'([^']*)'|([\w.-]+)\s*[,}])""", _FLAGS
)
_ENCLOSED = regex.compile(
    r"<(?:final_?)?answer>(?P<value>[^<]{0,2000}+)</(?:final_?)?answer>"
    r"|<\|begin_of_box\|>(?P<value>[^<]{0,2000}+)<\|end_of_box\|>"
    r"|\\(?:boxed|fbox) ?\{(?P<value>(?:[^{}]|\{(?:[^{}]|\{(?:[^{}]|\{[^{}]{0,99}\}){0,99}+\})"
    r"{0,199}+\}){0,499}+)\}"
    r"|(?:^|(?<= ))#### ?(?P<value>[-$]?[0-9][^\n]{0,30})\s*\Z",
    _FLAGS,
)
_EMPTY_TAG = regex.compile(r"\s*+<answer>\s*+</answer>\s*+")
_MARKER = regex.compile(
    r"(?:\b(?:final|correct|right|short|best|my|revised|updated|corrected|new) answer|"
    r"(?<=^[ #>-]{0,6}|[.!?,] )answer"
    r"|उत्तर|જવાબ|答案)\s?[:：=]"
    r"|^[ #]{0,6}(?:final )?answer[ \t]*$"
    r"|(?<!\b(?:if|whether|unless|thought|sure|(?<!\bi (?:would )?)(?:think|say|believe|assume)s?)"
    r"(?: that)? )\b(?:(?:the|my|our) (?:(?:final|correct|right|best|actual) )?|final |correct )"
    r"answer(?: to (?:this|the|your) question)? (?:is|would be|must be|should be)\b:?"
    r"(?! (?:not|based|found|given|stated|supported|derived|taken|correct|wrong|incorrect|right"
    r"|simple|clear|obvious|straightforward|as follows|indeed correct|confirmed|consistent"
    r"|(?:in|from) (?:the )?(?:passage|text|context|document|source)|(?:often|commonly) )\b)",
    _FLAGS,
)
# "Dr. Who", "J. K. Rowling" and "Dec. 14" do not end a sentence.
ABBREVIATION = (
    r"\b(?i:mrs?|ms|dr|st|mt|jr|sr|prof|gen|rev|vs|approx|ca|rs|sq|e\.g|i\.e|no(?=\. [0-9])"
    r"|jan|feb|mar|apr|jun|jul|aug|sept?|oct|nov|dec)"
)
_SENTENCE_END = regex.compile(
    rf"(?<!{ABBREVIATION}|\b[A-Z])[.!?।](?=\s)|。|\n(?![ ]*(?:[-•]|\d\.) )"
)
_OPENING = r"(?<=^|[.!?,;:…—–-] {0,2}|\b(?:but|oh) )"
_RETRACTION = regex.compile(
    rf"{_OPENING}(?:(?:actually|wait|hmm+|oh|sorry)[,.!…—– -]{{1,4}}no(?=[,.:;!…—–]| -| it| that)"
    r"|no[,.]? (?:wait|sorry|actually(?=,? (?:it|the answer)))|(?:scratch|strike|forget) that"
    r"|correction(?=[:,.]| ?[—–-])|i (?:take (?:that|it) back|was (?:wrong|mistaken)|misspoke|meant"
    r"|made (?:an?) (?:mistake|error)|mis(?:calculated|read|counted|remembered)|stand corrected"
    r"|changed? my (?:mind|answer)(?: to)?)|my (?:mistake|bad)|or rather|make that|oops"
    r"|(?:actually|wait),?(?= i(?:'m not sure| don't know| do not know)[.!]?$)"
    r"|let me correct (?:that|myself)|(?:sorry|no),? i mean"
    r"|(?:that|this)(?:'s| is| was) (?:wrong|incorrect|not (?:right|correct))(?=[,.:;!]))(?!\w)",
    _FLAGS,
)
# These often lead to a new answer, but as often to a check of the old one.
SECOND_THOUGHT = regex.compile(
    rf"{_OPENING}(?:wait|actually|hmm+|hold on|hang on|no(?=[,:!.—–]| -)|sorry|i mean|rather(?=,)"
    r"|on (?:second thoughts?|reflection|closer \w+|further \w+)|upon (?:\w+ )?\w+(?=,)|edit|update"
    r"|(?:let me|let's) (?:re\w+|think again|try again)|(?:thinking|looking) (?:\w+ ){0,3}again"
    r"|come to think of it|in fact|instead(?=,))\b",
    _FLAGS,
)
# A base model goes on to ask itself another question.
_NEXT_QUESTION = regex.compile(r"(?<=\S\s{0,4})\n(?:Q|Question|User|Human):")
_CITATION = regex.compile(
    r"\[\^?(?:[a-z]{1,9}[ :_]{0,2})?[0-9]{1,3}(?:[,;–-] ?[0-9]{1,3}){0,9}\](?:\([^()\s]{1,300}\))?"
    r"|【[^】]{0,60}】|<sup>[^<]{0,20}</sup>|https?://\S+"
    r"|\((?:see|source|sources|cf|ref)\b[^()]{0,80}\)|\((?-i:\p{Lu})[\p{L} .&]{1,40}, [0-9]{4}\)"
    r"|\b(?:(?:according to|see|per|in|from|on) (?:the )?)(?:source|passage|document|doc|page"
    r"|paragraph|reference|table|figure|footnote) #?[0-9]{1,4}\b"
    r"|(?<=\b(?:source|passage|document)) #?[0-9]{1,3}(?= (?:say|state|mention|show|note|give)s\b)",
    _FLAGS,
)
_STEP = regex.compile(r"\bstep [0-9]{1,2}\b[:.)]?|^(?:question|problem|q) ?[0-9]{1,3}[:.)]", _FLAGS)
_ITEM_NUMBER = regex.compile(r"(?<=^ {0,4}|[\w.:] )([0-9]{1,2})[.)] (?=\S)", _FLAGS)
_MARKUP = regex.compile(
    r"~~[^~]{1,200}~~|(?s:<(reasoning|analysis|scratchpad|thought)>.*?</\1>)|\*\*|__|`+|"
    r"(?<![\w)] ?)\*(?=\w)|(?<=[\w.])\*(?! ?[\w(])"
)
_LATEX_TEXT = regex.compile(r"\\(?:text|textbf|mathrm|mathbf|mbox) ?\{([^{}]{0,200})\}")


def committed_text(response: str) -> str:
    """Return the answer less its markup, its citations, and what a later part overrules."""
    if _EMPTY_TAG.fullmatch(response):
        return "unknown"
    text = ends(_field(response) or _NEXT_QUESTION.split(ends(response), maxsplit=1)[0])
    text = _LATEX_TEXT.sub(r" \1", _MARKUP.sub("", text.replace("’", "'")))
    text = _after_retractions(_from_last_marker(text))
    plain = _without_item_numbers(_STEP.sub("", _CITATION.sub("", text)))
    return (plain if _has_words(plain) else text).strip()


def ends(text: str) -> str:
    """Return a long text less its middle, so that the rules take a bounded time."""
    if len(text) <= 2 * LONGEST_END + 1:
        return text
    return f"{text[:LONGEST_END]}\n{text[-LONGEST_END:]}"


def has_enclosed_answer(response: str) -> bool:
    """Whether it has a box, a tag or a JSON field that was opened and closed."""
    return bool(_field(response) or _ENCLOSED.search(ends(response)))


def has_marker(response: str) -> bool:
    return bool(_MARKER.search(_MARKUP.sub("", ends(response))))


def _has_words(text: str) -> bool:
    return any(map(str.isalnum, text))


def _field(response: str) -> str | None:
    """Return the answer in the last JSON object that has one."""
    starts = [match.start() for match in islice(_OBJECT.finditer(response), _MOST_OBJECTS)]
    answer, read_to = None, 0
    for start in starts:
        try:
            if start >= read_to:
                fields, read_to = json.JSONDecoder().raw_decode(response, start)
                answer = _answer_in(fields) or answer
        except (ValueError, RecursionError):
            if loose := _LOOSE_FIELD.search(response, start):
                answer = _as_text(None if loose[3] == "None" else "".join(loose.groups("")))
    return answer


def _answer_in(fields: dict[str, Any]) -> str | None:
    named = {regex.sub(r"[\W_]", "", key).casefold(): value for key, value in fields.items()}
    if False in (named.get(key) for key in ("answerable", "found", "answerfound", "cananswer")):
        return "unknown"
    key = next((key for key in _ANSWER_KEYS if key in named), None)
    if key is None:
        return _as_text(*named.values()) if len(named) == 1 else None
    # A status is the answer only where the object holds nothing else that could be one.
    if key == "status" and named[key] in ("ok", "success"):
        return None
    return _as_text(named[key])


def _as_text(value: Any) -> str:
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, list):
        value = (
            " ".join(map(_as_text, value)) if len(value) < 3 else ", ".join(map(_as_text, value))
        )
    return "unknown" if value is None or value == "" else str(value)


def _from_last_marker(text: str) -> str:
    """Return the marked value, and any second thoughts after it."""
    enclosed = [match for match in _ENCLOSED.finditer(text) if _has_words(match["value"])]
    markers = [match for match in _MARKER.finditer(text) if _has_words(text[match.end() :][:200])]
    if enclosed and not (markers and SECOND_THOUGHT.search(text, enclosed[-1].end())):
        value, rest = enclosed[-1]["value"], text[enclosed[-1].end() :]
    elif markers:
        marked = text[markers[-1].end() :].lstrip()
        end = _SENTENCE_END.search(marked)
        value, rest = (marked[: end.end()], marked[end.end() :]) if end else (marked, "")
        value = _ENCLOSED.sub(lambda match: match["value"], value)
    else:
        return text
    rest = rest.lstrip()
    starts = [match.start() for cue in (SECOND_THOUGHT, _RETRACTION) if (match := cue.search(rest))]
    return f"{value}\n{rest[min(starts) :]}" if starts else value


def _after_retractions(text: str) -> str:
    for match in reversed(list(_RETRACTION.finditer(text))):
        rest = text[match.end() :].lstrip(" ,.:;!…—–\n")
        # An opening "That's wrong" answers the question, and retracts nothing.
        if _has_words(text[: match.start()]) and _has_words(rest):
            return rest.removeprefix("- ")
    return text


def _without_item_numbers(text: str) -> str:
    """Remove the numbers of a list's items.

    Only numbers that count up from 1 are a list's: "2. It is even" is an answer.
    """
    items: list[regex.Match[str]] = []
    for match in _ITEM_NUMBER.finditer(text):
        if int(match[1]) == len(items) + 1 and (items or text[: match.start()][-1:] in "\n "):
            items.append(match.span())
    for start, end in reversed(items if len(items) > 1 else []):
        text = f"{text[:start]}\n{text[end:]}"
    return text
