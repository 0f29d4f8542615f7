"""What the vLLM back end does before vLLM starts, which needs no vLLM."""

import importlib.util

import pytest

from halluscope.errors import HalluscopeError
from halluscope.models.identity import identify
from halluscope.models.loading import open_model
from halluscope.models.settings import ModelSettings
from tests.runs import arguments, refusal
from tests.tiny import tiny_model, tiny_tokenizer


@pytest.fixture
def pretend(monkeypatch):
    find = importlib.util.find_spec

    def set_installed(is_installed):
        spec = find("json") if is_installed else None
        monkeypatch.setattr(
            importlib.util, "find_spec", lambda name, *more: spec if name == "vllm" else find(name)
        )

    return set_installed


def on_vllm(folder, **more):
    return open_model(ModelSettings(str(folder), dtype="float32", backend="vllm", **more))


@pytest.mark.parametrize("family", ["llama", "gpt2", "gemma3_text"])
def test_a_model_has_one_identity_on_both_back_ends(family, tmp_path, pretend):
    pretend(True)
    model = tiny_model(family).bfloat16()
    model.generation_config.eos_token_id = [1, 2]
    model.save_pretrained(tmp_path, max_shard_size="40KB")
    tiny_tokenizer().save_pretrained(tmp_path)
    remote, loaded = on_vllm(tmp_path), open_model(ModelSettings(str(tmp_path), dtype="float32"))
    assert identify(remote) == identify(loaded)
    assert remote.end_tokens == {1, 2}


def test_other_weights_are_noticed(tiny_folder, other_tiny_folder, pretend):
    pretend(True)
    ours, other = identify(on_vllm(tiny_folder)), identify(on_vllm(other_tiny_folder))
    assert ours.difference(other) == "its weights differ"


def test_a_missing_vllm_is_named_in_one_line(open_file, tiny_folder, tmp_path, pretend, capsys):
    pretend(False)
    command = arguments("run", open_file, tiny_folder, tmp_path / "run", "--backend", "vllm")
    assert refusal(capsys, command).endswith('`pip install ".[vllm]"` in a clone of halluscope.')


def test_token_features_are_refused_at_once(open_file, tiny_folder, tmp_path, pretend, capsys):
    pretend(True)
    more = "--backend=vllm", "--features.candidates=[token_state@2]"
    assert "no token-level" in refusal(
        capsys, arguments("run", open_file, tiny_folder, tmp_path / "run", *more)
    )


@pytest.mark.parametrize(
    ("settings", "words"),
    [({"device_map": "auto"}, "places and quantises"), ({"vllm": {"dtype": "half"}}, "vllm.dtype")],
)
def test_settings_that_vllm_would_ignore_are_refused(tiny_folder, settings, words):
    with pytest.raises(HalluscopeError, match=words):
        on_vllm(tiny_folder, **settings)
