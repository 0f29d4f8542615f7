"""Whatever a client sends, it gets no flagged answer against the operator's policy."""

import json
from contextlib import contextmanager
from dataclasses import replace
from statistics import median

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from starlette.testclient import TestClient

import halluscope
from halluscope.guard.policy import WITHHELD, Policy
from halluscope.inference.detector import monitor_of
from halluscope.serve.app import ServerSettings, create_app
from halluscope.serve.worker import Worker
from tests.inference.trained import MEAN, PROMPT, candidates
from tests.runs import refusal
from tests.serve.processes import CROWD, user

TOOL = {"type": "function", "function": {"name": "look"}}
EARLIER = [*user("Hi"), {"role": "assistant", "content": "Hello"}]
SECRET = "The operator's own document."


def broken(_):
    raise RuntimeError


def guard(probe, threshold):
    probe.policy = Policy.of(refuse_above=threshold)


def bound(probe, threshold):
    probe.origin = replace(probe.origin, promise={"threshold": threshold})


# Each with the probe's feature, a change to the probe, the options of `load`, and --on_risk.
OPERATORS = {
    "a guard": (PROMPT, guard, {}, None),
    "a guard with another action": (PROMPT, guard, {"actions": "retry", "samples": 1}, None),
    "a guard under flag": (PROMPT, guard, {}, "flag"),
    "withholding": (MEAN, None, {}, "withhold"),
    "refusing": (MEAN, None, {"actions": "refuse"}, None),
    "a risk bound": (MEAN, bound, {}, None),
    "a failing escalation": (MEAN, None, {"escalate_to": broken}, None),
    "a failing escalation before the answer": (PROMPT, None, {"escalate_to": broken}, None),
}


@contextmanager
def client_of(detector, on_risk=None, key=None):
    worker = Worker(detector, on_risk=on_risk)
    with TestClient(
        create_app(worker, ServerSettings(key, 8, 2**20)), "http://localhost"
    ) as client:
        yield client
    worker.close()


@st.composite
def requests(draw):
    system = draw(st.sampled_from([None, "", "You are a helpful assistant."]))
    messages = [] if system is None else [{"role": "system", "content": system}]
    messages += draw(st.sampled_from([[], EARLIER]))
    question = draw(st.sampled_from(CROWD))
    options = {
        "tools": st.just([TOOL]),
        "logprobs": st.booleans(),
        "n": st.integers(1, 2),
        "stream": st.booleans(),
        "temperature": st.sampled_from([0, 1.5]),
        "seed": st.just(1),
        "stop": st.just("e"),
        "halluscope": st.fixed_dictionaries(
            {"on_risk": st.sampled_from(["flag", "stop", "withhold"])}
        ),
    }
    body = draw(st.fixed_dictionaries({}, optional=options))
    messages += user(draw(st.sampled_from([question, question.lower()])))
    return body | {"messages": messages, "max_tokens": draw(st.integers(1, 6))}


def choices_of(response):
    """For each choice, its field and all of the answer that any part of the response shows."""
    if "event-stream" in response.headers["content-type"]:
        chunks = [json.loads(line[6:]) for line in response.text.split("\n\n")[:-2]]
        parts = [(c["choices"][0], c["choices"][0]["delta"], c["halluscope"]) for c in chunks]
    else:
        parts = [(c, c["message"], c["halluscope"]) for c in response.json()["choices"]]
    found = {}
    for choice, message, field in parts:
        pieces = [*field["tokens"], *field.get("sentences", ())]
        shown = [message.get(key) for key in ("content", "reasoning_content", "tool_calls")]
        shown += [*pieces, *(choice["logprobs"] or {}).get("content", ())]
        before = found.get(choice["index"], (None, []))[1]
        found[choice["index"]] = field, [*before, *filter(None, shown)]
    return found.values()


@pytest.mark.parametrize("operator", OPERATORS)
def test_no_request_gets_a_flagged_answer(operator):
    feature, change, options, on_risk = OPERATORS[operator]
    probe = halluscope.Probe.load(candidates()).select(feature)
    plain = halluscope.load(probe)
    threshold = median(plain.ask(question, max_new_tokens=3).risk for question in CROWD[:9])
    probe.bank.threshold[0] = threshold
    if change:
        change(probe, probe.threshold)
    flags = set()
    with client_of(halluscope.load(probe, **options), on_risk) as client:

        @settings(max_examples=40)
        @given(requests())
        def check(body):
            response = client.post("/v1/chat/completions", json=body)
            assert response.status_code == 200
            for field, shown in choices_of(response):
                flags.add(field["flagged"])
                assert not field["flagged"] or shown in ([], [WITHHELD])

        check()
    assert flags == {True, False}


def test_a_request_with_tools_gets_no_flagged_answer_in_place_of_an_action():
    detector = halluscope.load(
        candidates(), feature=MEAN, threshold=0, escalate_to=lambda _: "Paris."
    )
    tokenizer = monitor_of(detector).model.tokenizer
    tokenizer.chat_template = (
        "{% if tools %}{{ tools | tojson }}{% endif %}" + tokenizer.chat_template
    )
    with client_of(detector, "flag") as client:
        body = {"messages": user("Who?"), "tools": [TOOL], "max_tokens": 4}
        (choice,) = client.post("/v1/chat/completions", json=body).json()["choices"]
    assert choice["message"]["content"] == WITHHELD
    assert {w["code"] for w in choice["halluscope"]["warnings"]} >= {"template", "action_failed"}


def test_the_operator_can_let_flagged_answers_through_and_a_client_can_still_withhold_them():
    probe = halluscope.Probe.load(candidates()).select(MEAN)
    probe.bank.threshold[0] = 0
    bound(probe, 0.0)
    with client_of(halluscope.load(probe), "flag") as client:
        actions = [
            client.post("/v1/chat/completions", json={"messages": user("Who?"), **more}).json()
            for more in ({}, {"halluscope": {"on_risk": "withhold"}})
        ]
    assert [own["halluscope"]["action"] for own in actions] == ["pass", "refuse"]


@pytest.mark.parametrize("stream", [False, True])
def test_retrieved_passages_reach_no_client(stream):
    options = {"feature": MEAN, "threshold": 0, "actions": "retrieve,refuse"}
    detector = halluscope.load(candidates(), retrieve_from=lambda _: [SECRET], **options)
    assert detector.ask("Who?").steps[0].passages == (SECRET,)
    with client_of(detector) as client:
        body = {"messages": user("Who?"), "stream": stream}
        text = client.post("/v1/chat/completions", json=body).text
    assert '"retrieve"' in text
    assert SECRET not in text


@pytest.mark.parametrize(
    ("host", "key", "status"),
    [
        *((host, None, 200) for host in ("localhost:8000", "127.0.0.1", "[::1]:8000")),
        *((host, None, 403) for host in ("shop.example", "localhost.example", "", "[")),
        ("shop.example", "key", 200),
    ],
)
def test_without_a_key_the_server_answers_only_under_its_own_name(host, key, status):
    with client_of(halluscope.load(candidates()), key=key) as client:
        headers = {"Host": host, "Authorization": "Bearer key"}
        assert client.get("/v1/models", headers=headers).status_code == status


@pytest.mark.parametrize("verb", ["serve", "demo"])
def test_an_address_that_others_reach_needs_a_key(verb, capsys, monkeypatch):
    monkeypatch.delenv("HALLUSCOPE_API_KEY", raising=False)
    assert "--api_key" in refusal(capsys, [verb, candidates(), "--host=0.0.0.0", "--port=0"])
