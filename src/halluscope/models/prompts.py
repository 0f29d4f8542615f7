"""The one path from a row to token ids, for generating, extracting and live use."""

import re
from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass, field, replace
from datetime import date
from functools import cached_property, partial
from itertools import compress, takewhile
from typing import Any, Literal

from jinja2 import TemplateError

from halluscope.calls import flag
from halluscope.data.record import CONFIDENCE, Example, Message
from halluscope.data.thinking import MARKERS, answer_alone, opens_thinking
from halluscope.errors import HalluscopeError, TooLongError
from halluscope.models.conversations import (
    TemplateOptions,
    TemplateValue,
    Tool,
    alternating,
    for_template,
    texts_in,
    uses_tools,
    without_tools,
)
from halluscope.models.frozen import FrozenModel
from halluscope.models.text import TextTokenizer
from halluscope.models.vision.prefixes import ImagePrefixes, PromptImage

PLAIN_TEMPLATE = "Question: {question}\nAnswer:"
# Some chat templates print today's date, which would change every prompt overnight.
TEMPLATE_DATE = date(2024, 7, 26)
_DATE_CALL = re.compile(r"""strftime_now\(\s*(["'])(.*?)\1\s*\)""")
# More than any chat template writes after a question.
ENDING_TOKENS = 64
# The tokens that `encode_ahead` keeps, which take about 80 MB.
MAX_TOKENS_AHEAD = 2**21
# Marks where the user's text goes; a private-use character that no template contains.
SLOT = "\ue000"
# Never `Any`, under which the parser would build a class that a stranger's checkpoint names.
ProcessorOption = (
    bool | int | float | list[list[int]] | list[int | float] | dict[str, int] | str | None
)


@dataclass(frozen=True)
class PromptFormat:
    """How a row becomes a prompt. It is stored with the probe, which always uses it."""

    system: str | None = None
    """The system prompt. By default whatever the chat template supplies."""
    template: str | None = None
    """Text around {question} and, if wanted, {context}. A context without a place goes first."""
    chat: bool | None = None
    """Use the chat template. By default wherever the tokenizer has one."""
    processor: dict[str, ProcessorOption] = field(default_factory=dict, hash=False)
    """Options of a vision-language model's image processor, such as do_image_splitting or size."""
    thinking: bool = False
    """Let a reasoning model think before it answers. Features then tell the two apart."""

    def __post_init__(self) -> None:
        if self.template is not None and "{question}" not in self.template:
            raise HalluscopeError(
                f"{flag('prompt.template')} must contain {{question}}: {self.template!r}",
                setting="prompt.template",
            )


@dataclass(frozen=True)
class Encoded:
    id: str
    prompt: tuple[int, ...]
    answer: tuple[int, ...] | None = None
    """Without the end token. None until the model has answered."""
    image: PromptImage | None = None
    shared: int = 0
    """How many leading tokens other prompts have too: the system prompt's, or the image's."""
    thinking: Literal["allowed", "opened"] | None = None
    """Whether the response may begin with thinking, or the prompt has begun it already."""
    passages: tuple[int, int] = (0, 0)
    """Their first token and the one after their last, if `with_passages` has found them."""

    def sharing_prompt(self) -> "Encoded":
        """Let the prefix cache hold the whole prompt. A row with an image shares only that."""
        return self if self.image else replace(self, shared=len(self.prompt))

    @property
    def tokens(self) -> tuple[int, ...]:
        return self.prompt + (self.answer or ())


class _Refused(HalluscopeError):
    """The chat template does not take these messages."""


def common_length(rows: Sequence[Sequence[int]]) -> int:
    """Return how many leading tokens all the rows have in common."""
    return len(list(takewhile(lambda column: len(set(column)) == 1, zip(*rows, strict=False))))


def unanswered(row: Example) -> Example:
    answer = (
        "response",
        "thinking",
        "token_ids",
        "finish_reason",
        "spans",
        "given_response",
        *CONFIDENCE,
    )
    cleared: dict[str, Any] = dict.fromkeys(answer)
    return replace(row, **cleared)


def _without_sources(row: Example) -> Example:
    row = unanswered(row)
    if row.passages:
        return replace(row, passages=(SLOT,))
    hidden = row.source_messages
    turns = (replace(turn, text=SLOT) if turn in hidden else turn for turn in row.conversation)
    return replace(row, messages=tuple(turns))


