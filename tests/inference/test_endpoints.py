"""Escalation as real endpoints and busy servers make it."""

import json
import threading
import time

import pytest

import halluscope
from halluscope.guard.policy import WITHHELD
from halluscope.inference.calling import CALLS_AT_ONCE, Caller, CallFailure
from halluscope.inference.detector import helpers_of
from halluscope.inference.tasks import Wait
from halluscope.labels.judges.client import ChatClient
from halluscope.labels.judges.rate_limit import RateLimit
from tests.inference.trained import MEAN, candidates, trained
from tests.judge_server import serving


def escalating(**options):
    return halluscope.load(candidates(), feature=MEAN, threshold=0, **options)


def body(content, finish_reason="stop"):
    choice = {"message": {"content": content}, "finish_reason": finish_reason}
    return json.dumps({"choices": [choice]}).encode()


@pytest.mark.parametrize(
    ("replies", "expected"),
    [
        (["<think>Lyon? No.</think>\nParis."], "Paris."),
        (["Lyon? No.</think>Paris."], "Paris."),
        ([429, 503, "Paris."], "Paris."),
        (
            [body([{"type": "thinking", "thinking": "Lyon?"}, {"type": "text", "text": "Paris."}])],
            "Paris.",
        ),
        ([body("<think>Lyon? Or", "length")], WITHHELD),
        ([body("It is Ly", "content_filter")], WITHHELD),
    ],
)
def test_only_a_whole_answer_of_the_stronger_model_is_final(replies, expected):
    with serving(lambda _: replies.pop(0)) as (url, _):
        assert escalating(escalate_to="large", escalate_url=url).ask("Where?").response == expected


def test_no_variable_meant_for_openai_reaches_another_endpoint(monkeypatch):
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "X-Gateway: secret\nAuthorization: Bearer secret")
    for name in ("ORG_ID", "PROJECT_ID", "API_KEY", "ADMIN_KEY"):
        monkeypatch.setenv(f"OPENAI_{name}", "secret")
    monkeypatch.setenv("OUR_KEY", "ours")
    chat = [{"role": "user", "content": "Hi"}]
    with serving(lambda _: "Hello") as (url, requests):
        client = ChatClient(url, "m", "OUR_KEY", 10, 0)
        client.complete(chat, chat, [{}], RateLimit(1), threading.Event())
    assert requests[0]["key"] == "Bearer ours"
    assert "secret" not in requests[0]["headers"]


def test_a_timeout_counts_the_wait_for_a_turn_except_within_a_batch(monkeypatch):
    now, released = [0.0], threading.Event()
    monkeypatch.setattr(time, "monotonic", lambda: now[0])
    call = Caller("it", timeout=10)
    busy = [call(released.wait, False) for _ in range(CALLS_AT_ONCE)]
    alone, batched = call(released.wait, False), call(released.wait, True)
    assert {next(task) for task in (*busy, alone, batched)} == {Wait()}
    now[0] = 11
    with pytest.raises(CallFailure, match="within 10 s"):
        next(alone)
    assert next(batched) == Wait()
    released.set()


def test_a_slow_step_of_a_local_stronger_model_holds_up_no_other_question():
    detector = escalating(escalate_to=trained() / "model")
    threads = set()
    block = helpers_of(detector).stronger.model.blocks[0]
    block.register_forward_pre_hook(lambda *_: threads.add(threading.current_thread()))
    assert detector.ask("Where?").action == "escalate"
    assert threads
    assert threading.current_thread() not in threads
