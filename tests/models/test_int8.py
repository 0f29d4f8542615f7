"""Eight-bit linear layers, and the choice of them."""

import os
import subprocess
import sys
from dataclasses import replace

import pytest
import torch
from torch import nn

import halluscope
from halluscope.engine.sampling import GenerationSettings
from halluscope.engine.steering import Steering, SteeringVector
from halluscope.engine.taps import Tap
from halluscope.errors import HalluscopeError
from halluscope.models import int8, loading
from halluscope.models.exact_attention import exact_attention
from halluscope.models.identity import identify
from halluscope.models.loading import open_model, precision_as_trained
from halluscope.models.prompts import Encoded
from halluscope.models.settings import ModelSettings
from tests.engine.running import generate, read
from tests.runs import QUICK, judged_rows, write_lines
from tests.tiny import FAMILIES, save_tiny, tiny_model, tiny_tokenizer

pytestmark = pytest.mark.skipif(int8.weight_levels() is None, reason="no int8 kernels")
ROWS = [Encoded(str(n), tuple(range(5, 20 + n)), (7, 9, 11 + n), passages=(2, 9)) for n in range(4)]


@pytest.fixture(autouse=True)
def narrow_layers_too(monkeypatch):
    monkeypatch.setattr(int8, "MIN_WIDTH", 8)


def opened(folder, **settings):
    return open_model(ModelSettings(str(folder), device="cpu", **settings))


def error(found, true):
    return ((found - true).norm() / true.norm()).item()


def layer_and_inputs():
    torch.manual_seed(0)
    inputs = torch.randn(3, 50, 256)
    inputs[..., 7] *= 20
    return nn.Linear(256, 160).requires_grad_(False), inputs


def test_a_layer_is_near_float32_although_one_channel_is_far_larger():
    layer, inputs = layer_and_inputs()
    assert error(int8.Int8Linear(layer, int8.weight_levels())(inputs), layer(inputs)) < 0.02


def test_without_vnni_no_sum_overflows():
    code = (
        "from tests.models.test_int8 import *; layer, inputs = layer_and_inputs(); "
        "assert error(int8.Int8Linear(layer, 63)(inputs), layer(inputs)) < 0.02"
    )
    environment = os.environ | {"ONEDNN_MAX_CPU_ISA": "AVX2"}
    assert subprocess.run([sys.executable, "-c", code], env=environment).returncode == 0


def test_no_token_changes_a_bit_of_another_and_a_nan_shows():
    layer, inputs = layer_and_inputs()
    quantised = int8.Int8Linear(layer, int8.weight_levels())
    inputs[1] *= 1e4
    inputs[2, 0, 0], inputs[2, 1] = torch.nan, 0
    together = quantised(inputs)
    assert torch.equal(quantised(inputs[0, :1]), together[0, :1])
    assert together[2, 0].isnan().all()
    torch.testing.assert_close(together[2, 1], layer.bias)


@pytest.mark.parametrize("family", FAMILIES)
def test_each_family_gives_nearly_its_own_states_and_is_the_same_model(family, tmp_path):
    save_tiny(tmp_path, family)
    plain, quantised = opened(tmp_path, dtype="float32"), opened(tmp_path, quantization="int8")
    taps = [Tap("answer_mean", (1,))]
    for ours, true in zip(*(read(m, ROWS, taps) for m in (quantised, plain)), strict=True):
        assert error(ours.features[taps[0]], true.features[taps[0]]) < 0.15
    assert all(own.finish_reason for own in generate(quantised, ROWS, GenerationSettings(3)))
    assert identify(quantised).precision == "float32 (int8)"
    assert identify(plain).difference(identify(quantised)) is None


@pytest.mark.parametrize("family", ["llama", "qwen3", "mistral", "phi3"])
def test_a_row_has_the_same_result_alone_and_in_a_batch_written_or_read(family, tmp_path):
    save_tiny(tmp_path, family)
    model, last = opened(tmp_path, quantization="int8"), Tap("answer_last", (4,))
    asked = [replace(row, answer=None, shared=14) for row in ROWS]
    for row, made in zip(asked, generate(model, asked, GenerationSettings(6), [last]), strict=True):
        (alone,) = read(model, [replace(row, answer=made.tokens, shared=0)], [last])
        # A single tipped rounding would be a hundred times this.
        assert error(alone.features[last], made.features[last]) < 1e-5


