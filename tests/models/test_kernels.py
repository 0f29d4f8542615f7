from copy import deepcopy

import pytest
import torch
from torch import nn
from torch.profiler import profile

from halluscope.models.kernels import speed_up

pytestmark = pytest.mark.skipif(not torch.backends.mkldnn.is_available(), reason="needs oneDNN")


def layers_on(monkeypatch, processor):
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: {"cpu_name": processor})
    plain = nn.Sequential(nn.Linear(256, 512), nn.Linear(512, 256, bias=False))
    speed_up(fast := deepcopy(plain))
    return plain, fast


@pytest.mark.parametrize(
    ("processor", "shape", "uses_onednn"),
    [
        ("AMD EPYC", (3, 5, 256), True),
        ("AMD EPYC", (1, 1, 256), False),
        ("AMD EPYC", (0, 256), False),
        ("Intel Xeon", (3, 5, 256), False),
    ],
)
def test_large_products_on_amd_go_to_onednn_and_agree(monkeypatch, processor, shape, uses_onednn):
    plain, fast = layers_on(monkeypatch, processor)
    inputs = torch.randn(shape).transpose(0, -2)
    with torch.inference_mode(), profile() as seen:
        found = fast(inputs)
    assert any(event.name == "aten::mkldnn_linear" for event in seen.events()) == uses_onednn
    torch.testing.assert_close(found, plain(inputs).detach())


def test_gradients_and_other_dtypes_still_work(monkeypatch):
    plain, fast = layers_on(monkeypatch, "AMD EPYC")
    inputs = torch.randn(16, 256)
    for layers in (plain, fast):
        layers(inputs).sum().backward()
    assert torch.equal(fast[0].weight.grad, plain[0].weight.grad)
    with torch.inference_mode():
        assert torch.equal(fast.double()(inputs.double()), plain.double()(inputs.double()))
