"""An answer as a chat client gets it: thinking, text, tool calls and log-probabilities."""

from collections.abc import Sequence
from functools import partial

from halluscope.data.record import ToolCall
from halluscope.data.thinking import CLOSERS, thinking_start
from halluscope.engine.request import Output
from halluscope.inference.answer import Answer
from halluscope.inference.events import Forecast, Reply, Token
from halluscope.inference.transcript import StopStrings
from halluscope.models.pieces import PieceDecoder, token_bytes
from halluscope.models.prompts import PromptEncoder
from halluscope.models.tool_calls import CallReader
from halluscope.serve.jobs import Delta, Job, Logprob


class Delivery:
    """Turns outputs into deltas, until its answer has a reply."""

    def __init__(self, answer: Answer, encoder: PromptEncoder, job: Job):
        self.answer = answer
        self.content = ""
        """The text that has been sent."""
        self.calls: list[ToolCall] = []
        self.logprobs: list[Logprob] = []
        self._encoder, self._model, self._stops = encoder, encoder.model, job.stops
        self._wants_logprobs = job.top_logprobs is not None
        tokenizer = self._model.tokenizer
        self._reader = CallReader(tokenizer, encoder.tools) if encoder.tools else None
        self._decode = partial(tokenizer.decode, clean_up_tokenization_spaces=False)
        self._thoughts = _Thoughts(answer, PieceDecoder(self._decode))
        # What may belong to a call waits here, as pieces and as text with its special tokens.
        self._held: list[Token] = []
        self._held_text, self._decoder, self._seen = "", PieceDecoder(self._decode), 0

    def update(self, output: Output) -> list[Forecast | Delta]:
        events, reply = self.answer.update(output), self.answer.reply
        updates: list[Forecast | Delta] = [e for e in events if isinstance(e, Forecast)]
        if (reply and reply.action == "refuse") or (self.answer.holds_back and not reply):
            return updates
        if thinking := self._thinking(output, reply):
            updates.append(Delta(reasoning=thinking))
        self._held += (event for event in events if isinstance(event, Token))
        if not reply and (self._may_be_call(output) or not self._held):
            return updates
        text = "".join(token.text for token in self._held)
        if output.segments.answer_start and not self.content:
            text = text.lstrip()
        if reply and self._reader:
            text = self._without_calls(self._reader, output, text)
        self.content += text
        tokens, self._held, self._held_text = tuple(self._held), [], ""
        logprobs = self._new_logprobs(output)
        if text or tokens or logprobs:
            updates.append(Delta(content=text, tokens=tokens, logprobs=logprobs))
        return updates

    def _thinking(self, output: Output, reply: Reply | None) -> str:
        if output.segments.is_thinking and not reply:
            return self._thoughts.push(output.tokens)
        if self._thoughts.is_closed or not (reply or output.segments.answer_start):
            return ""
        return self._thoughts.close(output.segments.texts(self._model, output.tokens)[0] or "")

    def _may_be_call(self, output: Output) -> bool:
        if not self._reader or output.segments.is_thinking:
            return False
        new = output.tokens[max(self._seen, output.segments.answer_start) :]
        self._held_text += "".join(map(self._decoder.push, new))
        self._seen = len(output.tokens)
        return self._reader.may_open(self._held_text, is_start=not self.content.strip())

    def _without_calls(self, reader: CallReader, output: Output, held: str) -> str:
        written = self._decode(list(output.tokens[output.segments.answer_start :]))
        if self.answer.transcript.stops.is_reached:
            written = StopStrings(self._stops).push(written)
        content, self.calls = reader.read(written)
        if not self.calls:
            return held
        content = self._encoder.text.without_control_text(content).strip()
        return content[len(self.content.lstrip()) :]

    def _new_logprobs(self, output: Output) -> tuple[Logprob, ...]:
        """Return the log-probabilities of the answer's new tokens, but never of a stop string."""
        stops, start = self.answer.transcript.stops, output.segments.answer_start
        is_due = self.answer.reply or not stops.held
        if not (self._wants_logprobs and is_due) or output.segments.is_thinking:
            return ()
        known, spelt = len(self.logprobs), partial(token_bytes, self._model.tokenizer)
        for place in range(start + known, len(output.tokens)):
            likeliest = output.top_logprobs[place].items() if output.top_logprobs else ()
            others = tuple(Logprob(spelt(token), value) for token, value in likeliest)
            own = spelt(output.tokens[place])
            self.logprobs.append(Logprob(own, output.logprobs[place], others))
        if stops.is_reached and (reply := self.answer.reply):
            excess = sum(len(logprob.token) for logprob in self.logprobs) - len(
                reply.response.encode()
            )
            while len(self.logprobs) > known and len(self.logprobs[-1].token) <= excess:
                excess -= len(self.logprobs.pop().token)
        return tuple(self.logprobs[known:])


class _Thoughts:
    """Thinking as it is written, without its markers and the space around it."""

    def __init__(self, answer: Answer, decoder: PieceDecoder):
        self.is_closed = False
        self._is_opened = answer.request.row.thinking == "opened"
        self._decoder, self._closers = decoder, StopStrings(CLOSERS)
        self._has_begun = False
        self._unsent = self._sent = ""
        self._seen = 0

    def push(self, tokens: Sequence[int]) -> str:
        piece, self._seen = "".join(map(self._decoder.push, tokens[self._seen :])), len(tokens)
        if not self._has_begun:
            self._unsent += piece
            if (start := thinking_start(self._unsent, self._is_opened)) is None:
                return ""
            piece, self._unsent, self._has_begun = self._unsent[start:], "", True
        text = self._unsent + self._closers.push(piece)
        text = text if self._sent else text.lstrip()
        piece = text.rstrip()
        self._unsent, self._sent = text[len(piece) :], self._sent + piece
        return piece

    def close(self, whole: str) -> str:
        self.is_closed = True
        return whole[len(self._sent) :]
