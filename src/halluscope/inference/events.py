"""What scoring and streaming give. `row` is the question's place in the batch."""

from collections.abc import Iterable, Sequence
from dataclasses import asdict, astuple, dataclass, field
from typing import Any, Literal

import pandas as pd

from halluscope.data.record import Example
from halluscope.evaluation.spans import ScoredSpan

Action = Literal["pass", "steer", "stop", "refuse", "retry", "rewrite", "retrieve", "escalate"]
WarningCode = Literal[
    "system_prompt",
    "turns",
    "template",
    "sampling",
    "length",
    "supplied_answer",
    "states",
    "no_passages",
    "language",
    "parts",
    "action_failed",
]


@dataclass(frozen=True, kw_only=True)
class RiskWarning:
    """One reason not to trust a risk, or an action that could not be taken."""

    code: WarningCode
    message: str


@dataclass(frozen=True, kw_only=True)
class Score:
    id: str
    risk: float
    flagged: bool
    warnings: tuple[RiskWarning, ...] = ()
    sentences: tuple[ScoredSpan, ...] | None = None
    """None for a row without an answer."""
    spans: tuple[ScoredSpan, ...] | None = None
    """The words that a token-level probe flags. None for other probes."""


@dataclass(frozen=True, kw_only=True)
class Forecast:
    """A prompt-only probe's risk, given before the first token."""

    row: int
    risk: float
    flagged: bool


@dataclass(frozen=True, kw_only=True)
class Token:
    """A piece of the answer in whole characters, and the risk of the answer up to and with it."""

    row: int
    text: str
    risk: float


@dataclass(frozen=True, kw_only=True)
class Sentence:
    """A finished sentence, and the risk of its own tokens."""

    row: int
    text: str
    risk: float


@dataclass(frozen=True)
class Cost:
    """What an answer or an action has used."""

    tokens: int = 0
    """Read and written by the probe's own model. Samples count their shared prompt once."""
    stronger_tokens: int = 0
    """Read and written by the stronger model."""
    retrievals: int = 0
    """Calls of the retriever."""
    escalations: int = 0
    """Calls of the stronger model."""
    seconds: float = field(default=0.0, compare=False)
    """From start to end, which in a batch includes the work on other rows."""

    def __add__(self, other: "Cost") -> "Cost":
        return Cost(*(a + b for a, b in zip(astuple(self), astuple(other), strict=True)))


@dataclass(frozen=True, kw_only=True)
class Step:
    """An action that has ended."""

    row: int
    action: Action
    risk_before: float
    risk_after: float | None
    """None if it failed."""
    cost: Cost
    failure: str | None = None
    """Why it gave no answer, so that the next action had its turn."""
    passages: tuple[str, ...] | None = None
    """What was retrieved."""


@dataclass(frozen=True, kw_only=True)
class Reply:
    """A row's last event."""

    row: int
    response: str
    risk: float
    flagged: bool
    action: Action
    tokens: tuple[Token, ...]
    sentences: tuple[Sentence, ...]
    token_ids: tuple[int, ...]
    thinking: str = ""
    """What a reasoning model wrote before its answer, if the probe's prompt lets it think."""
    warnings: tuple[RiskWarning, ...] = ()
    spans: tuple[ScoredSpan, ...] | None = None
    """As in a `Score`."""
    risk_before: float | None = None
    """The risk before any action. Like `steps` and `cost`, None for a detector without actions."""
    steps: tuple[Step, ...] | None = None
    """The actions that were taken or failed, in order."""
    cost: Cost | None = None
    """Of the first answer and all the steps."""
    cut_off: bool = False
    """Whether the token limit ended the answer, and not the model."""

    def _repr_html_(self) -> str:
        from halluscope.report.fragments import reply_html

        return reply_html(self)


def as_json(result: Score | Reply | ScoredSpan | Step) -> dict[str, Any]:
    """Return without the place in a batch, and without the fields that do not apply."""

    def kept(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        return {name: value for name, value in pairs if value is not None and name != "row"}

    return asdict(result, dict_factory=kept)


Event = Forecast | Token | Sentence | Step | Reply


class Scores(list[Score]):
    """A `Score` for each row, in their order. A notebook shows the first answers, marked."""

    def __init__(
        self,
        scores: Iterable[Score] = (),
        rows: Sequence[Example] = (),
        threshold: float | None = None,
        index: pd.Index | None = None,
    ):
        super().__init__(scores)
        self._threshold = threshold
        # By the score itself, since the caller may sort the list or take some away.
        places = range(len(rows)) if index is None else index
        self._rows = {score: (row, at) for score, row, at in zip(self, rows, places, strict=False)}

    def to_pandas(self) -> pd.DataFrame:
        """Return a line for each score, under the index of the DataFrame that was scored."""
        index = [self._rows[score][1] for score in self] if self._knows_rows else None
        return pd.DataFrame(list(map(as_json, self)), index=index)

    @property
    def _knows_rows(self) -> bool:
        return len(set(self) & self._rows.keys()) == len(self)

    def _repr_html_(self) -> str | None:
        from halluscope.report.fragments import scores_html

        if not (self and self._knows_rows):
            return None
        return scores_html([self._rows[score][0] for score in self], self, self._threshold)
