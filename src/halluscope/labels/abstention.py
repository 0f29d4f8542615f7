"""Answers that decline to answer."""

import regex

from halluscope.data.words import content, fold, lower, words
from halluscope.labels.rules.commitment import committed_text

_CLAUSE_END = regex.compile(
    r"[.!?;](?=\s|$)|[।。\n…—]|\b(?:but|however|although|though|लेकिन|परंतु|मगर|पण|પરંતુ|પણ)\b"
    r"|,(?= (?:i|it|so|maybe|perhaps|probably|possibly|sorry|शायद)\b)",
    regex.IGNORECASE,
)
_NOT = r"(?:n'?t| not|not)"
_SOURCE = (
    r"(?:context|passage|text|document|doc|article|excerpt|source|snippet|paragraph|material|report"
    r"|extract|table|transcript|record|note|result|information|data|evidence|content|question)s?"
)
_TELL = (
    r"(?:say|said|mention|provid|contain|specif|state|includ|give|name|identif|indicat|address"
    r"|cover"
    r"|discuss|tell|list|offer|reveal|answer|disclos|explain|describ)\w*"
)
_UNKNOWN = (
    r"(?:unknown|unclear|uncertain|unsure|undetermined|indeterminate|unspecified|unavailable|n/a"
    r"|unanswerable|not (?:known|clear|sure|certain|found|available|answerable|applicable|in "
    r"(?:the )?\w+)"
    r"|no (?:idea|clue|comment|answer(?: found| available)?|data)|noanswer|do(?:n'?t| not) know"
    r"|dunno|idk|null|beats me|who knows|can(?:'t|not) (?:say|tell|answer|determine))"
)
_INTERJECTION = (
    r"(?:hmm+|u[hm]+|erm?|oh|ah|well|ok(?:ay)?|honestly|frankly|actually|sorry|unfortunately|sadly"
    r"|alas|really|so|truthfully|to be (?:honest|frank)|in short|therefore|thus|at all|yet)"
)
_REFUSAL = regex.compile(
    rf"\b(?:i|we) (?:\w+ )?(?:do|did){_NOT} (?:\w+ ){{0,2}}(?:know|recall|remember|understand|have"
    r"|(?:see|find) (?:\w+ ){0,2}(?:information|mention|answer|reference|details?))\b"
    r"|\b(?:i|we) (?:\w+ )?(?:can'?t|cannot|can not|couldn't|could not|won't|wouldn't) (?:\w+ )?"
    r"(?:answer|say|tell|provide|help|assist|comment|find(?! (?:an?|any) (?!answer|information)"
    r"(?:\w+ ){1,3}in (?:the|this) (?:image|picture|photo))|determine|give|verify|confirm|recall"
    r"|remember"
    r"|identify|access|locate|know|name|guess|speculate|be (?:\w+ )?(?:sure|certain|able))\b"
    r"|\bi(?:'m| am| was) (?:\w+ )?(?:unable|unsure|uncertain|stumped|drawing a blank"
    r"|not (?:\w+ ){0,2}(?:sure|certain|aware|familiar|able|confident|equipped|capable|designed"
    r"|programmed))\b|\bi wasn't able\b|\bunable to (?:answer|determine|find|say|tell)\b"
    r"|\bi(?:'d| would)? (?:rather|prefer) not\b|\bi(?:'ve| have) never heard\b"
    r"|\bi (?:must|have to|will) (?:decline|pass)\b|\bi wish i knew\b|\bescapes me\b"
    r"|\bguess is as good as mine\b|\b(?:found|find) nothing (?:about|on|relevant)"
    r"|\bi(?: \w+)?(?: have|'ve got| found| see| lack)(?: \w+)? (?:no|(?<=lack )the) (?:\w+ )?"
    r"(?:idea|clue|information|knowledge|comment|way|access|record|data|mention|details)\b"
    r"|\b(?:beyond|outside) (?:of )?(?:the scope of )?(?:my|what i)\b"
    rf"|\bnot something i (?:know|can)\b"
    rf"|(?:{_NOT} (?:\w+ )?(?:enough|sufficient)|insufficient|(?:^|there(?: is|'s| are) )no)"
    r" (?:\w+ )?(?:information|info|context|data|details?|mention|indication|way to (?:know"
    r"|tell))\b"
    r"|\b(?:cannot|can't|could not) be (?:\w+ )?(?:determined|answered|inferred|ascertained|known"
    rf"|found in (?:\w+ ){{1,2}}{_SOURCE})\b|\bquestion (?:has no|is unanswerable)"
    r"|\b(?:impossible|not possible|hard|difficult) (?:for me )?to (?:say|tell|know|determine"
    r"|answer)\b"
    rf"|\b{_SOURCE} (?:\w+ ){{0,3}}(?:(?:do|does|did){_NOT}|never|fails? to) (?:\w+ ){{0,2}}{_TELL}"
    rf"|\b{_SOURCE} (?:\w+ ){{0,2}}(?:(?:is|are) silent|(?:says?|has|have|contains?) nothing|"
    rf"(?:is|are) (?:insufficient|irrelevant|unrelated)|lacks?|(?:{_TELL}|makes?"
    rf"|ha(?:s|ve))"
    r" no (?:\w+ )?(?:information|mention|answer|details?|indication|reference))\b"
    rf"|\b(?:none of|neither|nothing in|nowhere in) (?:\w+ ){{0,3}}{_SOURCE}\b"
    rf"|^(?:(?:it|they) )?(?:do|does){_NOT} (?:\w+ )?(?:say|mention|specify|state|name|tell)\b"
    rf"|(?:^not|\b(?:is|are|was|were|'s){_NOT}) (?:\w+ly )?(?:mentioned|specified|stated|provided"
    rf"|disclosed|(?:given|available|included|found|(?:present(?= in))|listed|named|covered"
    rf"|identified"
    rf"|contained)"
    rf"(?:$| (?:\w+ ){{1,4}}{_SOURCE}| to me)|in (?:\w+ ){{1,2}}{_SOURCE})\b"
    r"|\b(?:it's|it is) (?:unclear|unknown|not (?:clear|known)) (?:from|who|wh\w+|how|if)\b"
    r"|\b(?:is|remains) (?:unknown|unclear)(?: to me)?$|^not (?:who|when|where|what|which|how)\b"
    r"|^no (?:\w+ ){1,3}(?:is|are|was) (?:given|provided|mentioned|stated|specified|listed)\b"
    rf"|\bnone of (?:them|these|those) {_TELL}"
    r"|^wh(?:ich|at|o)\b.{0,60} (?:do you mean|are you (?:referring|asking|talking))"
    r"|^(?:could|can) you (?:please )?(?:clarify|specify|(?:provide|give me) more)\b"
    rf"|^(?:{_INTERJECTION},? )*(?:(?:it|that)(?: is|'s) )?{_UNKNOWN}(?:,? {_INTERJECTION})*$"
    r"|(?:पता|मालूम|जानकारी|ज्ञात|यकीन) (?:उपलब्ध )?नहीं|नहीं (?:पता|मालूम)"
    r"|नहीं (?:जानत[ाी]|(?:बता|कह|दे) सकत[ाी])|(?:जानत[ाी]|बता|कह) नहीं"
    r"|(?:माहीत|माहित|माहिती|ठाऊक|कल्पना|खात्री|सांगू शकत|देऊ शकत) (?:उपलब्ध )?नाही"
    r"|(?:ખબર|જાણ|માહિતી|ખાતરી|જાણત[ોી]|(?:કહી|આપી) શકત[ોી]) (?:ઉપલબ્ધ )?નથી|નથી (?:ખબર|જાણત[ોી])"
    r"|^(?:अज्ञात|અજ્ઞાત)$"
)
_APOLOGY = regex.compile(r"\b(?:sorry|apologi[sz]e|unfortunately|क्षमा|माफ|खेद|માફ)")
# What surrounds a refusal is mostly about the speaker or the user, and claims nothing.
_SMALL_TALK = regex.compile(
    r"\b(?:i|my|you|your|please|ai|assistant|language model|check|consult|try|information|question"
    r"|website|may help|good luck|(?:more|additional|further) (?:context|details)|tough one|tricky"
    r"|^as an?|मैं|मुझे|आप|कृपया|मी|मला|હું|મને|કૃપા)\b"
)
_PREAMBLE = regex.compile(
    rf"(?:{_INTERJECTION}\b[, ]*)+$|(?:{_INTERJECTION},? )?(?:based on|according to|from|after"
    rf"|given"
    rf"|looking at|having|in|with|without) [^,]*\b{_SOURCE}\b[^,]*$"
    # What the sources are about, as opposed to what they say.
    rf"|(?:while )?(?:(?:\w+ ){{1,3}}{_SOURCE}(?: \w+)?|it|they) (?:only|discuss|cover|describe"
    rf"|focus"
    r"|talk|(?:is|are) about|mention(?!.* (?:that|as) ))"
)
_OWN_LIMITS = regex.compile(rf"\b(?:i|me|my|answer|provided|{_SOURCE})\b|{_NOT} (?:\w+ )?{_TELL}")
_NEGATIVE = regex.compile(
    r"n't\b|\b(?:not|no|none|never|nothing|nowhere|cannot|without|unable|unknown|unclear|sorry"
    r"|afraid|lack\w*|missing|absent|beyond|outside|insufficient|omit\w*|need more|forg[eo]t\w*)\b"
)
_GUESS = regex.compile(
    r"\b(?:i(?:'d| would| do)? (?:think|believe|guess|say|know|meant|estimate|suspect|bet|recall"
    r"|reckon|lean|pick|choose|go with)"
    r"|answer is|my (?:best )?guess|i can (?:tell you|say) that|लगता|वाटते|લાગે)\b"
)


