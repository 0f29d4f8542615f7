"""Chat messages and replies, in the spellings of OpenAI, ShareGPT, Anthropic, RAGAS and LangChain.

Errors finish a sentence about the column.
"""

import json
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from halluscope.calls import flag
from halluscope.data.columns import plain_name
from halluscope.data.record import Message, Role, ToolCall
from halluscope.data.shapes.row import NoAnswerError
from halluscope.data.values import to_exact_text, to_plain, to_structure, to_text
from halluscope.errors import HalluscopeError

FinishReason = Literal["stop", "length"]
ImageReader = Callable[[Any], str | bytes | None]

_SPELLINGS: dict[Role, tuple[str, ...]] = {
    "system": ("system", "developer"),
    "user": ("user", "human", "prompter"),
    "assistant": (
        *("assistant", "gpt", "chatgpt", "bing", "bard", "model", "ai", "bot"),
        *("functioncall", "toolcall", "reasoning", "filesearchcall"),
    ),
    "tool": (
        *("tool", "function", "observation", "ipython"),
        *("functionresponse", "functioncalloutput", "toolresponse"),
    ),
}
_ROLES = {spelling: role for role, spellings in _SPELLINGS.items() for spelling in spellings}
_ROLE_KEYS = ("role", "from", "type")
_CHOICE_KEYS = ("message", "finish_reason")
_CONTENT_KEYS = ("content", "value", "text", "parts", "output", "refusal")
_RESULT_PARTS = ("tool_result", "tool_call_response")
_FINISH_REASONS: dict[str, FinishReason] = {
    **dict.fromkeys(("stop", "endturn", "stopsequence", "eos", "eostoken"), "stop"),
    **dict.fromkeys(("length", "maxtokens", "maxoutputtokens", "modellength"), "length"),
}


@dataclass
class Turn:
    """A message as it is read. Its text is exact, since spans count its characters."""

    role: Role
    texts: list[str] = field(default_factory=list)
    thoughts: list[str] = field(default_factory=list)
    images: list[Any] = field(default_factory=list)
    calls: list[ToolCall] = field(default_factory=list)
    call_id: str | None = None
    finish_reason: FinishReason | None = None
    passages: list[str] = field(default_factory=list)
    """The documents that came with it, or that the provider's own search found for it."""

    @property
    def text(self) -> str:
        # A model's parts are pieces of one text, cut where it cites a source.
        return to_exact_text(("" if self.role == "assistant" else "\n").join(self.texts))

    def to_message(self, read_image: ImageReader) -> Message:
        if len(self.images) > 1:
            raise HalluscopeError(
                f"has {len(self.images)} images in a message. A row can have one."
            )
        try:
            image = read_image(self.images[0]) if self.images else None
        except HalluscopeError as error:
            raise HalluscopeError(f"has an image that {error}") from None
        return Message(self.role, to_text(self.text) or "", image, tuple(self.calls), self.call_id)


def is_conversation(value: Any) -> bool:
    first = value[0] if isinstance(value, list | tuple) and value else None
    return isinstance(first, Mapping) and _first(first, *_ROLE_KEYS) is not None


def is_reply(value: Any) -> bool:
    """Whether it is a list of a chat API's choices, or of the assistant's messages."""
    last = value[-1] if isinstance(value, list | tuple) and value else None
    return isinstance(last, Mapping) and not last.keys().isdisjoint((*_CHOICE_KEYS, "role"))


def to_turns(value: Any) -> list[Turn]:
    """Convert messages to turns.

    What the assistant says without a break, as its reasoning and then its text, is one turn.
    """
    items = to_structure(value)
    if isinstance(items, list) and items and all(isinstance(item, Turn) for item in items):
        return items
    if not isinstance(items, list | tuple) or not all(isinstance(i, Mapping) for i in items):
        raise HalluscopeError(
            f'must be a list such as [{{"role": "user", "content": "..."}}], not {value!r:.60}.'
        )
    turns: list[Turn] = []
    for turn in (turn for item in items for turn in _turns_of(item)):
        if turns and turn.role == turns[-1].role == "assistant":
            last = turns[-1]
            last.texts += ["\n\n", *turn.texts] if last.texts and turn.texts else turn.texts
            last.thoughts += turn.thoughts
            last.calls += turn.calls
            last.passages += turn.passages
            last.finish_reason = turn.finish_reason
        else:
            turns.append(turn)
    return turns


