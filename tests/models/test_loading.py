import json
import shutil
import sys
from unittest.mock import MagicMock

import pytest
import torch
from huggingface_hub import errors as hub_errors

from halluscope.engine.sampling import GenerationSettings
from halluscope.engine.taps import Tap
from halluscope.errors import HalluscopeError
from halluscope.models.identity import identify
from halluscope.models.loading import files_stamp, open_model
from halluscope.models.settings import ModelSettings
from tests.engine.running import generate, read
from tests.models.oracle import TAPS, assert_matches, encode, greedy
from tests.tiny import DEPTH, save_tiny, tiny_model

REMOTE_CODE = """
from transformers import LlamaConfig, LlamaForCausalLM

class OwnConfig(LlamaConfig):
    model_type = "own"

class OwnModel(LlamaForCausalLM):
    config_class = OwnConfig
"""


def opened(name, **settings):
    return open_model(ModelSettings(str(name), **{"device": "cpu", "dtype": "float32"} | settings))


def assert_behaves_like_the_tiny_llama(model):
    plain, rows = tiny_model(), encode(model)
    answers = generate(model, rows, GenerationSettings(3), TAPS)
    for row, answer, unanswered in zip(rows, answers, read(model, rows, TAPS), strict=True):
        assert list(answer.tokens) == greedy(plain, row.prompt, 3)
        assert_matches(plain, row.prompt, answer, TAPS)
        assert_matches(plain, row.prompt, unanswered, TAPS)


@pytest.fixture
def folder(llama_folder, tmp_path):
    return shutil.copytree(llama_folder, tmp_path / "model")


def test_a_folder_loads_as_the_model_that_was_saved(llama_folder):
    assert_behaves_like_the_tiny_llama(opened(llama_folder))


def test_a_folder_may_be_named_from_the_home_directory(folder, monkeypatch):
    monkeypatch.setenv("HOME", str(folder.parent))
    assert opened("~/model").module.config.num_hidden_layers == DEPTH
    assert files_stamp(ModelSettings("~/model")) == files_stamp(ModelSettings(str(folder)))


@pytest.mark.parametrize("embeddings", ["cpu", "disk"])
def test_a_model_offloaded_to_disk_gives_the_same_results(llama_folder, embeddings):
    places = {f"model.layers.{k}": "disk" if k % 2 else "cpu" for k in range(DEPTH)}
    places |= {"model.embed_tokens": embeddings, "model.norm": "disk", "lm_head": "disk"}
    model = opened(llama_folder, device_map=places | {"model.rotary_emb": "cpu"})
    assert_behaves_like_the_tiny_llama(model)
    assert all(weight.is_meta for weight in model.blocks[1].parameters())


def test_the_stamp_changes_when_the_weights_are_saved_again(folder):
    before = files_stamp(ModelSettings(str(folder)))
    assert files_stamp(ModelSettings(str(save_tiny(folder, seed=1)))) != before


@pytest.mark.parametrize(
    ("error", "message"),
    [
        (hub_errors.RepositoryNotFoundError, "could not be fetched.*Check the name"),
        (hub_errors.GatedRepoError, "is gated.*hf auth login"),
        (hub_errors.RevisionNotFoundError, "no such revision"),
        (hub_errors.LocalEntryNotFoundError, "could not be fetched.*connection"),
    ],
)
def test_a_hub_failure_names_the_model_and_the_remedy(monkeypatch, error, message):
    offline = error is hub_errors.LocalEntryNotFoundError
    failure = error("no") if offline else error("no", response=MagicMock())
    monkeypatch.setattr("transformers.utils.hub.hf_hub_download", MagicMock(side_effect=failure))
    # Whatever the mock does not cover must fail here, not ask the hub.
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    with pytest.raises(HalluscopeError, match=f"someone/model.*{message}"):
        opened("someone/model")


def test_a_missing_folder_is_named(tmp_path):
    with pytest.raises(HalluscopeError, match=r"no model folder .*absent"):
        opened(tmp_path / "absent")


@pytest.mark.parametrize("name", ["config.json", "model.safetensors", "tokenizer.json"])
@pytest.mark.parametrize("damage", ["missing", "cut short"])
def test_a_damaged_folder_gets_a_one_line_message(folder, name, damage):
    file = folder / name
    if damage == "missing":
        file.unlink()
    else:
        file.write_bytes(file.read_bytes()[:100])
    with pytest.raises(HalluscopeError, match=r"^.*could not be loaded.*$"):
        identify(opened(folder))


def test_a_checkpoint_that_lacks_weights_is_refused_not_filled_at_random(folder):
    tiny_model().model.save_pretrained(folder)
    with pytest.raises(HalluscopeError, match=r"lacks.*lm_head\.weight"):
        identify(opened(folder))


@pytest.mark.parametrize(("device", "message"), [("gpu", "not a device"), ("xla", "has no xla")])
def test_a_wrong_device_is_refused_before_loading(llama_folder, device, message):
    with pytest.raises(HalluscopeError, match=message):
        opened(llama_folder, device=device)


def test_remote_code_runs_only_on_request(folder, tmp_path, monkeypatch):
    monkeypatch.setattr("transformers.dynamic_module_utils.HF_MODULES_CACHE", str(tmp_path / "m"))
    monkeypatch.setattr(sys, "path", list(sys.path))
    ran = tmp_path / "ran"
    (folder / "own.py").write_text(f"{REMOTE_CODE}\nopen({str(ran)!r}, 'w').close()\n")
    classes = {"AutoConfig": "own.OwnConfig", "AutoModelForCausalLM": "own.OwnModel"}
    config = json.loads((folder / "config.json").read_text())
    config |= {"model_type": "own", "auto_map": classes}
    (folder / "config.json").write_text(json.dumps(config))
    with pytest.raises(HalluscopeError, match="trust_remote_code true"):
        opened(folder)
    assert not ran.exists()
    assert_behaves_like_the_tiny_llama(opened(folder, trust_remote_code=True))
    assert ran.exists()


def test_quantization_without_bitsandbytes_names_the_extra(llama_folder, monkeypatch):
    monkeypatch.setitem(sys.modules, "bitsandbytes", None)
    with pytest.raises(HalluscopeError, match=r"bitsandbytes.*\[quantize\]"):
        opened(llama_folder, quantization="4bit")


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
@pytest.mark.parametrize("bits", ["4bit", "8bit"])
def test_a_quantised_model_is_the_same_model_with_close_states(folder, bits, dtype):
    pytest.importorskip("bitsandbytes")
    # The CPU kernels pack weights in blocks of 64.
    tiny_model(hidden_size=64, head_dim=16).save_pretrained(folder)
    full, small = opened(folder), opened(folder, quantization=bits, dtype=dtype)
    rows, tap = encode(full), Tap("sequence_mean", (1,))
    for ours, theirs in zip(read(small, rows, [tap]), read(full, rows, [tap]), strict=True):
        assert 0.9 < torch.cosine_similarity(ours.features[tap], theirs.features[tap], dim=0) < 1
    assert any(answer.logprobs for answer in generate(small, rows, GenerationSettings(3)))
    assert identify(full).difference(identify(small)) is None
    assert identify(small).precision == f"{dtype} ({bits})"