def test_padding_changes_no_bit_of_attention():
    torch.manual_seed(0)
    query, (key, value) = torch.randn(1, 6, 40, 64), torch.randn(2, 1, 2, 53, 64)
    mask = torch.ones(1, 1, 40, 53, dtype=torch.bool).tril(13) & (torch.arange(53) >= 13)
    padded, _ = exact_attention(None, query, key, value, mask)
    alone, _ = exact_attention(None, query, key[:, :, 13:], value[:, :, 13:], mask[..., 13:])
    assert torch.equal(padded, alone)


def test_a_fine_tune_of_the_linear_layers_is_another_model(tmp_path, tiny_folder):
    tuned = tiny_model("qwen3")
    tuned.model.layers[0].mlp.up_proj.weight.data *= 1.1
    for part in (tuned, tiny_tokenizer()):
        part.save_pretrained(tmp_path)
    one, other = (identify(opened(own, quantization="int8")) for own in (tiny_folder, tmp_path))
    assert one.difference(other) == "its weights differ"


def test_attention_shares_and_steering_work(tiny_folder):
    models = opened(tiny_folder, quantization="int8"), opened(tiny_folder, dtype="float32")
    for model in models:
        model.end_tokens = frozenset()
    shares, mean = Tap("token_lookback", (2,)), Tap("answer_last", (3,))
    steering = Steering(SteeringVector({1: torch.ones(models[0].config.hidden_size)}, None), 3.0)
    options = {"token_taps": (shares,), "steering": steering}
    asked = [Encoded("0", ROWS[0].prompt, passages=(2, 9))]
    (ours,), (true,) = (
        generate(m, asked, GenerationSettings(1), [mean], **options) for m in models
    )
    assert ours.tokens == true.tokens
    assert error(ours.features[mean], true.features[mean]) < 0.1
    assert error(ours.token_features[shares], true.token_features[shares]) < 0.1


def test_it_is_the_default_for_a_large_dense_model_unless_a_dtype_is_named(tmp_path, monkeypatch):
    def method(family="llama", **settings):
        save_tiny(tmp_path / family, family)
        return identify(opened(tmp_path / family, **settings)).quantization

    assert method() is None
    monkeypatch.setattr(loading, "INT8_WEIGHTS", 1000)
    assert method() == "int8"
    assert method(dtype="float32") is method(quantization="none") is method("llama4_text") is None
    monkeypatch.setattr(int8, "weight_levels", lambda: None)
    assert method(quantization="int8") is None


def test_a_run_folder_keeps_its_precision_and_so_does_its_probe(tiny_folder, tmp_path, monkeypatch):
    from halluscope.cli.main import main

    def precision(out, *more):
        command = ["run", "qa", f"--data={data}", f"--model={tiny_folder}", *QUICK[1:], *more]
        assert main([*command, f"--out={tmp_path / out}"]) == 0
        return halluscope.Probe.load(tmp_path / out).origin.provenance.model.quantization

    data = write_lines(tmp_path / "rows.jsonl", judged_rows())
    assert precision("old") is None
    monkeypatch.setattr(loading, "INT8_WEIGHTS", 1000)
    assert precision("old", "--generation.max_new_tokens=7") is None
    assert precision("new") == "int8"
    monkeypatch.setattr(loading, "INT8_WEIGHTS", 10**9)
    assert precision("new", "--generation.max_new_tokens=7") == "int8"
    trained = halluscope.Probe.load(tmp_path / "new").origin.provenance.model
    assert precision_as_trained(trained, on_cpu=True) == {"dtype": "auto", "quantization": "int8"}
    assert precision_as_trained(trained, on_cpu=False) == {"dtype": "auto", "quantization": "none"}
    loaded = halluscope.load(tmp_path / "old", quantization="int8").score(judged_rows(8))
    plain = halluscope.load(tmp_path / "old").score(judged_rows(8))
    assert 0 < max(abs(a.risk - b.risk) for a, b in zip(loaded, plain, strict=True)) < 0.1


@pytest.mark.parametrize("other", [{"dtype": "bfloat16"}, {"device_map": "auto"}])
def test_it_is_refused_with_what_it_cannot_honour(other, tiny_folder):
    with pytest.raises(HalluscopeError, match="int8"):
        opened(tiny_folder, quantization="int8", **other)


def test_a_model_that_cannot_fit_is_refused_before_it_is_read(tiny_folder, monkeypatch):
    monkeypatch.setattr(loading, "capacity", lambda _: 2**30)
    with pytest.raises(HalluscopeError, match=r"needs 1\.1 GB in float32.*quantization int8"):
        _ = opened(tiny_folder, dtype="float32").module
