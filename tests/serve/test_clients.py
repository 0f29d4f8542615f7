"""What chat clients send, through the official client to a server within this process."""

import json
from dataclasses import dataclass, field

import openai
import pytest
import torch
from openai.lib.streaming.chat import ChatCompletionStreamState
from openai.types.chat import ChatCompletion, ChatCompletionChunk
from starlette.testclient import TestClient

import halluscope
from halluscope.serve.app import ServerSettings, create_app
from halluscope.serve.worker import Worker
from tests.inference.trained import MEAN, candidates
from tests.serve.processes import user
from tests.tiny import CHAT_TEMPLATE, tiny_model, tiny_tokenizer

TEMPLATE = (
    "{% if tools %}<|turn|>tools\n{{ tools | map(attribute='function.name') | join }}{% endif %}"
    "{{ mood }}{% for m in messages %}"
    "<|turn|>{{ m.role }}\n{{ m.reasoning_content }}{{ m.content }}"
    "{% for c in m.tool_calls %}{{ c.function.name }}{{ c.function.arguments.city }}{% endfor %}"
    "{{ m.tool_call_id }}{{ eos_token }}{% endfor %}<|turn|>assistant\n"
    "{% if enable_thinking %}<think>\n{% endif %}"
)
TOOLS = [{"type": "function", "function": {"name": "weather"}}]
CALL = '{"name": "weather", "arguments": {"city": "Lima"}}'
THINKS = {"extra_body": {"chat_template_kwargs": {"enable_thinking": True}}}


@dataclass
class Served:
    """A tiny model that can be told what to say, and that tells what it was asked."""

    template: str
    script: list = field(default_factory=list)
    prompt: str = ""

    def __enter__(self):
        self.model, self.tokenizer = tiny_model("qwen3"), tiny_tokenizer()
        self.tokenizer.chat_template = self.template
        self.tokenizer.add_tokens("[TOOL_CALLS]", special_tokens=True)
        self.model.resize_token_embeddings(len(self.tokenizer) + 50, mean_resizing=False)
        self.model.lm_head.register_forward_hook(self._dictate)
        given = {"model": self.model, "tokenizer": self.tokenizer, "allow_other_model": True}
        self.worker = Worker(halluscope.load(candidates(), feature=MEAN, threshold=0, **given))
        add = self.worker._engine.add
        self.worker._engine.add = lambda request, listener: add(self._seen(request), listener)
        self.http = TestClient(
            create_app(self.worker, ServerSettings(None, 8, 2**20)), "http://localhost"
        )
        self.client = openai.OpenAI(
            base_url="http://localhost/v1", api_key="none", http_client=self.http, max_retries=0
        )
        return self

    def __exit__(self, *_):
        self.worker.close()

    def _seen(self, request):
        self.prompt = self.tokenizer.decode(request.row.prompt)
        return request

    def _dictate(self, _module, _inputs, logits):
        if self.script:
            logits[:, -1, self.script.pop(0)] += 100

    def chat(self, says=None, messages=user("Who?"), **options):  # noqa: B008
        self.script = [*self.tokenizer.encode(says, add_special_tokens=False), 1] if says else []
        return self.client.chat.completions.create(model="any", messages=messages, **options)

    def both(self, says, **options):
        """The whole choice, the choice that the client makes of a stream, and that stream."""
        whole = ChatCompletion.model_validate(self.chat(says, **options).to_dict())
        chunks, state = list(self.chat(says, stream=True, **options)), ChatCompletionStreamState()
        for chunk in chunks:
            ChatCompletionChunk.model_validate(chunk.to_dict())
            state.handle_chunk(chunk)
        risks = [token for chunk in chunks for token in chunk.halluscope["tokens"]]
        assert risks == whole.halluscope["tokens"]
        return whole.choices[0], state.current_completion_snapshot.choices[0], chunks


@pytest.fixture(scope="module")
def served():
    with Served(TEMPLATE) as running:
        yield running


def codes(choice):
    return {warning["code"] for warning in choice.halluscope["warnings"]}


