"""Where accelerators differ, as far as a CPU can show it."""

import torch

from halluscope.engine.backends.transformers import batching
from halluscope.engine.engine import Engine
from halluscope.engine.request import Request
from halluscope.engine.sampling import GenerationSettings
from halluscope.models.devices import avoid_faulty_attention, upload
from halluscope.models.prompts import Encoded
from tests.engine.running import finish, passes_of, read
from tests.models.oracle import frozen


def test_only_a_copy_to_cuda_does_not_wait():
    class Source:
        def to(self, device, non_blocking):
            return non_blocking

    assert [upload(Source(), torch.device(name)) for name in ("cuda", "mps")] == [True, False]


def test_a_batch_is_halved_when_mps_runs_out_of_memory():
    def refuse(_, args):
        if len(args[0]) > 2:
            raise RuntimeError("MPS backend out of memory (MPS allocated: 9 GB)")

    (model := frozen("llama")).blocks[0].register_forward_pre_hook(refuse)
    requests = [Request(Encoded(str(n), (3, n)), GenerationSettings(2)) for n in range(4, 8)]
    assert all(output.finish_reason for output in finish(Engine.of(model), requests))


def test_cudnn_attention_is_turned_off_on_blackwell_alone(monkeypatch):
    switched = []
    monkeypatch.setattr(torch.backends.cuda, "enable_cudnn_sdp", switched.append)
    for capability, expected in (((9, 0), []), ((10, 0), [False])):
        monkeypatch.setattr(torch.cuda, "get_device_capability", lambda _, own=capability: own)
        avoid_faulty_attention(torch.device("cuda"))
        assert switched == expected


def test_a_pass_over_given_answers_holds_few_logits(monkeypatch):
    model = frozen("llama")
    rows = [Encoded(str(n), (3, n), tuple(range(5, 45))) for n in range(4, 8)]
    expected = read(model, rows, [], logprobs=True)
    monkeypatch.setattr(batching, "PASS_LOGITS", 16 * model.config.vocab_size)
    passes = passes_of(model)
    outputs = read(model, rows, [], logprobs=True)
    assert max(rows * tokens for rows, tokens in passes) == 16
    torch.testing.assert_close(
        *([o.logprobs for o in own] for own in (outputs, expected)), atol=1e-4, rtol=0
    )
