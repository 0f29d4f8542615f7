"""One model on both back ends."""

import asyncio
from dataclasses import replace
from pathlib import Path

import pytest
import torch

from halluscope import Probe
from halluscope.data.record import Example
from halluscope.engine.engine import Engine
from halluscope.engine.request import Request
from halluscope.engine.sampling import GenerationSettings
from halluscope.engine.steering import SteeringVector
from halluscope.engine.taps import FINAL, Tap
from halluscope.inference.scorer import PooledScorer
from halluscope.models.loading import open_model
from halluscope.models.prompts import PromptEncoder, PromptFormat
from halluscope.models.settings import ModelSettings
from tests.engine.running import finish

SMOLLM2 = "HuggingFaceTB/SmolLM2-135M-Instruct"
QUICKSTART = Path(__file__).parents[2] / "checkpoints/quickstart.ckpt"
BLOCK, CHUNK, BLOCKS = 32, 48, 9
# So small a pass and a cache that ordinary rows get chunked and preempted.
SMALL = {
    "block_size": BLOCK,
    "max_num_batched_tokens": CHUNK,
    "max_num_seqs": 8,
    "max_model_len": 192,
    "num_gpu_blocks_override": BLOCKS,
    "kv_cache_memory_bytes": 2**26,
    "enforce_eager": True,
}


class Pair:
    def __init__(self, name, **vllm):
        settings = ModelSettings(str(name), dtype="float32")
        vllm = SMALL | {"worker_extension_cls": "tests.on_vllm.spy.Spy"} | vllm
        self.model = open_model(settings)
        self.remote = open_model(replace(settings, backend="vllm", vllm=vllm))
        depth = self.model.depth
        self.low, self.high = (15, 20) if name == SMOLLM2 else (depth - 1, depth)
        self.is_pipeline = "pipeline_parallel_size" in vllm
        self.transformers = Engine.of(self.model)
        self.vllm = Engine.of(
            self.remote, layers=(self.low, self.high) if self.is_pipeline else None
        )
        self._encoder = PromptEncoder(self.model, PromptFormat())
        self.prompt_tap = Tap("prompt_last", (self.high,))
        self.prompt_head = self.random_head(self.prompt_tap)
        if name == SMOLLM2:
            self.head = PooledScorer(Probe.load(QUICKSTART), self.model, 0.5)
            self.taps = self.head.taps
        else:
            self.taps = (Tap("answer_mean", (self.high,)), Tap("answer_last", (self.low, FINAL)))
            self.head = self.random_head(*self.taps)
        self.surprise = (Tap("answer_surprise", (self.high,)), Tap("answer_confidence"))
        self.passes()

    def random_head(self, *taps):
        weights = torch.randn(self.model.config.hidden_size, generator=_seeded())

        def head(features):
            return sum(
                torch.nn.functional.normalize(features[tap]) @ weights for tap in taps
            ).sigmoid()

        return head

    def vector(self, **options):
        """A random direction as long as the states, which changes answers."""
        tap = Tap("prompt_last", (self.low,))
        (state,) = finish(self.transformers, [Request(self.row("Who?"), taps=(tap,))])
        direction = torch.randn(self.model.config.hidden_size, generator=_seeded())
        direction *= state.features[tap].norm() / direction.norm()
        return SteeringVector({self.low: direction}, **options)

    def row(self, question, response=None):
        return self._encoder.encode(Example(id=question, question=question, response=response))

    def long_row(self, start, tokens, response=None):
        """With exactly so many tokens of prompt. Rows with the same `start` share a prefix."""
        row = self.row(start + " In which country is the city of Lima?" * 20, response)
        return replace(row, prompt=row.prompt[: tokens - 8] + row.prompt[-8:], shared=0)

    def asking(self, row, tokens=8, until="end", **options):
        taps = (*self.taps, *self.surprise)
        options = {"taps": taps, "head": self.head, "logprobs": True} | options
        return Request(row, GenerationSettings(tokens, until=until), **options)

    def agree(self, requests):
        """The last outputs on vLLM, once they have been held to those on transformers."""
        expected, found = (every_output(e, requests) for e in (self.transformers, self.vllm))
        for request in requests:
            ours, theirs = expected[request.id], found[request.id]
            assert_close(theirs[-1], ours[-1])
            risks = {output.tokens: output.risk for output in ours}
            for output in theirs:
                assert output.risk == pytest.approx(risks[output.tokens], abs=1e-3)
        return [found[request.id][-1] for request in requests]

    def passes(self):
        """Since the last call: by request id, the start and the length of each of its passes."""
        backend, found = self.vllm.backend, {}
        asked = backend.engine.collective_rpc("passes_since_last_asked")
        for step in asyncio.run_coroutine_threadsafe(asked, backend._loop).result()[0]:
            for name, place in step.items():
                found.setdefault(int(name.partition("-")[0]), []).append(tuple(place))
        return found


def every_output(engine, requests):
    found = {}
    for output in engine.run(requests):
        found.setdefault(output.id, []).append(output)
    return found


def assert_close(found, expected):
    assert (found.tokens, found.finish_reason) == (expected.tokens, expected.finish_reason)
    assert found.risk == pytest.approx(expected.risk, abs=1e-3)
    assert found.logprobs == pytest.approx(expected.logprobs, abs=1e-3)
    assert found.entropies == pytest.approx(expected.entropies, abs=1e-3)
    assert found.features.keys() == expected.features.keys()
    for tap, vector in expected.features.items():
        assert (found.features[tap] - vector).norm() <= 1e-3 * vector.norm(), tap
    for tap, states in expected.token_features.items():
        assert (found.token_features[tap] - states).norm() <= 1e-3 * states.norm(), tap


def _seeded():
    return torch.Generator().manual_seed(0)
