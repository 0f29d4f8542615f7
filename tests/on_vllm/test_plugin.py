"""The unchanged `openai` client gets from `vllm serve` the risks that our own detector gives."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, replace

import numpy as np
import openai
import pytest
import torch

import halluscope
from halluscope.engine.steering import SteeringVector
from halluscope.guard.policy import WITHHELD, Policy
from halluscope.inference.detector import monitor_of
from halluscope.probes.bank import HeadBank
from tests.on_vllm.pairs import QUICKSTART, SMOLLM2
from tests.on_vllm.servers import vllm_serve
from tests.serve.processes import CROWD, user

pytest.importorskip("vllm")

GREEDY = {"temperature": 0}


def assert_field(field, reply):
    assert (field["action"], field["flagged"]) == (reply.action, reply.flagged)
    assert field["risk"] == pytest.approx(reply.risk, abs=1e-3)
    assert field["warnings"] == list(map(asdict, reply.warnings))
    for name in ("tokens", "sentences"):
        expected = getattr(reply, name)
        assert [piece["text"] for piece in field[name]] == [piece.text for piece in expected]
        risks = [piece["risk"] for piece in field[name]]
        assert risks == pytest.approx([piece.risk for piece in expected], abs=1e-3)


def text_of(reply):
    """vLLM drops the bytes of a character that the limit has cut."""
    return reply.response.rstrip("\ufffd")


def joined(chunks):
    """A stream's text, and its field as a whole response would have it."""
    tokens = [piece for chunk in chunks for piece in chunk.halluscope["tokens"]]
    text = "".join(chunk.choices[0].delta.content or "" for chunk in chunks)
    return text, chunks[-1].halluscope | {"tokens": tokens}


class TestAProbeOnTheAnswer:
    QUESTION = "In which country is the city of Lima?"

    @pytest.fixture(scope="class", params=["tiny", "by sentence", "smollm2"])
    def both(self, request, wide_folder, wide_run):
        """The server, our detector, and a question in the wording that the probe was trained on."""
        model, checkpoint = SMOLLM2, QUICKSTART
        if request.param == "tiny":
            model, checkpoint = wide_folder, wide_run.parent / "answer.ckpt"
            probe = halluscope.Probe.load(wide_run / "candidates.ckpt")
            probe.select("answer_mean@2").save(checkpoint)
        if request.param == "by sentence":
            model, checkpoint = wide_folder, wide_run.parent / "sentences.ckpt"
            probe = halluscope.Probe.load(wide_run / "candidates.ckpt").select("answer_mean@2")
            weight = probe.bank.head.output.weight.detach()[0, :, 0]
            probe.bank = HeadBank.linear("sentence_surprise@2", weight, 0)
            probe.save(checkpoint)
        detector = halluscope.load(checkpoint)
        template = detector.probe.origin.provenance.prompt.template or "{question}"
        with vllm_serve(model, checkpoint) as server:
            yield server, detector, template.format(question=self.QUESTION)

    @pytest.mark.parametrize("limit", [1, 3, 40])
    def test_a_whole_response_has_the_risks_of_exactly_its_tokens(self, both, limit):
        server, detector, question = both
        reply = detector.ask(self.QUESTION, max_new_tokens=limit)
        found = server.chat(question, max_tokens=limit, logprobs=True, **GREEDY)
        (choice,) = found.choices
        assert choice.message.content == text_of(reply)
        assert_field(found.halluscope, reply)
        assert choice.halluscope == found.halluscope
        is_cut = len(reply.token_ids) == limit
        assert choice.finish_reason == ("length" if is_cut else "stop")
        counted = len(reply.token_ids) + (not is_cut)
        assert found.usage.completion_tokens == len(choice.logprobs.content) == counted

    def test_each_streamed_piece_comes_with_its_own_risk(self, both):
        server, detector, question = both
        reply = detector.ask(self.QUESTION, max_new_tokens=5)
        options = {"stream": True, "stream_options": {"include_usage": True}, "logprobs": True}
        *chunks, last = server.chat(question, max_tokens=5, **options, **GREEDY)
        text, field = joined(chunks)
        assert text == text_of(reply)
        assert_field(field, reply)
        assert last.usage.completion_tokens <= 5
        for count in range(1, len(chunks)):
            shown, covered = joined(chunks[:count])
            assert "".join(piece["text"] for piece in covered["tokens"]).startswith(shown)

    def test_each_sampled_choice_has_its_own_risk_and_a_warning(self, both):
        server, detector, question = both
        options = {"n": 3, "temperature": 2, "seed": 0, "extra_body": {"return_token_ids": True}}
        choices = server.chat(question, max_tokens=4, **options).choices
        ends = monitor_of(detector).model.end_tokens
        answers = [[token for token in choice.token_ids if token not in ends] for choice in choices]
        scores = detector.score([{"question": self.QUESTION, "token_ids": own} for own in answers])
        risks = [choice.halluscope["risk"] for choice in choices]
        assert risks == pytest.approx([score.risk for score in scores], abs=1e-3)
        assert len(set(risks)) > 1
        assert "sampling" in [warning["code"] for warning in choices[0].halluscope["warnings"]]

    def test_a_prompt_in_another_format_gets_a_warning(self, both):
        server, _, question = both
        for messages, body, code in (
            ([{"role": "system", "content": "Be brief."}, *user(question)], {}, "system_prompt"),
            (user(question), {"add_generation_prompt": False}, "template"),
        ):
            field = server.chat(messages, max_tokens=1, extra_body=body, **GREEDY).halluscope
            assert code in [warning["code"] for warning in field["warnings"]]

    def test_an_answer_that_a_stop_string_or_the_context_ends_has_a_risk(self, both):
        server, _, question = both
        endless = {"extra_body": {"ignore_eos": True}, **GREEDY}
        whole = server.chat(question, max_tokens=6, **endless)
        stop = whole.halluscope["tokens"][-1]["text"] or whole.choices[0].message.content[-1]
        stopped = server.chat(question, max_tokens=6, stop=stop, **endless)
        assert stopped.choices[0].finish_reason == "stop"
        assert stopped.halluscope["risk"] is not None
        full = server.chat(question + " is" * (120 - whole.usage.prompt_tokens), **endless)
        assert (full.usage.total_tokens, full.choices[0].finish_reason) == (128, "length")
        assert full.halluscope["tokens"]

    def test_what_cannot_have_a_risk_is_refused_and_other_routes_are_left_alone(self, both):
        server, _, question = both
        for body in ({"halluscope": {"on_risk": "withhold"}}, {"use_beam_search": True}):
            with pytest.raises(openai.BadRequestError, match="cannot with"):
                server.chat(question, max_tokens=2, extra_body=body)
        asked = {"model": "any", "max_tokens": 2, "vllm_xargs": {"halluscope": "text"}}
        plain = server.http.post("/v1/completions", json=asked | {"prompt": question})
        assert plain.is_success
        assert "halluscope" not in plain.json()
        asked |= {"messages": user(question)}
        assert "halluscope" in server.http.post("/v1/chat/completions", json=asked).json()
        keyless = server.http.post(
            "/v1/chat/completions", json=asked, headers={"Authorization": ""}
        )
        assert keyless.status_code == 401


