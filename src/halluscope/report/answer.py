"""A live answer in words, for the terminal and the pages alike, and its showing in a terminal."""

from collections.abc import Iterable, Sequence

import regex
from rich.console import Console
from rich.live import Live
from rich.text import Text

from halluscope.live.events import Cost, Event, Forecast, Reply, RiskWarning, Step, Token
from halluscope.report.marked import MarkedAnswer, colour_of
from halluscope.report.tables import told_apart

UNPRINTABLE = regex.compile(r"[^\P{Cc}\n\t]")
# For each action, its name and what it means.
ACTIONS = {
    "pass": ("Answered", ""),
    "steer": ("Steered", "A vector added to the model's states nudged it away from wrong answers."),
    "stop": ("Stopped", "Generation was stopped."),
    "refuse": ("Withheld", "The answer is held back, because its risk was too high."),
    "retry": ("Retried", "Several answers were sampled, and the best of them was kept."),
    "rewrite": ("Rewritten", "Risky sentences were written again."),
    "retrieve": ("Retrieved", "Passages were looked up, and the model answered again from them."),
    "escalate": (
        "Escalated",
        "A stronger model answered. The probe was not trained on its answers.",
    ),
}


def is_unreliable(warnings: Sequence[RiskWarning]) -> bool:
    """An action that failed leaves the risk as good as it was."""
    return any(warning.code != "action_failed" for warning in warnings)


def meaning_of(reply: Reply) -> str:
    is_unscored = reply.action == "steer" and not reply.steps
    return ACTIONS[reply.action][1] + (" The risk is from before that." if is_unscored else "")


def step_sentence(step: Step) -> str:
    """Why one failed is among the reply's warnings."""
    if step.risk_after is None:
        return f"Tried to {step.action}, and failed. It cost {cost_text(step.cost)}."
    risks = f"the risk went from {step.risk_before:.2f} to {step.risk_after:.2f}"
    return f"{ACTIONS[step.action][0]}: {risks}. It cost {cost_text(step.cost)}."


def cost_text(cost: Cost) -> str:
    counts = {
        "tokens": cost.tokens,
        "tokens of the stronger model": cost.stronger_tokens,
        "retrieval" if cost.retrievals == 1 else "retrievals": cost.retrievals,
    }
    listed = ", ".join(f"{count:,} {name}" for name, count in counts.items() if count)
    return f"{listed or 'no tokens'} and {cost.seconds:.1f} s"


def risk_sentence(risk: float, threshold: float | None) -> str:
    if threshold is None:
        return f"Risk {risk:.2f}."
    shown, limit = told_apart(risk, threshold)
    state = "flagged, since it is over" if risk > threshold else "not flagged, since it is within"
    return f"Risk {shown}: {state} the threshold of {limit}."


def show_answer(events: Iterable[Event], threshold: float, console: Console) -> None:
    pieces: list[str] = []
    # Redrawn by the clock and not by the token, since each drawing covers the whole answer.
    with Live(
        console=console,
        transient=True,
        refresh_per_second=10,
        get_renderable=lambda: Text(UNPRINTABLE.sub(" ", "".join(pieces[:]))),
    ):
        for event in events:
            if isinstance(event, Forecast):
                console.print(Text(f"Risk before the first token: {event.risk:.2f}"))
            elif isinstance(event, Step):
                console.print(Text(step_sentence(event)), soft_wrap=True)
            elif isinstance(event, Token):
                pieces.append(event.text)
            elif isinstance(event, Reply):
                reply = event
    console.print(_marked(reply), soft_wrap=True)
    console.print()
    lines = []
    # A probe that reads only the prompt gives every sentence the same risk.
    if len({sentence.risk for sentence in reply.sentences}) > 1:
        lines += [_line(sentence.risk, sentence.text) for sentence in reply.sentences]
    if reply.spans:
        lines.append(Text("Flagged words:", "bold"))
        lines += [_line(span.risk, reply.response[span.start : span.end]) for span in reply.spans]
    lines += [Text(UNPRINTABLE.sub(" ", warning.message), "yellow") for warning in reply.warnings]
    summary = f"{risk_sentence(reply.risk, threshold)} {meaning_of(reply)}"
    for line in (*lines, Text(summary.rstrip(), "bold")):
        console.print(line, soft_wrap=True)


def _line(risk: float, text: str) -> Text:
    return Text(f"{risk:.2f}  {' '.join(UNPRINTABLE.sub(' ', text).split())}")


def _marked(reply: Reply) -> Text:
    """Only flagged words are coloured. A token's risk is that of the answer so far, not its own."""
    text = Text()
    for piece, flagged, _ in MarkedAnswer.of_reply(reply).pieces:
        text.append(UNPRINTABLE.sub(" ", piece), f"black on {colour_of(1)}" if flagged else "")
    return text
