"""A policy's actions behind the API, in this process."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from starlette.testclient import TestClient

import halluscope
from halluscope.serve.app import ServerSettings, create_app
from halluscope.serve.worker import Worker
from tests.inference.trained import MEAN, candidates
from tests.released.surface import STORED
from tests.serve.processes import until, user

STRONG = "It is Paris. That is in France."
WAITING, RELEASED = threading.Event(), threading.Event()


def strong(messages):
    if "slow" in messages[-1]["content"]:
        WAITING.set()
        RELEASED.wait(60)
    return None if "fail" in messages[-1]["content"] else STRONG


@pytest.fixture(scope="module")
def client():
    options = {"feature": MEAN, "threshold": 0, "actions": "retry,escalate", "samples": 2}
    worker = Worker(halluscope.load(candidates(), escalate_to=strong, **options))
    with TestClient(
        create_app(worker, ServerSettings(None, 8, 2**20)), "http://localhost"
    ) as client:
        yield client
    until(lambda: not worker.running)
    worker.close()


def post(client, question, **options):
    body = {"model": "any", "messages": user(question), **options}
    return client.post("/v1/chat/completions", json=body)


def test_a_response_says_what_was_done_and_what_it_cost(client):
    (choice,) = post(client, "Who?", stop=" That").json()["choices"]
    field = choice["halluscope"]
    assert (choice["message"]["content"], field["action"]) == ("It is Paris.", "escalate")
    assert [step["action"] for step in field["steps"]] == ["retry", "escalate"]
    assert field["risk_before"] == field["steps"][0]["risk_before"]
    assert field["cost"]["escalations"] == 1
    assert 'steps_total{action="escalate",failed="false"}' in client.get("/metrics").text


def test_a_stream_has_each_step_and_then_the_final_text_alone(client):
    lines = post(client, "Who?", stream=True).text.split("\n\n")[:-2]
    chunks = [json.loads(line.removeprefix("data: ")) for line in lines]
    assert "".join(own["choices"][0]["delta"].get("content", "") for own in chunks) == STRONG
    steps = [own["halluscope"]["step"] for own in chunks if "step" in own["halluscope"]]
    assert steps == chunks[-1]["halluscope"]["steps"] != []


def test_a_slow_or_failing_helper_holds_up_no_other_request(client):
    with ThreadPoolExecutor(1) as pool:
        slow = pool.submit(post, client, "slow")
        assert WAITING.wait(60)
        field = post(client, "fail").json()["halluscope"]
        assert not slow.done()
        RELEASED.set()
    assert (field["action"], field["warnings"][-1]["code"]) == ("refuse", "action_failed")
    assert slow.result().json()["halluscope"]["action"] == "escalate"


def test_a_request_for_log_probabilities_gets_no_actions_and_so_no_flagged_answer(client):
    field = post(client, "Who?", logprobs=True).json()["halluscope"]
    assert (field["action"], field["warnings"][-1]["code"]) == ("refuse", "action_failed")


def test_a_token_level_probe_gives_log_probabilities_too():
    stored = STORED.parent / "v2"
    worker = Worker(halluscope.load(stored / "heads" / "token", model=stored / "model"))
    with TestClient(
        create_app(worker, ServerSettings(None, 8, 2**20)), "http://localhost"
    ) as client:
        (choice,) = post(client, "Who?", logprobs=True, max_tokens=3).json()["choices"]
    worker.close()
    assert len(choice["logprobs"]["content"]) == 3
