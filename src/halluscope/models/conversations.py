"""A conversation in the form that a model's chat template can take."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

from halluscope.data.record import Message
from halluscope.errors import HalluscopeError

Tool = Mapping[str, Any]
TemplateValue = bool | int | float | str | None
# Arguments of `apply_chat_template`, and what else a template is given or relies on.
_RESERVED = frozenset({
    *("self", "conversation", "conversations", "messages", "tools", "custom_tools", "documents"),
    *("chat_template", "add_generation_prompt", "continue_final_message", "tokenize", "padding"),
    *("truncation", "max_length", "raise_exception", "strftime_now", "namespace", "range"),
})  # fmt: skip
_RESERVED_PATTERN = re.compile(r"return_\w*|\w*_(?:tokens?|kwargs)")
MAX_VALUE_CHARACTERS = 1000


@dataclass(frozen=True)
class TemplateOptions:
    """What a chat client hands to the template besides the messages."""

    tools: Sequence[Tool] = ()
    variables: Mapping[str, TemplateValue] = field(default_factory=dict)

    def __post_init__(self) -> None:
        for name, value in self.variables.items():
            if name in _RESERVED or _RESERVED_PATTERN.fullmatch(name) or not name.isidentifier():
                raise HalluscopeError(f"chat_template_kwargs cannot set {name!a:.60}.")
            # A template may put values side by side, so none may spell even part of a marker.
            if len(str(value)) > MAX_VALUE_CHARACTERS or set(str(value)) & set("<>[]|"):
                raise HalluscopeError(
                    f"chat_template_kwargs.{name:.60} must have at most {MAX_VALUE_CHARACTERS:,} "
                    "characters, and none of < > [ ] |."
                )
        if not isinstance(self.variables.get("enable_thinking", False), bool):
            raise HalluscopeError("chat_template_kwargs.enable_thinking must be true or false.")


def texts_in(data: Any) -> Iterator[str]:
    """Yield every key and text of JSON-like data, however deeply it is nested."""
    pending = [data]
    while pending:
        if isinstance(value := pending.pop(), str):
            yield value
        elif isinstance(value, Mapping):
            pending += [*value, *value.values()]
        elif isinstance(value, list | tuple):
            pending += value


def for_template(message: Message) -> dict[str, Any]:
    """Return OpenAI's shape, but with a call's arguments as an object, which templates expect."""
    shaped: dict[str, Any] = {"role": message.role, "content": message.text}
    if message.thinking:
        # Templates know it by one name or the other.
        shaped |= dict.fromkeys(("reasoning_content", "thinking"), message.thinking)
    for call in message.tool_calls:
        function = {"name": call.name, "arguments": call.arguments}
        with suppress(ValueError, RecursionError):
            function["arguments"] = json.loads(call.arguments)
        called = {"type": "function", "id": call.id or "", "function": function}
        shaped.setdefault("tool_calls", []).append(called)
    return shaped | ({"tool_call_id": message.tool_call_id or ""} if message.role == "tool" else {})


def uses_tools(messages: Sequence[Message]) -> bool:
    return any(message.tool_calls or message.role == "tool" for message in messages)


def without_tools(messages: Sequence[Message]) -> list[Message]:
    """Rewrite a conversation without tools.

    Each tool's result becomes a passage before the question that led to it.
    """
    kept: list[Message] = []
    results: list[str] = []
    for message in reversed(messages):
        if message.role == "tool":
            results.insert(0, message.text)
        elif message.role == "user":
            kept.append(replace(message, text="\n\n".join([*results, message.text])))
            results = []
        elif not message.tool_calls:
            kept.append(message)
    return kept[::-1]


def alternating(messages: Sequence[Message]) -> list[Message]:
    """Rewrite a conversation for templates that take only a user and an assistant, in turn and in
    that order.
    """
    kept: list[Message] = []
    for message in without_tools(messages):
        if message.role == "system" or not kept:
            message = replace(message, role="user")
        if kept and kept[-1].role == message.role:
            last = kept.pop()
            text = "\n\n".join(filter(None, (last.text, message.text)))
            message = replace(message, text=text, image=last.image or message.image)
        kept.append(message)
    return kept
