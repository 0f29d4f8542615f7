"""A real LiteLLM proxy, with the manual's config, between a mock model and our server."""

import json
import socket
import subprocess
from contextlib import ExitStack, contextmanager, suppress
from threading import Thread

import httpx
import pytest
import uvicorn
import yaml

from halluscope.serve.worker import Worker
from tests.integrations.mocks import CALL, MockHost
from tests.integrations.pages import blocks
from tests.serve.processes import KEY, until, user
from tests.serve.stored import (
    ANSWER,
    FLAGS_ALL,
    FLAGS_NONE,
    MESSAGES,
    PASSAGE,
    QUESTION,
    stored_app,
)

CHAT, MASTER_KEY = "/v1/chat/completions", "sk-a-test-key-for-the-proxy"
BODIES = {
    CHAT: {"messages": MESSAGES},
    "/v1/responses": {"instructions": PASSAGE, "input": QUESTION},
    "/v1/messages": {"system": PASSAGE, "messages": user(QUESTION), "max_tokens": 50},
}
TOOLS = [{"type": "function", "function": {"name": "find"}}]
each_route = pytest.mark.parametrize("route", BODIES)
whole_and_streamed = pytest.mark.parametrize("stream", [False, True], ids=["whole", "streamed"])


@pytest.fixture(scope="module")
def port():
    """Our server's port. It stays bound, so that nothing else answers while the server is down."""
    with socket.socket() as reserved:
        reserved.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, True)
        reserved.bind(("127.0.0.1", 0))
        yield reserved.getsockname()[1]


@pytest.fixture(scope="module")
def model():
    with MockHost() as host:
        yield host


@pytest.fixture
def serve(port, model):
    """Start our server in place of the last one, and return what stops it."""

    def start(*given, **named):
        stack.close()
        app = stack.enter_context(stored_app(*given, **named))
        server = uvicorn.Server(uvicorn.Config(app, port=port, log_config=None))
        (thread := Thread(target=server.run)).start()
        stack.callback(thread.join)
        stack.callback(setattr, server, "should_exit", True)
        until(lambda: server.started, 30)
        return stack.close

    model.requests, model.while_answering = [], lambda: None
    with ExitStack() as stack:
        yield start


@pytest.fixture(scope="module")
def litellm(environments, variables, port, model, tmp_path_factory):
    @contextmanager
    def started(**settings):
        config = yaml.safe_load(blocks("yaml")[0])
        config["guardrails"][0]["litellm_params"] |= settings
        for guardrail in config["guardrails"]:
            guardrail["litellm_params"]["api_base"] = f"http://127.0.0.1:{port}"
        mock = {"model": "hosted_vllm/mock", "api_base": f"{model.url}/v1", "api_key": "none"}
        mock["use_chat_completions_api"] = True
        config["model_list"] = [{"model_name": "mock", "litellm_params": mock}]
        folder = tmp_path_factory.mktemp("litellm")
        (folder / "config.yaml").write_text(yaml.safe_dump(config))
        with socket.create_server(("127.0.0.1", 0)) as free:
            own_port = free.getsockname()[1]
        command = [environments / "gateway/bin/litellm", "--config=config.yaml"]
        command += ["--host=127.0.0.1", f"--port={own_port}"]
        keys = {"HALLUSCOPE_API_KEY": KEY, "LITELLM_MASTER_KEY": MASTER_KEY}
        with (folder / "log").open("w") as log:
            process = subprocess.Popen(
                command, cwd=folder, env=variables | keys, stdout=log, stderr=log
            )

        def is_listening():
            assert process.poll() is None, (folder / "log").read_text()
            with suppress(ConnectionError), socket.create_connection(("127.0.0.1", own_port)):
                return True

        try:
            until(is_listening)
            url, headers = f"http://127.0.0.1:{own_port}", {"Authorization": f"Bearer {MASTER_KEY}"}
            with httpx.Client(base_url=url, headers=headers, timeout=120) as client:
                yield lambda route=CHAT, headers=None, **body: client.post(
                    route, json={"model": "mock", **BODIES.get(route, {}), **body}, headers=headers
                )
        finally:
            process.kill()
            process.wait()

    return started


@pytest.fixture
def rows(monkeypatch):
    """The rows that our server has scored."""
    scored, submit = [], Worker.submit
    monkeypatch.setattr(Worker, "submit", lambda w, job: scored.append(submit(w, job).row))
    return scored


def seen(response):
    """Return the text of a chat's whole answer, or of the deltas in any route's stream."""
    if "event-stream" not in response.headers["content-type"]:
        return "".join(c["message"]["content"] for c in response.json().get("choices", ()))
    chunks = [json.loads(line[6:]) for line in response.iter_lines() if line.startswith("data: {")]
    deltas = [part.get("delta", "") for chunk in chunks for part in chunk.get("choices", [chunk])]
    texts = (d if isinstance(d, str) else d.get("content") or d.get("text", "") for d in deltas)
    return "".join(texts)


def shows_nothing(response):
    return not any(word in response.text for word in ("opened", "steel", "bridge"))


