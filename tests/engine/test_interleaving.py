"""In a server, a long request shares the passes and the memory with the others."""

import pytest
import torch

from halluscope.engine.backends.transformers import batching
from halluscope.engine.engine import Engine
from halluscope.engine.request import Request
from halluscope.engine.sampling import GenerationSettings
from halluscope.engine.taps import Tap
from halluscope.models.prompts import Encoded
from tests.engine.running import finish, passes_of
from tests.models.oracle import frozen

TAPS = (Tap("answer_mean", (2,)), Tap("sequence_mean", (3,)))
CHUNK = 16


@pytest.fixture
def model(monkeypatch):
    monkeypatch.setattr(batching, "CPU_PASS_TOKENS", 2 * CHUNK)
    model = frozen("llama")
    model.end_tokens = frozenset()
    return model


def serving(model, batch_tokens=4096):
    engine = Engine.of(model, batch_tokens)
    engine.interleave()
    return engine


def long(first=3, shared=150, answer=(5, 6, 7)):
    return Request(
        Encoded("long", tuple(range(first, first + 200)), answer, shared=shared), None, TAPS
    )


def short():
    return Request(Encoded("short", (4, 5, 6)), GenerationSettings(8))


def test_a_short_answer_waits_for_at_most_one_chunk_of_any_long_prompts(model):
    engine, passes = serving(model), passes_of(model)
    for first in range(3, 9):
        engine.add(long(first), lambda _: None)
    engine.step()
    assert passes == [(1, CHUNK)]
    finish(engine, [short()])
    assert sum(rows * tokens for rows, tokens in passes[1:]) <= 3 + 8 + 3 * CHUNK


def test_a_long_prompt_is_read_while_answers_keep_coming(model):
    engine, ended = serving(model), []
    engine.add(long(), ended.append)
    for _ in range(40):
        finish(engine, [short()])
    assert [output.finish_reason for output in ended] == ["stop"]


def test_chunks_change_no_feature_and_a_long_prefix_is_still_read_once(model):
    answers = [(5, 6, 7), (8, 9), (10,)]
    expected = finish(Engine.of(model), [long(answer=answer) for answer in answers])
    passes = passes_of(model)
    outputs = finish(serving(model), [long(answer=answer) for answer in answers])
    assert max(tokens for _, tokens in passes) <= CHUNK
    assert sum(rows * tokens for rows, tokens in passes) < 2 * 200
    for output, other in zip(outputs, expected, strict=True):
        torch.testing.assert_close(output.features, other.features, atol=1e-4, rtol=1e-4)


def test_those_that_wait_for_a_prefix_go_on_when_its_reader_is_dropped(model):
    engine, (first, second), ended = serving(model), (long(), long()), []
    for request in (first, second):
        engine.add(request, ended.append)
    engine.step()
    engine.abort(first.id)
    for _ in range(20):
        engine.step()
    assert [output.id for output in ended] == [second.id]


def test_large_requests_leave_room_for_a_small_one(model):
    engine, ended = serving(model, batch_tokens=400), []
    for _ in range(6):
        request = Request(Encoded("large", (3, 4)), GenerationSettings(98))
        engine.add(request, lambda output: output.finish_reason and ended.append(output))
    finish(engine, [short()])
    assert ended == []