def pieces(chunks, name="content"):
    return list(filter(None, (getattr(chunk.choices[0].delta, name, None) for chunk in chunks)))


def after_a_call(call_id="call_1", thought="Hm."):
    call = {"id": call_id, "type": "function"}
    call["function"] = {"name": "weather", "arguments": '{"city": "Lima"}'}
    said = {
        "role": "assistant",
        "content": None,
        "tool_calls": [call],
        "reasoning_content": thought,
    }
    return [*user("Who?"), said, {"role": "tool", "tool_call_id": call_id, "content": "Rain"}]


@pytest.mark.parametrize(
    ("says", "content"),
    [
        (f"Let me see.\n<tool_call>\n{CALL}\n</tool_call>", "Let me see."),
        (CALL, None),
        (f"[TOOL_CALLS][{CALL}]", None),
    ],
)
def test_a_tool_call_comes_as_one_whole_or_streamed(served, says, content):
    whole, streamed, _ = served.both(says, tools=TOOLS)
    assert served.prompt.startswith("<|turn|>tools\nweather")
    assert "template" in codes(whole)
    for choice in (whole, streamed):
        ((name, arguments),) = [
            (c.function.name, c.function.arguments) for c in choice.message.tool_calls
        ]
        assert (name, json.loads(arguments)) == ("weather", {"city": "Lima"})
        assert (choice.message.content or None, choice.finish_reason) == (content, "tool_calls")


@pytest.mark.parametrize("says", ["It is <t> {a} in Lima.", f"No <tool_call>{CALL[:20]}"])
def test_text_that_only_looks_like_a_call_is_sent_after_all(served, says):
    whole, streamed, chunks = served.both(says, tools=TOOLS)
    assert whole.message.content == streamed.message.content == says
    assert (whole.finish_reason, whole.message.tool_calls) == ("stop", None)
    assert len(pieces(chunks)) > 1


def test_a_client_can_forbid_calls_or_several_at_once(served):
    said = served.chat(CALL, tools=TOOLS, tool_choice="none", max_tokens=99).choices[0]
    assert (said.message.content, "weather" in served.prompt) == (CALL, False)
    for parallel, count in ((True, 2), (False, 1)):
        said = served.chat(f"{CALL};{CALL}", tools=TOOLS, parallel_tool_calls=parallel).choices[0]
        assert len({call.id for call in said.message.tool_calls}) == count


def test_calls_results_and_thinking_go_back_through_the_template(served):
    served.chat("No", after_a_call())
    assert "assistant\nHm.weatherLima</s><|turn|>tool\nRaincall_1</s>" in served.prompt
    served.chat("No", after_a_call(thought="</s>"))
    assert "assistant\nweatherLima" in served.prompt
    served.chat("No", after_a_call(call_id="</s>"))
    assert served.prompt == "<|turn|>user\nQ: Who?</s><|turn|>assistant\n".replace(
        "Q:", "Rain\n\nQ:"
    )


def test_open_webui_gets_an_answer_from_a_model_that_knows_no_tools():
    extra = {"stop": "", "extra_body": {"chat_id": "1", "min_tokens": 0, "top_k": -1}}
    with Served(CHAT_TEMPLATE) as plain:
        whole, streamed, _ = plain.both(None, tools=TOOLS, tool_choice="auto", **extra)
        assert whole.message.content == streamed.message.content
        assert whole.halluscope == plain.chat().halluscope
        messages = [*after_a_call(), {"role": "assistant", "content": "No"}]
        assert plain.http.post("/v1/score", json={"messages": messages}).json()["risk"] > 0
        assert plain.prompt == "<s><|turn|>user\nRain\n\nQ: Who?</s><|turn|>assistant\n"


def test_template_variables_reach_the_template_and_warn_if_they_change_the_prompt(served):
    for variables, start in (({"mood": "Calm"}, "Calm<|turn|>"), ({"unread": 1}, "<|turn|>")):
        choice = served.chat("No", extra_body={"chat_template_kwargs": variables}).choices[0]
        assert served.prompt.startswith(start)
        assert ("template" in codes(choice)) == ("mood" in variables)


