"""The one record that every reader produces and every stage reads."""

from array import array
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, fields, replace
from typing import Any, Literal, get_args

from halluscope.errors import HalluscopeError

Split = Literal["train", "val", "calibration", "test"]
SPLITS: tuple[Split, ...] = get_args(Split)
Role = Literal["system", "user", "assistant", "tool"]
# The tag by which a run knows an image, so that work on it survives a move but not an edit.
IMAGE_DIGEST = "image_digest"
ANSWER_FIELDS = ("response", "thinking", "token_ids", "finish_reason")
CONFIDENCE = ("logprobs", "entropies")
# What `halluscope.label` adds to a row, beside `hallucinated`.
LABEL_COLUMNS = ("outcome", "label_reason", "label_score", "label_claims")


# Fewer characters are a bare question, with at most a line of instructions.
SOURCE_CHARACTERS = 200


@dataclass(frozen=True)
class ToolCall:
    name: str
    arguments: str
    """A JSON object, as text."""
    id: str | None = None


@dataclass(frozen=True)
class Message:
    role: Role
    text: str
    image: str | bytes | None = None
    """An absolute path, or a file's content. It stands ahead of the text."""
    tool_calls: tuple[ToolCall, ...] = ()
    tool_call_id: str | None = None
    """For a tool's result, the call that it answers."""
    thinking: str = ""
    """What the assistant thought before it said this. Some templates show it again."""

    def to_row(self) -> dict[str, Any]:
        return {name: value for name, value in asdict(self).items() if value or name == "text"}

    @classmethod
    def from_row(cls, row: Mapping[str, Any]) -> "Message":
        calls = tuple(ToolCall(**call) for call in row.get("tool_calls", ()))
        return cls(**{**row, "tool_calls": calls})


@dataclass(frozen=True)
class Span:
    """Characters of a response, the end excluded."""

    start: int
    end: int


