"""Many clients at once, and clients that leave."""

from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import openai
import pytest

import halluscope
from tests.inference.trained import candidates
from tests.serve.processes import CROWD, QUEUE, started, until, user

LONG = 20_000
ENDLESS = {"max_tokens": LONG, "logit_bias": {"1": -100}}


def outcomes(responses):
    return [(r.choices[0].message.content, r.halluscope["action"], r.usage) for r in responses]


def risks(responses):
    return [p["risk"] for r in responses for p in (r.halluscope, *r.halluscope["tokens"])]


@pytest.mark.parametrize("name", ["server", "guard_server"])
def test_32_clients_get_what_each_gets_alone(request, name):
    server = request.getfixturevalue(name)

    def ask(number):
        sampling = {"temperature": 0.8, "seed": number} if number % 4 == 0 else {}
        return server.chat(CROWD[number], max_tokens=10 + number, **sampling)

    alone = list(map(ask, range(32)))
    before = server.metric("batch_rows_sum") - server.metric("batch_rows_count")
    with ThreadPoolExecutor(32) as pool:
        together = list(pool.map(ask, range(32)))
    assert outcomes(together) == outcomes(alone)
    assert risks(together) == pytest.approx(risks(alone), abs=1e-4)
    assert server.metric("batch_rows_sum") - server.metric("batch_rows_count") > before


def test_a_guard_takes_its_three_paths_and_counts_them(guard_server, guard):
    def counts():
        actions = ("pass", "steer", "refuse")
        return Counter({a: guard_server.metric("answers_total", action=a) for a in actions})

    before, scored, detector = counts(), guard_server.metric("risk_count"), halluscope.load(guard)
    with ThreadPoolExecutor(32) as pool:
        served = [outcome[:2] for outcome in outcomes(pool.map(guard_server.chat, CROWD))]
    assert served == [(reply.response, reply.action) for reply in map(detector.ask, CROWD)]
    assert counts() - before == {"pass": 11, "steer": 11, "refuse": 10}
    assert guard_server.metric("risk_count") == scored + 32


def test_a_guards_stream_gives_the_risk_before_any_text(guard_server):
    chunks = list(guard_server.chat(CROWD[0], stream=True))
    first = next(chunk for chunk in chunks if "risk" in chunk.halluscope)
    scored = guard_server.http.post("/v1/score", json={"messages": user(CROWD[0])}).json()
    assert first.choices[0].delta.content == ""
    assert first.halluscope["risk"] == pytest.approx(scored["risk"], abs=1e-5)
    assert chunks[-1].halluscope["action"] == scored["action"]


@pytest.mark.parametrize("stream", [True, False])
def test_a_client_that_leaves_stops_its_generation(server, stream):
    before = server.metric("batch_rows_count")
    if stream:
        with server.chat("Who?", stream=True, **ENDLESS) as chunks:
            next(chunk for chunk in chunks if chunk.choices[0].delta.content)
    else:
        with pytest.raises(openai.APITimeoutError):
            server.chat("Who?", timeout=1, **ENDLESS)
    until(lambda: server.metric("batch_rows_count") > before and not server.metric("running"))
    assert server.metric("batch_rows_count") - before < LONG


def test_a_short_answer_does_not_wait_for_long_ones(server):
    until(lambda: not server.metric("running"))
    with ExitStack() as streams:
        for _ in range(6):
            long = ENDLESS | {"max_tokens": 8000}
            next(streams.enter_context(server.chat("Who?", stream=True, **long)))
        server.chat("Is Lima a city?")
        assert server.metric("running") == 6


def test_a_full_queue_refuses_and_then_recovers(server):
    until(lambda: not server.metric("running"))
    with ExitStack() as streams:
        for _ in range(QUEUE):
            streams.enter_context(server.chat("Who?", stream=True, **ENDLESS))
        with pytest.raises(openai.RateLimitError) as refused:
            server.chat("Who?")
        assert refused.value.response.headers["Retry-After"]
        assert server.http.get("/health").json() == {"status": "ok"}
    until(lambda: server.metric("running") + server.metric("waiting") == 0)
    assert server.chat("Who?").choices


def test_a_request_that_outlasts_the_grace_period_gets_an_error_in_the_protocols_form(long_model):
    def failure(stream):
        with pytest.raises(openai.APIError) as caught:
            list(server.chat("Who?", stream=stream, **ENDLESS))
        return caught.value.body

    options = [f"--model={long_model}", f"--max_context={2**15}", "--grace_seconds=1"]
    with ThreadPoolExecutor(2) as pool, started("serve", candidates(), *options) as server:
        failures = [pool.submit(failure, stream) for stream in (False, True)]
        until(lambda: server.metric("running") == 2)
        server.process.terminate()
        assert [found.result()["code"] for found in failures] == ["server_stopping"] * 2
