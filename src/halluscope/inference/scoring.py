"""One row being scored: the requests that read it, and the score that their outputs make."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from halluscope.data.record import Example
from halluscope.data.thinking import answer_alone
from halluscope.engine.engine import Engine
from halluscope.engine.request import Output, TapValues
from halluscope.engine.steering import Action
from halluscope.errors import HalluscopeError
from halluscope.evaluation.spans import ScoredSpan
from halluscope.features.offsets import as_given, moved
from halluscope.inference.events import Score
from halluscope.inference.monitor import Monitor
from halluscope.inference.tasks import Task, last_output
from halluscope.models.prompts import unanswered


class Scoring:
    """The caller runs every one of `requests`, and hands their last outputs to `update`."""

    def __init__(self, monitor: Monitor, row: Example, name: str | None = None):
        self._monitor, self._given = monitor, row
        self.row = row if monitor.scorer.reads_answer else unanswered(row)
        self.action: Action = "pass"
        """What a guard would do, once there is a score."""
        self.features: TapValues = {}
        """Those that gave the score's risk, if they are pooled."""
        self.distance = 0.0
        self._plan = monitor.scorer.plan(monitor.encoder, self.row, name)
        self.requests = self._plan.requests
        if not self.requests[0].row.prompt:
            raise HalluscopeError("The prompt is empty.")

    def task(self, engine: Engine) -> Task[Score]:
        """Run the parts of a long row one after another, so that it holds up no other request."""
        for request in self.requests:
            score = self.update((yield from last_output(engine, request)))
        assert score is not None
        return score

    def update(self, output: Output) -> Score | None:
        """Return the score once the last of the requests has ended."""
        monitor, row, scorer, scope = (
            self._monitor,
            self.row,
            self._monitor.scorer,
            self._monitor.scope,
        )
        if not (whole := self._plan.update(output)):
            return None
        spelt = whole.segments.texts(monitor.model, whole.tokens)[1]
        text = as_given(row, spelt) if scorer.reads_answer else answer_alone(self._given).response
        marks, features = scorer.read(replace(row, response=text), self.requests[0].row, whole)
        self.features = {tap: features[tap] for tap in scorer.taps if not tap.is_per_token}
        self.distance = scorer.distance(features)
        warnings = list(scope.of_prompt(row))
        self.action = monitor.policy_for(not warnings).gate.action(marks.risk, self.distance)
        warnings += scope.of_answer(spelt, len(whole.tokens), row.language)
        warnings += scope.of_language(row, spelt)
        warnings += scope.of_parts(self._plan.parts)
        warnings += [*scope.of_author(row), *scope.of_states(self.distance)]
        return Score(
            id=row.id,
            risk=marks.risk,
            flagged=marks.risk > monitor.threshold,
            warnings=tuple(warnings),
            sentences=None if text is None else self._placed(marks.sentences, text),
            spans=None if marks.spans is None else self._placed(marks.spans, text),
        )

    def _placed(self, spans: Sequence[ScoredSpan], text: str | None) -> tuple[ScoredSpan, ...]:
        """Move spans from the answer that was read to the response as it was given."""
        places = np.array([(span.start, span.end) for span in spans], dtype=int)
        places = moved(places, text or "", whole := self._given.response or text or "")
        if given := self._given.given_response:
            places = moved(places, whole, given)
        pairs = zip(spans, places.tolist(), strict=True)
        return tuple(replace(span, start=start, end=end) for span, (start, end) in pairs)
