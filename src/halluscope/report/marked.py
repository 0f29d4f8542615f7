"""Answers as the pages show them: their marked words, their colours, and which are picked."""

from base64 import b64encode
from collections.abc import Sequence
from dataclasses import dataclass, replace
from io import BytesIO
from itertools import groupby
from typing import Any

import numpy as np
import regex

from halluscope.data.images import load_image
from halluscope.data.record import Example
from halluscope.errors import HalluscopeError
from halluscope.evaluation.spans import Marks, ScoredSpan, characters
from halluscope.features.offsets import moved_spans
from halluscope.report.thresholds import Outcomes

# Blue to orange, which colour-blind readers can tell apart. Each takes risks up to its bound.
BANDS = {0.25: "#92c5de", 0.5: "#d1e5f0", 0.75: "#fee0b6", 1.0: "#f1a340"}
LISTED = 5
THUMBNAIL = (360, 360)
# By whether an answer is hallucinated, and whether it is flagged.
KINDS = {
    (True, False): "Wrong answers that passed",
    (False, True): "Correct answers that were flagged",
    (True, True): "Wrong answers that were caught",
}


def colour_of(risk: float, is_marked: bool = False) -> str:
    """Return the colour of a risk as it is printed. Text that has marked words is never blue."""
    shown = max(round(risk, 2), 0.75 * is_marked)
    return next(colour for bound, colour in BANDS.items() if shown <= bound)


def word_risks(tokens: Sequence[Any]) -> list[tuple[str, float]]:
    """Return each word with the risk after its last token. Tokens would tear syllables apart."""
    ends = np.cumsum([len(token.text) for token in tokens])
    words = regex.finditer(r"\S+", "".join(token.text for token in tokens))
    return [(word[0], tokens[int(np.searchsorted(ends, word.end()))].risk) for word in words]


@dataclass(frozen=True)
class Scored:
    """Held-out rows, with a label and a risk each."""

    rows: Sequence[Example]
    labels: np.ndarray
    risks: np.ndarray
    marks: Sequence[Marks] | None = None
    """The sentences and spans of a token-level probe."""
    splits: tuple[Outcomes, Outcomes] | None = None
    """The split on which thresholds are chosen, and the test split."""

    @property
    def has_both_classes(self) -> bool:
        return len(np.unique(self.labels)) == 2


@dataclass(frozen=True)
class MarkedAnswer:
    row: Example
    risk: float
    sentences: Sequence[ScoredSpan] = ()
    spans: Sequence[ScoredSpan] | None = None
    """None unless the probe is token-level."""

    @classmethod
    def of_score(cls, score: Any, row: Example) -> "MarkedAnswer":
        if row.given_response:
            labelled = row.spans and moved_spans(row.spans, row.response or "", row.given_response)
            row = replace(row, response=row.given_response, spans=labelled)
        return cls(row, score.risk, score.sentences or (), score.spans)

    @classmethod
    def of_reply(cls, reply: Any) -> "MarkedAnswer":
        sentences, start = [], 0
        for sentence in reply.sentences:
            if (place := reply.response.find(sentence.text, start)) >= 0:
                start = place + len(sentence.text)
                # A live sentence has no verdict, but its spans have.
                plain = ScoredSpan(start=place, end=start, risk=sentence.risk)
                span = next((s for s in reply.spans or () if place <= s.start < start), plain)
                sentences.append(replace(plain, verdict=span.verdict, evidence=span.evidence))
        answered = Example(id="", question="", response=reply.response)
        return cls(answered, reply.risk, sentences, reply.spans)

    @property
    def has_calibrated_sentences(self) -> bool:
        """Whether the probe is token-level, or gives an answer its riskiest sentence's risk."""
        risks = {sentence.risk for sentence in self.sentences}
        return self.spans is not None or (len(risks) > 1 and max(risks) == self.risk)

    def has_span(self, sentence: ScoredSpan) -> bool:
        return any(s.start < sentence.end and sentence.start < s.end for s in self.spans or ())

    @property
    def pieces(self) -> list[tuple[str, bool, bool]]:
        """Each run of text, whether it is flagged, and whether it is labelled."""
        if not (self.spans or self.row.spans):
            return [(self.row.response, False, False)] if self.row.response else []
        masks = [characters(self.row, spans).tolist() for spans in (self.spans, self.row.spans)]

        def state(grapheme: regex.Match[str]) -> tuple[bool, bool]:
            flagged, labelled = (any(mask[slice(*grapheme.span())]) for mask in masks)
            return flagged, labelled

        # Marks change only between graphemes, or a vowel sign would be torn from its consonant.
        runs = groupby(regex.finditer(r"\X", self.row.response or ""), key=state)
        return [("".join(grapheme[0] for grapheme in run), *marks) for marks, run in runs]

    @property
    def thumbnail(self) -> str | None:
        """The row's image as a data URL. One that has gone since the run is left out."""
        try:
            image = load_image(self.row.image) if self.row.image else None
        except HalluscopeError:
            return None
        if image is None:
            return None
        image.thumbnail(THUMBNAIL)
        image.save(content := BytesIO(), "JPEG", quality=80)
        return "data:image/jpeg;base64," + b64encode(content.getvalue()).decode()


@dataclass(frozen=True)
class Listing:
    title: str
    total: int
    answers: list[MarkedAnswer]


def listings(scored: Scored, threshold: float) -> list[Listing]:
    """Return the most confident mistakes.

    A token-level probe also gets some answers that it caught, spread evenly over their risks, so
    that its marks do not show their best case.
    """
    falling, lists = np.argsort(-scored.risks, kind="stable").tolist(), []
    for (is_wrong, is_flagged), title in KINDS.items():
        kind = (scored.labels == is_wrong) & ((scored.risks > threshold) == is_flagged)
        places = [place for place in falling if kind[place]]
        count = min(LISTED, len(places))
        if is_wrong != is_flagged:
            chosen = (places if is_flagged else places[::-1])[:count]
        elif scored.marks:
            chosen = [places[(2 * step + 1) * len(places) // (2 * count)] for step in range(count)]
        else:
            continue
        lists += [Listing(title, len(places), [_marked(scored, place) for place in chosen])]
    return [listing for listing in lists if listing.total]


def _marked(scored: Scored, place: int) -> MarkedAnswer:
    marks = (scored.marks[place].sentences, scored.marks[place].spans) if scored.marks else ()
    return MarkedAnswer(scored.rows[place], float(scored.risks[place]), *marks)
