"""A row's cells, checked and put together as an example."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from datetime import date, time, timedelta
from functools import partial
from pathlib import Path
from typing import Any

from halluscope.data import values
from halluscope.data.record import Example, Message
from halluscope.data.shapes.choices import Choices, to_choices
from halluscope.data.shapes.messages import (
    Turn,
    to_finish_reason,
    to_logged_reply,
    to_reply,
    to_turns,
)
from halluscope.data.shapes.row import Cell, NoAnswerError
from halluscope.data.shapes.spans import to_spans
from halluscope.errors import HalluscopeError

# In a workbook, these may be dates. The others would have lost their wording.
_NAMING = ("id", "group", "category", "language")
_ANSWERS = ("reference", "incorrect")
# LLaVA's files mark the image's place within the text.
_IMAGE_MARK = re.compile(r"\s*<image>\s*")


@dataclass(frozen=True)
class Fields:
    cells: Mapping[str, Cell]
    folder: Path
    """What an image's path is relative to."""
    from_sheet: bool
    """A spreadsheet has no types, so its lists and numbers come as text."""

    def to_example(self, number: int) -> Example:
        choices = self._read("choices", to_choices)
        turns = self._read("messages", to_turns) or []
        messages = self._read("messages", lambda _: [t.to_message(self._to_image) for t in turns])
        last_turn = turns[-1] if turns and turns[-1].role == "assistant" else None
        messages, last_turn = self._with_question(messages or [], last_turn, choices)
        asked = next(message for message in reversed(messages) if message.role == "user")
        reference = self._reference(choices)
        # With its tokens, a response is exactly what the model wrote, even if that is JSON.
        has_tokens = self._read("token_ids", values.to_token_ids) is not None
        reply = self._read("response", to_reply if has_tokens else to_logged_reply)
        return Example(
            id=self._read("id") or str(number),
            question=asked.text,
            messages=tuple(messages) if len(messages) > 1 else (),
            reference=reference,
            incorrect=self._read("incorrect", self._to_answers) or (),
            unanswerable=bool(self._read("unanswerable", values.to_flag)),
            passages=self._passages([*turns, reply] if reply else turns),
            image=next((str(message.image) for message in messages if message.image), None),
            **self._answer(reply or last_turn),
            group=self._read("group"),
            category=self._read("category"),
            language=self._read("language"),
            split=self._read("split", values.to_split),
            tags=self._read("tags", values.to_tags) or {},
            logprobs=self._read("logprobs", values.to_confidence),
            entropies=self._read("entropies", values.to_confidence),
        )

    def _read(self, name: str, convert: Callable[[Any], Any] = values.to_text) -> Any:
        """Return the converted value, or None if it is missing."""
        cell = self.cells.get(name)
        if cell is None or cell.value is None:
            return None
        try:
            if self.from_sheet and name not in _NAMING:
                _refuse_date(cell.value, allow_whole=name in _ANSWERS)
            return convert(cell.value)
        except NoAnswerError:
            raise
        except HalluscopeError as error:
            raise HalluscopeError(f"{cell.columns[0]!r} {error}") from None

    def _to_answers(self, value: Any) -> tuple[str, ...]:
        return values.to_answers(value, from_sheet=self.from_sheet)

    def _to_image(self, value: Any) -> str | None:
        return values.to_image_path(value, self.folder)

    def _to_passages(self, value: Any) -> tuple[str, ...]:
        """Convert a cell to passages.

        A passage may itself be JSON, so a cell is several only as a list of texts.
        """
        items = values.to_structure(value) if self.from_sheet else None
        is_list = isinstance(items, list) and all(isinstance(item, str) for item in items)
        return values.to_passages(items if is_list else value)

    def _passages(self, turns: list[Turn]) -> tuple[str, ...]:
        """Return the row's passages, and the documents in its turns that no tool's result repeats.

        Passages take the place of tools' results as an answer's sources, so those join them.
        """
        given = self._read("context", self._to_passages) or ()
        results = [turn.text for turn in turns if turn.role == "tool"]
        documents = [text for turn in turns for text in turn.passages]
        if all(any(text in result for result in results) for text in documents):
            return given
        return tuple(dict.fromkeys(values.to_passages([*given, *documents, *results])))

    def _with_question(
        self, messages: list[Message], last_turn: Turn | None, choices: Choices | None
    ) -> tuple[list[Message], Turn | None]:
        """Return all that the model is shown, and the answer if the messages end with one."""
        question = self._read("question")
        asked = [place for place, message in enumerate(messages) if message.role == "user"]
        if question and (not asked or (last_turn and question not in messages[asked[-1]].text)):
            # The messages are the turns before this question.
            asked.append(len(messages))
            messages, last_turn = [*messages, Message("user", question)], None
        messages = messages[:-1] if last_turn else messages
        if not asked or not (messages[asked[-1]].text or messages[asked[-1]].image):
            lack = "no message is the user's" if messages and not asked else "the question is empty"
            raise HalluscopeError(f"{lack}. Fill it in or remove the row.")
        if choices:
            last = messages[asked[-1]]
            messages[asked[-1]] = replace(last, text=choices.added_to(last.text))
        self._add_image(messages, asked)
        if (system := self._read("system")) and messages[0].role != "system":
            messages.insert(0, Message("system", system))
        return messages, last_turn

    def _add_image(self, messages: list[Message], asked: list[int]) -> None:
        image = self._read("image", self._to_image)
        shown = [message.image for message in messages if message.image]
        if len(shown) > 1 or (shown and image and image != shown[0]):
            raise HalluscopeError("the conversation has several images. A row can have one.")
        if not image or shown:
            return
        marked = [place for place in asked if _IMAGE_MARK.search(messages[place].text)]
        place = marked[0] if marked else asked[-1]
        text = messages[place].text
        if "messages" in self.cells:
            text = _IMAGE_MARK.sub(" ", text).strip()
        messages[place] = replace(messages[place], text=text, image=image)

    def _reference(self, choices: Choices | None) -> tuple[str, ...]:
        if choices is None:
            return self._read("reference", self._to_answers) or ()

        def by_place(value: Any) -> tuple[str, ...]:
            return tuple(map(choices.letter_at, self._to_answers(value)))

        def by_place_or_text(value: Any) -> tuple[str, ...]:
            answers = self._to_answers(value)
            items = value if isinstance(value, list | tuple) else [value]
            if all(type(item) in (int, float) and 0 <= item < len(choices.texts) for item in items):
                return tuple(choices.letters[int(item)] for item in items)
            return choices.letters_of(answers, may_be_index=self.from_sheet)

        return (
            self._read("answer_index", by_place) or self._read("reference", by_place_or_text) or ()
        )

    def _answer(self, turn: Turn | None) -> dict[str, Any]:
        if turn and turn.calls:
            raise NoAnswerError("the model called a tool and gave no answer", turn.calls[0].name)
        token_ids = self._read("token_ids", values.to_token_ids)
        # A spreadsheet cannot tell an empty answer from a missing one, but its tokens can.
        given = turn.text if turn else "" if token_ids == () else None
        response = values.normalise(given) if given and token_ids is None else given
        spans = self._read("spans", partial(to_spans, given=given, kept=response))
        hallucinated = self._read("hallucinated", values.to_flag)
        if spans is not None and hallucinated == (not spans):
            raise HalluscopeError(
                f"`hallucinated` is {str(hallucinated).lower()}, and there are {len(spans)} spans. "
                "Mend one. An empty list says that nothing is hallucinated; null says nothing."
            )
        answer = {"response": response, "token_ids": token_ids, "spans": spans}
        answer["given_response"] = None if given == response else given
        if turn or token_ids is not None:
            thoughts = values.to_text("\n\n".join(turn.thoughts)) if turn else None
            answer["thinking"] = self._read("thinking", _to_thinking) or thoughts
            ending = self._read("finish_reason", to_finish_reason)
            answer["finish_reason"] = ending or (turn.finish_reason if turn else None)
        return answer | {"hallucinated": hallucinated if spans is None else bool(spans)}


def _to_thinking(value: Any) -> str | None:
    """Convert a cell to the model's thinking.

    In a request, `thinking` is the setting that turns it on.
    """
    return values.to_text(value) if isinstance(value, str) else None


def _refuse_date(value: Any, allow_whole: bool) -> None:
    is_whole = isinstance(value, date) and not isinstance(value, values.PartialDate)
    if isinstance(value, date | time | timedelta) and not (allow_whole and is_whole):
        raise HalluscopeError(
            f"was turned into a date or time ({value}), so its wording is lost. "
            "Format the column as Text and type it again."
        )
