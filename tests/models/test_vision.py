"""Every family against the plain way: one row, its processor, `generate` and a hook."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest
import torch
from torch.testing import assert_close

from halluscope.data.images import load_image
from halluscope.data.record import Example
from halluscope.engine.engine import Engine
from halluscope.engine.request import Request
from halluscope.engine.sampling import GenerationSettings
from halluscope.features.names import tap_of
from halluscope.models.frozen import FrozenModel
from halluscope.models.loading import open_model
from halluscope.models.prompts import PromptEncoder, PromptFormat
from halluscope.models.settings import ModelSettings
from tests.engine.running import finish, generate, read, staggered
from tests.tiny import DEPTH
from tests.tiny_vision import FAMILIES, save_noise, save_tiny_vision, tiny_vision_model

NEW_TOKENS = 4
SETTINGS = GenerationSettings(max_new_tokens=NEW_TOKENS, until="end")
LAYERS = (0, 1, 2, 3, "final")
NAMES = ["vision_mean", "prompt_confidence", "prompt_signed@2"] + [
    f"{pooling}@{layer}" for pooling in ("image_last", "prompt_last") for layer in LAYERS
]
TAPS = {name: tap_of(name, DEPTH) for name in NAMES}
QUESTIONS = ["Is it a city?", "Who wrote the book in the capital of France?", "What is 1?"]
TOWERS = {
    "idefics3": "vision_model",
    "smolvlm": "vision_model",
    "mllama": "vision_model",
    "qwen2_5_vl": "visual",
    "qwen3_vl": "visual",
    "phi4_multimodal": "embed_tokens_extend.image_embed.img_processor",
}
built = cache(tiny_vision_model)
every_family = pytest.mark.parametrize("family", FAMILIES)


@pytest.fixture(scope="module")
def examples(tmp_path_factory):
    """Two questions on a wide image and on a tall one, one on a small one, and one on none."""
    folder = tmp_path_factory.mktemp("images")
    sizes = [(120, 30), (50, 70), (30, 30)]
    wide, tall, small = (save_noise(folder / f"{i}.png", size, i) for i, size in enumerate(sizes))
    return [
        Example(id=str(i), question=QUESTIONS[i % 3], image=image)
        for i, image in enumerate([wide, tall, small, tall, wide, None])
    ]


def tower_of(module, family):
    return module.model.get_submodule(TOWERS.get(family, "vision_tower"))


def real_patches(family, output, inputs):
    """From the tower's own output, where the code under test reads the projector's input."""
    if family == "llava":
        return output.hidden_states[-2][:, 1:]
    if family == "llava_next":
        whole, *tiles = output.hidden_states[-2][:, 1:].unflatten(1, (4, 4))
        # The wide image fills the middle half of two tiles, and the tall one 6 of 8 columns.
        size = tuple(inputs["image_sizes"][0].tolist())
        if size == (30, 120):
            tiles = [tile[1:3] for tile in tiles]
        elif size == (70, 50):
            tiles = [tile[:, :3] if i % 2 else tile[:, 1:] for i, tile in enumerate(tiles)]
        else:
            tiles = [tiles[0][:, 2:], tiles[1][:, :2]]
        return torch.cat([part.flatten(0, 1) for part in (whole, *tiles)])
    if family == "fast_vlm":
        return output.last_hidden_state.movedim(1, -1)
    if family == "mllama":
        return output.last_hidden_state[0, 0, : inputs["aspect_ratio_mask"].sum(), 1:]
    if family == "molmo2":
        used = [index for index in inputs["image_token_pooling"].unique() if index >= 0]
        joined = torch.cat([output.hidden_states[2], output.hidden_states[1]], -1)
        return joined.flatten(0, -2)[torch.stack(used)]
    if family == "phi4_multimodal":
        return output.hidden_states[-2][inputs["image_attention_mask"][0].flatten(1).bool()]
    return output.last_hidden_state


@cache
def oracle(family, question, image):
    module, processor = built(family)
    content = [{"type": "image", "image": load_image(image)}] if image else []
    inputs = processor.apply_chat_template(
        [{"role": "user", "content": [*content, {"type": "text", "text": question}]}],
        add_generation_prompt=True,
        tokenize=True,
        return_dict=True,
        return_tensors="pt",
    )
    patches, hooked, states = [], [], {}
    # In transformers 5.27, asking Phi-4 for its hidden states breaks its vision tower.
    by_hooks = family == "phi4_multimodal"
    decoder = module.get_decoder()

    def keep_patches(_part, _args, output):
        patches.append(real_patches(family, output, inputs).flatten(0, -2))

    hooks = [tower_of(module, family).register_forward_hook(keep_patches)]
    if by_hooks:
        for block in decoder.layers:
            hooks.append(block.register_forward_pre_hook(lambda _, args: hooked.append(args[0])))
        hooks.append(decoder.norm.register_forward_hook(lambda *call: hooked.append(call[2])))
    output = module.generate(
        **inputs,
        max_new_tokens=NEW_TOKENS,
        do_sample=False,
        output_hidden_states=not by_hooks,
        output_logits=True,
        return_dict_in_generate=True,
    )
    for hook in hooks:
        hook.remove()
    hidden = hooked[: DEPTH + 1] if by_hooks else output.hidden_states[0]
    if len(hidden) <= DEPTH:
        # Without an image, Llama-3.2 skips blocks 2 and 4, which leaves the states as they were.
        hidden = [hidden[0], hidden[1], hidden[1], None, hidden[-1]]
    prompt = inputs["input_ids"][0].tolist()
    config = module.config.vision_config if family == "phi4_multimodal" else module.config
    for layer, layer_states in zip(LAYERS, hidden, strict=True):
        if layer_states is not None:
            states[f"prompt_last@{layer}"] = layer_states[0, -1]
        if image:
            last = len(prompt) - 1 - prompt[::-1].index(config.image_token_id)
            states[f"image_last@{layer}"] = layer_states[0, last]
    if image:
        states["vision_mean"] = patches[0].mean(0)
    first = torch.distributions.Categorical(logits=output.logits[0][0])
    best, second = first.logits.sort(descending=True).values[:2]
    states["prompt_confidence"] = torch.stack([best, first.entropy(), best - second])
    plain = states["prompt_last@2"]
    kept = np.random.RandomState(first.logits.argmax().item()).randint(2, size=len(plain))
    states["prompt_signed@2"] = torch.where(torch.tensor(kept) == 1, plain, -plain)
    answer = [token for token in output.sequences[0, len(prompt) :].tolist() if token != 1]
    return prompt, answer, states


def encoded(family, examples):
    model = FrozenModel.wrap(*built(family))
    encoder = PromptEncoder(model, PromptFormat())
    return model, [encoder.encode(example, NEW_TOKENS) for example in examples]


def assert_features_match(family, example, vectors):
    expected = oracle(family, example.question, example.image)[2]
    for name, tap in TAPS.items():
        if name in expected:
            assert_close(vectors[tap], expected[name], atol=2e-4, rtol=2e-4, msg=name)
        elif tap.reads_image:
            assert not vectors[tap].any()


@every_family
@pytest.mark.parametrize(
    "chosen", [slice(6), slice(5), slice(1), slice(5, 6)], ids=["mixed", "images", "one", "text"]
)
def test_a_batch_gives_the_tokens_and_features_of_one_row_at_a_time(family, examples, chosen):
    model, rows = encoded(family, examples[chosen])
    answers = generate(model, rows, SETTINGS, list(TAPS.values()))
    for example, row, answer in zip(examples[chosen], rows, answers, strict=True):
        prompt, tokens, _ = oracle(family, example.question, example.image)
        assert list(row.prompt) == prompt
        assert list(answer.tokens) == tokens
        assert_features_match(family, example, answer.features)


@every_family
def test_reading_agrees_with_generating_when_rows_end_at_different_times(family, examples):
    model, rows = encoded(family, examples[:5])
    taps = [*TAPS.values(), tap_of("answer_mean@3", DEPTH)]
    limits = [replace(SETTINGS, max_new_tokens=1 + n % NEW_TOKENS) for n in range(5)]
    requests = [
        Request(r, s, tuple(taps), logprobs=True) for r, s in zip(rows, limits, strict=True)
    ]
    answers = staggered(Engine.of(model), requests, steps=1)
    answered = [replace(row, answer=tuple(a.tokens)) for row, a in zip(rows, answers, strict=True)]
    for made, reread in zip(answers, read(model, answered, taps, True), strict=True):
        assert_close(reread.features, made.features, atol=2e-4, rtol=2e-4)
        assert reread.logprobs == pytest.approx(made.logprobs, abs=1e-3)


@every_family
def test_an_image_goes_through_the_tower_once_across_batches(family, examples):
    model, rows = encoded(family, examples)
    calls = []
    with tower_of(model.module, family).register_forward_hook(lambda *_: calls.append(1)):
        requests = [Request(row, taps=tuple(TAPS.values())) for row in rows]
        for example, answer in zip(examples, finish(Engine.of(model, 1), requests), strict=True):
            assert_features_match(family, example, answer.features)
    assert len(calls) == 3


@every_family
def test_a_saved_model_opens_with_its_processor(family, examples, tmp_path):
    folder = save_tiny_vision(tmp_path, family)
    model = open_model(ModelSettings(name=str(folder), device="cpu", dtype="float32"))
    row = PromptEncoder(model, PromptFormat()).encode(examples[1])
    assert "module" not in vars(model)
    assert_features_match(family, examples[1], read(model, [row], list(TAPS.values()))[0].features)


@every_family
def test_bfloat16_gives_nearly_the_same_vision_feature(family, examples):
    module, processor = tiny_vision_model(family)
    model = FrozenModel.wrap(module.to(torch.bfloat16), processor)
    rows = [PromptEncoder(model, PromptFormat()).encode(example) for example in examples[4:]]
    vector = generate(model, rows, SETTINGS, list(TAPS.values()))[0].features
    expected = oracle(family, examples[4].question, examples[4].image)[2]["vision_mean"]
    assert torch.cosine_similarity(vector[TAPS["vision_mean"]], expected, dim=0) > 0.99
