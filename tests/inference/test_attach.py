"""Risks from the caller's own `generate`."""

from functools import cache

import pytest
import torch
from transformers import DynamicCache, pipeline

import halluscope
from halluscope import HalluscopeError
from halluscope.engine.sampling import GenerationSettings
from halluscope.engine.steering import SteeringVector
from halluscope.features.names import columns_of
from halluscope.features.provenance import Provenance
from halluscope.guard.policy import WITHHELD, Policy
from halluscope.models.frozen import FrozenModel
from halluscope.models.identity import identify
from halluscope.models.prompts import PromptFormat
from halluscope.probes.bank import HeadBank
from halluscope.probes.origin import Origin
from tests.inference.trained import JOINED, MEAN, PROMPT, QUESTIONS
from tests.tiny import WIDTH, tiny_model, tiny_tokenizer

TOKENIZER = tiny_tokenizer()
TOKENIZER.pad_token, TOKENIZER.padding_side = TOKENIZER.eos_token, "left"
WIDTHS = {"prompt_confidence": 3, "answer_confidence": 5}


def probe_of(feature, model, policy=None, thinking=False):
    """A random head, whose risks differ widely."""
    probe = halluscope.Probe()
    width = sum(WIDTHS.get(column, WIDTH) for column in columns_of(feature))
    weight = torch.randn(width, generator=torch.Generator().manual_seed(0)) / width
    identity, prompt = (
        identify(FrozenModel.wrap(model, TOKENIZER)),
        PromptFormat(None, "Q: {question}", thinking=thinking),
    )
    probe.origin = Origin(Provenance(identity, None, prompt, GenerationSettings(until="end")))
    probe.bank, probe.policy = HeadBank.linear(feature, weight, 0), policy
    return probe


@cache
def loaded(feature=JOINED, family="qwen3"):
    model = tiny_model(family)
    return halluscope.load(probe_of(feature, model), model=model, tokenizer=TOKENIZER), model


@pytest.fixture(autouse=True)
def short_lots(monkeypatch):
    monkeypatch.setattr("halluscope.engine.backends.transformers.generate_call.BUFFER_STEPS", 2)


def chat(question, *before):
    return [*before, {"role": "user", "content": f"Q: {question}"}]


def batch(chats=None):
    options = {"add_generation_prompt": True, "padding": True, "return_tensors": "pt"}
    return TOKENIZER.apply_chat_template(chats or list(map(chat, QUESTIONS)), **options)


def generate(model, inputs=None, **options):
    """Each sequence's new tokens, up to its end token."""
    inputs, options = inputs or batch(), {"max_new_tokens": 6, "pad_token_id": 1} | options
    torch.manual_seed(0)
    rows = model.generate(**inputs, **options)[:, inputs["input_ids"].shape[1] :].tolist()
    return [tuple(row[: row.index(1)] if 1 in row else row) for row in rows]


def assert_scored(detector, replies, questions=QUESTIONS):
    rows = [
        {"question": question, "token_ids": reply.token_ids, "response": reply.response}
        for question, reply in zip(questions, replies, strict=True)
    ]
    expected = [score.risk for score in detector.score(rows)]
    assert [reply.risk for reply in replies] == pytest.approx(expected, abs=1e-4)
    assert max(expected) - min(expected) > 0.005


def state_of(model):
    hooks = [[*part._forward_hooks, *part._forward_pre_hooks] for part in model.modules()]
    return hooks, set(vars(model))


@pytest.mark.parametrize(
    ("feature", "family"),
    [
        *((name, "qwen3") for name in (MEAN, JOINED, PROMPT, "prompt_signed@2+prompt_confidence")),
        ("answer_surprise@2+answer_confidence", "qwen3"),
        ("answer_confidence", "qwen3"),
        *(("answer_last@3", name) for name in ("gemma3_text", "gpt2", "bloom", "lfm2", "mamba")),
    ],
)
def test_sampled_sequences_are_unchanged_and_have_the_risks_of_score(feature, family):
    detector, model = loaded(feature, family)
    # The bias makes some rows end early.
    options = {"do_sample": True, "num_return_sequences": 2, "repetition_penalty": 1.3}
    options["sequence_bias"] = [[[1], 3.0]]
    with halluscope.attach(detector) as replies:
        written = generate(model, **options)
    assert [reply.token_ids for reply in replies] == written == generate(model, **options)
    assert len(set(map(len, written))) > 1
    assert_scored(detector, replies, [question for question in QUESTIONS for _ in range(2)])


