"""The claims of a JSON record: each field as a sentence."""

from collections.abc import Sequence
from typing import Any

import regex

from halluscope.data.documents.claims import Claim, Prose, Sentence, Word, sentence
from halluscope.data.documents.conflicts import other_number

CONTESTED_SHARE = 0.45
PROSE_WORDS = 12
MAX_DEPTH = 20
# Each answer keeps to one place in these lists, so that its sentences can be joined.
FIELD = ("the {key} is {value}.", "its {key} is {value}.", "it has {value} as its {key}.")
ITEM = ("its {key} include {value}.", "the {key} cover {value}.", "it lists {value}.")
FLAG = {
    True: ("it offers {value}.", "it has {value}.", "it provides {value}.", "there is {value}."),
    False: (
        "it does not offer {value}.",
        "it lacks {value}.",
        "it does not provide {value}.",
        "there is no {value}.",
    ),
}
REPORTED = ("one {key} says that", "according to a {key},", "a {key} mentions that", "")

_WITHHELD = object()
_KEY_WORD = regex.compile(r"\p{Lu}?[\p{Ll}\p{Lo}\p{M}]+|\p{Lu}+(?!\p{Ll})|\d+")
_FLAG_WORDS = {"yes": True, "true": True, "no": False, "false": False}


class Record:
    def __init__(self, prose: Prose):
        self.prose, self.generator = prose, prose.generator
        self.claims: list[Claim] = []

    def shown(self, value: Any, path: tuple[str | int, ...] = ()) -> Any:
        """Return what to show instead of `value`. Its claims are added to `claims`."""
        if len(path) > MAX_DEPTH or value in (None, ""):
            return value
        if isinstance(value, list):
            items = (self.shown(item, (*path, place)) for place, item in enumerate(value))
            return [item for item in items if item is not _WITHHELD]
        if isinstance(value, dict):
            fields = {key: self.shown(item, (*path, key)) for key, item in value.items()}
            # A missing value is written both ways.
            return {
                key: None if item is _WITHHELD else item
                for key, item in fields.items()
                if item is not _WITHHELD or self.prose.heads()
            }
        keys = [" ".join(_KEY_WORD.findall(key)).lower() for key in path if isinstance(key, str)]
        keys = list(filter(None, keys)) or ["entry"]
        if isinstance(value, str) and len(value.split()) >= PROSE_WORDS:
            return self._text(value, keys[-1])
        # Another item of a list may hold the same field, and support what this one does not.
        is_alone = not any(isinstance(step, int) for step in path[:-1])
        if not is_alone and self.prose.heads():
            return value
        contested = is_alone and self.generator.random() < CONTESTED_SHARE
        if isinstance(value, bool) or str(value).lower() in _FLAG_WORDS:
            return self._flag(value, keys, contested)
        wordings = ITEM if isinstance(path[-1], int) else FIELD
        # A key that is data, as in {"hours": {"Monday": ...}}, needs its parent.
        is_named = len(keys) > 1 and str(path[-1]).istitle()
        key = f"{keys[-2]} for {path[-1]}" if is_named else keys[-1]
        return self._field(value, key, wordings, contested)

    def _text(self, text: str, key: str) -> str:
        shown, claims = self.prose.claims(text)
        leads = [sentence(lead.format(key=key.split()[0])) for lead in REPORTED]

        def reported(wordings: Sequence[Sentence]) -> list[Sentence]:
            return [
                [Word(word.text, words[0].unsupported) for word in lead] + words
                for words in wordings
                for lead in leads
            ]

        self.claims += [
            Claim(reported(claim.supported), reported(claim.unsupported), claim.is_contested)
            for claim in claims
        ]
        return shown

    def _flag(self, value: Any, keys: list[str], contested: bool) -> Any:
        is_deep = len(keys) > 2 and " " not in keys[-1]
        name = f"{keys[-1]} {keys[-2].split()[-1]}" if is_deep else keys[-1]
        truth = _FLAG_WORDS[str(value).lower()]
        if not contested:
            self.claims.append(Claim(_worded(FLAG[truth], "", name), is_contested=False))
            return value
        if self.prose.heads() and self.prose.is_own(keys[-1], least=1):
            return self._withhold_or_not(value, FLAG[truth], "", name)
        truth = self.prose.heads()
        self.claims.append(
            Claim(_worded(FLAG[truth], "", name), _worded(FLAG[not truth], "", name, True))
        )
        return truth if isinstance(value, bool) else ("no", "yes")[truth]

    def _field(self, value: Any, key: str, wordings: tuple[str, ...], contested: bool) -> Any:
        digits = regex.search(r"\d{1,9}", str(value))
        if contested and digits and self.prose.heads():
            other = str(value).replace(digits[0], other_number(digits[0], self.generator), 1)
            if other not in self.prose.whole:
                shown, hidden = self.generator.sample([value, type(value)(other)], 2)
                self.claims.append(
                    Claim(_worded(wordings, key, shown), _worded(wordings, key, hidden, True))
                )
                return shown
        if contested and self.prose.is_own(f"{key} {value}", least=1):
            is_repeated = not digits and self.prose.whole.count(str(value)) > 1
            if not is_repeated:
                return self._withhold_or_not(value, wordings, key, value)
        self.claims.append(Claim(_worded(wordings, key, value), is_contested=False))
        return value

    def _withhold_or_not(self, value: Any, wordings: tuple[str, ...], key: str, said: Any) -> Any:
        withheld = self.prose.heads()
        sentences = _worded(wordings, key, said, withheld)
        self.claims.append(Claim(unsupported=sentences) if withheld else Claim(sentences))
        return _WITHHELD if withheld else value


def _worded(
    wordings: tuple[str, ...], key: str, value: Any, unsupported: bool = False
) -> list[Sentence]:
    sentences = []
    for wording in wordings:
        before, after = (part.format(key=key) for part in wording.split("{value}"))
        marked = (len(before), len(f"{before}{value}")) if unsupported else ()
        sentences.append(sentence(f"{before}{value}{after}", *marked))
    return sentences
