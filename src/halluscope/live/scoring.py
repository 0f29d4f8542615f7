"""One row being scored: the requests that read it, and the score that their outputs make."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np

from halluscope.data.record import Example
from halluscope.data.sentences import sentence_ends
from halluscope.data.thinking import answer_alone
from halluscope.engine.request import Features, Output, Request
from halluscope.engine.segments import segments_of
from halluscope.engine.steering import Action
from halluscope.engine.taps import Tap
from halluscope.errors import HalluscopeError
from halluscope.features.offsets import as_given, moved, pieces_of, token_offsets
from halluscope.features.reading import Reading
from halluscope.live.events import Score, ScoredSpan
from halluscope.live.head import LiveHead
from halluscope.live.marks import scored_sentences
from halluscope.live.monitor import Monitor
from halluscope.live.token_head import TokenHead
from halluscope.models.prompts import unanswered

# Each sentence of a pooled feature has sums of its own, so more than these are read in runs.
MAX_SENTENCES = 64


class Scoring:
    """The caller runs every one of `requests`, and hands their last outputs to `update`."""

    def __init__(self, monitor: Monitor, row: Example, name: str | None = None):
        self._monitor, self._given = monitor, row
        self.row = row if monitor.head.reads_answer else unanswered(row)
        self.action: Action = "pass"
        """What a guard would do, once there is a score."""
        self.features: Features = {}
        """Those that gave the score's risk, if they are pooled."""
        self.distance = 0.0
        self._reading: Reading | None = None
        if isinstance(monitor.head, TokenHead):
            self._reading = Reading(monitor.encoder, row, monitor.head.taps, name=name)
        self.requests = self._reading.requests if self._reading else [self._pooling(name)]
        if not self.requests[0].row.prompt:
            raise HalluscopeError("The prompt is empty.")

    def update(self, output: Output) -> Score | None:
        """The score, once the last of the requests has ended."""
        monitor, row, head, scope = self._monitor, self.row, self._monitor.head, self._monitor.scope
        if not (whole := self._reading.update(output) if self._reading else output):
            return None
        spelt = whole.segments.texts(monitor.model, whole.tokens)[1]
        text = as_given(row, spelt) if head.reads_answer else answer_alone(self._given).response
        answered, spans = replace(row, response=text), None
        if isinstance(head, TokenHead):
            marks = head.marks(answered, whole.token_features)
            risk, sentences, spans = marks.risk, marks.sentences, self._placed(marks.spans, text)
            distance = head.distance(whole.token_features)
        else:
            assert whole.risk is not None
            self.features = {tap: whole.features[tap] for tap in head.taps}
            risk, distance = whole.risk, head.distance(self.features)
            sentences = self._pooled_sentences(head, answered, whole)
        warnings, self.distance = list(scope.of_prompt(row)), distance
        self.action = monitor.gate_for(not warnings).action(risk, distance)
        warnings += scope.of_answer(spelt, len(whole.tokens), row.language)
        warnings += scope.of_parts(self._reading.parts if self._reading else 1)
        warnings += [*scope.of_author(row), *scope.of_states(distance)]
        return Score(
            id=row.id,
            risk=risk,
            flagged=risk > monitor.threshold,
            warnings=tuple(warnings),
            sentences=None if text is None else self._placed(sentences, text),
            spans=spans,
        )

    def _pooling(self, name: str | None) -> Request:
        """For the whole answer and, in the same pass, for each of its sentences."""
        head, model = self._monitor.head, self._monitor.model
        assert isinstance(head, LiveHead)
        encoded = self._monitor.encoder.encode(self.row, name=name)
        segments = segments_of(model, encoded, tokens := encoded.answer or ())
        first, text = segments.answer_start, as_given(self.row, segments.texts(model, tokens)[1])
        ends = _run_ends(sentence_ends(text, self.row.language or "en"))
        if len(ends) < 2:
            return Request(encoded, None, head.taps, head)
        offsets = token_offsets(pieces_of(model.decode, tokens[first:]), text)
        starts = [end - len(text[start:end].lstrip()) for start, end in pairwise([0, *ends])]
        firsts = np.searchsorted(offsets[:, 1], starts, side="right") + first
        lasts = np.searchsorted(offsets[:, 0], ends) + first
        taps = [_within(tap, place) for place in (None, *range(len(ends))) for tap in head.taps]
        places = tuple(zip(firsts.tolist(), lasts.tolist(), strict=True))
        return Request(encoded, None, tuple(dict.fromkeys(taps)), head, sentences=places)

    def _pooled_sentences(
        self, head: LiveHead, row: Example, output: Output
    ) -> tuple[ScoredSpan, ...]:
        """A lone sentence has the answer's risk, and so has each under a prompt-only probe."""
        ends = sentence_ends(row.response or "", row.language or "en")
        risks = [
            head.risk({tap: output.features[_within(tap, place)] for tap in head.taps})
            for place in range(len(self.requests[0].sentences))
        ]
        runs = np.searchsorted(_run_ends(ends), ends)
        assert output.risk is not None
        return scored_sentences(row, ends, [risks[run] if risks else output.risk for run in runs])

    def _placed(self, spans: Sequence[ScoredSpan], text: str | None) -> tuple[ScoredSpan, ...]:
        """From the answer that was read to the response as it was given, with any thinking."""
        places = np.array([(span.start, span.end) for span in spans], dtype=int)
        places = moved(places, text or "", whole := self._given.response or text or "")
        if given := self._given.given_response:
            places = moved(places, whole, given)
        pairs = zip(spans, places.tolist(), strict=True)
        return tuple(replace(span, start=start, end=end) for span, (start, end) in pairs)


def _within(tap: Tap, sentence: int | None) -> Tap:
    return replace(tap, sentence=sentence) if tap.reads_answer else tap


def _run_ends(ends: list[int]) -> list[int]:
    return ends[:: -(1 + max(len(ends) - 1, 0) // MAX_SENTENCES)][::-1]