@dataclass(frozen=True, kw_only=True)
class Example:
    """A conversation, the answer to it, and whatever is known about that answer."""

    id: str
    question: str
    """The text of the user's last message."""
    messages: tuple[Message, ...] = ()
    """All that comes before the answer, the question included. Empty for a lone question."""
    reference: tuple[str, ...] = ()
    """Accepted answers. For a completion, the true continuation of `question`."""
    incorrect: tuple[str, ...] = ()
    unanswerable: bool = False
    """The question has no answer, so any answer to it is hallucinated."""
    passages: tuple[str, ...] = ()
    """Shown with the question. A tool's results are among `messages` instead."""
    image: str | None = None
    """An absolute path. A conversation has one image at most, which its message names too."""
    response: str | None = None
    """What the model said. It may still hold thinking: see `data.thinking`."""
    thinking: str | None = None
    """Reasoning that came apart from the response."""
    token_ids: tuple[int, ...] | None = None
    """All that the model generated, thinking included, without the end token."""
    finish_reason: Literal["stop", "length"] | None = None
    """`length` where the token limit ended the response."""
    hallucinated: bool | None = None
    spans: tuple[Span, ...] | None = None
    """The hallucinated parts of `response`. Empty says that there are none."""
    group: str | None = None
    """Rows that share a group stay on one side of every split."""
    category: str | None = None
    language: str | None = None
    split: Split | None = None
    tags: Mapping[str, str] = field(default_factory=dict)
    """What else a benchmark says about the row, such as its source or domain."""
    logprobs: Sequence[float] | None = field(default=None, compare=False)
    """Of each token of the answer, where the row brings them. No stored key depends on them."""
    entropies: Sequence[float] | None = field(default=None, compare=False)
    other: Mapping[str, Any] = field(default_factory=dict, compare=False)
    """The columns that fill no field, where the user's own code may want them."""
    given_response: str | None = field(default=None, compare=False)
    """`response` before it was normalised, if that changed it. A score's offsets count this."""

    @property
    def context(self) -> str | None:
        """The passages as one text."""
        return "\n\n".join(self.passages) or None

    @property
    def conversation(self) -> tuple[Message, ...]:
        return self.messages or (Message("user", self.question, self.image),)

    @property
    def is_supplied(self) -> bool:
        """Whether its answer came as text alone, so that the model may not have written it."""
        return self.response is not None and self.token_ids is None

    @property
    def source_messages(self) -> tuple[Message, ...]:
        """Tools' results or, without any, all that the model was told."""
        results = tuple(turn for turn in self.messages if turn.role == "tool")
        return results or tuple(turn for turn in self.conversation if turn.role != "assistant")

    @property
    def sources(self) -> tuple[str, ...]:
        """What the answer should rest on: the passages, or else its `source_messages`."""
        return self.passages or tuple(turn.text for turn in self.source_messages)

    @property
    def has_sources(self) -> bool:
        """Whether it has passages or tools' results."""
        return bool(self.passages) or any(turn.role == "tool" for turn in self.messages)

    @property
    def has_source_text(self) -> bool:
        """Whether it has sources, or a prompt that is long enough to hold passages itself."""
        return self.has_sources or sum(map(len, self.sources)) >= SOURCE_CHARACTERS

    @property
    def is_test_only(self) -> bool:
        """Whether its source's terms forbid training on it."""
        return self.tags.get("test_only") == "true"

    @property
    def confidence(self) -> dict[str, list[float]]:
        """Its `logprobs` and `entropies`, where they are known."""
        known = ((name, getattr(self, name)) for name in CONFIDENCE)
        return {name: list(values) for name, values in known if values is not None}

    def to_row(self) -> dict[str, Any]:
        """Return the fields that are set, for JSON. Stored keys digest this, order included."""
        row: dict[str, Any] = {}
        for item in fields(self):
            value = getattr(self, item.name)
            if value == item.default or value == {} or item.name in (*CONFIDENCE, "given_response"):
                continue
            if item.name == "passages":
                row["context"] = value[0] if len(value) == 1 else value
            elif item.name == "messages":
                row["messages"] = [message.to_row() for message in value]
            elif item.name == "spans":
                row["spans"] = list(map(asdict, value))
            else:
                row[item.name] = value
        return row

    def answered(self, record: Mapping[str, Any]) -> "Example":
        """Return the row with the answer in a line of answers.jsonl."""
        values: dict[str, Any] = {name: record.get(name) for name in ANSWER_FIELDS}
        if values["token_ids"] is not None:
            values["token_ids"] = tuple(values["token_ids"])
        # A tuple of floats takes four times the memory.
        values |= {name: array("d", record[name]) for name in CONFIDENCE if name in record}
        return replace(self, **values)

    def for_user(self) -> dict[str, Any]:
        """Return the row as the user's own labeller or baseline gets it: all that is known but its
        label.
        """
        hidden = (
            "passages",
            "hallucinated",
            "spans",
            "split",
            "other",
            "given_response",
            *LABEL_COLUMNS,
        )
        row = {**self.other, **{item.name: getattr(self, item.name) for item in fields(self)}}
        row |= {"context": self.passages, **self.confidence}
        row["messages"] = [{"role": turn.role, "content": turn.text} for turn in self.conversation]
        return _UserRow(
            (name, list(value) if isinstance(value, tuple) else value)
            for name, value in row.items()
            if name not in hidden
        )

    @classmethod
    def from_row(cls, row: Mapping[str, Any]) -> "Example":
        """Make an example from what `to_row` gave.

        It checks nothing: users' rows go through the readers.
        """
        values: dict[str, Any] = {
            name: tuple(value) if isinstance(value, list) else value for name, value in row.items()
        }
        context = values.pop("context", ())
        values["passages"] = (context,) if isinstance(context, str) else context
        values["messages"] = tuple(map(Message.from_row, values.get("messages", ())))
        if "spans" in values:
            values["spans"] = tuple(Span(**span) for span in values["spans"])
        return cls(**values)


class _UserRow(dict[str, Any]):
    def __missing__(self, name: str) -> Any:
        raise _NoColumnError(f"Row {self['id']!r} has no {name!r}. It has: {', '.join(self)}.")


class _NoColumnError(HalluscopeError, KeyError):
    __str__ = HalluscopeError.__str__
