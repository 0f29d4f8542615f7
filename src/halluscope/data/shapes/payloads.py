"""The messages, answer or documents within what an application's function took or returned.

Errors finish a sentence about the value.
"""

import json
from collections.abc import Mapping
from typing import Any

from halluscope.calls import flag
from halluscope.data.values import to_passages, to_plain, to_structure
from halluscope.errors import HalluscopeError

# The keys under which each is looked for, in this order.
_INPUTS = (
    *("messages", "question", "query", "input", "user_input", "query_str", "prompt", "prompts"),
    *("contents", "message", "inputs", "kwargs", "args"),
)
_OUTPUTS = ("generations", "answer", "result", "response", "output", "outputs", "completion")
_DOCUMENTS = ("documents", "source_documents", "context", "contexts", "docs", "passages")
_RESULTS = (*_DOCUMENTS, "results", "output", "outputs", "message")
# OpenInference and LangChain put an object's fields under one of these.
_WRAPPERS = ("message", "message_content", "tool_call", "document")
_PAIRED_ROLES = ("system", "user", "human", "assistant", "ai")
_ITEM_TYPES = (*_PAIRED_ROLES, "tool", "reasoning")
_PART_TYPES = (
    *("text", "input_text", "output_text", "image", "image_url", "thinking", "reasoning"),
    *("tool_use", "tool_result", "document", "search_result"),
)


def is_filled(value: Any) -> bool:
    return value is not None and value not in ("", [], {}, "[]", "{}", "null")


def nested(flat: Mapping[str, Any]) -> dict[str, Any]:
    """Turn dotted keys into objects within objects, and numbered keys into lists."""
    tree: dict[str, Any] = {}
    branches: dict[str, dict[str, Any]] = {}
    for key, value in flat.items():
        head, dot, rest = str(key).partition(".")
        if (value := to_plain(value)) is not None:
            (branches.setdefault(head, {}) if dot else tree)[rest if dot else head] = value
    for head, branch in branches.items():
        inner = nested(tree[head] | branch if isinstance(tree.get(head), dict) else branch)
        numbers = sorted(filter(str.isdecimal, inner), key=int)
        tree[head] = [inner[number] for number in numbers] or inner
    return tree


def to_messages(value: Any, system: Any = None) -> list[Any]:
    """Return the conversation in a call's input."""
    parsed = to_structure(value)
    if isinstance(parsed, list | tuple) and parsed:
        items = [_message(item) for item in parsed]
        if not all(map(_is_message, items)):
            # A batch of one conversation, or a function's arguments.
            return to_messages(parsed[0], system)
        messages = [item for item in items if not _is_tool_definition(item)]
    elif _is_message(message := _message(parsed)):
        messages = [message]
    elif isinstance(parsed, Mapping) and (inner := _within(parsed, _INPUTS, or_only=True)):
        system = system or _within(parsed, ("system", "instructions"))
        history = parsed.get("chat_history")
        messages = [*(to_messages(history) if history else ()), *to_messages(inner)]
    elif isinstance(value, str):
        messages = [{"role": "user", "content": value}]
    else:
        raise HalluscopeError(
            f"has no question or messages: {value!r:.60}. Name their place with "
            f"{flag('examples.columns.question', 'PATH')}."
        )
    if system and messages and messages[0].get("role") != "system":
        messages.insert(0, _message({"role": "system", "content": system}))
    return messages


def to_output(value: Any) -> Any:
    """Return the reply in a call's output. Any other JSON is the model's structured answer."""
    parsed = to_structure(value)
    if isinstance(parsed, list) and parsed:
        items = [_message(item) for item in parsed]
        if all(map(_is_message, items)):
            if any(item.get("type") == "message" for item in items):
                return {"output": items}
            are_choices = items[0].keys() & {"finish_reason", "stop_reason"}
            return items[0 if are_choices else -1]
        if len(parsed) == 1 and isinstance(parsed[0], list | Mapping):
            return to_output(parsed[0])
        if _are_parts(items):
            return {"content": items}
    elif isinstance(parsed, Mapping):
        message = _message(parsed)
        if _is_message(message) or message.keys() & {"choices", "content", "text", "tool_calls"}:
            return message
        if isinstance(message.get("output"), list) and message.get("object") == "response":
            return message
        if messages := parsed.get("messages"):
            return to_output(messages[-1])
        if inner := _within(parsed, (*_OUTPUTS, "message")):
            return to_output(inner)
    is_json = isinstance(value, list | Mapping)
    return json.dumps(value, ensure_ascii=False, default=str) if is_json else value


