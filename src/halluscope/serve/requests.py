"""The bodies that the server accepts: OpenAI's chat request, and one to score."""

import base64
import binascii
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from functools import partial
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    AliasChoices,
    BaseModel,
    ConfigDict,
    Field,
    field_validator,
    model_validator,
)

from halluscope.data.record import Message, ToolCall
from halluscope.engine.sampling import GenerationSettings, Penalised
from halluscope.errors import HalluscopeError
from halluscope.inference.monitor import OnRisk
from halluscope.models.conversations import TemplateOptions, TemplateValue, texts_in
from halluscope.serve.jobs import Job

# Keys of OpenAI, vLLM, SGLang, llama.cpp and Ollama that would change the answer if they worked.
# Other unknown keys, such as `user` and `metadata`, are ignored.
# With the values that ask for nothing.
_HARMLESS: dict[str, tuple[Any, ...]] = {
    **dict.fromkeys(("functions", "documents", "bad_words", "stop_token_ids", "lora"), ([],)),
    **dict.fromkeys(("logits_processors", "samplers", "stop_regex", "data_sources"), ([],)),
    **dict.fromkeys(("structured_outputs", "mm_processor_kwargs", "vllm_xargs", "options"), ({},)),
    **dict.fromkeys(("use_beam_search", "ignore_eos", "echo", "continue_final_message"), (False,)),
    **dict.fromkeys(("include_stop_str_in_output", "no_stop_trim", "add_special_tokens"), (False,)),
    **dict.fromkeys(("add_generation_prompt", "skip_special_tokens"), (True,)),
    **dict.fromkeys(("min_tokens", "no_repeat_ngram_size", "top_a", "penalty_alpha"), (0,)),
    **dict.fromkeys(("mirostat", "dry_multiplier", "xtc_probability", "dynatemp_range"), (0,)),
    **dict.fromkeys(("best_of", "num_beams", "length_penalty", "guidance_scale"), (1,)),
    **dict.fromkeys(("typical_p", "tfs_z", "repeat_penalty"), (1,)),
    **dict.fromkeys(("n_predict", "num_predict", "top_n_sigma"), (-1,)),
    **dict.fromkeys(("chat_template", "grammar", "json_schema", "regex", "ebnf", "format"), ("",)),
    **dict.fromkeys(("guided_choice", "guided_json", "guided_regex", "guided_grammar"), ()),
    **dict.fromkeys(("structural_tag", "allowed_token_ids", "truncate_prompt_tokens"), ()),
    **dict.fromkeys(("prompt_logprobs", "thinking_token_budget", "generation_config"), ()),
    **dict.fromkeys(("max_new_tokens", "reasoning", "thinking", "think", "enable_thinking"), ()),
    **dict.fromkeys(("audio", "moderation", "web_search_options", "lora_path"), ()),
    "function_call": ("none", "auto"),
    "modalities": (["text"],),
    "response_format": ({"type": "text"},),
    "verbosity": ("medium",),
}


def refuse_unsupported(extra: Mapping[str, Any]) -> None:
    for name, harmless in _HARMLESS.items():
        if extra.get(name) not in (None, *harmless):
            raise ValueError(f"This server does not support `{name}`")


def worded_fault(place: Sequence[int | str], message: str) -> tuple[str, str | None]:
    """Return one of pydantic's errors as a short sentence, and the field that it is about."""
    param = ascii(".".join(map(str, place)))[1:-1][:100] or None
    reason = message.removeprefix("Value error, ")[:300].encode(errors="replace").decode()
    return f"{param}: {reason}." if param else f"{reason}.", param


MAX_MESSAGES = 1000
MAX_CHOICES = 8
MAX_TOOLS = 128

# JSON can spell half of a surrogate pair, which no tokenizer takes.
Text = Annotated[str, AfterValidator(lambda text: text.encode().decode())]
Stop = Annotated[Text, Field(max_length=256)]


class _Body(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False)


class ImageUrl(_Body):
    url: str

    def content(self) -> bytes:
        header, _, payload = self.url.partition(",")
        if not (header.lower().startswith("data:") and header.lower().endswith(";base64")):
            raise HalluscopeError(
                "The server fetches no URLs. Send the image as data:image/png;base64,…"
            )
        try:
            content = base64.b64decode(payload)
        except (binascii.Error, ValueError) as error:
            raise HalluscopeError("The image's data URL is not valid base64.") from error
        if not content:
            raise HalluscopeError("The image's data URL is empty.")
        return content


