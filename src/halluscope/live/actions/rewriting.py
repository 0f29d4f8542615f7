"""An answer written sentence by sentence, each of which must pass the probe to stay."""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass, replace

from halluscope.data.record import Example
from halluscope.engine.request import Request
from halluscope.engine.sampling import GenerationSettings
from halluscope.engine.segments import Segments, segments_of
from halluscope.engine.steering import Steering
from halluscope.labels.degenerate import defect
from halluscope.live.actions.tasks import Task
from halluscope.live.actions.writer import Draft, Writer
from halluscope.live.events import RiskWarning, Score, Sentence, Token
from halluscope.live.scoring import Scoring
from halluscope.live.stops import StopStrings
from halluscope.models.prompts import unanswered
from halluscope.steering.rules import Rule

Tokens = tuple[int, ...]


@dataclass(frozen=True)
class _Version:
    """The answer so far, with a new last sentence."""

    row: Example
    risk: float
    """That sentence's."""
    score: Score
    scoring: Scoring

    @property
    def tokens(self) -> Tokens:
        return self.row.token_ids or ()


class Rewriting:
    """A sentence is generated, and then read as `score` reads it, so any probe can judge it."""

    def __init__(self, writer: Writer, row: Example, rule: Rule, steering: Steering | None):
        self._writer, self._row, self._rule = writer, unanswered(row), rule
        self._steering, self._threshold = steering, writer.monitor.threshold
        self._asked = writer.encode(row, is_shared=True)
        self._stops = StopStrings(writer.stops)
        self._kept: _Version | None = None
        self._events: list[Token | Sentence] = []
        self.replaced: list[float] = []
        """The risk of each sentence that did not pass."""

    def run(self, draft: Draft | None = None) -> Task[Draft]:
        """Yields the events of each sentence that has passed. It starts with those of `draft`.

        A risky sentence that is past the budget, or has no version that passes, ends the answer.
        """
        proposed = (yield from self._sentences_of(draft.row)) if draft else []
        failed = None
        while version := (proposed.pop(0) if proposed else (yield from self._next())):
            if version.risk > self._threshold:
                self.replaced.append(version.risk)
                has_budget = len(self.replaced) <= self._rule.max_rewrites
                if not (better := has_budget and (yield from self._again(version))):
                    failed = version
                    break
                version, proposed = better, []
            yield from self._keep(version)
            proposed = [] if self._stops.is_reached else proposed
        if self._stops.held and self._kept:
            self._events.append(self._token(self._stops.held, self._kept.risk))
            yield self._events[-1]
        return (yield from self._draft(failed))

    def _sentences_of(self, row: Example) -> Task[list[_Version]]:
        """The row's answer up to the end of each of its sentences."""
        tokens = row.token_ids or ()
        ((score, scoring),) = yield from self._writer.score([self._with(tokens)])
        versions = []
        for sentence in score.sentences or ():
            counts = range(len(tokens))
            count = bisect_left(counts, sentence.end, key=lambda n: len(self._text(tokens[:n])))
            versions.append(_Version(self._with(tokens[:count]), sentence.risk, score, scoring))
        return versions

    def _next(self) -> Task[_Version | None]:
        """The model's own next sentence, or None at the end of the answer."""
        settings, kept = self._writer.settings, self._kept.tokens if self._kept else ()
        is_last = self._stops.is_reached or (self._kept and settings.until == "sentence")
        if is_last or len(kept) >= settings.max_new_tokens:
            return None
        versions = yield from self._continued(kept, [(settings, None)])
        if versions and settings.until == "line" and "\n" in self._text(versions[0].tokens).strip():
            return None
        return versions[0] if versions else None

    def _again(self, risky: _Version) -> Task[_Version | None]:
        """The least risky of several other sentences in its place, if that passes."""
        settings, rule = self._writer.settings, self._rule
        # Any thinking before the first sentence stays.
        start = self._segments(risky.tokens).answer_start
        kept = self._kept.tokens if self._kept else risky.tokens[:start]
        sampled = replace(settings, temperature=max(settings.temperature, rule.temperature))
        ways = [(settings, self._steering)] if self._steering else []
        versions = yield from self._continued(
            kept, [*ways, *[(sampled, None)] * (rule.samples - len(ways))], attempt=1
        )
        said = self._text(kept)
        new = ((own, self._text(own.tokens)[len(said) :].strip()) for own in versions)
        fresh = [own for own, text in new if not (defect(text) or text in said)]
        best = min(fresh, key=lambda version: version.risk, default=None)
        return best if best and best.risk <= self._threshold else None

    def _continued(
        self,
        kept: Tokens,
        ways: Sequence[tuple[GenerationSettings, Steering | None]],
        attempt: int = 0,
    ) -> Task[list[_Version]]:
        """The distinct sentences that these ways of decoding write after `kept`."""
        asked, said = self._asked, self._text(kept)
        if kept:
            asked = replace(asked, prompt=asked.prompt + kept, thinking=None)
        left = self._writer.settings.max_new_tokens - len(kept)
        outputs = yield from self._writer.run(
            [
                Request(
                    # The id seeds the sampling.
                    replace(asked, id=f"{asked.id}#{len(kept)}.{attempt}.{number}"),
                    replace(settings, max_new_tokens=left, until="sentence"),
                    steering=steering,
                    seed=self._writer.seed,
                )
                for number, (settings, steering) in enumerate(ways)
            ]
        )
        written = map(self._with, dict.fromkeys(kept + output.tokens for output in outputs))
        rows = [row for row in written if (row.response or "")[len(said) :].strip()]
        scored = yield from self._writer.score(rows)
        return [
            _Version(row, _risk_after(score, len(said)), score, scoring)
            for row, (score, scoring) in zip(rows, scored, strict=True)
        ]

    def _keep(self, version: _Version) -> list[Token | Sentence]:
        said = self._text(self._kept.tokens) if self._kept else ""
        text = self._stops.push(self._text(version.tokens)[len(said) :])
        events: list[Token | Sentence] = [self._token(text, version.risk)] if text else []
        if text.strip():
            events.append(Sentence(row=self._writer.number, text=text.strip(), risk=version.risk))
        self._kept = version
        self._events += events
        return events

    def _draft(self, failed: _Version | None) -> Task[Draft]:
        """Where not even the first sentence passed, it is empty and has that sentence's risk."""
        kept = self._kept
        row = kept.row if kept else self._with(())
        if kept and kept.scoring.row.token_ids == kept.tokens:
            score, scoring = kept.score, kept.scoring
        else:
            ((score, scoring),) = yield from self._writer.score([row])
        if failed:
            message = "The answer ends early: no version of its next sentence passed."
            warnings = (*score.warnings, RiskWarning(code="action_failed", message=message))
            score = replace(score, warnings=warnings)
        if failed and not kept:
            score = replace(score, risk=failed.risk, flagged=True)
        text = "".join(event.text for event in self._events if isinstance(event, Token))
        is_cut = len(row.token_ids or ()) >= self._writer.settings.max_new_tokens
        row = replace(row, response=text, finish_reason="length" if is_cut else "stop")
        return self._writer.scored_draft(row, score, scoring, self._events)

    def _token(self, text: str, risk: float) -> Token:
        return Token(row=self._writer.number, text=text, risk=risk)

    def _with(self, tokens: Tokens) -> Example:
        thinking, text = self._segments(tokens).texts(self._writer.monitor.model, tokens)
        return replace(self._row, response=text, thinking=thinking, token_ids=tokens)

    def _text(self, tokens: Tokens) -> str:
        return self._with(tokens).response or ""

    def _segments(self, tokens: Tokens) -> Segments:
        return segments_of(self._writer.monitor.model, self._asked, tokens)


def _risk_after(score: Score, start: int) -> float:
    """The highest among the sentences that reach past this character."""
    return max((own.risk for own in score.sentences or () if own.end > start), default=score.risk)
