"""One live answer: the request that asks for it, and the events that its outputs make."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import Any

from halluscope.data.record import Example
from halluscope.engine.engine import Engine
from halluscope.engine.request import Output, TapValues
from halluscope.engine.sampling import GenerationSettings
from halluscope.engine.steering import NEVER
from halluscope.errors import HalluscopeError
from halluscope.evaluation.spans import ScoredSpan
from halluscope.guard.policy import WITHHELD
from halluscope.inference.events import Action, Event, Forecast, Reply, RiskWarning, Sentence, Token
from halluscope.inference.monitor import Monitor
from halluscope.inference.tasks import Task, follow
from halluscope.inference.transcript import Transcript
from halluscope.models.prompts import Encoded, unanswered


class Answer:
    """`task` runs it on an engine. Under another program's loop, that calls `update` instead."""

    def __init__(
        self,
        monitor: Monitor,
        row: Example,
        settings: GenerationSettings,
        number: int = 0,
        stops: Sequence[str] = (),
        asked: Encoded | None = None,
        **options: Any,
    ):
        """`asked` is the row's prompt, if it is encoded already. `options` are a `Request`'s."""
        scorer, self._language = monitor.scorer, row.language or "en"
        asked = asked or monitor.encoder.encode(unanswered(row), settings.max_new_tokens)
        if not asked.prompt:
            raise HalluscopeError("The prompt is empty.")
        self._of_prompt = tuple(monitor.scope.of_prompt(row))
        self._of_sampling = tuple(monitor.scope.of_sampling(settings))
        self._gate = monitor.policy_for(not self._of_prompt).gate
        if not (scorer.reads_answer or options.get("steering")):
            options["gate"] = self._gate
        self._follower = scorer.follower(monitor.encoder, row, asked, settings, **options)
        self.request = self._follower.request
        decode = monitor.model.decode
        self.transcript = Transcript(
            number, decode, self._follower.sentence_risk, self._language, stops
        )
        self.reply: Reply | None = None
        self.risk: float | None = None
        """Of the answer so far."""
        self.features: TapValues = {}
        """Those that gave the reply its risk."""
        self.distance = 0.0
        """From the probe's training rows, once there is a reply."""
        self._monitor, self._row = monitor, row
        self._seen = 0  # tokens of the response
        self._has_forecast = False
        # A risk that may yet rise leaves no text safe to show until the answer is complete.
        may_refuse = self._gate.refuse_above < NEVER and monitor.on_risk != "stop"
        self.holds_back = scorer.reads_answer and may_refuse

    def task(
        self, engine: Engine, update: Callable[[Output], Iterable[Any]] | None = None
    ) -> Task[Output]:
        """Run the request until there is a reply. An `update` of the caller's must call ours."""
        return follow(engine, self.request, update or self.update, lambda: self.reply)

    def update(self, output: Output) -> list[Event]:
        if self.reply:
            return []
        output = self._follower.update(output)
        monitor, transcript, risk = self._monitor, self.transcript, output.risk
        assert risk is not None
        self.risk = risk
        events: list[Event] = []
        is_flagged = risk > monitor.threshold
        if not (monitor.scorer.reads_answer or self._has_forecast):
            self._has_forecast = True
            events.append(Forecast(row=transcript.row, risk=risk, flagged=is_flagged))
        pieces = self._transcribe(output, risk)
        # Acting only on a risk that is shown also keeps a stop from tearing a character.
        stops_here = bool(pieces) and is_flagged and monitor.on_risk == "stop"
        if output.finish_reason or stops_here or transcript.stops.is_reached:
            pieces += transcript.close()
            self.reply = self._reply(stops_here)
            if self.holds_back:
                pieces = [] if self.reply.action == "refuse" else transcript.events
            return [*events, *pieces, self.reply]
        return events if self.holds_back else [*events, *pieces]

    def whole(self, output: Output) -> Reply:
        """Make the reply from the last output alone, without the risks of its tokens."""
        self._transcribe(self._follower.update(output), 0.0)
        self.transcript.close()
        return replace(self._reply(is_stopped=False), tokens=())

    def _transcribe(self, output: Output, risk: float) -> list[Token | Sentence]:
        if output.segments.is_thinking:
            return []
        new = output.tokens[max(self._seen, output.segments.answer_start) :]
        self._seen = len(output.tokens)
        return [piece for token in new for piece in self.transcript.add(token, risk)]

    def _action(self, risk: float, distance: float) -> Action:
        monitor, action = self._monitor, self._gate.action(risk, distance)
        if self.request.gate is None:
            return "refuse" if self.holds_back and action == "refuse" else "pass"
        is_stopped = monitor.on_risk == "stop" and action != monitor.policy.gate.action(risk)
        return "stop" if is_stopped else action

    def _reply(self, is_stopped: bool) -> Reply:
        output = self._follower.finished()
        assert output.risk is not None
        self.risk = risk = output.risk
        self.features = output.features
        self.distance = distance = self._monitor.scorer.distance(output.features)
        action: Action = "stop" if is_stopped else self._action(risk, distance)
        transcript, refused = self.transcript, action == "refuse"
        events = [] if refused else transcript.events
        pieces = tuple(event for event in events if isinstance(event, Token))
        thinking, text = output.segments.texts(self._monitor.model, output.tokens)
        if transcript.stops.is_reached:
            text = "".join(piece.text for piece in pieces)
        return Reply(
            row=transcript.row,
            response=WITHHELD if refused else text,
            risk=risk,
            flagged=risk > self._monitor.threshold,
            action=action,
            tokens=pieces,
            sentences=tuple(event for event in events if isinstance(event, Sentence)),
            token_ids=() if refused else output.tokens,
            thinking="" if refused else thinking or "",
            warnings=self._warnings(output, text, distance),
            cut_off=output.finish_reason == "length"
            and not (refused or transcript.stops.is_reached),
            spans=self._spans(output, 0 if refused else len(text)),
        )

    def _spans(self, output: Output, shown: int) -> tuple[ScoredSpan, ...] | None:
        """Return the spans within the shown characters, which a stop string may have cut."""
        if (spans := self._follower.spans(output)) is None:
            return None
        return tuple(replace(s, end=min(s.end, shown)) for s in spans if s.start < shown)

    def _warnings(self, output: Output, text: str, distance: float) -> tuple[RiskWarning, ...]:
        scope = self._monitor.scope
        return (
            *self._of_prompt,
            # Where the gate refused, nothing was decoded.
            *(() if output.finish_reason == "refused" else self._of_sampling),
            *scope.of_answer(text, len(output.tokens), self._language),
            *scope.of_language(self._row, text),
            *scope.of_states(distance),
        )
