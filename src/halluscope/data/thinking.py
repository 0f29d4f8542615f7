"""Where a reasoning model's thinking ends and its answer begins."""

import re
from dataclasses import replace

from halluscope.data.record import Example

# Each family's opening and closing marker: Qwen and DeepSeek, Mistral, Kimi, Gemma 4, gpt-oss.
MARKERS = {
    "<think>": "</think>",
    "[THINK]": "[/THINK]",
    "◁think▷": "◁/think▷",
    "<|channel>thought": "<channel|>",
    "<|channel|>analysis<|message|>": "<|end|><|start|>assistant<|channel|>final<|message|>",
}
# How a closing marker can begin, for those who cannot wait to see it whole.
CLOSERS = (
    *MARKERS.values(),
    "</thinking>",
    "assistantfinal",
    "<|end|>",
    "<|start|>",
    "<|channel|>",
)
_OPENER = re.compile(
    r"\s*(?:<think(?:ing)?>|\[THINK\]|◁think▷|<\|channel>thought"
    r"|(?:<\|start\|>assistant)?<\|channel\|>analysis<\|message\|>"
    # Decoded without its special tokens, gpt-oss runs each channel's name into the text.
    r"|analysis(?=[A-Z]))"
)
_CLOSER = re.compile(
    r"</think(?:ing)?>|\[/THINK\]|◁/think▷|<channel\|>|assistantfinal"
    r"|(?:<\|end\|>)?(?:<\|start\|>assistant)?<\|channel\|>final(?: ?<\|constrain\|>\w+)?"
    r"<\|message\|>"
)
_END_OF_TURN = re.compile(r"(?:<\|return\|>|<\|end\|>)\s*\Z")


def split_thinking(text: str, opened: bool = False) -> tuple[str | None, str]:
    """Return the thinking, if there is any, and the answer.

    Thinking that never ends leaves no answer.

    `opened` says that the chat template wrote the opening marker. A closing marker shows as much.
    """
    opener, closer = _OPENER.match(text), _CLOSER.search(text)
    start = opener.end() if opener else 0
    if closer:
        return text[start : closer.start()].strip(), _END_OF_TURN.sub("", text[closer.end() :])
    return (text[start:].strip(), "") if opener or opened else (None, text)


def answer_alone(row: Example) -> Example:
    """Return the row with any thinking moved out of its response. Spans then no longer fit it."""
    thinking, answer = split_thinking(row.response or "")
    if thinking is None:
        return row
    return replace(row, thinking=thinking or row.thinking, response=answer.lstrip(), spans=None)


def thinking_start(text: str, opened: bool) -> int | None:
    """Return where the thinking begins in an unfinished text, once that is known."""
    if opener := _OPENER.match(text):
        return opener.end()
    return 0 if opened and not may_be_thinking(text) else None


def has_closed(text: str) -> bool:
    return _CLOSER.search(text) is not None


def may_be_thinking(text: str) -> bool:
    """Whether a text that is still being written has opened thinking, or may be about to."""
    start = text.lstrip()
    # The header of gpt-oss's final channel is no part of the answer, even with no thinking before.
    is_open = bool(_OPENER.match(text)) or start.startswith("<|channel|>")
    return is_open or any(opener.startswith(start) for opener in MARKERS)


def opens_thinking(prompt: str) -> bool:
    return prompt.rstrip().endswith(tuple(MARKERS))