@pytest.mark.parametrize(
    "body",
    [
        *(
            {"chat_template_kwargs": {name: "a"}}
            for name in ("chat_template", "eos_token", "messages")
        ),
        *(
            {"chat_template_kwargs": {"mood": v}}
            for v in ("</s>", "<|tu", ["a"], "\ue000", "\ud800")
        ),
        {"chat_template_kwargs": {"enable_thinking": "no"}},
        {"tools": [{"function": {"name": "f", "parameters": {"a": [{"<|turn|>": 1}]}}}]},
        {"tools": [{"function": {"name": "f", "parameters": {"a": "\ud800"}}}]},
    ],
)
def test_nothing_can_replace_the_template_or_bring_in_a_control_token(served, body):
    content, headers = (
        json.dumps({"messages": user("Who?")} | body),
        {"Content-Type": "application/json"},
    )
    response = served.http.post("/v1/chat/completions", content=content, headers=headers)
    assert response.status_code == 400
    assert next(iter(body)) in response.json()["error"]["message"]


@pytest.mark.parametrize("opener", ["", "<think>"])
def test_thinking_is_streamed_before_the_answer(served, opener):
    says = f"{opener}\nIs it </t> Lima?\n\nNo 😀\n</think>\n\nIt is Paris."
    whole, _, chunks = served.both(says, **THINKS)
    thoughts = pieces(chunks, "reasoning_content")
    assert whole.message.reasoning_content == "".join(thoughts) == "Is it </t> Lima?\n\nNo 😀"
    assert whole.message.content == "".join(pieces(chunks)) == "It is Paris."
    assert len(thoughts) > 3
    assert not pieces(chunks[: len(thoughts) + 1])


def test_logprobs_are_the_models_own_whole_or_streamed(served):
    whole, streamed, _ = served.both(None, logprobs=True, top_logprobs=3, max_tokens=6)
    assert whole.logprobs.to_dict() == streamed.logprobs.to_dict()
    prompt = served.tokenizer(served.prompt, add_special_tokens=False, return_tensors="pt")
    options = {"max_new_tokens": 6, "output_logits": True, "return_dict_in_generate": True}
    expected = torch.cat(served.model.generate(**prompt, **options).logits).log_softmax(-1).topk(3)
    for entry, values in zip(whole.logprobs.content, expected.values.tolist(), strict=True):
        assert [top.logprob for top in entry.top_logprobs] == pytest.approx(values, abs=1e-4)
        assert (entry.bytes, entry.logprob) == (
            entry.top_logprobs[0].bytes,
            pytest.approx(values[0], abs=1e-4),
        )
    assert served.chat().choices[0].logprobs is None


def test_logprobs_spell_the_answer_and_not_its_thinking_or_stop_string(served):
    says = "Hm</think>No 😀 Paris, Lima is."
    for choice in served.both(says, logprobs=True, stop=["Lima", "Paris?"], **THINKS)[:2]:
        spelt = bytes(byte for entry in choice.logprobs.content for byte in entry.bytes).decode()
        assert spelt.startswith(choice.message.content)
        assert choice.message.content == "No 😀 Paris, "
        assert spelt.removesuffix("Lima") == choice.message.content


def test_a_withheld_answer_leaks_through_no_other_field(served):
    extra = THINKS["extra_body"] | {"halluscope": {"on_risk": "withhold"}}
    found = served.both(f"Lima</think>{CALL}", tools=TOOLS, logprobs=True, extra_body=extra)
    assert found[0].halluscope["action"] == "refuse"
    assert "Lima" not in repr(found)
    assert found[0].logprobs.content == []


def test_the_further_ways_to_sample_reach_the_engine_and_warn(served):
    def said(**extra):
        choice = served.chat(seed=0, extra_body=extra).choices[0]
        assert ("sampling" in codes(choice)) == bool(extra)
        return choice.message.content

    assert said(temperature=2, top_k=1) == said(temperature=2, min_p=1) == said()
    assert said() not in (said(temperature=2), said(repetition_penalty=0.2))
