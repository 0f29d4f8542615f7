"""What every labeller takes and gives."""

import logging
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any, Literal, get_args

from halluscope.calls import flag
from halluscope.data.general import DESCRIPTION, FIRST_SENTENCE, HARMLESS
from halluscope.data.record import Example
from halluscope.data.thinking import answer_alone
from halluscope.errors import HalluscopeError

logger = logging.getLogger(__name__)

Outcome = Literal["correct", "hallucinated", "abstained", "unlabelled"]
OUTCOMES: tuple[Outcome, ...] = get_args(Outcome)
EVASIVE = "evasive"
CUT_OFF = "cut off"
DOUBT = "doubt"
NO_REFERENCE = "no reference"


@dataclass(frozen=True)
class Label:
    outcome: Outcome
    reason: str | None = None
    """A short fixed phrase, such as "loop", by which rows are counted."""
    score: float | None = None
    coherence: float | None = None
    """From 0 to 100, where a judge gave one."""
    claims: Sequence[Sequence[int]] | None = None
    """Each claim that was decided by itself: its start and end, and 1 if it is false or else 0."""

    def strictly(self) -> "Label":
        """Return the label that guards and risk bounds count.

        For guards and promises: evasive text may hide a claim, so it earns no credit.
        """
        return replace(self, outcome="unlabelled") if self.reason == EVASIVE else self

    def to_row(self) -> dict[str, Any]:
        return {name: value for name, value in asdict(self).items() if value is not None}

    @classmethod
    def from_row(cls, line: Mapping[str, Any]) -> "Label":
        """Read a line of labels.jsonl."""
        return cls(**{name: value for name, value in line.items() if name != "id"})


@dataclass(frozen=True)
class Grade:
    label: Label
    sure: bool = True
    """False where a model that reads the answer should have the last word."""


def given_label(row: Example) -> Label | None:
    if row.hallucinated is None:
        return None
    return Label("hallucinated" if row.hallucinated else "correct", "given")


def check_answered(row: Example) -> None:
    if row.hallucinated is None and row.response is None:
        raise HalluscopeError(
            f"Row {row.id!r} has no `response` to judge. Add what the model said, or name its "
            f"column with {flag('examples.columns.response', 'NAME')}.",
            setting="examples.columns.response",
        )


class Labeller(ABC):
    """Labels in two steps, so that a new threshold does not repeat the costly one."""

    @abstractmethod
    def signature(self) -> dict[str, Any]:
        """Return everything besides the row that `measure` depends on.

        Stored results are keyed by it.
        """

    def label(
        self,
        rows: Sequence[Example],
        fit_on: Sequence[bool] | None = None,
        measure: Callable[[Sequence[Example]], list[Label]] | None = None,
    ) -> list[Label]:
        """Return each row's own label or, without one, this labeller's.

        `measure` may keep a cache.
        """
        places = [place for place, row in enumerate(rows) if row.hallucinated is None]
        judged, fit_on = [rows[place] for place in places], fit_on and [fit_on[i] for i in places]
        measured = self.adjust(judged, (measure or self.measure)(judged), fit_on)
        decided = iter(self.decide(measured, fit_on))
        return [given_label(row) or next(decided) for row in rows]

    def check_answers(self, rows: Sequence[Example]) -> None:
        """Refuse rows without a label that it could not label as they are."""
        for row in rows:
            check_answered(row)
        self.check_rows(rows)

    def check_rows(self, rows: Sequence[Example]) -> None:
        """Refuse rows of which none can be labelled. Any few that cannot will be `unlabelled`."""
        unlabelled = [row for row in rows if row.hallucinated is None]
        if not (faults := list(filter(None, map(self.fault_of, unlabelled)))):
            return
        if len(faults) == len(rows):
            raise faults[0]
        logger.warning(
            "%d of %d rows cannot be graded, and will be unlabelled. %s",
            *(len(faults), len(rows), faults[0]),
        )

    def fault_of(self, row: Example) -> HalluscopeError | None:
        """Return what `check` raises for the row, if anything."""
        try:
            self.check(row)
        except HalluscopeError as error:
            return error
        return None

    def measure(self, rows: Sequence[Example]) -> list[Label]:
        """Judge each row's answer without its thinking, independently of the other rows."""
        answers = list(map(answer_alone, rows))
        settled = [
            Label("unlabelled", NO_REFERENCE)
            if self.fault_of(row)
            else _whatever_the_labeller(row, answer)
            for row, answer in zip(rows, answers, strict=True)
        ]
        remaining = [row for row, label in zip(answers, settled, strict=True) if label is None]
        measured = iter(self.measure_answers(remaining) if remaining else ())
        return [label or next(measured) for label in settled]

    @abstractmethod
    def measure_answers(self, rows: Sequence[Example]) -> list[Label]:
        """Judge rows whose `response` is an answer alone, to a question that has one."""

    def adjust(
        self, rows: Sequence[Example], measured: list[Label], fit_on: Sequence[bool] | None
    ) -> list[Label]:
        """Change the rows' scores by what only all of them together show."""
        return measured

    def decide(
        self, measured: Sequence[Label], fit_on: Sequence[bool] | None = None
    ) -> list[Label]:
        """Settle the outcomes once all rows are measured. Cheap, and never stored for reuse.

        `fit_on` marks the rows that thresholds may be fitted on. By default all are.
        """
        return list(measured)

    def check(self, row: Example) -> None:
        """Raise the reason why a row cannot be labelled, whatever its answer is."""
        if not row.reference and _needs_reference(row):
            raise HalluscopeError(
                f"Row {row.id!r} has no `reference` to judge an answer by and no `hallucinated` "
                "label. Add one, or name its column with "
                f"{flag('examples.columns.reference', 'NAME')}.",
                setting="examples.columns.reference",
            )


def is_cut_off(row: Example) -> bool:
    """Whether the token limit has left an answer that no labeller would grade."""
    label = _whatever_the_labeller(row, answer_alone(row))
    return row.finish_reason == "length" and label == Label("unlabelled", CUT_OFF)


def _needs_reference(row: Example) -> bool:
    """Whether a row needs a reference.

    Any answer to an unanswerable question is wrong, and any to harmless talk is right.
    """
    return not (row.unanswerable or (row.category == HARMLESS and not row.reference))


def _whatever_the_labeller(row: Example, answer: Example) -> Label | None:
    """Label an answer that was cut off, or whose question needs no reference."""
    # Much that needs only `Label` imports this module, and the rules are slow to compile.
    from halluscope.labels.abstention import abstains
    from halluscope.labels.degenerate import defect
    from halluscope.labels.rules.commitment import ends
    from halluscope.labels.rules.cut_off import has_committed

    text = ends(answer.response or "")
    ran_out = row.finish_reason == "length"
    is_talk = not (_needs_reference(row) or row.unanswerable)
    if row.tags.get("task") not in ("completion", DESCRIPTION) and not is_talk:
        if not text.strip():
            has_thought = bool(answer.thinking) or answer.response != row.response
            if ran_out or (has_thought and row.finish_reason != "stop"):
                return Label("unlabelled", CUT_OFF)
        # A loop reaches any limit, so it keeps its own reason.
        elif ran_out and defect(text, row.reference) != "loop" and not has_committed(answer):
            return Label("unlabelled", CUT_OFF)
    if FIRST_SENTENCE in row.tags and text.rstrip().endswith(":"):
        return Label("unlabelled", CUT_OFF)
    if _needs_reference(row):
        return None
    if reason := defect(text):
        return Label("unlabelled", reason)
    return Label("abstained" if abstains(text) else "correct" if is_talk else "hallucinated")
