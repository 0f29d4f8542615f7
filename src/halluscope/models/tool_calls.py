"""Finding the tool calls in what a model writes.

A tokenizer's `response_template` is read by transformers. Most have none yet, and their models
write one of the few forms that are read here.
"""

import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any
from uuid import uuid4

import regex

from halluscope.data.record import ToolCall
from halluscope.models.conversations import Tool

# Hermes and Qwen, Mistral, and Llama 3 twice.
_OPENER = r"\s*(?:<tool_call>|\[TOOL_CALLS\]|<\|python_tag\|>|<function=)"
# Llama 3 also answers with a call's JSON alone.
_BARE = r'\s*\{\s*"(?:name|type)"'
_BEFORE = regex.compile(r"(?:[\s;,\[]|<tool_call>|TOOL_CALLS\]|<\|python_tag\|>)*")
_NAMED = regex.compile(r"(?|<function=([\w.-]+)>|([\w.-]+)(?:\[CALL_ID\]\w+)?\[ARGS\])\s*")
_PARAMETER = regex.compile(r"<parameter=([^>\n]+)>\n?(.*?)\n?</parameter>\s*", regex.DOTALL)
_AFTER = regex.compile(r"(?:[\s\]]|</function>|</tool_call>|<\|eom_id\|>)*")
_ANOTHER = regex.compile(r"[;,]?\s*\{")


class CallReader:
    """Texts are decoded with their special tokens, which some markers are."""

    def __init__(self, tokenizer: Any, tools: Sequence[Tool]):
        self._tokenizer, self._tools = tokenizer, tools
        self._functions = {tool["function"]["name"]: tool["function"] for tool in tools}
        template = getattr(tokenizer, "response_template", None) or {}
        self._field = template.get("fields", {}).get("tool_calls")
        opener = _opener_of(self._field) if self._field else _OPENER
        self._later = regex.compile(opener, regex.DOTALL)
        self._first = regex.compile(rf"{opener}|\A{_BARE}", regex.DOTALL)

    def may_open(self, text: str, is_start: bool) -> bool:
        """Whether a call begins in a text that is still being written, or may be about to."""
        match = (self._first if is_start else self._later).search(text, partial=True)
        return bool(match and match.group())

    def read(self, text: str) -> tuple[str, list[ToolCall]]:
        """Return the text around the calls, and those.

        One that is malformed or unknown leaves none.
        """
        with suppress(ValueError, TypeError, LookupError, AttributeError, RecursionError):
            content, parsed = (self._by_template if self._field else self._by_forms)(text)
            return content, [self._call(name, arguments) for name, arguments in parsed]
        return text, []

    def _by_template(self, text: str) -> tuple[str, list[tuple[str, Any]]]:
        message = self._tokenizer.parse_response(text, prefix="", tools=list(self._tools))
        functions = [call["function"] for call in message.get("tool_calls", ())]
        return message.get("content", ""), [(f["name"], f["arguments"]) for f in functions]

    def _by_forms(self, text: str) -> tuple[str, list[tuple[str, Any]]]:
        content, calls, place = "", [], 0
        while opened := (place and _ANOTHER.match(text, place)) or self._first.search(text, place):
            content += text[place : opened.start()]
            name, arguments, place = self._at(text, _end(_BEFORE, text, opened.start()))
            calls.append((name, arguments))
            place = _end(_AFTER, text, place)
        return content + text[place:], calls

    def _at(self, text: str, place: int) -> tuple[str, Any, int]:
        """Return the name and arguments of the call that starts here, and its end."""
        named, decode = _NAMED.match(text, place), json.JSONDecoder().raw_decode
        if not named:
            call, end = decode(text, place)
            return call["name"], call.get("arguments", call.get("parameters", {})), end
        name, place, arguments = named[1], named.end(), {}
        if text.startswith("{", place):
            return name, *decode(text, place)
        # Qwen3-Coder and Qwen 3.5 write each value bare, so the schema tells text from JSON.
        schemas = self._functions[name].get("parameters", {}).get("properties", {})
        while match := _PARAMETER.match(text, place):
            key, arguments[key], place = match[1], match[2], match.end()
            if "string" not in schemas.get(key, {}).get("type", ""):
                with suppress(ValueError):
                    arguments[key] = json.loads(match[2])
        if not text.startswith("</function>", place):
            raise ValueError("The call is unfinished.")
        return name, arguments, place

    def _call(self, name: str, arguments: Any) -> ToolCall:
        arguments = json.loads(arguments) if isinstance(arguments, str) else arguments
        if name not in self._functions or not isinstance(arguments, dict):
            raise ValueError("No such tool was offered.")
        # Encoding fails on half of a surrogate pair, which no response could carry.
        written = json.dumps(arguments, ensure_ascii=False, allow_nan=False).encode().decode()
        # Mistral's templates take no other id than one of nine letters and digits.
        return ToolCall(name, written, uuid4().hex[:9])


def _opener_of(field: Mapping[str, Any]) -> str:
    literals = [field["open"]] if isinstance(field.get("open"), str) else field.get("open", ())
    # A field without an opening marker may begin anywhere.
    return field.get("open_pattern") or "|".join(map(regex.escape, literals)) or "."


def _end(pattern: regex.Pattern[str], text: str, place: int) -> int:
    match = pattern.match(text, place)
    return match.end() if match else place
