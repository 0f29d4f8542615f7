"""Where `escalate` gets its answer: a local model, the user's function, or an endpoint."""

from base64 import b64encode
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from io import BytesIO
from pathlib import Path
from typing import Any, Protocol
from urllib.parse import urlsplit

from halluscope.data.images import load_image
from halluscope.data.record import Example, Message
from halluscope.engine.engine import Engine
from halluscope.engine.request import Request
from halluscope.engine.sampling import GenerationSettings
from halluscope.errors import HalluscopeError
from halluscope.live.actions.outside import function_named
from halluscope.live.actions.tasks import Caller, Failure, Task, last_outputs
from halluscope.models.conversations import without_tools
from halluscope.models.loading import ModelSettings, open_model
from halluscope.models.prompts import PromptEncoder, unanswered

# A variable of its own, so that a key meant for OpenAI is never sent to another host.
KEY_VARIABLE = "HALLUSCOPE_ESCALATE_KEY"
NAME = "the stronger model"

Chat = list[dict[str, Any]]
Respond = Callable[[Chat], str]


@dataclass(frozen=True)
class Response:
    text: str
    tokens: int | None = None
    """Read and written, if the model says."""
    is_cut: bool = False


class Stronger(Protocol):
    def respond(
        self, row: Example, encoder: PromptEncoder, settings: GenerationSettings, has_limit: bool
    ) -> Task[Response]:
        """`encoder` is the probe's. `has_limit` says that the user set the token limit."""


def stronger_model(
    given: str | Path | Respond | None, url: str | None, timeout: float, like: ModelSettings
) -> Stronger | None:
    """A local one is placed `like` the probe's own. Its weights are not read yet."""
    if url:
        if not isinstance(given, str):
            raise HalluscopeError("Name the endpoint's model too, with --escalate_to NAME.")
        return Endpoint(url, given, timeout)
    if given is None:
        return None
    if function := given if callable(given) else function_named(str(given)):
        return Function(function, timeout)
    if "://" in str(given):
        raise HalluscopeError(
            "--escalate_to names a model. For an endpoint, give --escalate_url URL and "
            "--escalate_to with the name that the model has there."
        )
    placed = {name: getattr(like, name) for name in ("device", "device_map", "trust_remote_code")}
    return LocalModel(ModelSettings(str(given), **placed))


class LocalModel:
    """It answers as the probe's model would be asked to: same wording, limit and stop."""

    def __init__(self, settings: ModelSettings):
        if settings.files.is_missing_folder:
            raise HalluscopeError(
                f"There is no model folder {settings.name}. Give another with --escalate_to."
            )
        self.model = open_model(settings)
        self._encoder: PromptEncoder | None = None
        self._engine: Engine | None = None

    def start(self) -> Engine:
        """Reads the weights, the first time."""
        self._engine = self._engine or Engine.of(self.model)
        return self._engine

    def respond(
        self, row: Example, encoder: PromptEncoder, settings: GenerationSettings, has_limit: bool
    ) -> Task[Response]:
        own = replace(encoder.format, chat=None, processor={}, thinking=False)
        if not self._encoder or self._encoder.format != own:
            self._encoder = PromptEncoder(self.model, own)
        # Biases on tokens are left out, since they belong to another vocabulary.
        plain = settings.max_new_tokens, settings.temperature, settings.top_p, settings.until
        asked = self._encoder.encode(unanswered(row), settings.max_new_tokens, "The question")
        request = Request(asked, GenerationSettings(*plain))
        (output,) = yield from last_outputs(self.start(), [request])
        _, text = output.segments.texts(self.model, output.tokens)
        tokens = len(asked.prompt) + len(output.tokens)
        return _checked(Response(text, tokens, output.finish_reason == "length"))


class Function:
    def __init__(self, function: Respond, timeout: float):
        self._function, self._call = function, Caller(NAME, timeout)

    def respond(
        self, row: Example, encoder: PromptEncoder, settings: GenerationSettings, has_limit: bool
    ) -> Task[Response]:
        text = yield from self._call(partial(self._function, _chat(row, encoder)))
        return _checked(Response(text))


class Endpoint:
    def __init__(self, url: str, model: str, timeout: float):
        from halluscope.labels.judges.endpoint import openai_client

        if not url.startswith(("http://", "https://")) or not urlsplit(url).netloc:
            raise HalluscopeError("Write --escalate_url as in http://localhost:8000/v1.")
        # A run's config and report show the address.
        if "@" in urlsplit(url).netloc or urlsplit(url).query:
            raise HalluscopeError(
                f"Give --escalate_url without a password or a query. A key goes in {KEY_VARIABLE}."
            )
        self._call, self._model = Caller(NAME, timeout), model
        self._client = openai_client(url, KEY_VARIABLE, timeout)

    def respond(
        self, row: Example, encoder: PromptEncoder, settings: GenerationSettings, has_limit: bool
    ) -> Task[Response]:
        # The probe's own limit is a few dozen tokens, which a model that thinks would use up.
        options = {"temperature": settings.temperature}
        options |= {"max_tokens": settings.max_new_tokens} if has_limit else {}
        complete = partial(self._complete, _chat(row, encoder), options)
        return _checked((yield from self._call(complete)))

    def _complete(self, messages: Any, options: dict[str, Any]) -> Response:
        """Only a status is ever shown, since an error's text can quote the key."""
        import openai

        create = partial(self._client.chat.completions.create, model=self._model, messages=messages)
        try:
            try:
                completion = create(**options)
            except openai.BadRequestError:
                # Reasoning models refuse a temperature, and know the limit by another name.
                limit = options.get("max_tokens", openai.omit)
                completion = create(max_completion_tokens=limit)
            choice, usage = completion.choices[0], completion.usage
            tokens = int(usage.total_tokens) if usage else None
            return Response(choice.message.content or "", tokens, choice.finish_reason == "length")
        except openai.APIStatusError as error:
            hint = f" (its key goes in {KEY_VARIABLE})" if error.status_code in (401, 403) else ""
            raise Failure(f"the endpoint answered HTTP {error.status_code}{hint}") from None
        except openai.APITimeoutError:
            raise Failure("the endpoint timed out") from None
        except openai.APIConnectionError:
            raise Failure("the endpoint could not be reached") from None
        except (AttributeError, LookupError, TypeError, ValueError):
            raise Failure("the endpoint's reply is not a chat completion") from None


def _checked(response: Response) -> Response:
    if not (isinstance(response.text, str) and response.text.strip()):
        raise Failure(f"{NAME} gave no text")
    # JSON can spell half of a character, which no tokenizer or file takes.
    return replace(response, text=response.text.strip().encode(errors="replace").decode())


def _chat(row: Example, encoder: PromptEncoder) -> Chat:
    """OpenAI's messages, worded as the probe's model has them and with any passages."""
    turns = without_tools(encoder.worded(row))
    return [{"role": turn.role, "content": _content(turn)} for turn in turns]


def _content(turn: Message) -> str | list[dict[str, Any]]:
    if not turn.image:
        return turn.text
    load_image(turn.image).save(image := BytesIO(), "PNG")
    url = f"data:image/png;base64,{b64encode(image.getvalue()).decode()}"
    return [{"type": "image_url", "image_url": {"url": url}}, {"type": "text", "text": turn.text}]