def assert_no_other_route_generates(server):
    chat = {"messages": user("Who?"), "max_tokens": 4}
    bodies = {
        "/v1/completions": {"prompt": "Who?"},
        "/v1/responses": {"input": "Who?"},
        "/v1/messages": chat,
        "/v1/chat/completions/batch": {**chat, "messages": [user("Who?")]},
        "/invocations": chat,
    }
    for route, body in bodies.items():
        for stream in (False, True)[: 1 + ("batch" not in route)]:
            response = server.http.post(route, json={"model": "any", "stream": stream, **body})
            assert "This server is guarded" in response.text, (route, stream, response.text)
            assert stream or response.status_code == 400, route


def test_a_risk_bound_withholds_whole_and_streamed_answers(wide_folder, wide_run, tmp_path):
    probe = halluscope.Probe.load(wide_run / "candidates.ckpt").select("answer_mean@2")
    plain = halluscope.load(probe)
    risks = sorted(plain.ask(question, max_new_tokens=6).risk for question in CROWD[:8])
    probe.bank.threshold[0] = threshold = float(np.mean(risks[3:5]))
    probe.origin = replace(probe.origin, promise={"threshold": threshold})
    probe.save(bounded := tmp_path / "probe.ckpt")
    detector = halluscope.load(bounded)
    with vllm_serve(wide_folder, bounded) as server:
        for question in CROWD[:8]:
            reply = detector.ask(question, max_new_tokens=6)
            assert (reply.response == WITHHELD) == reply.flagged
            whole = server.chat(question, max_tokens=6, logprobs=True, **GREEDY)
            text, field = joined(list(server.chat(question, max_tokens=6, stream=True, **GREEDY)))
            assert whole.choices[0].message.content == text == text_of(reply)
            assert_field(field, reply)


def test_a_guard_passes_steers_and_refuses_each_of_many_clients(wide_folder, wide_run, tmp_path):
    probe = halluscope.Probe.load(wide_run / "candidates.ckpt").select("prompt_last@3")
    risks = np.sort([score.risk for score in halluscope.load(probe).score(CROWD)])
    steer, refuse = (float(risks[place : place + 2].mean()) for place in (10, 21))
    vector = torch.randn(64, generator=torch.Generator().manual_seed(0))
    probe.policy = Policy.of(
        SteeringVector({2: vector}, 4), 8.0, "constant", steer, refuse, source="random"
    )
    probe.bank.threshold[0] = steer
    probe.save(guard := tmp_path / "guard.ckpt")
    detector = halluscope.load(guard)
    replies = [detector.ask(question, max_new_tokens=6) for question in CROWD]
    assert {reply.action for reply in replies} == {"pass", "steer", "refuse"}

    def ask(question):
        whole = server.chat(question, max_tokens=6, logprobs=True, **GREEDY)
        return whole, list(server.chat(question, max_tokens=6, stream=True, **GREEDY))

    with vllm_serve(wide_folder, guard) as server, ThreadPoolExecutor(16) as pool:
        answers = list(pool.map(ask, CROWD))
        assert_no_other_route_generates(server)
    for reply, (whole, chunks) in zip(replies, answers, strict=True):
        text, field = joined(chunks)
        assert whole.choices[0].message.content == text == text_of(reply)
        assert_field(whole.halluscope, reply)
        assert_field(field, reply)
        assert chunks[0].halluscope["risk"] == field["risk"]
        assert (whole.choices[0].logprobs is None) == (reply.response == WITHHELD)
