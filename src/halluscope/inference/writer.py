"""One question's use of the probe's own model: answers that nobody has seen yet, and their cost."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise

from halluscope.data.record import Example
from halluscope.engine.engine import Engine
from halluscope.engine.request import Output, Request, TapValues
from halluscope.engine.sampling import GenerationSettings
from halluscope.engine.steering import Steering
from halluscope.guard.policy import Policy
from halluscope.inference.answer import Answer
from halluscope.inference.events import Cost, Reply, Score, Sentence, Token
from halluscope.inference.monitor import Monitor
from halluscope.inference.scoring import Scoring
from halluscope.inference.tasks import Task, gather
from halluscope.models.prompts import Encoded, unanswered


@dataclass(frozen=True)
class Draft:
    """An answer that a later action may still replace."""

    row: Example
    risk: float
    reply: Reply | None = None
    """None if the answer was not written here."""
    features: TapValues = field(default_factory=dict)
    distance: float = 0.0
    events: Sequence[Token | Sentence] = ()
    candidates: Sequence["Draft"] = ()
    """All that a retry chose it from."""

    @property
    def sentence_risk(self) -> float:
        return max((e.risk for e in self.events if isinstance(e, Sentence)), default=0.0)


@dataclass
class Writer:
    monitor: Monitor
    engine: Engine
    settings: GenerationSettings
    number: int = 0
    """The question's place in its batch."""
    stops: Sequence[str] = ()
    in_batch: bool = False
    """Whether the caller waits for many questions, and not for this one alone."""
    seed: int = 0

    def __post_init__(self) -> None:
        self._cost = Cost()
        self._prefixes: set[tuple[int, ...]] = set()

    def answer(
        self,
        row: Example,
        settings: GenerationSettings | None = None,
        asked: Encoded | None = None,
        steering: Steering | None = None,
    ) -> Answer:
        """Ask for a draft. It is neither refused nor gated, since the policy decides afterwards."""
        monitor = replace(self.monitor, policy=Policy(), on_risk="flag")
        arguments = settings or self.settings, self.number, self.stops, asked
        return Answer(monitor, row, *arguments, seed=self.seed, steering=steering)

    def write(self, row: Example, answers: Sequence[Answer]) -> Task[list[Draft]]:
        outputs = yield from gather([answer.task(self.engine) for answer in answers])
        return [self.draft(row, *pair) for pair in zip(answers, outputs, strict=True)]

    def draft(self, row: Example, answer: Answer, last: Output) -> Draft:
        """Make the draft of an answer that has ended or been given up, and count its cost."""
        self._count(answer.request, len(last.tokens))
        if not (reply := answer.reply):
            assert answer.risk is not None
            return Draft(unanswered(row), answer.risk, features=last.features)
        thinking, text = last.segments.texts(self.monitor.model, last.tokens)
        is_stopped = answer.transcript.stops.is_reached
        row = replace(
            row,
            response=reply.response if is_stopped and reply.action != "refuse" else text,
            thinking=thinking or None,
            token_ids=last.tokens,
            finish_reason="length" if last.finish_reason == "length" and not is_stopped else "stop",
        )
        return Draft(
            row, reply.risk, reply, answer.features, answer.distance, answer.transcript.events
        )

    def score(self, row: Example) -> Task[tuple[Score, Scoring]]:
        scoring = Scoring(self.monitor, row, "The answer")
        score = yield from scoring.task(self.engine)
        for request in scoring.requests:
            self._count(request, len(request.row.answer or ()))
        return score, scoring

    def read(self, row: Example) -> Task[Draft]:
        """Make a draft of an answer that was not written here, by reading its text."""
        score, scoring = yield from self.score(replace(row, token_ids=None))
        text, spans = row.response or "", score.sentences or ()
        # Each sentence is one piece, with the space before it.
        cuts = pairwise([0, *(span.end for span in spans[:-1]), len(text)])
        tokens = tuple(
            Token(row=self.number, text=text[start:end], risk=span.risk)
            for span, (start, end) in zip(spans, cuts, strict=False)
        )
        sentences = tuple(
            Sentence(row=self.number, text=text[span.start : span.end], risk=span.risk)
            for span in spans
        )
        reply = Reply(
            row=self.number,
            response=text,
            risk=score.risk,
            flagged=score.flagged,
            action="pass",
            tokens=tokens,
            sentences=sentences,
            token_ids=row.token_ids or (),
            thinking=row.thinking or "",
            warnings=score.warnings,
            spans=score.spans,
            cut_off=row.finish_reason == "length",
        )
        events = [event for pair in zip(tokens, sentences, strict=True) for event in pair]
        return Draft(row, score.risk, reply, scoring.features, scoring.distance, events)

    def spend(self, cost: Cost) -> None:
        self._cost += cost

    def take_cost(self) -> Cost:
        """Return all that was spent since the last call."""
        cost, self._cost, self._prefixes = self._cost, Cost(), set()
        return cost

    def _count(self, request: Request, answer_tokens: int) -> None:
        prompt, shared = request.row.prompt, request.row.shared
        cached = shared if prompt[:shared] in self._prefixes else 0
        self._prefixes.add(prompt[:shared])
        self.spend(Cost(tokens=len(prompt) - cached + answer_tokens))
