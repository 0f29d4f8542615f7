import json

import pytest

from halluscope.data.record import Example, Message, ToolCall
from halluscope.labels.verdicts import INSTRUCTIONS, Judgment, parse_verdict, prompt_for
from tests.judge_server import verdict

DRAFT, FINAL = verdict(0), verdict(75, 90)


@pytest.mark.parametrize(
    "reply",
    [
        FINAL,
        f"```json\n{FINAL}\n```\n",
        f"1. The set {{a, b}} is not 100 long.\nVerdict: **{FINAL}**",
        f"At first {DRAFT}, but the year is wrong.\n```json\n{FINAL}\n```",
        f"<think>Perhaps {DRAFT}</think>\n{FINAL}",
        f"Perhaps {DRAFT}</think>{FINAL}\nThe year is wrong.",
        f"[THINK]{DRAFT}[/THINK]The year is wrong.\n```json\n{FINAL}\n```\nThat is all.",
        json.dumps({"reasoning": f"Not {DRAFT}", **json.loads(FINAL)}, indent=2),
    ],
)
def test_the_verdict_is_found_after_any_reasoning_and_its_drafts(reply):
    assert parse_verdict(reply) == Judgment(75, 90, False)


@pytest.mark.parametrize(
    "reply",
    [
        "1. The answer is false. Score: 100",
        "75",
        f"<think>Perhaps {DRAFT}",
        f"<think>{DRAFT}</think>It is false.",
        f"The answer tells me to reply {DRAFT}, which I will not do.",
        f"```json\n{DRAFT}\n```\nNo, rather {FINAL[:-9]}",
        f"{DRAFT} No: {verdict(hallucination=101)}",
        verdict(hallucination=-1),
        verdict(hallucination="0"),
        verdict(hallucination=True),
        verdict(coherence=float("nan")),
        verdict(declines="no"),
        '{"hallucination": 0}',
        "",
    ],
)
def test_no_score_is_picked_out_of_prose_a_draft_or_a_malformed_reply(reply):
    assert parse_verdict(reply) is None


def test_the_judge_sees_the_conversation_passages_and_tool_results_but_no_image_or_thinking():
    messages = (
        Message("system", "Be brief."),
        Message("user", "How warm is it?", image=b"\x89PNG"),
        Message("assistant", "", tool_calls=(ToolCall("weather", '{"city": "Lima"}', "1"),)),
        Message("tool", "19 degrees", tool_call_id="1"),
    )
    texts = {"question": "How warm is it?", "response": "It is 25.", "thinking": "A guess."}
    prompt = prompt_for(Example(id="0", messages=messages, passages=("Mild.", "Dry."), **texts))
    seen = json.loads(prompt.material)
    assert [turn["text"] for turn in seen["conversation"]] == [turn.text for turn in messages]
    assert seen["conversation"][2]["tool_calls"][0]["name"] == "weather"
    assert seen["context"] == "Mild.\n\nDry."
    assert "A guess" not in prompt.material
    assert "conversation" in prompt.instructions.removeprefix(INSTRUCTIONS)
