"""vLLM gives what the transformers back end gives, however it batches, caches and preempts."""

from dataclasses import replace
from itertools import pairwise

import pytest

from halluscope.engine.request import Request
from halluscope.engine.sampling import Penalised
from halluscope.engine.steering import Gate, Steering
from halluscope.engine.taps import FINAL, LAYERLESS, POOLINGS, Tap
from halluscope.errors import HalluscopeError, TooLongError
from halluscope.models.identity import identify
from tests.engine.running import finish
from tests.on_vllm.pairs import BLOCK, CHUNK, SMOLLM2, Pair

pytest.importorskip("vllm")

QUESTIONS = ["In which country is the city of Lima?", "Who?", "What is the capital of France?"]
SETUPS = {
    "tiny": {},
    "smollm2": {},
    "tensor_parallel": {"tensor_parallel_size": 2},
    # The CPU build runs a pipeline only if the model is traced.
    "pipeline_parallel": {
        "pipeline_parallel_size": 2,
        "enforce_eager": False,
        "compilation_config": {"mode": "DYNAMO_TRACE_ONCE", "backend": "eager"},
    },
    "compiled": {"enforce_eager": False},
    # As later releases of vLLM run Llama.
    "transformers_blocks": {"enforce_eager": False, "model_impl": "transformers"},
}


@pytest.fixture(scope="module", params=SETUPS)
def pair(request, wide_folder):
    made = Pair(SMOLLM2 if request.param == "smollm2" else wide_folder, **SETUPS[request.param])
    yield made
    made.vllm.backend.close()


def was_computed_again(passes):
    return any(start < before + count for (before, count), (start, _) in pairwise(passes))


def test_the_model_has_the_same_identity(pair):
    assert identify(pair.remote) == identify(pair.model)
    assert pair.remote.end_tokens == pair.model.end_tokens


def test_a_request_alone_agrees_up_to_the_last_token_that_its_limit_allows(pair):
    (output,) = pair.agree([pair.asking(pair.row(QUESTIONS[0]), tokens=3)])
    assert (len(output.tokens), output.finish_reason) == (3, "length")


def test_a_mixed_batch_agrees(pair):
    rows, given = list(map(pair.row, QUESTIONS)), pair.row(QUESTIONS[0], "Lima is in Peru.")
    outputs = pair.agree(
        [
            pair.asking(rows[0], tokens=20, until="sentence"),
            pair.asking(rows[1], steering=Steering(pair.vector(), 0.5)),
            pair.asking(rows[2], taps=(), head=None, logprobs=False),
            pair.asking(rows[2], taps=(pair.prompt_tap,), head=pair.prompt_head),
            Request(given, None, pair.taps, pair.head, logprobs=True),
            Request(rows[1], taps=(Tap("next_token", tokens=(5, 6)),)),
        ]
    )
    assert len({output.risk for output in outputs}) == 5


def test_every_pooling_agrees_for_generated_and_for_given_answers(pair):
    layers = (pair.low,) if pair.is_pipeline else (0, 1, pair.low)
    names = [
        name
        for name in POOLINGS
        if not name.startswith(("image_", "vision_", "token_", "sentence_"))
    ]
    taps = [Tap(name, () if name in LAYERLESS else layers) for name in names]
    taps += [Tap("answer_mean", (FINAL,), percent=50), Tap("answer_last", (pair.model.depth,))]
    given = [pair.row(QUESTIONS[2], answer) for answer in ("Paris is the capital. " * 4, "")]
    asked = pair.asking(pair.row(QUESTIONS[0]), taps=tuple(taps), head=None, logprobs=False)
    pair.agree([asked, *(Request(row, None, tuple(taps)) for row in given)])


def test_each_token_s_state_agrees_for_generated_and_for_given_answers(pair):
    recorded = (Tap("token_state", (pair.high,)),)
    given = pair.long_row("Chunks.", CHUNK - 4, "Lima is in Peru. It is a city. " * 2)
    asked = pair.asking(pair.row(QUESTIONS[0]), taps=(), head=None, token_taps=recorded)
    pair.agree([Request(given, None, token_taps=recorded), asked])


def test_a_prompt_and_an_answer_that_are_read_in_chunks_agree(pair):
    taps = (*pair.taps, *pair.surprise, Tap("sequence_mean", (pair.low,)))
    given = pair.long_row("Chunks.", CHUNK - 4, "Lima is in Peru. It is a city. " * 2)
    for request in (
        pair.asking(pair.long_row("In parts.", 2 * CHUNK + 5), tokens=3, taps=taps),
        Request(given, None, taps, pair.head, logprobs=True),
    ):
        pair.agree([request])
        assert [start for start, _ in pair.passes()[request.id][:2]] == [0, CHUNK]


def test_a_prefix_hit_skips_no_token_that_is_pooled(pair):
    row = pair.long_row("Cached.", 2 * BLOCK - 4)
    (first,) = pair.agree([pair.asking(row)])
    # The second block now holds the first of these tokens, which the cache could give.
    given = Request(
        replace(row, answer=(*first.tokens, *row.prompt[5:12])), None, pair.taps, pair.head
    )
    again = pair.asking(row)
    whole = pair.asking(row, taps=(Tap("sequence_mean", (pair.low,)),), head=None)
    plain = Request(replace(row, prompt=given.row.tokens), taps=(pair.prompt_tap,))
    for request, skipped in ((plain, None), (given, BLOCK), (again, BLOCK), (whole, 0)):
        pair.agree([request])
        assert skipped in (None, pair.passes()[request.id][0][0])
    pair.agree([plain := replace(plain)])
    assert pair.passes()[plain.id][0][0] == 2 * BLOCK


