import re
from io import StringIO

import pytest
from rich.console import Console

from halluscope import Cost, Forecast, Reply, ScoredSpan, Sentence, Step, Token
from halluscope.cli.using import show_answer
from halluscope.report.marked import word_risks


def tokens_of(*pieces):
    return tuple(Token(row=0, text=text, risk=risk) for text, risk in pieces)


def shown(tokens, *before, terminal=False, action="pass", spans=None):
    sentences = tuple(Sentence(row=0, text=token.text, risk=token.risk) for token in tokens)
    reply = Reply(
        row=0,
        response="".join(token.text for token in tokens),
        risk=0.8,
        flagged=True,
        action=action,
        tokens=tokens,
        sentences=sentences,
        token_ids=(),
        spans=spans,
    )
    colours = "truecolor" if terminal else None
    file = StringIO()
    console = Console(file=file, force_terminal=terminal, color_system=colours, no_color=False)
    show_answer([*before, *tokens, *sentences, reply], 0.5, console)
    return file.getvalue()


def test_a_file_gets_the_answer_once_then_its_sentences_and_verdict():
    assert shown(tokens_of(("It is.", 0.1), (" So\nit is.", 0.8)), action="stop").splitlines() == [
        *("It is. So", "it is.", ""),
        *("0.10  It is.", "0.80  So it is."),
        "Risk 0.80: flagged, since it is over the threshold of 0.50. Generation was stopped.",
    ]


def test_flagged_words_are_listed_with_their_risks():
    spans = (ScoredSpan(start=6, end=10, risk=0.9),)
    assert "Flagged words:\n0.90  Lima\n" in shown(tokens_of(("It is Lima.", 0.8)), spans=spans)


def test_a_forecast_comes_first():
    text = shown((), Forecast(row=0, risk=0.8, flagged=True))
    assert text.startswith("Risk before the first token: 0.80\n")


def test_each_action_is_told_with_its_risks_and_cost():
    cost = Cost(tokens=30, stronger_tokens=1200, escalations=1, seconds=2)
    failed = Step(row=0, action="retrieve", risk_before=0.9, risk_after=None, cost=Cost())
    taken = Step(row=0, action="escalate", risk_before=0.9, risk_after=0.8, cost=cost)
    assert shown((), failed, taken, action="escalate").splitlines()[:2] == [
        "Tried to retrieve, and failed. It cost no tokens and 0.0 s.",
        "Escalated: the risk went from 0.90 to 0.80. It cost 30 tokens, 1,200 tokens of the "
        "stronger model and 2.0 s.",
    ]


def test_only_flagged_words_are_coloured_and_never_half_a_syllable():
    tokens, orange = tokens_of(("a ", 1.0), ("क", 0.3), ("ि", 0.1)), "48;2;241;163;64m"
    assert orange not in shown(tokens, terminal=True)
    text = shown(tokens, terminal=True, spans=(ScoredSpan(start=3, end=4, risk=0.9),))
    assert re.findall(f"{orange}([^\x1b]*)", text) == ["कि"]


@pytest.mark.parametrize("terminal", [False, True])
def test_markup_and_control_characters_stay_inert(terminal):
    pieces = [("[/bold] [red]a :smile:", 0.1), ("\x1b]0;title\x07 \x1b[2J \x9b2J \x08", 0.9)]
    text = shown(tokens_of(*pieces), terminal=terminal)
    assert "[/bold] [red]a :smile:" in text
    assert not any(code in text for code in ("\x1b]", "\x1b[2J", "\x07", "\x9b", "\x08"))


def test_a_word_has_the_risk_after_its_last_token():
    tokens = tokens_of((" भ", 0.1), ("ारत", 0.2), (" क", 0.9), ("ी र", 0.4), ("ाजधानी।", 0.7))
    assert word_risks(tokens) == [("भारत", 0.2), ("की", 0.4), ("राजधानी।", 0.7)]