def to_reply(value: Any) -> Turn:
    """Read a text, content parts, a message, or a whole response of a chat API."""
    if isinstance(value, Turn):
        return value
    if isinstance(value, list | tuple) and value and isinstance(value[0], Mapping):
        is_choices = not value[0].keys().isdisjoint(_CHOICE_KEYS)
        value = {"choices" if is_choices else "output" if is_reply(value) else "content": value}
    if not isinstance(value, Mapping):
        return Turn("assistant", [to_exact_text(value)])
    if error := value.get("error"):
        raise failed_request(error)
    if choices := _list(value.get("choices")):
        return to_reply(choices[0])
    if isinstance(output := to_plain(value.get("output")), list):
        turn = (to_turns(output) or [Turn("assistant")])[-1]
    elif value.keys().isdisjoint(("message", *_CONTENT_KEYS, "tool_calls")):
        raise HalluscopeError(
            f"must be a text or a chat API's response, not {value!r:.60}. Name the part that "
            f"holds the text, as in {flag('examples.columns.response', 'result.answer')}.",
            setting="examples.columns.response",
        )
    else:
        message = value.get("message") or value
        message = message if isinstance(message, Mapping) else {"content": message}
        *_, turn = _turns_of({**message, "role": "assistant"})
    incomplete = value.get("incomplete_details")
    reason = incomplete.get("reason") if isinstance(incomplete, Mapping) else None
    turn.finish_reason = _finish_reason_of(value) or to_finish_reason(reason) or turn.finish_reason
    return turn


def to_logged_reply(value: Any) -> Turn:
    """Read a reply, which a log may hold as the JSON text of the assistant's message."""
    parsed = to_structure(value)
    last = parsed[-1] if isinstance(parsed, list) and parsed else parsed
    is_message = isinstance(last, Mapping) and (
        last.get("role") == "assistant" or last.get("object") in ("chat.completion", "response")
    )
    return to_reply(parsed if is_message else value)


def failed_request(error: Any) -> NoAnswerError:
    detail = error.get("message", error) if isinstance(error, Mapping) else error
    return NoAnswerError("the request failed", detail)


def to_finish_reason(value: Any) -> FinishReason | None:
    return _FINISH_REASONS.get(plain_name(str(value)))


def _finish_reason_of(holder: Mapping[str, Any]) -> FinishReason | None:
    return to_finish_reason(_first(holder, "finish_reason", "stop_reason", "done_reason"))


def _turns_of(item: Mapping[str, Any]) -> Iterator[Turn]:
    """Convert one message to turns.

    Anthropic puts tools' results within a user's message, so one item may be several turns.
    """
    spelling = _first(item, *_ROLE_KEYS)
    if (kind := plain_name(str(spelling))) not in _ROLES:
        raise HalluscopeError(
            f"has a message with the role {spelling!r:.40}. Use one of {', '.join(_SPELLINGS)}."
        )
    turn = Turn(_ROLES[kind], finish_reason=_finish_reason_of(item))
    content = _first(item, *_CONTENT_KEYS)
    if kind in ("functioncall", "toolcall"):
        turn.calls += map(_tool_call, _list(to_structure(content) or item))
    elif kind == "reasoning":
        turn.thoughts += _texts(content or item.get("summary"))
    elif kind == "filesearchcall":
        turn.passages += _file_search_results(item)
    elif turn.role == "tool" and not _are_parts(content):
        turn.texts.append(content if isinstance(content, str) else _json(content))
    else:
        results = [part for part in _list(content) if _kind(part) in _RESULT_PARTS]
        yield from map(_tool_result, results)
        for part in _list(content):
            _add_part(turn, part)
        if results and not (turn.texts or turn.images or turn.passages or turn.calls):
            return
    if turn.role == "tool":
        turn.call_id = to_text(_first(item, "tool_call_id", "call_id"))
    turn.thoughts += _texts(_first(item, "reasoning_content", "reasoning", "thinking"))
    turn.calls += map(_tool_call, _list(_first(item, "tool_calls", "function_call")))
    turn.images += _list(_first(item, "image", "images"))
    yield turn


def _add_part(turn: Turn, part: Any) -> None:
    match kind := _kind(part):
        case "text" | "input_text" | "output_text" | "refusal":
            (turn.thoughts if _is_thought(part) else turn.texts).extend(_texts(part))
        case "thinking" | "reasoning":
            turn.thoughts += _texts(
                _first(part, "thinking", "reasoning", "text", "content", "summary")
            )
        case "image" | "image_url" | "input_image":
            # A part that names no image marks the place of the row's own.
            turn.images += _list(_image_source(part))
        case "document" | "search_result":
            turn.passages.append(_document(part))
        case "tool_use" if part.get("result") is not None:
            # Inspect logs a provider's own tool together with its result.
            turn.passages.append(to_exact_text(part["result"]))
        case "tool_use" | "tool_call":
            turn.calls.append(_tool_call(part))
        case "tool_result" | "tool_call_response" | "redacted_thinking":
            pass
        case _:
            raise HalluscopeError(
                f"has a content part of type {kind!r:.40}. Only text, documents, images, thinking "
                "and tool calls can be read."
            )


