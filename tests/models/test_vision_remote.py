"""A checkpoint with its own code, as a stand-in, against the call on its model card."""

import pytest
import torch
import transformers as hf
from torch.testing import assert_close

from halluscope.data.images import load_image
from halluscope.data.record import Example
from halluscope.engine.engine import Engine
from halluscope.engine.request import Request
from halluscope.engine.sampling import GenerationSettings
from halluscope.errors import HalluscopeError
from halluscope.features.names import tap_of
from halluscope.models.frozen import FrozenModel
from halluscope.models.identity import identify
from halluscope.models.loading import open_model
from halluscope.models.prompts import PromptEncoder, PromptFormat
from halluscope.models.settings import ModelSettings
from tests import remote_stand_ins as remote
from tests.engine.running import finish, read
from tests.tiny import DEPTH, tiny_tokenizer
from tests.tiny_vision import randomised, save_noise, text_config

NAMES = "vision_mean", "image_last@2", "prompt_last@2", "prompt_last@final"
TAPS = [tap_of(name, DEPTH) for name in NAMES]


def chat(tokenizer, content):
    turns = [{"role": "user", "content": content}]
    return tokenizer.apply_chat_template(turns, add_generation_prompt=True, tokenize=False)


def apple_fast_vlm():
    tokenizer = tiny_tokenizer()
    config = remote.FastVlmConfig(mm_vision_tower="mobileclip_l_128", **text_config(tokenizer))
    module = randomised(lambda: remote.FastVlm(config))
    pixels = hf.CLIPImageProcessor(
        size={"shortest_edge": 128}, crop_size=128, image_mean=[0.0] * 3, image_std=[1.0] * 3
    )

    def inputs(question, image):
        texts = chat(tokenizer, f"<image>\n{question}").split("<image>")
        before, after = (tokenizer.encode(text, add_special_tokens=False) for text in texts)
        images = pixels(image, return_tensors="pt").pixel_values
        ids = torch.tensor([[*before, -200, *after]])
        return {"input_ids": ids, "images": images}, len(before) + 3

    return module, tokenizer, inputs, (module.model.layers[1], module.model.norm)


@pytest.fixture
def examples(tmp_path):
    wide, tall = save_noise(tmp_path / "a.png", (90, 30)), save_noise(tmp_path / "b.png", (40, 70))
    rows = [("Is it a city?", wide), ("Who wrote the book?", tall), ("What is 1?", wide)]
    return [Example(id=question, question=question, image=image) for question, image in rows]


@torch.no_grad()
def oracle(module, inputs, last, parts, length):
    """Greedy decoding that runs the whole prompt, image and all, for every token."""
    states, tokens = [], []

    def keep(_part, _args, output):
        states.append((output if isinstance(output, torch.Tensor) else output[0])[0])

    with parts[0].register_forward_hook(keep), parts[1].register_forward_hook(keep):
        for _ in range(length):
            best = module(**inputs).logits[:, -1:].argmax(-1)
            inputs["input_ids"] = torch.cat([inputs["input_ids"], best], dim=1)
            tokens.append(best.item())
    block, final = states[:2]
    return tokens, [module.patches.flatten(0, -2).mean(0), block[last], block[-1], final[-1]]


def test_a_batch_matches_the_published_way_of_calling_the_model(examples):
    module, processor, inputs, parts = apple_fast_vlm()
    model = FrozenModel.wrap(module, processor)
    rows = [PromptEncoder(model, PromptFormat()).encode(example) for example in examples]
    limits = [GenerationSettings(tokens, until="end") for tokens in (1, 3, 3)]
    requests = [Request(row, own, tuple(TAPS)) for row, own in zip(rows, limits, strict=True)]
    answers = finish(Engine.of(model), requests)
    assert [len(answer.tokens) for answer in answers] == [1, 3, 3]
    for example, answer in zip(examples, answers, strict=True):
        made, last = inputs(example.question, load_image(example.image))
        tokens, vectors = oracle(module, made, last, parts, len(answer.tokens))
        assert list(answer.tokens) == tokens
        assert_close([answer.features[tap] for tap in TAPS], vectors, atol=1e-3, rtol=1e-3)
    assert any("image_" in name or "vision" in name for name in identify(model).weights)


def test_a_checkpoints_own_code_runs_only_when_trusted(examples, tmp_path, monkeypatch):
    monkeypatch.setattr(hf.dynamic_module_utils, "HF_MODULES_CACHE", str(tmp_path / "modules"))
    remote.FastVlmConfig.register_for_auto_class()
    remote.FastVlm.register_for_auto_class("AutoModelForCausalLM")
    module, tokenizer, *_ = apple_fast_vlm()
    folder = str(tmp_path / "model")
    module.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    with pytest.raises(HalluscopeError, match="trust_remote_code"):
        open_model(ModelSettings(name=folder))
    settings = ModelSettings(name=folder, device="cpu", dtype="float32", trust_remote_code=True)
    opened, wrapped = (
        read(model, [PromptEncoder(model, PromptFormat()).encode(examples[0])], TAPS)[0].features
        for model in (open_model(settings), FrozenModel.wrap(module, tokenizer))
    )
    assert_close(opened, wrapped)