def to_documents(value: Any) -> list[str]:
    """Return the texts in a retriever's or a tool's output. Any other record is shown as JSON."""
    parsed = _unwrapped(to_structure(value))
    if isinstance(parsed, list | tuple):
        return [text for item in parsed for text in to_documents(item)]
    if not isinstance(parsed, Mapping):
        return list(to_passages(value))
    if parsed and parsed.keys() <= {"id", "score"}:
        # OpenTelemetry requires no more of a hit. Its text is then only in the prompt.
        return []
    for key in filter(parsed.__contains__, _RESULTS):
        if len(parsed) == 1 or (key in _DOCUMENTS and isinstance(parsed[key], list)):
            return to_documents(parsed[key])
    if _is_message(parsed) and (content := _within(parsed, ("content", "parts"))):
        return to_documents(content)
    return list(to_passages(parsed))


def documents_beside(value: Any) -> list[str]:
    """Return the passages that a chain took beside its question, or returned beside its answer."""
    parsed = to_structure(value)
    return to_documents(_within(parsed, _DOCUMENTS)) if isinstance(parsed, Mapping) else []


def _within(holder: Mapping[str, Any], keys: tuple[str, ...], or_only: bool = False) -> Any:
    only = holder.values() if or_only and len(holder) == 1 else ()
    return next(filter(is_filled, (*map(holder.get, keys), *only)), None)


def _unwrapped(item: Any) -> Any:
    """Return the fields of an object as OpenInference or LangChain has serialised it."""
    if not isinstance(item, Mapping):
        return item
    if any(str(key).partition(".")[0] in _WRAPPERS for key in item):
        item = nested(item)
    if item.get("lc") and isinstance(item.get("kwargs"), Mapping):
        kind = str(item["id"][-1]).removesuffix("Chunk").removesuffix("Message").lower()
        return {**item["kwargs"], "type": kind}
    if item.keys() == {"type", "data"} and isinstance(item["data"], Mapping):
        return {**item["data"], "type": item["type"]}
    wrapper = next((key for key in _WRAPPERS if isinstance(item.get(key), Mapping)), None)
    if wrapper is None:
        return item
    outer = {key: item[key] for key in ("finish_reason", "stop_reason") if key in item}
    return {**outer, **_unwrapped(item[wrapper])}


def _message(item: Any) -> Any:
    """Respell a message as a chat API's."""
    if isinstance(item, list | tuple) and len(item) == 2 and item[0] in _PAIRED_ROLES:
        return {"role": item[0], "content": item[1]}
    if not isinstance(item := _unwrapped(item), Mapping):
        return item
    message = dict(item)
    parts = to_structure(_within(message, ("contents", "content")))
    if isinstance(parts, list) and _are_parts(parts := list(map(_unwrapped, parts))):
        message["content"] = parts
    elif isinstance(message.get("content"), Mapping) and message.get("role") != "tool":
        # Langfuse stores a structured answer parsed.
        message["content"] = json.dumps(parts, ensure_ascii=False, default=str)
    if calls := to_structure(message.get("tool_calls")):
        message["tool_calls"] = list(map(_unwrapped, calls))
    return message


def _is_message(item: Any) -> bool:
    if not isinstance(item, Mapping):
        return False
    kind = str(item.get("type"))
    return bool(item.get("role")) or kind in _ITEM_TYPES or kind.endswith(("_call", "_call_output"))


def _are_parts(items: list[Any]) -> bool:
    return any(
        isinstance(item, Mapping) and (item.get("type") in _PART_TYPES or item.keys() == {"text"})
        for item in items
    )


def _is_tool_definition(message: Mapping[str, Any]) -> bool:
    """Whether it is a tool's schema, which Langfuse lists among a LangChain call's messages."""
    content = message.get("content")
    return isinstance(content, Mapping) and content.get("type") == "function"
