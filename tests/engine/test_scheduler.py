from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest
import torch
from torch.overrides import TorchFunctionMode

from halluscope import HalluscopeError
from halluscope.engine.backends.transformers import batching, scheduler
from halluscope.engine.engine import Engine
from halluscope.engine.request import Request
from halluscope.engine.sampling import GenerationSettings
from halluscope.engine.steering import Gate, SteeringVector
from halluscope.engine.taps import Tap
from halluscope.models.prompts import Encoded
from tests.engine.running import finish, generate, passes_of, read, staggered
from tests.models.oracle import PREFIX_TAPS, TAPS, assert_matches, encode, frozen, greedy
from tests.tiny import WIDTH

SYSTEM = "Answer briefly, and only if you know."
MEAN = Tap("answer_mean", (2,))


def endless(family="llama", **overrides):
    model = frozen(family, **overrides)
    model.end_tokens = frozenset()
    return model


def rows_of(*lengths):
    return [
        Encoded(str(i), tuple(10 + (7 * i + n) % 300 for n in range(length)))
        for i, length in enumerate(lengths)
    ]


@pytest.mark.parametrize("key_heads", [1, 4])
def test_the_default_batch_of_a_cpu_has_a_bounded_cache(key_heads, monkeypatch):
    monkeypatch.setattr(scheduler, "CPU_CACHE_VALUES", 2**20)
    model = frozen(num_attention_heads=4, num_key_value_heads=key_heads, head_dim=WIDTH // 4)
    cache = model.module(torch.tensor([[5]]), use_cache=True).past_key_values
    per_token = sum(layer.keys.numel() + layer.values.numel() for layer in cache.layers)
    assert scheduler.Scheduler(model).batch_tokens == 2**20 // per_token


def test_a_request_among_long_ones_gets_its_first_token_at_the_next_step():
    engine, outputs = Engine.of(model := endless()), []
    for row in rows_of(20, 30, 40, 50):
        engine.add(Request(row, GenerationSettings(200)), lambda _: None)
        engine.step()
    seen = passes_of(model)
    engine.add(Request(rows_of(5)[0], GenerationSettings(2)), outputs.append)
    engine.step()
    assert [len(output.tokens) for output in outputs] == [1]
    engine.step()
    engine.step()
    assert outputs[-1].finish_reason == "length"
    assert seen == [(4, 1), (1, 5), (5, 1), (4, 1)]


def test_running_requests_stay_within_the_budget_and_a_larger_one_runs_alone():
    model = endless()
    seen = passes_of(model)
    requests = [Request(row, GenerationSettings(4)) for row in rows_of(6, 6, 6, 6, 6, 60)]
    assert all(output.finish_reason for output in finish(Engine.of(model, 30), requests))
    assert [shape for shape in seen if shape[1] > 1] == [(3, 6), (2, 6), (1, 60)]
    assert max(rows for rows, _ in seen) == 3


def test_features_kept_for_every_token_have_a_budget_of_their_own(monkeypatch):
    model = endless()
    seen, taps = passes_of(model), [Tap("answer_mean", (2,), 50)]
    monkeypatch.setattr(scheduler, "HISTORY_BYTES", 2 * 8 * WIDTH * 4)
    generate(model, rows_of(*[5] * 6), GenerationSettings(8), taps)
    assert max(rows for rows, _ in seen) == 2


def test_a_short_row_is_not_padded_to_a_very_long_one():
    model = endless(max_position_embeddings=2048)
    seen = passes_of(model)
    generate(model, rows_of(500, 5, 6), GenerationSettings(2))
    assert sorted(seen) == [(1, 1), (1, 500), (2, 1), (2, 6)]


def test_an_answer_of_2000_tokens_after_a_prompt_of_8000_is_read_in_parts():
    model = endless(max_position_embeddings=10_000, num_hidden_layers=2)
    seen, taps = passes_of(model), [MEAN, Tap("answer_mean", (2,), 50), Tap("sequence_mean", (1,))]
    (row,) = rows_of(8000)
    (made,) = generate(model, [row], GenerationSettings(2000), taps)
    (reread,) = read(model, [replace(row, answer=made.tokens)], taps, logprobs=True)
    assert (len(made.tokens), max(tokens for _, tokens in seen)) == (2000, 512)
    torch.testing.assert_close(reread.features, made.features, atol=1e-3, rtol=1e-3)
    assert reread.logprobs == pytest.approx(made.logprobs, abs=1e-2)


def test_a_long_prompt_does_not_hold_up_running_answers(monkeypatch):
    monkeypatch.setattr(batching, "CPU_PASS_TOKENS", 16)
    engine, outputs = Engine.of(endless()), []
    short, long = rows_of(5, 100)
    engine.add(Request(short, GenerationSettings(3)), outputs.append)
    engine.add(Request(long, GenerationSettings(3)), pytest.fail)
    for _ in range(3):
        engine.step()
    assert [len(output.tokens) for output in outputs] == [1, 2, 3]


def test_a_shared_prefix_is_computed_once_also_for_later_requests(model):
    rows, seen, engine = encode(model, system=SYSTEM), passes_of(model), Engine.of(model)
    for row in rows:
        finish(engine, [Request(row, taps=tuple(TAPS))])
    shared = rows[0].shared
    assert shared > len(SYSTEM) / 4
    assert [tokens for _, tokens in seen] == [shared, *(len(row.prompt) - shared for row in rows)]


def test_a_result_does_not_depend_on_what_was_asked_before(model):
    engine, (first, second, *_) = Engine.of(model), encode(model, system=SYSTEM)
    results = [
        finish(engine, [Request(row, GenerationSettings(4), (MEAN,))])[0].features[MEAN]
        for row in (first, second, first)
    ]
    assert torch.equal(results[0], results[2])


def test_rows_with_the_same_prompt_keep_their_own_answers(model):
    (row,) = encode(model, ["Who wrote the book?"])
    rows = [replace(row, answer=answer) for answer in [(), (7, 8, 9), (7,)]]
    for given, output in zip(rows, read(model, rows, TAPS, logprobs=True), strict=True):
        assert output.tokens == given.answer
        assert_matches(model.module, row.prompt, output, TAPS)


def test_requests_with_different_taps_share_a_batch(model):
    rows, wanted = encode(model), [TAPS[:1], TAPS[6:9], [], PREFIX_TAPS, TAPS, TAPS[-1:]]
    requests = [
        Request(row, GenerationSettings(5), tuple(taps), logprobs=True)
        for row, taps in zip(rows, wanted, strict=True)
    ]
    for row, taps, output in zip(rows, wanted, finish(Engine.of(model), requests), strict=True):
        assert_matches(model.module, row.prompt, output, taps)


def test_a_row_keeps_its_rotary_scale_beside_a_longer_row():
    rope = {"rope_type": "longrope", "short_factor": [1.0] * 4, "long_factor": [4.0] * 4}
    model = frozen("phi3", rope_parameters=rope, original_max_position_embeddings=16)
    rows = rows_of(5, 16, 17, 30)
    for row, output in zip(rows, read(model, rows, TAPS), strict=True):
        assert_matches(model.module, row.prompt, output, TAPS, confidence=False)


def running_out(model, most_rows):
    """The device fails at a later token than the first, as when the cache outgrows it."""
    passes, failures = [], []

    def run_out(_block, inputs):
        passes.append(1)
        if len(inputs[0]) > most_rows and inputs[0].shape[1] == 1 and len(passes) > 5:
            failures.append(len(inputs[0]))
            raise torch.OutOfMemoryError

    model.blocks[1].register_forward_pre_hook(run_out)
    return failures


@pytest.mark.parametrize("family", ["llama", "lfm2"])
def test_running_out_of_memory_halves_the_batch_and_changes_no_result(family):
    model, rows = endless(family), rows_of(*[9] * 20)
    settings, taps = GenerationSettings(8, temperature=1.0), [MEAN, *PREFIX_TAPS]
    expected = generate(model, rows, settings, taps)
    failures = running_out(model, 6)
    requests = [Request(row, settings, tuple(taps), logprobs=True) for row in rows]
    outputs = list(Engine.of(model).run(requests))
    assert failures == [20, 10]
    for request, wanted in zip(requests, expected, strict=True):
        own = [output for output in outputs if output.id == request.id]
        assert [len(output.tokens) for output in own] == list(range(9))
        assert own[-1].tokens == wanted.tokens
        assert own[-1].logprobs == pytest.approx(wanted.logprobs, abs=1e-4)
        torch.testing.assert_close(own[-1].features, wanted.features, atol=1e-4, rtol=1e-4)


def test_a_row_that_does_not_fit_alone_is_named():
    running_out(model := endless(), 0)
    with pytest.raises(HalluscopeError, match=r"no memory for even row '\d+' alone"):
        generate(model, rows_of(5, 6, 7), GenerationSettings(8))


def test_a_request_that_fails_takes_no_other_with_it():
    model, outputs = endless(), {}
    good, bad = rows_of(9, 9)
    expected = generate(model, [good], GenerationSettings(4))[0].tokens
    model.module.get_input_embeddings().weight.data[399] = torch.nan
    engine = Engine.of(model)
    for row in (good, replace(bad, prompt=(*bad.prompt[1:], 399))):
        engine.add(Request(row, GenerationSettings(4)), lambda o, i=row.id: outputs.update({i: o}))
    for _ in range(4):
        engine.step()
    assert (outputs["0"].tokens, outputs["1"].finish_reason) == (expected, "error")


def test_an_interruption_loses_nothing_of_other_clients_requests():
    model, rows, outputs = endless(), rows_of(5, 6), []
    expected = generate(model, rows[:1], GenerationSettings(6))[0].tokens
    engine, seen = Engine.of(model), passes_of(model)

    def interrupt(*_):
        if len(seen) == 3:
            raise KeyboardInterrupt

    model.blocks[2].register_forward_hook(interrupt)
    engine.add(Request(rows[0], GenerationSettings(6)), outputs.append)
    with pytest.raises(KeyboardInterrupt):
        finish(engine, [Request(rows[1], GenerationSettings(6))])
    for _ in range(8):
        engine.step()
    assert (outputs[-1].tokens, outputs[-1].finish_reason) == (expected, "length")


def test_an_aborted_request_leaves_and_the_others_go_on():
    model = frozen("qwen3")
    rows, engine, last = encode(model), Engine.of(model), {}
    requests = [Request(row, GenerationSettings(6), tuple(TAPS), logprobs=True) for row in rows]
    for output in engine.run(requests):
        last[output.id] = output
        engine.abort(requests[0].id)
    assert last[requests[0].id].finish_reason is None
    for row, request in list(zip(rows, requests, strict=True))[1:]:
        assert list(last[request.id].tokens) == greedy(model.module, row.prompt, 6)
        assert_matches(model.module, row.prompt, last[request.id], TAPS)


def test_threads_share_one_engine(model):
    rows, engine = encode(model), Engine.of(model)
    with ThreadPoolExecutor(len(rows)) as pool:
        found = pool.map(lambda r: finish(engine, [Request(r, GenerationSettings(8))])[0], rows)
    assert [list(o.tokens) for o in found] == [greedy(model.module, r.prompt, 8) for r in rows]


def test_a_step_copies_to_the_host_once():
    """On a CPU every tensor is on the host, so the calls that would wait for a GPU are counted."""
    model, copies, in_model = endless(), [], []
    waits = {"cpu", "item", "tolist", "numpy", "__bool__", "__int__", "__float__", "nonzero"}

    class Counting(TorchFunctionMode):
        def __torch_function__(self, function, _types, args=(), kwargs=None):
            # What follows the copy works on its result, and the masks are transformers' own.
            if function.__name__ in waits and not in_model and "cpu" not in copies[-1]:
                copies[-1].append(function.__name__)
            elif function.__name__ == "cpu":
                copies[-1].append("again")
            return function(*args, **kwargs or {})

    model.decoder.register_forward_pre_hook(lambda *_: in_model.append(1))
    model.blocks[0].register_forward_pre_hook(lambda *_: in_model.clear())
    prompt, vector = Tap("prompt_last", (1,)), SteeringVector({2: torch.ones(WIDTH)})
    rows, engine, sampled = rows_of(5, 9, 30), Engine.of(model), GenerationSettings(4, 1.0, 0.9)

    def head(features):
        return next(iter(features.values())).sum(1).sigmoid()

    for request in (
        Request(rows[0], sampled, (MEAN,), head),
        Request(rows[1], sampled, (prompt,), head, Gate(vector, 1.0, steer_above=0.0)),
        Request(rows[2], sampled, tuple(PREFIX_TAPS), logprobs=True),
    ):
        engine.add(request, lambda _: None)
    with Counting():
        for _ in range(5):
            copies.append([])
            engine.step()
    assert copies == [["cpu"]] * 5


def test_a_model_without_positions_is_never_padded():
    model = endless("mamba")
    seen = passes_of(model)
    staggered(Engine.of(model), [Request(row, taps=(MEAN,)) for row in rows_of(3, 5, 3)], steps=0)
    assert sorted(seen) == [(1, 5), (2, 3)]