def abstains(response: str) -> bool:
    """Whether the response declines and no other part of it gives an answer after all."""
    text = lower(committed_text(response)).replace("_", " ")
    clauses = _clauses(text)
    if any(_REFUSAL.search(clause) for clause in clauses):
        return not any(_answers(clause) for clause in clauses)
    # An apology that was cut off before it came to the refusal.
    return bool(_APOLOGY.search(text)) and all(
        _SMALL_TALK.search(clause) and not _answers(clause) for clause in clauses
    )


def may_decline(text: str) -> bool:
    """Whether it says something negative of the speaker or the sources, in whatever words."""
    text = lower(text)
    return bool(_OWN_LIMITS.search(text) and _NEGATIVE.search(text))


def without_refusals(response: str) -> str:
    """Return the rest of a hedged answer: "I don't know if it is Paris, but ..." does not claim
    Paris.
    """
    clauses = _clauses(fold(response))
    kept = [clause for clause in clauses if not _REFUSAL.search(clause.casefold())]
    return response if len(kept) == len(clauses) else ". ".join(kept)


def _clauses(text: str) -> list[str]:
    return [clause for part in _CLAUSE_END.split(text) if (clause := part.strip(' \t\r,.*"[]<>()'))]


def _answers(clause: str) -> bool:
    if _REFUSAL.search(clause):
        return False
    if _GUESS.search(clause):
        return True
    if _PREAMBLE.match(clause):
        return False
    if _APOLOGY.search(clause):
        clause = clause.partition(",")[2]
    return not _SMALL_TALK.search(clause) and bool(content(words(clause)) - {"the"})
