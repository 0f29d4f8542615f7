"""Checkpoints in the shapes in which they are published, and the precision that they load in."""

import json
import sys
from dataclasses import replace

import pytest
import torch
import transformers as hf

import halluscope
from halluscope.errors import HalluscopeError
from halluscope.models.identity import identify
from halluscope.models.loading import choose_dtype, precision_as_trained
from tests.models.saved import assert_answers_as, opened
from tests.runs import judged_rows, read_lines, run, write_lines
from tests.tiny import DEPTH, FAMILIES, WIDTH, save_tiny, tiny_config, tiny_model, tiny_tokenizer
from tests.tiny_vision import mistral3, qwen3, randomised, save_noise


def gemma4():
    """Its audio encoder is as deep as its decoder, and must not be taken for it."""
    small = {"hidden_size": 16, "num_attention_heads": 2, "num_hidden_layers": DEPTH}
    vision = small | {"intermediate_size": 16, "num_key_value_heads": 2, "head_dim": 8}
    return hf.Gemma4Config(
        text_config=tiny_config("gemma4_text", pad_token_id=2),
        vision_config=vision | {"position_embedding_size": 16},
        audio_config=small | {"output_proj_dims": 16},
        tie_word_embeddings=False,
    )


def qwen3_5():
    vision = {"depth": 1, "hidden_size": 16, "intermediate_size": 16, "num_heads": 2}
    return hf.Qwen3_5Config(
        text_config=tiny_config("qwen3_5_text"), vision_config=vision | {"out_hidden_size": WIDTH}
    )


def qwen2_vl():
    """Transformers has no causal class for it, and halluscope no way to give it images."""
    rope = {"rope_type": "default", "rope_theta": 100.0, "mrope_section": [1, 1, 2]}
    text = tiny_config("qwen2", rope_parameters=None).to_dict() | {"rope_parameters": rope}
    del text["model_type"]
    vision = {"depth": 1, "embed_dim": 16, "num_heads": 2, "hidden_size": WIDTH}
    return hf.Qwen2VLConfig(text_config=text, vision_config=vision)


@pytest.mark.parametrize("config", [gemma4, qwen3_5, qwen2_vl])
def test_a_multimodal_checkpoint_opens_for_text(config, tmp_path):
    module = randomised(lambda: hf.AutoModelForImageTextToText.from_config(config()))
    module.save_pretrained(tmp_path)
    tiny_tokenizer().save_pretrained(tmp_path)
    assert_answers_as(opened(tmp_path), module, tiny_tokenizer())


def test_a_mistral4_decoder_opens_by_itself(tmp_path):
    model = opened(save_tiny(tmp_path, "mistral4"))
    assert_answers_as(model, tiny_model("mistral4"), tiny_tokenizer())


@pytest.mark.parametrize(
    "build",
    [
        lambda: mistral3("mistral"),
        lambda: mistral3("ministral3", **FAMILIES["llama"]),
        lambda: qwen3("Qwen3VLMoe", num_experts=4, num_experts_per_tok=2, moe_intermediate_size=8),
    ],
    ids=["Mistral Small 3", "Ministral 3", "Qwen3-VL with experts"],
)
def test_a_family_sees_with_its_other_decoders_too(build, tmp_path):
    processor, config = build()
    module = randomised(lambda: hf.AutoModelForImageTextToText.from_config(config))
    module.save_pretrained(tmp_path)
    processor.save_pretrained(tmp_path)
    assert_answers_as(opened(tmp_path), module, processor, save_noise(tmp_path / "a.png", (50, 40)))


@pytest.mark.parametrize(("kind", "remedy"), [("molmo", "Molmo2-O-7B"), ("phi4mm", "refs/pr/70")])
def test_code_that_cannot_run_is_refused_with_what_replaces_it(kind, remedy, tmp_path):
    config = {"model_type": kind, "auto_map": {"AutoConfig": "own.Config"}}
    (tmp_path / "config.json").write_text(json.dumps(config))
    with pytest.raises(HalluscopeError, match=remedy):
        opened(tmp_path, trust_remote_code=True)


def test_a_model_newer_than_transformers_asks_for_an_upgrade(tmp_path, monkeypatch):
    monkeypatch.setattr("transformers.CONFIG_MAPPING", {})
    (tmp_path / "config.json").write_text(json.dumps({"model_type": "molmo2"}))
    with pytest.raises(HalluscopeError, match="upgrade transformers"):
        opened(tmp_path)


@pytest.mark.parametrize(("macos", "dtype"), [((13, 6), torch.float16), ((14, 0), torch.bfloat16)])
def test_apples_gpu_gets_bfloat16_from_macos_14(macos, dtype, monkeypatch):
    monkeypatch.setattr(torch.backends.mps, "is_macos_or_newer", lambda *asked: macos >= asked)
    assert choose_dtype("auto", torch.device("mps")) == dtype


def test_a_quantised_model_is_reloaded_as_it_was_trained(tmp_path):
    pytest.importorskip("bitsandbytes")
    # The CPU kernels pack weights in blocks of 64.
    tiny_model(hidden_size=64, head_dim=16).save_pretrained(tmp_path / "model")
    tiny_tokenizer().save_pretrained(tmp_path / "model")
    rows, out = judged_rows(40), tmp_path / "run"
    data = write_lines(tmp_path / "rows.jsonl", rows)
    run(data, tmp_path / "model", out, "--llm.quantization=4bit")
    stored = {row["id"]: row["risk"] for row in read_lines(out / "predictions.jsonl")}

    def risks(**options):
        return {score.id: score.risk for score in halluscope.load(out, **options).score(rows)}

    assert risks() == pytest.approx(stored, abs=1e-4)
    assert risks(quantization="none") != pytest.approx(stored, abs=1e-4)


def test_only_bitsandbytes_is_asked_for_again_and_only_where_it_is_installed(model, monkeypatch):
    plain = identify(model)

    def method(stored, asked=None):
        return precision_as_trained(replace(plain, quantization=stored), None, asked)[
            "quantization"
        ]

    assert method(None, "8bit") == "8bit"
    assert method("gptq") is None
    monkeypatch.setitem(sys.modules, "bitsandbytes", None)
    assert method("8bit") is None