class TextPart(_Body):
    type: Literal["text"]
    text: Text


class ImagePart(_Body):
    type: Literal["image_url"]
    image_url: ImageUrl


class Function(_Body):
    model_config = ConfigDict(extra="allow")

    name: str = Field(pattern=r"^[\w.-]{1,128}$")
    description: Text = ""
    parameters: dict[str, Any] = Field(default_factory=lambda: {"type": "object", "properties": {}})

    @model_validator(mode="before")
    @classmethod
    def _without_nulls(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        # Fails on half of a surrogate pair, as `Text` does.
        "".join(texts_in(given)).encode()
        return {name: value for name, value in given.items() if value is not None}


class SentTool(_Body):
    type: Literal["function"] = "function"
    function: Function

    def parsed(self) -> dict[str, Any]:
        """Parse the request's tools.

        Templates print a description and parameters, so both are always there.
        """
        return {"type": self.type, "function": dict(self.function)}


class Called(_Body):
    name: Text
    arguments: Text


class SentCall(_Body):
    id: Text | None = None
    function: Called


class SentMessage(_Body):
    role: Literal["system", "developer", "user", "assistant", "tool"]
    content: list[Annotated[TextPart | ImagePart, Field(discriminator="type")]]
    reasoning_content: Text | None = Field(
        None, validation_alias=AliasChoices("reasoning_content", "reasoning")
    )
    tool_calls: list[SentCall] | None = Field(None, max_length=MAX_TOOLS)
    tool_call_id: Text | None = None

    @model_validator(mode="before")
    @classmethod
    def _with_parts(cls, message: Any) -> Any:
        if not isinstance(message, dict):
            return message
        content = message.get("content")
        if content is None and message.get("role") == "assistant":
            content = ""
        parts = [{"type": "text", "text": content}] if isinstance(content, str) else content
        return message | {"content": parts}

    @property
    def images(self) -> list[ImageUrl]:
        return [part.image_url for part in self.content if isinstance(part, ImagePart)]

    def parsed(self) -> Message:
        text = "\n".join(part.text for part in self.content if isinstance(part, TextPart))
        image = self.images[0].content() if self.images else None
        if self.role != "assistant":
            role = "system" if self.role == "developer" else self.role
            return Message(role, text, image, tool_call_id=self.tool_call_id)
        calls = (
            ToolCall(c.function.name, c.function.arguments, c.id) for c in self.tool_calls or ()
        )
        return Message(self.role, text, image, tuple(calls), thinking=self.reasoning_content or "")


class Conversation(_Body):
    messages: list[SentMessage] = Field(min_length=1, max_length=MAX_MESSAGES)
    tools: list[SentTool] | None = Field(None, max_length=MAX_TOOLS)
    tool_choice: Any = None
    chat_template_kwargs: dict[str, Any] | None = Field(None, max_length=32)
    reasoning_effort: Text | None = None

    @field_validator("tool_choice")
    @classmethod
    def _leaves_the_choice(cls, choice: Any) -> Any:
        if choice not in (None, "auto", "none"):
            raise ValueError("This server cannot force a call, so it must be auto or none")
        return choice

    @field_validator("chat_template_kwargs")
    @classmethod
    def _are_plain(cls, variables: dict[str, Any] | None) -> dict[str, Any] | None:
        if not all(isinstance(value, TemplateValue) for value in (variables or {}).values()):
            raise ValueError("Each value must be a text, a number, true, false or null")
        "".join(texts_in(variables)).encode()
        return variables

    def parsed(self, may_end_in_answer: bool = False) -> list[Message]:
        holders = [message.role for message in self.messages for _ in message.images]
        if holders not in ([], ["user"]):
            raise HalluscopeError("A conversation can have one image, in a user's message.")
        roles = [message.role for message in self.messages]
        asked = roles[:-1] if may_end_in_answer and roles[-1] == "assistant" else roles
        if "user" not in asked or asked[-1] not in ("user", "tool"):
            answer = ", or the assistant's answer to it" if may_end_in_answer else ""
            raise HalluscopeError(
                f"The last message must be the user's, or a tool's result after it{answer}."
            )
        return [message.parsed() for message in self.messages]

    def template(self) -> TemplateOptions:
        tools = () if self.tool_choice == "none" else tuple(t.parsed() for t in self.tools or ())
        effort = {"reasoning_effort": self.reasoning_effort} if self.reasoning_effort else {}
        return TemplateOptions(tools, effort | (self.chat_template_kwargs or {}))


class ScoreRequest(Conversation):
    context: list[Text] | None = Field(None, max_length=MAX_MESSAGES)

    @field_validator("context", mode="before")
    @classmethod
    def _as_list(cls, context: Any) -> Any:
        return [context] if isinstance(context, str) else context


class FeedbackRequest(_Body):
    model_config = ConfigDict(extra="forbid")

    id: Text = Field(max_length=100)
    choice: int = Field(0, ge=0, lt=MAX_CHOICES)
    hallucinated: bool = Field(strict=True)


class StreamOptions(_Body):
    include_usage: bool | None = None


class RiskOptions(_Body):
    model_config = ConfigDict(extra="forbid")

    on_risk: OnRisk | None = None


class ChatRequest(Conversation):
    model_config = ConfigDict(extra="allow")

    stream: bool | None = None
    stream_options: StreamOptions | None = None
    n: int | None = Field(None, ge=1, le=MAX_CHOICES)
    max_tokens: int | None = Field(None, ge=1)
    max_completion_tokens: int | None = Field(None, ge=1)
    temperature: float | None = Field(None, ge=0, le=2)
    top_p: float | None = Field(None, ge=0, le=1)
    top_k: int | None = Field(None, ge=-1)
    min_p: float | None = Field(None, ge=0, le=1)
    repetition_penalty: float | None = Field(None, ge=0.01, le=100)
    presence_penalty: float | None = Field(None, ge=-2, le=2)
    frequency_penalty: float | None = Field(None, ge=-2, le=2)
    logit_bias: dict[int, Annotated[float, Field(ge=-100, le=100)]] | None = Field(
        None, max_length=1024
    )
    logprobs: bool | None = None
    top_logprobs: int | None = Field(None, ge=0, le=20)
    parallel_tool_calls: bool | None = None
    seed: int | None = None
    stop: list[Stop] | None = Field(None, max_length=16)
    halluscope: RiskOptions | None = None

    @field_validator("stop", mode="before")
    @classmethod
    def _as_list(cls, stop: Any) -> Any:
        return [stop] if isinstance(stop, str) else stop

    @model_validator(mode="after")
    def _refuse_unsupported(self) -> Self:
        refuse_unsupported(self.model_extra or {})
        if self.top_logprobs and not self.logprobs:
            raise ValueError("`top_logprobs` needs `logprobs` to be true")
        return self

    def jobs(self, trained: GenerationSettings, vocabulary: int) -> list[Job]:
        """Return a job for each choice."""
        job = partial(
            Job,
            self.parsed(),
            self._settings(trained, vocabulary),
            stops=list(filter(None, self.stop or ())),
            on_risk=self.halluscope.on_risk if self.halluscope else None,
            template=self.template(),
            has_own_limit=bool(self.max_completion_tokens or self.max_tokens),
            max_calls=1 if self.parallel_tool_calls is False else None,
            top_logprobs=(self.top_logprobs or 0) if self.logprobs else None,
        )
        choices = range(self.n or 1)
        return [job() if self.seed is None else job(seed=f"{self.seed} {n}") for n in choices]

    def _settings(self, trained: GenerationSettings, vocabulary: int) -> Penalised:
        """Return the request's decoding settings.

        What the request leaves out is as the probe was trained.
        """
        if unknown := [token for token in self.logit_bias or () if not 0 <= token < vocabulary]:
            raise HalluscopeError(f"logit_bias names token {unknown[0]}, which the model lacks.")
        limit = self.max_completion_tokens or self.max_tokens
        asked = {
            "max_new_tokens": limit,
            "until": limit and "end",
            # The narrowest nucleus holds the best token alone.
            "temperature": 0.0 if self.top_p == 0 else self.temperature,
            "top_p": self.top_p or None,
            "top_k": self.top_k and max(self.top_k, 0),
            "min_p": self.min_p,
            "repetition_penalty": self.repetition_penalty,
            "presence_penalty": self.presence_penalty,
            "frequency_penalty": self.frequency_penalty,
            "logit_bias": self.logit_bias,
        }
        given: dict[str, Any] = {name: value for name, value in asked.items() if value is not None}
        return Penalised(**asdict(trained) | given)
