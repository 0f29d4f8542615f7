import json
import shutil
from dataclasses import asdict, replace

import pytest
import torch

from halluscope.models.frozen import FrozenModel
from halluscope.models.identity import ModelIdentity, identify
from halluscope.models.loading import open_model
from halluscope.models.settings import ModelSettings
from tests.models.oracle import frozen
from tests.tiny import save_tiny, tiny_model, tiny_tokenizer


def identity(folder, dtype="float32", **settings):
    return identify(open_model(ModelSettings(str(folder), device="cpu", dtype=dtype, **settings)))


@pytest.fixture(scope="module")
def original(llama_folder):
    return identity(llama_folder)


def test_a_model_is_the_same_from_another_folder_from_memory_and_from_json(
    original, llama_folder, tmp_path
):
    copied = identity(shutil.copytree(llama_folder, tmp_path / "copy"))
    stored = ModelIdentity(**json.loads(json.dumps(asdict(original))))
    for other in (copied, identify(frozen()), stored):
        assert original.difference(other) is None
        assert other.fingerprint == original.fingerprint


def test_another_dtype_is_the_same_model_at_another_precision(llama_folder):
    loaded = [identity(llama_folder, dtype) for dtype in ("float32", "bfloat16", "float16")]
    assert {one.difference(other) for one in loaded for other in loaded} == {None}
    assert [one.precision for one in loaded] == ["float32", "bfloat16", "float16"]
    assert len({one.fingerprint for one in loaded}) == 3


def test_another_seed_or_architecture_is_another_model(original):
    assert original.difference(identify(frozen(seed=1))) == "its weights differ"
    assert "qwen2, not llama" in original.difference(identify(frozen("qwen2")))


def test_one_step_of_fine_tuning_makes_another_model(original, model):
    tokens = torch.arange(3, 40)[None]
    model.module(tokens, labels=tokens).loss.backward()
    torch.optim.Adam(model.module.parameters(), lr=1e-4).step()
    assert original.difference(identify(model)) == "its weights differ"


@pytest.mark.parametrize("tokenizer", [{"sentencepiece": True}, {"chat": False}])
def test_another_tokenizer_makes_another_model(original, tokenizer):
    other = identify(FrozenModel.wrap(tiny_model(), tiny_tokenizer(**tokenizer)))
    assert "vocabulary or chat template" in original.difference(other)


def test_offloaded_weights_still_tell_models_apart(original, llama_folder, tmp_path):
    offloaded = {"device_map": {"model": "disk", "lm_head": "cpu"}}
    assert identity(llama_folder, **offloaded).fingerprint == original.fingerprint
    other = identity(save_tiny(tmp_path, seed=1), **offloaded)
    assert original.difference(other) == "its weights differ"


def test_a_quantised_model_is_the_same_whichever_parameters_its_loader_adds():
    plain = identify(FrozenModel.wrap(tiny_model(), tiny_tokenizer()))
    matrices = {name: None for name in plain.weights if "proj" in name}
    on_vllm = replace(plain, weights=plain.weights | matrices, quantization="fp8")
    scales = {f"{name}_scale_inv": [0.5] for name in matrices}
    loaded = replace(on_vllm, weights=on_vllm.weights | scales)
    assert (on_vllm.difference(loaded), loaded.difference(on_vllm)) == (None, None)
    other = identify(FrozenModel.wrap(tiny_model(seed=1), tiny_tokenizer()))
    assert loaded.difference(other) == "its weights differ"
