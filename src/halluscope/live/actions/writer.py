"""One question's use of the probe's own model: answers that nobody has seen yet, and their cost."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from halluscope.data.record import Example
from halluscope.engine.engine import Engine
from halluscope.engine.request import Features, Output, Request
from halluscope.engine.sampling import GenerationSettings
from halluscope.engine.steering import Gate, Steering
from halluscope.live.actions.tasks import Task, last_outputs, running
from halluscope.live.answer import Answer
from halluscope.live.events import Cost, Reply, Score, Sentence, Token
from halluscope.live.monitor import Monitor
from halluscope.live.scoring import Scoring
from halluscope.models.prompts import Encoded, unanswered


@dataclass(frozen=True)
class Draft:
    """An answer that a later action may still replace."""

    row: Example
    risk: float
    reply: Reply | None = None
    """None if the answer was not written here."""
    events: Sequence[Token | Sentence] = ()
    features: Features = field(default_factory=dict)
    distance: float = 0.0
    candidates: Sequence["Draft"] = ()
    """All that a retry chose it from."""


class Writer:
    def __init__(
        self,
        monitor: Monitor,
        engine: Engine,
        settings: GenerationSettings,
        number: int = 0,
        stops: Sequence[str] = (),
        in_batch: bool = False,
        seed: int = 0,
    ):
        """`in_batch` says that the caller waits for many questions, and not for this one alone."""
        # A draft is neither steered nor refused, since the policy has its say afterwards.
        self.monitor = replace(monitor, gate=Gate(), on_risk="flag")
        self.engine, self.settings, self.number, self.stops = engine, settings, number, stops
        self.in_batch, self.seed = in_batch, seed
        self._cost = Cost()
        self._prefixes: set[tuple[int, ...]] = set()

    def answer(
        self,
        row: Example,
        settings: GenerationSettings | None = None,
        asked: Encoded | None = None,
        steering: Steering | None = None,
    ) -> Answer:
        settings = settings or self.settings
        answer = Answer(self.monitor, row, settings, self.number, self.stops, asked, seed=self.seed)
        if steering:
            answer.request = replace(answer.request, gate=None, steering=steering)
        return answer

    def encode(self, row: Example, is_shared: bool = False) -> Encoded:
        """With `is_shared`, the prompt is computed once for all the requests that have it."""
        asked = self.monitor.encoder.encode(unanswered(row), self.settings.max_new_tokens)
        return replace(asked, shared=len(asked.prompt)) if is_shared and not asked.image else asked

    def write(self, row: Example, answers: Sequence[Answer]) -> Task[list[Draft]]:
        by_id = {answer.request.id: answer for answer in answers}
        drafts: dict[int, Draft] = {}
        with running(self.engine, [answer.request for answer in answers]) as next_output:
            while len(drafts) < len(answers):
                output = yield from next_output()
                (answer := by_id[output.id]).update(output)
                if answer.reply and output.id not in drafts:
                    self.engine.abort(output.id)
                    drafts[output.id] = self.draft(row, answer, output)
        return [drafts[request_id] for request_id in by_id]

    def draft(self, row: Example, answer: Answer, last: Output) -> Draft:
        """Of an answer that has ended or been given up, which is counted as spent."""
        self._count(answer.request, last)
        if not (reply := answer.reply):
            assert last.risk is not None
            return Draft(unanswered(row), last.risk, features=last.features)
        is_cut = last.finish_reason == "length" and not answer.transcript.stops.is_reached
        row = replace(
            row,
            response=reply.response,
            thinking=reply.thinking or None,
            token_ids=last.tokens,
            finish_reason="length" if is_cut else "stop",
        )
        events = answer.transcript.events
        return Draft(row, reply.risk, reply, events, last.features, answer.distance)

    def run(self, requests: Sequence[Request]) -> Task[list[Output]]:
        outputs = yield from last_outputs(self.engine, requests)
        for request, output in zip(requests, outputs, strict=True):
            self._count(request, output)
        return outputs

    def score(self, rows: Sequence[Example]) -> Task[list[tuple[Score, Scoring]]]:
        scorings = [Scoring(self.monitor, row, "The answer") for row in rows]
        outputs = iter((yield from self.run([r for own in scorings for r in own.requests])))
        found = ((own.update(next(outputs)), own) for own in scorings for _ in own.requests)
        return [(score, scoring) for score, scoring in found if score]

    def scored_draft(
        self, row: Example, score: Score, scoring: Scoring, events: Sequence[Token | Sentence]
    ) -> Draft:
        """Of an answer whose risk was read after it was written."""
        reply = Reply(
            row=self.number,
            response=row.response or "",
            risk=score.risk,
            flagged=score.flagged,
            action="pass",
            tokens=tuple(event for event in events if isinstance(event, Token)),
            sentences=tuple(event for event in events if isinstance(event, Sentence)),
            token_ids=row.token_ids or (),
            thinking=row.thinking or "",
            warnings=score.warnings,
            spans=score.spans,
        )
        return Draft(row, score.risk, reply, events, scoring.features, scoring.distance)

    def spend(self, cost: Cost) -> None:
        self._cost += cost

    def take_cost(self) -> Cost:
        """All that was spent since the last call."""
        cost, self._cost, self._prefixes = self._cost, Cost(), set()
        return cost

    def _count(self, request: Request, last: Output) -> None:
        prompt, shared = request.row.prompt, request.row.shared
        cached = shared if prompt[:shared] in self._prefixes else 0
        self._prefixes.add(prompt[:shared])
        self.spend(Cost(tokens=len(prompt) - cached + len(last.tokens)))
