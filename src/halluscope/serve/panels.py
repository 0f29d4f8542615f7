"""The demo's HTML. Every text passes through the template's escaping."""

from dataclasses import dataclass, field

from jinja2 import ChoiceLoader, PackageLoader

from halluscope.engine.steering import NEVER
from halluscope.inference.events import Forecast, Step, Token
from halluscope.report.fragments import ENVIRONMENT
from halluscope.report.marked import MarkedAnswer
from halluscope.report.tables import told_apart
from halluscope.serve.jobs import Delta, Done, Update
from halluscope.serve.worker import Worker

_ENVIRONMENT = ENVIRONMENT.overlay(
    loader=ChoiceLoader([PackageLoader("halluscope.serve"), PackageLoader("halluscope.report")])
)


def render(macro: str, *arguments: object) -> str:
    return str(getattr(_ENVIRONMENT.get_template("panels.html").module, macro)(*arguments))


@dataclass(frozen=True)
class Gauge:
    """What the guarded side does at each risk."""

    zones: dict[float, str]
    """By the risk up to which each reaches."""

    @classmethod
    def of(cls, worker: Worker) -> "Gauge":
        """Make the gauge of a worker.

        An action has a gate of its own, so with actions the risk decides only the flag.
        """
        policy = worker.gate if worker.probe.policy else None
        if worker.acts or (policy and policy.threshold == NEVER):
            return cls({1.0: "flagged", worker.threshold: "not flagged"})
        if not policy:
            return cls({1.0: "withheld", worker.threshold: "answered"})
        steered = {policy.refuse_above: "steered"} if policy.steers else {}
        return cls({1.0: "withheld", **steered, policy.threshold: "answered"})

    def withholds(self, risk: float) -> bool:
        return self.zones[self._bound_of(risk)] == "withheld"

    def read(self, risk: float) -> tuple[str, list[tuple[float, str, bool]]]:
        """Return the risk as text, and each zone's width, its caption and whether the risk lies in
        it.
        """
        bounds = sorted(self.zones)
        shown, *limits = told_apart(risk, *bounds[:-1])
        reaches = [*(f" up to {limit}" for limit in limits), " above that" if limits else ""]
        band = self._bound_of(risk)
        return shown, [
            (bound - start, self.zones[bound] + reach, bound == band)
            for start, bound, reach in zip([0, *bounds], bounds, reaches, strict=False)
        ]

    def _bound_of(self, risk: float) -> float:
        return min(bound for bound in self.zones if risk <= bound)


@dataclass
class Panel:
    """One answer as it arrives."""

    title: str
    meaning: str
    forecast: Forecast | None = None
    tokens: list[Token] = field(default_factory=list)
    steps: list[Step] = field(default_factory=list)
    done: Done | None = None

    def add(self, message: Update) -> None:
        if isinstance(message, Forecast):
            self.forecast = message
        elif isinstance(message, Delta):
            self.tokens += message.tokens
        elif isinstance(message, Step):
            self.steps.append(message)
        elif isinstance(message, Done):
            self.done = message

    @property
    def marked(self) -> MarkedAnswer:
        assert self.done is not None
        return MarkedAnswer.of_reply(self.done.reply)


@dataclass
class Exchange:
    """A question with its two answers, which are always drawn together."""

    question: str
    limit: int
    panels: list[Panel]
    is_stopped: bool = False

    @property
    def is_running(self) -> bool:
        return not (self.is_stopped or all(panel.done for panel in self.panels))

    @property
    def risk(self) -> float | None:
        """The one that the guard goes by: the forecast, or else that of the unguarded answer."""
        guarded, plain = self.panels
        if guarded.forecast:
            return guarded.forecast.risk
        return plain.done.reply.risk if plain.done else None
