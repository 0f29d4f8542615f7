"""Multiple choice: the options join the question, and the right one's letter is the reference."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from string import ascii_uppercase
from typing import Any

from halluscope.calls import flag
from halluscope.data.shapes.row import Cell, Row, RowShape
from halluscope.data.values import to_plain, to_structure, to_text
from halluscope.errors import HalluscopeError

_KEYS = ("reference", "references", "answer", "answers", "answer_key", "gold")
_INDEXES = ("answer_index", "answer_idx")


@dataclass(frozen=True)
class Choices:
    texts: tuple[str, ...]
    labels: tuple[str, ...] = ()
    """The file's own names for them. Some number their options, and all are asked with letters."""

    @property
    def letters(self) -> str:
        return ascii_uppercase[: len(self.texts)]

    def added_to(self, question: str) -> str:
        pairs = list(zip(self.letters, self.texts, strict=True))
        if all(text in question and re.search(rf"\b{a}[).:]", question) for a, text in pairs):
            return question
        return "\n".join([question, *(f"({letter}) {text}".rstrip() for letter, text in pairs)])

    def letter_at(self, position: str) -> str:
        """Return the option's letter for a label, a letter or an index from 0."""
        if (letter := self._named(position) or self._indexed(position)) is None:
            raise self._none_of_them(position)
        return letter

    def letters_of(self, answers: Sequence[str], *, may_be_index: bool) -> tuple[str, ...]:
        """Return the letters of the right options.

        For options' texts too. Of several spellings of the answer, one must be an option.
        """
        letters = dict.fromkeys(filter(None, (self._letter_of(a, may_be_index) for a in answers)))
        if answers and not letters:
            raise self._none_of_them(answers[0])
        return tuple(letters)

    def _letter_of(self, answer: str, may_be_index: bool) -> str | None:
        by_text = self._spelled(answer)
        by_place = self._named(answer) or (self._indexed(answer) if may_be_index else None)
        if by_text and by_place and by_text != by_place and answer not in self.labels:
            raise HalluscopeError(
                f"is {answer!r}, which is the text of choice {by_text} and the place of choice "
                f"{by_place}. If it holds places, add "
                f"{flag('examples.columns.answer_index', 'NAME')}; if texts, write the letters "
                "instead.",
                setting="examples.columns.answer_index",
            )
        return by_place or by_text or self._indexed(answer)

    def _spelled(self, answer: str) -> str | None:
        if answer in self.texts:
            return self.letters[self.texts.index(answer)]
        for letter, text in zip(self.letters, self.texts, strict=True):
            if _bare(text, letter) == _bare(answer, letter):
                return letter
        return None

    def _none_of_them(self, answer: str) -> HalluscopeError:
        return HalluscopeError(
            f"is {answer!r:.60}, which is none of the {len(self.texts)} choices. Give a letter or "
            f"an index from 0, or ignore the choices with {flag('examples.columns.choices')}.",
            setting="examples.columns.choices",
        )

    def _named(self, name: str) -> str | None:
        if name in self.labels:
            return self.letters[self.labels.index(name)]
        letter = name.strip("().").upper()
        return letter if len(letter) == 1 and letter in self.letters else None

    def _indexed(self, index: str) -> str | None:
        return dict(zip(map(str, range(26)), self.letters, strict=False)).get(
            index.removesuffix(".0")
        )


def multiple_choice(row: Row) -> RowShape | None:
    path = row.first_that(are_choices, ("choices", "options", "question.choices"))
    if (cell := row.find(path) if path else _in_columns(row)) is None:
        return None
    reference, index = row.find(*_KEYS), row.find(*_INDEXES)
    question = row.find("question.stem", "question", "question_stem", "query")
    cells = {"choices": cell, "question": question, "reference": reference, "answer_index": index}
    return RowShape("multiple choice", cells)


def are_choices(value: Any) -> bool:
    """Whether a value holds the options of a question.

    A chat API's `choices` are its answers, and a request's `options` are its settings.
    """
    if isinstance(value, Mapping):
        return "text" in value or (len(value) > 1 and all(len(str(key)) == 1 for key in value))
    if not isinstance(value, list | tuple) or len(value) < 2:
        return False
    first = value[0]
    return not isinstance(first, Mapping) or ("text" in first and "finish_reason" not in first)


def to_choices(value: Any) -> Choices | None:
    value = to_structure(value)
    if not value:
        return None
    if not are_choices(value):
        raise HalluscopeError(f'must be a list such as ["first", "second"], not {value!r:.60}.')
    labels: Sequence[Any] = ()
    if isinstance(value, Mapping) and "text" in value:
        value, labels = to_plain(value["text"]), to_plain(value.get("label")) or ()
    elif isinstance(value, Mapping):
        labels = [label for label, text in value.items() if text is not None]
        value = [value[label] for label in labels]
    elif all(isinstance(item, Mapping) for item in value):
        value, labels = [item.get("text") for item in value], [item.get("label") for item in value]
    if not isinstance(value, list | tuple) or not 1 < len(value) <= len(ascii_uppercase):
        raise HalluscopeError("must hold from 2 to 26 choices, one for each letter.")
    if not isinstance(labels, list | tuple) or len(labels) not in (0, len(value)):
        raise HalluscopeError("must hold one label for each text.")
    texts = [to_text(to_plain(text)) or "" for text in value]
    # Some files write each option's letter into its text.
    unmarked = list(map(_without_letter, texts, ascii_uppercase))
    if all(map(str.__ne__, texts, unmarked)):
        texts = unmarked
    return Choices(tuple(texts), tuple(to_text(label) or "" for label in labels))


def _without_letter(text: str, letter: str) -> str:
    return re.sub(rf"\A\(?{letter}[).:]\s*", "", text)


def _bare(text: str, letter: str) -> str:
    return _without_letter(text, letter).casefold().rstrip(".")


def _in_columns(row: Row) -> Cell | None:
    """Read options from columns. A column for each option, as in a spreadsheet."""
    for prefix in ("", "option_", "choice_"):
        cells = []
        for letter in ascii_uppercase:
            if (cell := row.find(prefix + letter)) is None:
                break
            cells.append(cell)
        # Two columns called a and b are more often something else.
        if len(cells) >= (2 if prefix else 3):
            texts = [cell.value for cell in cells]
            while texts and texts[-1] is None:
                texts.pop()
            return Cell(texts, tuple(cell.columns[0] for cell in cells))
    return None