def _tool_result(part: Mapping[str, Any]) -> Turn:
    turn = Turn("tool", call_id=to_text(_first(part, "tool_use_id", "id")))
    content = _first(part, "content", "response", "result")
    if part["type"] == "tool_call_response" and not _are_parts(content):
        turn.texts.append(content if isinstance(content, str) else _json(content))
        return turn
    for item in _list(content):
        if _kind(item) in ("document", "search_result"):
            turn.texts.append(_document(item))
        elif _kind(item) in ("image", "image_url"):
            raise HalluscopeError("has an image in a tool's result. Only its text can be read.")
        else:
            is_text = _kind(item) == "text" or "text" in item
            turn.texts += _texts(item) if is_text else [_json(item)]
    return turn


def _document(part: Mapping[str, Any]) -> str:
    """Return the title and text of Anthropic's `document` or `search_result`."""
    source = part["source"] if isinstance(part.get("source"), Mapping) else {}
    text = source.get("data") if source.get("type") == "text" else source.get("content")
    blocks = _list(text or part.get("content"))
    if not blocks or any(_kind(block) != "text" for block in blocks):
        raise HalluscopeError(
            "has a document that is not plain text, such as a PDF, an image or a link. Put its "
            "text in its place."
        )
    return "\n".join(_texts([_first(part, "title"), _first(part, "context"), *blocks]))


def _file_search_results(call: Mapping[str, Any]) -> list[str]:
    if (results := _first(call, "results", "search_results")) is None:
        raise HalluscopeError(
            "has a file search without its results. Make the request with "
            'include=["file_search_call.results"].'
        )
    return _texts(results)


def _kind(part: Any) -> Any:
    if not isinstance(part, Mapping):
        return "text"
    return part.get("type") or ("text" if "text" in part else next(iter(part), None))


def _is_thought(part: Any) -> bool:
    return isinstance(part, Mapping) and part.get("thought") is True


def _are_parts(content: Any) -> bool:
    """Whether a list holds content parts. A tool may also return a list of its own objects."""
    return isinstance(content, list | tuple) and all(
        isinstance(part, Mapping) and part.get("type") in ("text", "input_text", *_RESULT_PARTS)
        for part in content
    )


def _texts(content: Any) -> list[str]:
    parts = (_text_of(part) if isinstance(part, Mapping) else part for part in _list(content))
    return [to_exact_text(part) for part in parts if part is not None]


def _text_of(part: Mapping[str, Any]) -> Any:
    """Return a part's text. OpenTelemetry calls it `content`, and Inspect's `refusal` is a flag."""
    text = _first(part, "text", "content", "refusal")
    return None if isinstance(text, bool) else text


def _image_source(part: Mapping[str, Any]) -> Any:
    source = _first(part, "image_url", "image", "url", "path", "source", "file_id")
    if not isinstance(source, Mapping):
        return source
    return f"data:;base64,{source['data']}" if source.get("data") else source.get("url", source)


def _tool_call(call: Any) -> ToolCall:
    function = (call.get("function") or call) if isinstance(call, Mapping) else None
    # In Inspect, `function` is the name.
    function = {**call, "name": function} if isinstance(function, str) else function
    if not isinstance(function, Mapping) or not function.get("name"):
        raise HalluscopeError(f"has a tool call without a name: {call!r:.60}.")
    arguments = _first(function, "arguments", "args", "input") or {}
    return ToolCall(
        to_exact_text(function["name"]),
        to_exact_text(arguments) if isinstance(arguments, str) else _json(arguments),
        to_text(_first(call, "call_id", "id")),
    )


def _json(value: Any) -> str:
    return (
        "" if value is None else to_exact_text(json.dumps(value, ensure_ascii=False, default=str))
    )


def _first(holder: Mapping[str, Any], *keys: str) -> Any:
    """Return the first of these keys that has a value.

    Parquet gives each message the keys of all, with None for those that it lacks.
    """
    values = (to_plain(holder.get(key)) for key in keys)
    return next((value for value in values if value is not None and value != ""), None)


def _list(value: Any) -> list[Any]:
    value = to_plain(value)
    return [] if value is None else list(value) if isinstance(value, list | tuple) else [value]