def test_calls_add_up_and_each_reply_is_that_of_ask_for_one_more_pass():
    (detector, model), passes = loaded(), []
    with (
        model.register_forward_pre_hook(lambda *_: passes.append(1)),
        halluscope.attach(detector) as replies,
    ):
        generate(model, batch([chat(QUESTIONS[0])]))
        assert (len(replies), len(passes)) == (1, 7)
        generate(model, prefill_chunk_size=5)
    assert [reply.row for reply in replies] == [0, 0, 1, 2, 3]
    for reply, question in zip(replies, [QUESTIONS[0], *QUESTIONS], strict=True):
        asked = detector.ask(question, max_new_tokens=6)
        assert (reply.response, reply.warnings) == (asked.response, asked.warnings)
        assert reply.risk == pytest.approx(asked.risk, abs=1e-4)


@pytest.mark.parametrize("says", ["", "Lima", "<think>Is it Lima?</think>No, Paris"])
def test_an_answer_that_ends_by_itself_takes_no_further_pass(says):
    model, script = tiny_model("qwen3"), [*TOKENIZER.encode(says, add_special_tokens=False), 1]
    feature, passes = "thinking_mean+answer_surprise+answer_last@2", []
    detector = halluscope.load(
        probe_of(feature, model, thinking=True), model=model, tokenizer=TOKENIZER
    )
    options = {
        "prefix_allowed_tokens_fn": lambda *_: [script[len(passes) - 1]],
        "max_new_tokens": 99,
    }
    with (
        model.register_forward_pre_hook(lambda *_: passes.append(1)),
        halluscope.attach(detector) as replies,
    ):
        generate(model, **options)
    assert (len(passes), replies[0].response) == (len(script), says.rpartition(">")[2])
    rows = [{"question": question, "token_ids": script[:-1]} for question in QUESTIONS]
    expected = [score.risk for score in detector.score(rows)]
    assert [reply.risk for reply in replies] == pytest.approx(expected, abs=1e-4)


def test_a_row_that_the_callers_criteria_end_keeps_its_last_token():
    detector, model = loaded()
    whole = generate(model)
    stop = next(text for token in whole[0][1:] if (text := TOKENIZER.decode(token)).isascii())
    options = {"stop_strings": stop, "tokenizer": TOKENIZER, "guidance_scale": 1.001}
    with halluscope.attach(detector) as replies:
        written = generate(model, **options)
    assert [reply.token_ids for reply in replies] == written != whole
    assert_scored(detector, replies)


def test_a_streamer_and_an_empty_cache_get_what_they_would_without_a_probe():
    class Streamer(list):
        put = list.append

        def end(self):
            self.append(None)

    detector, model = loaded()
    streamer, cache, name = (
        Streamer(),
        DynamicCache(),
        FrozenModel.wrap(model, TOKENIZER).cache_argument,
    )
    with halluscope.attach(detector) as replies:
        generate(model, streamer=streamer, **{name: cache})
        with pytest.raises(HalluscopeError, match="hold tokens already"):
            generate(model, **{name: cache})
    assert (len(streamer), cache.get_seq_length()) == (8, batch()["input_ids"].shape[1] + 5)
    assert_scored(detector, replies)


def test_a_pipeline_gets_a_reply_for_each_text():
    model = tiny_model("qwen3")
    writer = pipeline("text-generation", model, tokenizer=TOKENIZER)
    with halluscope.attach(probe_of(JOINED, model), writer) as replies:
        said = writer(list(map(chat, QUESTIONS)), max_new_tokens=5, batch_size=3, do_sample=False)
    texts = [own[0]["generated_text"][-1]["content"] for own in said]
    assert [reply.response.strip("\ufffd") for reply in replies] == [
        t.strip("\ufffd") for t in texts
    ]
    assert_scored(loaded()[0], replies)


