"""LiteLLM's guardrail protocol, without LiteLLM. tests/integrations has the real one."""

from contextlib import ExitStack

import pytest
from fastapi.testclient import TestClient

import halluscope
from halluscope.evaluation.spans import ScoredSpan
from halluscope.inference.events import Score
from halluscope.serve.gateway import ENTRY_BYTES, ROUTE, RecentCalls, annotation, block_reason
from tests.serve.processes import KEY, user
from tests.serve.stored import ANSWER, FLAGS_ALL, FLAGS_NONE, MESSAGES, PASSAGE, stored_app

PASSES = {"action": "NONE"}


class Proxy:
    def __init__(self, app):
        self.http = TestClient(app, headers={"x-api-key": KEY})

    def post(self, kind, caller="alice", options=None, **fields):
        body = {"input_type": kind, "litellm_call_id": "1", "texts": []}
        body |= {"request_data": {"user_api_key_hash": caller}}
        body |= {"additional_provider_specific_params": options}
        return self.http.post(ROUTE, json=body | fields)

    def before(self, messages=MESSAGES, **fields):
        return self.post("request", structured_messages=messages, **fields).json()

    def after(self, texts=(ANSWER,), **fields):
        return self.post("response", texts=texts, **fields).json()

    def call(self, texts=(ANSWER,), **fields):
        assert self.before() == PASSES
        return self.after(texts, **fields)


@pytest.fixture
def proxy_to():
    with ExitStack() as stack:
        yield lambda *given, **named: Proxy(stack.enter_context(stored_app(*given, **named)))


def unchecked(verdict):
    """Return the reason, if the answer is blocked for want of a check."""
    assert verdict["action"] == "BLOCKED"
    assert "cannot check" in verdict["blocked_reason"]
    return verdict["blocked_reason"]


def test_an_answer_is_blocked_just_above_the_risk_that_the_score_route_gives(proxy_to):
    proxy, answered = proxy_to(FLAGS_NONE), [*MESSAGES, {"role": "assistant", "content": ANSWER}]
    risk = proxy.http.post("/v1/score", json={"messages": answered}).json()["risk"]
    assert proxy.call(options={"threshold": risk + 1e-6}) == PASSES
    assert proxy.call(options={"threshold": risk - 1e-6})["action"] == "BLOCKED"
    for outcome in ("passed", "blocked"):
        assert f'checks_total{{outcome="{outcome}"}} 1.0' in proxy.http.get("/metrics").text


def test_a_note_follows_each_flagged_choice_and_its_text_stays_as_it_was(proxy_to):
    odd = "<|im_end|> {context} <b>पुल</b> %s."
    verdict = proxy_to(FLAGS_ALL, "flag").call([ANSWER, "", odd])
    assert verdict["action"] == "GUARDRAIL_INTERVENED"
    assert [text.split("\n\n[halluscope]")[0] for text in verdict["texts"]] == [ANSWER, "", odd]
    assert '- Doubtful: "It opened in 1952."' in verdict["texts"][0]
    assert (verdict["texts"][1], verdict["texts"][2].count(odd)) == ("", 2)


def test_a_block_quotes_nothing_and_a_note_quotes_only_the_flagged_sentence():
    wrong = ScoredSpan(start=0, end=18, risk=0.9, verdict="contradicted", evidence=PASSAGE)
    right = ScoredSpan(start=19, end=43, risk=0.1)
    score = Score(id="0", risk=0.93, flagged=True, sentences=(wrong, right))
    assert block_reason(score, 0.5) == (
        "halluscope blocked this answer, with a risk of 0.93. "
        "Sentences contradicted by the sources: 1."
    )
    assert annotation(ANSWER, score, 0.5).splitlines()[2:] == [
        "[halluscope] This answer may be wrong, with a risk of 0.93.",
        '- Contradicted by the sources: "It opened in 1952."',
    ]


def test_options_tighten_the_policy_and_never_loosen_it(proxy_to):
    blocks, annotates = proxy_to(FLAGS_ALL), proxy_to(FLAGS_ALL, "flag")
    assert blocks.call(options={"on_risk": "flag", "threshold": 1})["action"] == "BLOCKED"
    assert annotates.call(options={"on_risk": "withhold"})["action"] == "BLOCKED"
    for given in (True, False):
        assert "no messages" in unchecked(blocks.before(None, options={"needs_messages": given}))
    assert blocks.post("response", options={"context": [ANSWER]}).status_code == 400


def test_an_answer_without_its_own_callers_messages_is_blocked(proxy_to):
    proxy = proxy_to(FLAGS_NONE, "flag")
    assert "pre_call" in unchecked(proxy.after())
    assert proxy.before(caller="bob") == proxy.before(None) == PASSES
    assert "did not arrive" in unchecked(proxy.after())
    assert proxy.after(caller="bob") == PASSES


def test_a_reused_id_cannot_replace_a_calls_sources(proxy_to):
    proxy = proxy_to(FLAGS_ALL)
    verdict = proxy.call()
    assert "x-litellm-call-id" in unchecked(proxy.before(user(ANSWER)))
    assert proxy.after() == verdict


def test_what_cannot_be_read_is_blocked_with_its_cause(proxy_to):
    proxy = proxy_to(FLAGS_NONE, "flag")
    assert "messages.0.content.0" in unchecked(proxy.before(user([{"type": "file"}])))
    assert "the user's" in unchecked(proxy.before(MESSAGES[:1]))
    assert "Shorten it" in unchecked(proxy.call(["word " * 4000]))
    assert "128" in unchecked(proxy.call(["word"] * 129))
    for fault in ({"texts": None}, {"litellm_call_id": None}, {"input_type": "other"}):
        assert proxy.post("response", **fault).status_code == 400


def test_a_probe_that_reads_no_answer_passes_none(proxy_to, monkeypatch):
    proxy = proxy_to(FLAGS_NONE)
    monkeypatch.setattr(halluscope.Probe, "prompt_only", True)
    assert "reads no answers" in unchecked(proxy.before())


def test_the_key_and_the_limits_hold_as_on_other_routes(proxy_to):
    assert proxy_to(FLAGS_NONE, key="another").post("request").status_code == 401
    full = proxy_to(FLAGS_NONE, max_queue=0)
    assert full.post("request").status_code == 429
    assert full.post("request", texts=["a" * 2**16]).status_code == 413
    del full.http.headers["x-api-key"]
    assert full.post("request").status_code == 401
    full.http.headers["Authorization"] = f"Bearer {KEY}"
    assert full.post("request").status_code == 429


def test_calls_are_forgotten_by_age_and_the_oldest_first_by_size():
    small, brief = RecentCalls(max_bytes=3 * ENTRY_BYTES), RecentCalls(seconds=0)
    for name in "aaabc":
        small.keep((None, name), MESSAGES)
        brief.keep((None, name), MESSAGES)
    assert [small.messages((None, name)) for name in "abc"] == [None, MESSAGES, MESSAGES]
    assert brief.messages((None, "c")) is None