class TestTheSafestConfig:
    @pytest.fixture(scope="class")
    @classmethod
    def ask(cls, litellm):
        with litellm() as ask:
            yield ask

    @each_route
    @whole_and_streamed
    def test_an_answer_is_scored_once_with_its_sources_and_passes(
        self, ask, serve, route, stream, rows
    ):
        serve(FLAGS_NONE)
        response = ask(route, stream=stream)
        assert response.status_code == 200, response.text
        assert ANSWER in (seen(response) if stream else response.text)
        assert [(row.sources, row.response) for row in rows] == [((PASSAGE, QUESTION), ANSWER)]

    @each_route
    @whole_and_streamed
    def test_nothing_of_a_blocked_answer_is_seen(self, ask, serve, route, stream):
        serve(FLAGS_ALL)
        response = ask(route, stream=stream)
        assert "halluscope blocked this answer" in response.text
        assert shows_nothing(response)
        assert response.status_code == 400 or "event: response.failed" in response.text

    @whole_and_streamed
    def test_a_tool_call_passes_and_its_result_is_the_source(self, ask, serve, stream, rows):
        serve(FLAGS_ALL)
        assert '"find"' in ask(tools=TOOLS, stream=stream).text
        called = {"role": "assistant", "content": None, "tool_calls": [CALL]}
        result = {"role": "tool", "tool_call_id": CALL["id"], "content": PASSAGE}
        assert shows_nothing(ask(messages=[*user(QUESTION), called, result], stream=stream))
        assert [row.sources for row in rows] == [(PASSAGE,)]

    @whole_and_streamed
    def test_no_answer_comes_while_our_server_is_down(self, ask, serve, model, stream):
        assert ask(stream=stream).status_code == 500
        assert model.requests == []
        model.while_answering = serve(FLAGS_NONE)
        response = ask(stream=stream)
        assert (response.status_code, len(model.requests)) == (500, 1)
        assert shows_nothing(response)

    def test_an_answer_whose_messages_were_lost_in_a_restart_is_blocked(self, ask, serve, model):
        serve(FLAGS_NONE)
        model.while_answering = lambda: serve(FLAGS_NONE)
        response = ask()
        assert (response.status_code, "no longer kept" in response.text) == (400, True)

    @pytest.mark.parametrize("fault", [{"key": "another"}, {"max_queue": 0}], ids=str)
    def test_no_answer_comes_where_our_server_refuses_the_proxy(self, ask, serve, model, fault):
        serve(FLAGS_NONE, **fault)
        assert (ask().status_code, model.requests) == (500, [])

    def test_a_client_cannot_turn_the_check_off(self, ask, serve):
        serve(FLAGS_ALL)
        looser = {"halluscope": {"extra_body": {"on_risk": "flag", "threshold": 1}}}
        off = {"disable_global_guardrails": True}
        for body in ({"guardrails": []}, {"guardrails": [looser]}, off, {"metadata": off}):
            response = ask(**body)
            assert (response.is_error, shows_nothing(response)) == (True, True)

    def test_a_file_and_a_reused_id_are_blocked_before_the_model(self, ask, serve, model):
        serve(FLAGS_NONE)
        named = {"x-litellm-call-id": "mine"}
        assert seen(ask(headers=named)) == ANSWER
        assert "Another call" in ask(headers=named, messages=user(ANSWER)).text
        parts = [{"type": "text", "text": QUESTION}, {"type": "file", "file": {"file_id": "1"}}]
        assert "cannot check" in ask(messages=user(parts)).text
        assert len(model.requests) == 1

    def test_embeddings_pass_and_text_without_messages_does_not(self, ask, serve):
        serve(FLAGS_NONE)
        assert ask("/v1/embeddings", input=QUESTION).status_code == 200
        for stream in (False, True):
            response = ask("/v1/completions", prompt=QUESTION, stream=stream)
            assert "cannot check" in response.text
            assert shows_nothing(response)

    @each_route
    def test_a_note_follows_a_whole_answer_and_is_lost_in_a_stream(self, ask, serve, route):
        serve(FLAGS_ALL, "flag")
        assert rf"{ANSWER}\n\n[halluscope]" in ask(route).text
        assert seen(ask(route, stream=True)) == ANSWER


class TestTheConfigForAnnotating:
    @pytest.fixture(scope="class")
    @classmethod
    def ask(cls, litellm):
        with litellm(**yaml.safe_load(blocks("yaml")[1])) as ask:
            yield ask

    def test_a_stream_gets_the_note_of_the_whole_answer(self, ask, serve):
        serve(FLAGS_ALL, "flag")
        assert seen(ask(stream=True)) == seen(ask())
        assert seen(ask()).startswith(f"{ANSWER}\n\n[halluscope]")

    def test_a_tool_call_and_the_usage_come_in_a_stream(self, ask, serve):
        serve(FLAGS_ALL, "flag")
        assert '"find"' in ask(tools=TOOLS, stream=True).text
        assert "total_tokens" in ask(stream=True, stream_options={"include_usage": True}).text

    @pytest.mark.parametrize("route", list(BODIES)[1:])
    def test_the_note_is_lost_in_other_routes_streams(self, ask, serve, route):
        serve(FLAGS_ALL, "flag")
        assert seen(ask(route, stream=True)) == ANSWER

    @each_route
    def test_nothing_of_a_blocked_stream_is_seen(self, ask, serve, route):
        serve(FLAGS_ALL)
        response = ask(route, stream=True)
        assert ("halluscope blocked" in response.text, shows_nothing(response)) == (True, True)


def test_without_buffering_a_client_sees_four_chunks_before_the_first_check(litellm, serve):
    serve(FLAGS_ALL)
    with litellm(streaming_buffer_until_moderated=False) as ask:
        response = ask(stream=True)
    assert seen(response) == "It opened in 1952."
    assert "halluscope blocked this answer" in response.text
