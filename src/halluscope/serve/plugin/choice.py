"""One of vLLM's answers as a live `Answer`, whose events become our field."""

import json
import logging
import re
from dataclasses import replace
from functools import cache
from typing import Any

from vllm.v1.engine import FinishReason

from halluscope.data.record import Example, Message
from halluscope.data.shapes.messages import to_turns
from halluscope.engine.request import Output
from halluscope.engine.sampling import Penalised
from halluscope.errors import HalluscopeError
from halluscope.inference.answer import Answer
from halluscope.inference.events import Reply, Token
from halluscope.inference.given_prompts import BLANK, blanks_in, frame_of
from halluscope.inference.monitor import Monitor
from halluscope.models.prompts import Encoded, PromptEncoder
from halluscope.serve.responses import Json, pieces, summary

logger = logging.getLogger(__name__)


class Choice:
    def __init__(self, monitor: Monitor, body: Json, request: Any):
        """`body` is what the client sent, and `request` what vLLM has made of it."""
        _check(body, request)
        asked, prompt = request.sampling_params, tuple(request.prompt_token_ids)
        thinking = monitor.encoder.thinking_after(prompt) or "allowed"
        encoded = Encoded(request.request_id, prompt, thinking=thinking)
        row, stops = _row(body["messages"]), asked.stop or ()
        if not _is_in_format(monitor.encoder, row, prompt):
            monitor = monitor.with_other_template()
        if monitor.encoder.system_turns and all(turn.role != "system" for turn in row.messages):
            # Our own server would add the probe's system prompt, and vLLM has not.
            row = replace(row, messages=(Message("system", ""), *row.messages))
        self._answer = Answer(monitor, row, _settings(asked), stops=stops, asked=encoded)
        self.request = self._answer.request
        self._monitor = monitor
        self._last: Output | None = None
        self._unsent: list[Token] = []
        self._held: list[Json] = []

    def receive(self, output: Output, theirs: Any) -> None:
        """Take our output of a step, and mend vLLM's to match."""
        try:
            if output.error:
                raise output.error
            self._update(output)
        except Exception:
            # vLLM would end every client's answer if this were raised.
            logger.exception("An answer's risk could not be read.")
            theirs.finish_reason = FinishReason.ERROR
            return
        if output.finish_reason == "length" and self._monitor.scorer.reads_answer:
            # The client did not ask for this token.
            theirs.new_token_ids, theirs.stop_reason = [], None
            theirs.finish_reason = FinishReason.LENGTH

    def complete(self, choice: Json) -> None:
        """Add the field to a choice of a whole response."""
        if reply := self._reply(choice, "message"):
            field = summary(reply, self._monitor.threshold) | {"tokens": pieces(reply.tokens)}
        choice["halluscope"] = field if reply else None

    def stream(self, chunk: Json) -> list[Json]:
        """Return the chunks that can be sent now that this one has come."""
        (choice,) = chunk["choices"]
        reply = self._reply(choice, "delta") if choice.get("finish_reason") else None
        # A token's risk is known a step after its text, so the text waits for the next chunk.
        ready, self._held = [*self._held, chunk], []
        if self._answer.holds_back and not choice.get("finish_reason"):
            self._held = ready
            return []
        if self._answer.holds_back and (not reply or reply.action == "refuse"):
            ready = [chunk] if reply else []
        if self._monitor.scorer.reads_answer and not choice.get("finish_reason"):
            self._held = [ready.pop()]
        for sent in ready:
            sent["halluscope"], self._unsent = {"tokens": pieces(self._unsent)} | self._risk(), []
        if reply:
            chunk["halluscope"] |= summary(reply, self._monitor.threshold)
        return ready

    def _update(self, output: Output) -> None:
        self._last = output
        self._unsent += [event for event in self._answer.update(output) if isinstance(event, Token)]

    def _risk(self) -> Json:
        last, risk = self._last, self._answer.risk
        if not last or risk is None or (self._monitor.scorer.reads_answer and not last.tokens):
            return {}
        return {"risk": risk, "flagged": risk > self._monitor.threshold}

    def _reply(self, choice: Json, part: str) -> Reply | None:
        """Return the reply once vLLM has ended the answer.

        None if it was aborted before its first token.
        """
        if self._last and not self._answer.reply:
            # A stop string or the end of the context has come before the last token's pass.
            self._update(replace(self._last, finish_reason="stop"))
        if (reply := self._answer.reply) and reply.action == "refuse":
            choice[part] = {"role": "assistant", "content": reply.response}
            choice |= {"finish_reason": "stop", "logprobs": None, "token_ids": None}
        return reply


def _check(body: Json, request: Any) -> None:
    for name, is_used in {
        "images, audio or embeddings": request.mm_features or request.prompt_embeds is not None,
        "a LoRA adapter": request.lora_request,
        "beam search": body.get("use_beam_search"),
        "the `halluscope` options": body.get("halluscope"),
    }.items():
        if is_used:
            raise HalluscopeError(f"This server gives risks, and cannot with {name}.")


def warn_of_defaults(encoder: PromptEncoder, variables: dict[str, Any]) -> None:
    """Warn if vLLM's default template `variables` give another prompt than the probe's."""
    if not encoder.chat:
        return
    row, thinks = Example(id="", question=BLANK), encoder.format.thinking
    prompt = encoder.tokenizer.apply_chat_template(
        [{"role": "user", "content": BLANK}],
        add_generation_prompt=True,
        return_dict=False,
        **variables,
    )
    if blanks_in(encoder, prompt, frame_of(_as_sent(encoder), row)) is None:
        logger.warning(
            "This probe was trained with thinking %s, and vLLM's default prompt differs. Add "
            "--default-chat-template-kwargs '%s', or its risks are unreliable.",
            *("on" if thinks else "off", json.dumps({"enable_thinking": thinks})),
        )


def _row(messages: Any) -> Example:
    """Make a row, for the warnings alone."""
    try:
        turns = [Message(turn.role, turn.text) for turn in to_turns(messages)]
    except HalluscopeError as error:
        raise HalluscopeError(f"The request {error}") from None
    question = next((turn.text for turn in reversed(turns) if turn.role == "user"), "")
    return Example(id="", question=question, messages=tuple(turns))


def _is_in_format(encoder: PromptEncoder, row: Example, prompt: tuple[int, ...]) -> bool:
    """Whether the row has the probe's wording, and vLLM's whole prompt is the one we would make."""
    wording = re.split(r"\{question\}|\{context\}", encoder.format.template or "")
    if not all(part.strip() in row.question for part in wording):
        return False
    try:
        return blanks_in(encoder, prompt, frame_of(_as_sent(encoder), row)) is not None
    except HalluscopeError:
        return False


@cache
def _as_sent(encoder: PromptEncoder) -> PromptEncoder:
    """Return an encoder that adds neither the probe's wording nor its system prompt."""
    return PromptEncoder(encoder.model, replace(encoder.format, template="{question}", system=None))


def _settings(asked: Any) -> Penalised:
    return Penalised(
        max_new_tokens=asked.max_tokens,
        temperature=asked.temperature,
        top_p=asked.top_p,
        until="end",
        presence_penalty=asked.presence_penalty,
        frequency_penalty=asked.frequency_penalty,
        logit_bias=asked.logit_bias or {},
        repetition_penalty=asked.repetition_penalty,
        top_k=max(asked.top_k, 0),
        min_p=asked.min_p,
    )