@pytest.mark.parametrize(
    ("family", "layer", "whole_prompt"),
    [
        ("qwen3", 3, False),
        ("qwen3", 1, False),
        ("qwen3", 1, True),
        ("gemma3_text", 1, False),
        ("lfm2", 1, False),
    ],
)
def test_a_guard_passes_steers_and_refuses_as_ask_does(family, layer, whole_prompt):
    detector, model = loaded(PROMPT, family)
    low, second, third, high = sorted(score.risk for score in detector.score(QUESTIONS))
    vector = torch.randn(WIDTH, generator=torch.Generator().manual_seed(0))
    steering = SteeringVector({layer: vector}, 3, whole_prompt)
    policy = Policy.of(steering, 6.0, "constant", (low + second) / 2, (third + high) / 2)
    options = {"model": model, "tokenizer": TOKENIZER, "threshold": policy.gate.threshold}
    guard = halluscope.load(probe_of(PROMPT, model, policy), **options)
    with halluscope.attach(guard) as replies:
        written = generate(model)
    asked = [guard.ask(question, max_new_tokens=6) for question in QUESTIONS]
    assert [(r.action, r.response) for r in replies] == [(r.action, r.response) for r in asked]
    assert written == [reply.token_ids for reply in asked]
    assert sorted(reply.action for reply in replies) == ["pass", "refuse", "steer", "steer"]
    for reply, plain in zip(replies, generate(model), strict=True):
        assert (reply.token_ids == plain) == (reply.action == "pass") or not plain
        assert (reply.response == WITHHELD) == (reply.action == "refuse")


def test_a_prompt_or_decoding_unlike_the_probes_gets_its_warning():
    detector, model = loaded()
    system, said = ({"role": role, "content": "Lima"} for role in ("system", "assistant"))
    chats = [chat("Who?"), chat("Who?", system), chat("Who?", *chat("Why?"), said)]
    with halluscope.attach(detector) as replies:
        generate(model, batch([*chats, [{"role": "user", "content": "Who?"}]]), max_new_tokens=1)
        generate(model, batch(chats[:1]), do_sample=True, max_new_tokens=1)
    found = [[warning.code for warning in reply.warnings] for reply in replies]
    assert found == [[], ["system_prompt"], ["turns"], ["template"], ["sampling"]]


@pytest.mark.parametrize(
    ("options", "named"),
    [
        ({"num_beams": 2}, "beam search"),
        ({"prompt_lookup_num_tokens": 2}, "assisted"),
        ({"assistant_model": tiny_model("qwen3", 1)}, "assisted"),
        ({"cache_implementation": "static"}, "static cache"),
        ({"cache_implementation": "paged"}, "paged"),
        ({"use_cache": False}, "use_cache=True"),
        ({"attention_mask": torch.tensor([[1, 1, 0]])}, "on the right"),
        ({"inputs_embeds": torch.zeros(1, 3, WIDTH)}, "inputs_embeds"),
    ],
)
def test_what_cannot_be_followed_is_refused(options, named):
    detector, model = loaded()
    with halluscope.attach(detector) as replies, pytest.raises(HalluscopeError, match=named):
        model.generate(torch.tensor([[0, 5, 6]]), max_new_tokens=2, **options)
    assert replies == []


def test_the_model_is_left_as_it_was_even_after_an_error():
    model, failures = tiny_model("qwen3"), [KeyboardInterrupt()]

    def fail_once(*_):
        if failures:
            raise failures.pop()

    model.model.layers[2].register_forward_hook(fail_once)
    before, probe = state_of(model), probe_of(MEAN, model)
    with pytest.raises(KeyboardInterrupt) as kept, halluscope.attach(probe, model, TOKENIZER):
        generate(model)
    assert kept.tb
    assert state_of(model) == before
    with (
        halluscope.attach(probe, model, TOKENIZER),
        pytest.raises(HalluscopeError, match="already"),
        halluscope.attach(probe, model, TOKENIZER),
    ):
        pass
    assert state_of(model) == before
