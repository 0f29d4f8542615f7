"""A prefix that rows have in common is held once, and changes no result."""

import pytest
import torch
from torch.overrides import TorchFunctionMode

from halluscope.engine.engine import Engine
from halluscope.engine.request import Request
from halluscope.engine.sampling import GenerationSettings, Penalised
from halluscope.engine.taps import Tap
from halluscope.models.prompts import Encoded
from tests.engine.running import finish, generate, staggered
from tests.models.oracle import frozen
from tests.tiny import FAMILIES

MEAN, PREFIX = Tap("answer_mean", (3,)), 30


def row(number, start=10, shared=PREFIX):
    own = range(50 + number, 53 + 2 * number)
    return Encoded(str(number), (*range(start, start + PREFIX), *own), None, None, shared)


def test_a_decoding_batch_holds_its_prefix_once(model):
    model.end_tokens, engine = frozenset(), Engine.of(model)
    for number in range(6):
        engine.add(Request(row(number), GenerationSettings(8)), lambda _: None)
    for _ in range(3):
        engine.step()
    (batch,) = engine.backend._batches
    for layer in batch.cache.layers:
        assert (len(layer.shared[0]), layer.shared[0].shape[2]) == (1, PREFIX)
        assert (len(layer.keys), layer.keys.shape[2]) == (6, len(row(5).prompt) - PREFIX + 2)


@pytest.mark.parametrize("family", FAMILIES)
def test_rows_of_several_prefixes_come_and_go_with_their_own_results(family):
    model, settings = frozen(family), GenerationSettings(9)
    starts = (10, 10, 10, 60, 10, 60, 10, 10)
    requests = [Request(row(n, start), settings, (MEAN,)) for n, start in enumerate(starts)]
    for number, output in enumerate(staggered(Engine.of(model), requests)):
        (alone,) = generate(model, [row(number, starts[number], shared=0)], settings, [MEAN])
        assert output.tokens == alone.tokens
        torch.testing.assert_close(output.features, alone.features, atol=2e-3, rtol=2e-3)


class Waits(TorchFunctionMode):
    """Collects the calls that would make a GPU's host wait: reads, and copies that block."""

    def __init__(self):
        super().__init__()
        self.found = []

    def __torch_function__(self, func, types, args=(), kwargs=None):
        name, kwargs = getattr(func, "__name__", ""), kwargs or {}
        index = args[1] if name in ("__getitem__", "__setitem__") else ()
        parts = index if isinstance(index, tuple) else (index,)
        by_host = any(isinstance(part, list) or type(part).__name__ == "ndarray" for part in parts)
        reads = name in ("item", "__bool__", "new_tensor", "cpu")
        if by_host or reads or (name == "tensor" and "device" in kwargs):
            self.found.append(name)
        return func(*args, **kwargs)


def test_a_decoding_step_waits_for_nothing_but_its_one_copy(model):
    model.end_tokens, engine = frozenset(), Engine.of(model)
    settings = Penalised(9, 0.7, 0.9, presence_penalty=1, repetition_penalty=1.2, top_k=9)
    options = {"token_taps": (Tap("token_lookback", (2,)),), "logprobs": True}
    for number in range(3):
        engine.add(Request(row(number), settings, (MEAN,), **options), lambda _: None)
    for _ in range(3):
        engine.step()
    with Waits() as waits:
        engine.step()
    assert waits.found == ["cpu"]


def test_reading_runs_no_block_above_the_deepest_feature(model):
    seen = []
    for part in (model.blocks[3], model.module.get_output_embeddings()):
        part.register_forward_pre_hook(lambda *_: seen.append(1))
    given = Encoded("0", row(0).prompt, (5, 6), None, PREFIX)
    (output,) = finish(Engine.of(model), [Request(given, None, (MEAN,))])
    assert (list(output.features), seen) == ([MEAN], [])