class PromptEncoder:
    def __init__(self, model: FrozenModel, prompt_format: PromptFormat, limit: int | None = None):
        """`limit` lowers the number of tokens that prompt and answer may have together."""
        self.model = model
        self.limit = min(filter(None, (limit, model.context_length)), default=None)
        system = prompt_format.system
        self.system_turns = [] if system is None else [Message("system", system)]
        self.format = prompt_format
        self.tokenizer = model.tokenizer
        has_template = model.chat_template is not None
        self.chat = has_template if prompt_format.chat is None else prompt_format.chat
        if self.chat and not has_template:
            raise HalluscopeError(
                f"{model.name} has no chat template. Use {flag('prompt.chat', 'false')}.",
                setting="prompt.chat",
            )
        self.text = TextTokenizer(model, self.chat)
        self.tools: Sequence[Tool] = ()
        """Those that `with_options` offered, if the chat template shows tools."""
        self.is_altered = False
        """Whether `with_options` has made its prompts unlike those of its format."""
        self.date_text: str | None = None
        """What stands for today's date in a chat template, instead of TEMPLATE_DATE."""
        self._variables: dict[str, TemplateValue] = {}
        # Copies share this, and may word a prompt otherwise, so each key names its encoder.
        self._ahead: dict[tuple[PromptEncoder, tuple[Message, ...]], tuple[int, ...]] = {}
        self._ahead_tokens = 0
        self._image_prefixes = None
        if model.family:
            tokenize = partial(self.text.encode, first=True)
            self._image_prefixes = ImagePrefixes(
                model.family, prompt_format.processor, self._render, tokenize
            )
        elif prompt_format.processor:
            raise HalluscopeError(f"{model.name} reads no images. Remove prompt.processor.")

    def encode(self, row: Example, room: int = 0, name: str | None = None) -> Encoded:
        """Encode the prompt and any given answer. A row without one needs `room` more tokens."""
        turns, name = self.worded(row), name or f"Row {row.id!r}"
        try:
            return self._encode(turns, row, room, name)
        except _Refused:
            # A logged conversation was held with another model, whose template may allow more.
            if not row.messages:
                raise
            return self._encode(alternating(turns), row, room, name)

    def encode_ahead(self, row: Example, room: int) -> None:
        """Check that `encode` can take the row, and spare that call the work on its prompt."""
        encoded = self.encode(row, room)
        if not self._image_prefixes and self._ahead_tokens < MAX_TOKENS_AHEAD:
            self._ahead[self, tuple(self.worded(row))] = encoded.prompt
            self._ahead_tokens += len(encoded.prompt)

    def with_passages(self, row: Example) -> Encoded:
        """Encode a row as `encode`, at any length, and with the place of the row's `sources` in its
        prompt.
        """
        unlimited = copy(self)
        unlimited.limit = None
        encoded, blank = unlimited.encode(row), unlimited.encode(_without_sources(row)).prompt
        start = common_length([encoded.prompt, blank])
        after = common_length([encoded.prompt[start:][::-1], blank[start:][::-1]])
        return replace(encoded, passages=(start, len(encoded.prompt) - after))

    def with_options(self, options: TemplateOptions) -> "PromptEncoder":
        """Return an encoder for one request. What the chat template does not read has no effect."""
        if not self.chat or options == TemplateOptions():
            return self
        for name, data in (("tools", options.tools), ("chat_template_kwargs", options.variables)):
            if not self._is_plain(data):
                raise HalluscopeError(f"`{name}` cannot spell a control token of the model.")
        other, question, variables = copy(self), [Message("user", SLOT)], dict(options.variables)
        vars(other).pop("_blank_prompt", None)
        thinks = bool(variables.pop("enable_thinking", self.format.thinking))
        other.format = replace(self.format, thinking=thinks)
        other._variables = {n: value for n, value in variables.items() if n in self._template}
        if self.model.family and other._variables:
            raise HalluscopeError("With images, chat_template_kwargs can only set enable_thinking.")
        if not self.model.family:
            without, other.tools = other._render(question), options.tools
            other.tools = () if other._render(question) == without else options.tools
        other.is_altered = other._render(question) != self._render(question)
        return other

    def is_own_system(self, system: Message) -> bool:
        """Whether it makes no difference, as the one that a chat template supplies does not."""
        question = Message("user", SLOT)
        try:
            return self._render([system, question]) == self._render([*self.system_turns, question])
        except HalluscopeError:
            return False

    def thinking_after(self, prompt: Sequence[int]) -> Literal["allowed", "opened"] | None:
        """Tell from the end of a prompt whether thinking may follow it.

        Some templates open thinking whatever they are told, and a system prompt can switch it on.
        """
        if not (self.format.thinking or self._knows_thinking):
            return None
        ending = self.model.decode(prompt[-ENDING_TOKENS:], with_special=True).rstrip()
        if opens_thinking(ending):
            return "opened"
        is_closed = ending.endswith(tuple(MARKERS.values()))
        return None if is_closed and not self.format.thinking else "allowed"

    @cached_property
    def _knows_thinking(self) -> bool:
        return self.chat and any(marker in self._template for marker in MARKERS)

    def _encode(self, turns: list[Message], row: Example, room: int, name: str) -> Encoded:
        if not self._image_prefixes and any(turn.image for turn in turns):
            raise HalluscopeError(
                f"{name} has an image, but {self.model.name} reads text only here. Use a "
                "supported vision-language model, and in Python give its processor with it."
            )
        prompt = self._ahead.pop((self, tuple(turns)), None) or self._prompt_tokens(turns)
        thinking = self.thinking_after(prompt)
        shared = common_length([prompt, self._blank_prompt])
        answer = self._answer_tokens(row, turns, prompt, thinking)
        encoded = Encoded(row.id, prompt, answer, None, shared, thinking)
        if self._image_prefixes:
            try:
                encoded = self._with_image_prefix(self._image_prefixes, encoded, turns)
            except HalluscopeError as error:
                raise HalluscopeError(f"{name}: {error}") from error
        answer_length = room if encoded.answer is None else len(encoded.answer)
        if self.limit is not None and len(encoded.prompt) + answer_length > self.limit:
            raise TooLongError(
                f"{name} is too long: its prompt has {len(encoded.prompt):,} tokens and "
                f"its answer up to {answer_length:,}, but {self.model.name} reads at most "
                f"{self.limit:,}. Shorten it."
            )
        return encoded

    def _with_image_prefix(
        self, prefixes: ImagePrefixes, row: Encoded, turns: list[Message]
    ) -> Encoded:
        """Return the row as the processor would give it, with the image's tokens for its
        placeholder.
        """
        image = None
        for place, turn in enumerate(turns):
            if turn.image:
                if any(self.text.has_control_text(earlier.text) for earlier in turns[:place]):
                    raise HalluscopeError("Text before an image cannot spell a control token.")
                image = prefixes.image(turn.image, tuple(turns[:place]))
        prefix = image.prefix if image else prefixes.of_size(None)
        cut = len(prefix.replaces)
        if row.prompt[:cut] != prefix.replaces:
            raise HalluscopeError(
                "The text runs into its image. Remove the spaces at its start, and use a chat "
                "template that puts the image first."
            )
        prompt = prefix.tokens + row.prompt[cut:]
        shared = len(prefix.tokens) if image else max(row.shared + len(prefix.tokens) - cut, 0)
        return replace(row, prompt=prompt, image=image, shared=shared)

    @cached_property
    def _blank_prompt(self) -> tuple[int, ...]:
        """What every prompt begins with."""
        try:
            text = self._render(self.worded(Example(id="", question=SLOT)))
        except _Refused:
            return ()
        return tuple(self.text.encode(text.partition(SLOT)[0], first=True))

    def worded(self, row: Example) -> list[Message]:
        """Return each user's message as a question, the last with the passages, after a system
        prompt.
        """
        turns = [
            t if self._is_plain(t.thinking) else replace(t, thinking="") for t in row.conversation
        ]
        questions = [place for place, turn in enumerate(turns) if turn.role == "user"]
        for place in questions:
            context = row.context if place == questions[-1] else None
            turns[place] = replace(turns[place], text=self._question(turns[place].text, context))
        if row.image and not any(turn.image for turn in turns):
            turns[questions[-1]] = replace(turns[questions[-1]], image=row.image)
        if uses_tools(turns) and not self._shows_tools(turns):
            turns = without_tools(turns)
        return turns if turns[0].role == "system" else [*self.system_turns, *turns]

    def _shows_tools(self, turns: Sequence[Message]) -> bool:
        """Whether the template shows tool calls.

        Arguments are not kept apart from the template, so they may spell no control token.
        """
        calls = [for_template(turn) | {"content": ""} for turn in turns]
        is_text = self.chat and not self.model.family
        return is_text and "tool_calls" in self._template and self._is_plain(calls)

    def _is_plain(self, data: Any) -> bool:
        return not any(
            SLOT in text or self.text.has_control_text(text) for text in texts_in(data) if text
        )

    @property
    def _template(self) -> str:
        """Some models have a second template for when there are tools."""
        if family := self.model.family:
            return family.chat_template
        return self.tokenizer.get_chat_template(tools=list(self.tools) or None)

    def _question(self, question: str, context: str | None) -> str:
        template = self.format.template or ("{question}" if self.chat else PLAIN_TEMPLATE)
        if context and "{context}" not in template:
            template = "{context}\n\n" + template
        values = {"question": question, "context": context or ""}
        # One substitution pass, so that braces in the user's text stay text.
        return re.sub(r"\{(question|context)\}", lambda match: values[match[1]], template)

    def _render(self, turns: Sequence[Message]) -> str:
        family = self.model.family
        if not self.chat:
            return "".join(map(self._plain, turns))
        # Templates are given only plain data, so the date is written into the template's text.
        template = _DATE_CALL.sub(
            lambda call: repr(self.date_text or TEMPLATE_DATE.strftime(call[2])), self._template
        )
        options = {"tokenize": False, "add_generation_prompt": True, "chat_template": template}
        try:
            if family:
                thinks = {"enable_thinking": True} if self.format.thinking else {}
                return family.render(turns, **options, **thinks)
            return self.tokenizer.apply_chat_template(
                list(map(for_template, turns)),
                tools=list(self.tools) or None,
                enable_thinking=self.format.thinking,
                **options,
                **self._variables,
            )
        except (TemplateError, TypeError, RecursionError) as error:
            raise _Refused(
                f"The chat template of {self.model.name} refused the prompt ({error}). "
                "If it has no system role, move prompt.system into prompt.template."
            ) from error

    def _plain(self, turn: Message) -> str:
        if turn.role == "system":
            return turn.text and f"{turn.text}\n\n"
        if turn.role == "assistant":
            return f" {turn.text.strip()}\n"
        family = self.model.family
        return f"{family.placeholder.strip()}\n{turn.text}" if family and turn.image else turn.text

    def _prompt_tokens(self, turns: list[Message]) -> tuple[int, ...]:
        if not any(self.text.has_control_text(turn.text) for turn in turns):
            return tuple(self.text.encode(self._render(turns), first=True))
        # A question that spells "<|im_end|>" must not end the turn.
        apart = [self.text.has_control_text(turn.text) or SLOT in turn.text for turn in turns]
        slotted = [replace(t, text=SLOT) if cut else t for t, cut in zip(turns, apart, strict=True)]
        before, *afters = self._render(slotted).split(SLOT)
        tokens = self.text.encode(before, first=True)
        for turn, after in zip(compress(turns, apart), afters, strict=False):
            tokens += (self.text.midway if before else self.text.encode)(turn.text, literal=True)
            tokens += self.text.midway(after)
            before = turn.text
        return tuple(tokens)

    def _answer_tokens(
        self, row: Example, turns: list[Message], prompt: tuple[int, ...], thinking: str | None
    ) -> tuple[int, ...] | None:
        """Encode a given answer.

        Thinking that comes as text is read only if the format has the model think.
        """
        if row.token_ids is not None:
            return self.text.checked_ids(row, row.token_ids)
        if row.response is None:
            return None
        row = answer_alone(row)
        response = row.response or ""
        if thinking == "opened" or (self.format.thinking and row.thinking):
            return self.text.with_thinking(row.thinking or "", response, thinking == "opened")
        if not self.chat and response[:1].strip() and turns[-1].text[-1:].strip():
            response = " " + response
        if not self.text.has_control_text(response):
            # Tokenised after its prompt, a text starts as the model would have started it.
            text = self._render(turns) + response
            joined = tuple(self.text.encode(text, first=True))
            if joined[: len(prompt)] == prompt:
                return joined[len(prompt) :]
        return tuple(self.text.midway(response, literal=True))