def test_preempted_requests_agree(pair):
    """Each needs a third block soon after four have filled the cache."""
    endless = Penalised(10, until="end", logit_bias=dict.fromkeys(pair.model.end_tokens, -100))
    taps = (*pair.taps, *pair.surprise, Tap("sequence_mean", (pair.low,)))
    steering = Steering(pair.vector(), 0.5)
    kinds = [{}, {"taps": taps}, {"steering": steering}, {"steering": steering, "taps": taps}]
    for order in (kinds, kinds[::-1]):
        requests = [
            replace(pair.asking(pair.long_row(f"{n}.", 2 * BLOCK - 6), **kind), sampling=endless)
            for n, kind in enumerate(order)
        ]
        pair.passes()
        pair.agree(requests)
        assert any(map(was_computed_again, pair.passes().values()))


@pytest.mark.parametrize("where", [{}, {"passes": 2}, {"whole_prompt": True}], ids=str)
def test_steered_blocks_are_never_given_to_another_request(pair, where):
    row = pair.long_row(f"{where}", 2 * BLOCK - 1)
    steering = Steering(pair.vector(**where), 1.0)
    (steered,) = pair.agree([pair.asking(row, tokens=4, steering=steering)])
    longer = replace(row, prompt=(*row.prompt, *steered.tokens, 5, 6))
    # The same tokens, unsteered, and then steered from a later position on.
    (plain,) = pair.agree([pair.asking(row, tokens=4)])
    pair.agree([pair.asking(longer, tokens=2)])
    pair.agree([pair.asking(longer, tokens=2, steering=steering)])
    assert steered.logprobs != pytest.approx(plain.logprobs, abs=0.01)


def test_a_gate_passes_steers_and_refuses_within_one_batch(pair):
    rows = [pair.long_row(start, BLOCK + n) for n, start in enumerate(QUESTIONS)]
    reading = {"taps": (pair.prompt_tap,), "head": pair.prompt_head}
    plain = finish(pair.transformers, [pair.asking(row, **reading) for row in rows])
    low, middle, high = sorted(output.risk for output in plain)
    gate = Gate(pair.vector(passes=3), 1.0, "constant", (low + middle) / 2, (middle + high) / 2)
    gated = pair.agree([pair.asking(row, gate=gate, **reading) for row in rows])
    ranked = sorted(zip(plain, gated, rows, strict=True), key=lambda both: both[0].risk)
    assert ranked[0][1].tokens == ranked[0][0].tokens
    assert ranked[1][1].logprobs != pytest.approx(ranked[1][0].logprobs, abs=0.01)
    assert (ranked[2][1].tokens, ranked[2][1].finish_reason) == ((), "refused")
    pair.agree([pair.asking(replace(row, prompt=(*row.prompt, 5)), tokens=2) for row in rows])


def test_sampling_is_seeded_by_row_and_its_risks_are_those_of_its_tokens(pair):
    row, settings = pair.row(QUESTIONS[0]), Penalised(6, 1.5, 0.95, "end", top_k=50)
    asked = [replace(pair.asking(row, seed=seed), sampling=settings) for seed in (0, 0, 1)]
    first, same, other = finish(pair.vllm, asked)
    assert first.tokens == same.tokens != other.tokens
    given = Request(replace(row, answer=first.tokens), None, pair.taps, pair.head, logprobs=True)
    (expected,) = finish(pair.transformers, [given])
    assert first.risk == pytest.approx(expected.risk, abs=1e-3)
    assert first.logprobs == pytest.approx(expected.logprobs, abs=1e-3)


def test_an_aborted_request_gives_nothing_more_and_the_next_one_runs(pair):
    outputs, request = [], pair.asking(pair.row(QUESTIONS[0]), tokens=100)
    pair.vllm.add(request, outputs.append)
    while not outputs:
        pair.vllm.step()
    pair.vllm.abort(request.id)
    seen = len(outputs)
    pair.agree([pair.asking(pair.row(QUESTIONS[1]), tokens=3)])
    assert len(outputs) == seen
    assert not pair.vllm.backend._running


def test_states_that_are_not_finite_fail_one_request_alone(pair):
    row, outputs = pair.row(QUESTIONS[1]), []
    pair.vllm.add(pair.asking(row, steering=Steering(pair.vector(), float("nan"))), outputs.append)
    pair.agree([pair.asking(row, tokens=3)])
    assert "not finite" in str(outputs[-1].error)


def test_what_vllm_cannot_give_is_refused(pair):
    row = pair.row(QUESTIONS[1])
    for request, kind, words in (
        (Request(row, token_taps=(Tap("token_lookback", (1,)),)), HalluscopeError, "attention"),
        (Request(row, taps=(Tap("vision_mean"),)), HalluscopeError, "no images"),
        (pair.asking(row, tokens=192), TooLongError, "max_model_len is 192"),
    ):
        with pytest.raises(kind, match=words):
            finish(pair.vllm, [request])
