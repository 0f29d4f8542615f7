"""Adapters as PEFT saves them, against PEFT's own model."""

import json
import shutil

import peft
import pytest
import torch
from safetensors.torch import save_file

import halluscope
from halluscope.data.record import Example
from halluscope.errors import HalluscopeError, ModelMismatchError
from halluscope.models.frozen import FrozenModel
from halluscope.models.identity import identify
from halluscope.models.loading import files_stamp
from halluscope.models.settings import PHI4, ModelSettings
from tests.models.saved import answered, assert_answers_as, opened
from tests.runs import judged_rows, read_lines, run, write_lines
from tests.tiny import DEPTH, VOCABULARY, save_tiny, tiny_model, tiny_tokenizer
from tests.tiny_vision import save_noise, save_tiny_vision, tiny_vision_model

KINDS = {
    "lora": {},
    "dora": {"use_dora": True},
    "trained head": {"modules_to_save": ["lm_head", "embed_tokens"]},
    "trained tokens": {"trainable_token_indices": [0, 2]},
    "embeddings": {"target_modules": ["embed_tokens", "o_proj"]},
}


def adapted(base, module=None, seed=0, name="default", **options):
    """`module`, which is saved as `base`, under a random adapter."""
    module = module or tiny_model()
    module.name_or_path = module.config.name_or_path = str(base)
    config = peft.LoraConfig(**{"r": 2, "target_modules": ["q_proj", "down_proj"]} | options)
    tuned = peft.get_peft_model(module, config, adapter_name=name)
    generator = torch.Generator().manual_seed(seed)
    for weight in tuned.parameters():
        if weight.requires_grad:
            weight.data.normal_(std=0.2, generator=generator)
    return tuned.eval()


def saved(tuned, folder):
    tuned.save_pretrained(folder)
    return folder


def edit_config(folder, **changes):
    path = folder / "adapter_config.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


def in_memory(module):
    return identify(FrozenModel.wrap(module, tiny_tokenizer()))


@pytest.fixture
def adapter(llama_folder, tmp_path):
    return saved(adapted(llama_folder), tmp_path / "adapter")


@pytest.mark.filterwarnings("ignore:Setting `save_embedding_layers`")
@pytest.mark.parametrize("kind", KINDS)
def test_an_adapter_folder_is_the_model_that_peft_trained(kind, llama_folder, tmp_path):
    tuned = adapted(llama_folder, **KINDS[kind])
    model = opened(saved(tuned, tmp_path))
    assert_answers_as(model, tuned, tiny_tokenizer())
    assert identify(model).fingerprint == in_memory(tuned).fingerprint
    other = in_memory(adapted(llama_folder, seed=1, **KINDS[kind]))
    assert identify(model).difference(other) == "its adapter differs"


def test_an_adapter_brings_its_own_tokens_and_chat_template(llama_folder, tmp_path):
    tokenizer, module = tiny_tokenizer(), tiny_model()
    tokenizer.add_tokens(["<new>"], special_tokens=True)
    tokenizer.chat_template += "<new>"
    module.resize_token_embeddings(VOCABULARY + 8, mean_resizing=False)
    tuned = adapted(llama_folder, module)
    tuned.save_pretrained(tmp_path, save_embedding_layers=True)
    tokenizer.save_pretrained(tmp_path)
    model = opened(tmp_path)
    assert model.config.vocab_size == VOCABULARY + 8
    assert_answers_as(model, tuned, tokenizer)


def test_an_adapter_changes_a_quantised_base_as_it_does_the_full_one(tmp_path):
    pytest.importorskip("bitsandbytes")
    module = tiny_model(hidden_size=64, head_dim=16)
    module.save_pretrained(tmp_path / "base")
    tiny_tokenizer().save_pretrained(tmp_path / "base")
    folder = saved(adapted(tmp_path / "base", module), tmp_path / "tuned")
    models = opened(folder, quantization="4bit"), opened(folder), opened(tmp_path / "base")
    small, full, base = (answered(m, [Example(id="a", question="Who?")])["a"][1] for m in models)
    assert torch.dist(small, full) < torch.dist(small, base) / 2
    assert identify(models[0]).difference(identify(models[1])) is None


def test_an_adapter_works_on_a_base_that_is_partly_on_disk(adapter, llama_folder):
    model = opened(adapter, device_map={"model": "disk", "lm_head": "cpu"})
    assert_answers_as(model, adapted(llama_folder), tiny_tokenizer())
    assert identify(model).fingerprint == identify(opened(adapter)).fingerprint


def test_a_config_left_beside_an_adapter_does_not_make_it_a_whole_model(adapter, llama_folder):
    shutil.copy(llama_folder / "config.json", adapter)
    assert_answers_as(opened(adapter), adapted(llama_folder), tiny_tokenizer())


def test_an_adapter_on_the_hub_is_read_at_its_own_revision(
    adapter, llama_folder, tmp_path, monkeypatch
):
    edit_config(adapter, base_model_name_or_path="someone/base")
    for name, folder, branch in [("base", llama_folder, "main"), ("tuned", adapter, "v2")]:
        repository, commit = tmp_path / f"models--someone--{name}", f"{len(name)}" * 40
        shutil.copytree(folder, repository / "snapshots" / commit)
        (repository / "refs").mkdir()
        (repository / "refs" / branch).write_text(commit)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    model = opened("someone/tuned", revision="v2")
    assert_answers_as(model, adapted(llama_folder), tiny_tokenizer())
    assert files_stamp(ModelSettings("someone/tuned", revision="v2")) is not None


def test_an_adapter_of_a_vision_model_keeps_the_bases_processor(tmp_path):
    module, processor = tiny_vision_model("llava")
    tuned = adapted(save_tiny_vision(tmp_path / "base", "llava"), module)
    image = save_noise(tmp_path / "a.png", (50, 40))
    assert_answers_as(opened(saved(tuned, tmp_path / "adapter")), tuned, processor, image)


def test_phi4_gets_the_vision_adapter_that_it_is_published_with(tmp_path, caplog):
    folder = save_tiny_vision(tmp_path / "model", "phi4_multimodal")
    assert not identify(opened(folder)).has_adapter
    assert "no vision-lora adapter" in caplog.text
    module, processor = tiny_vision_model("phi4_multimodal")
    targets = r"model\.layers\.\d+\.(self_attn\.qkv_proj|mlp\.down_proj)"
    tuned = adapted(folder, module, target_modules=targets)
    # As published, it names no base model, and its keys lack PEFT's prefix.
    edit_config(saved(tuned, folder / "vision-lora"), base_model_name_or_path=None)
    weights = peft.get_peft_model_state_dict(tuned)
    weights = {key.removeprefix("base_model.model."): value for key, value in weights.items()}
    save_file(weights, folder / "vision-lora" / "adapter_model.safetensors")
    assert_answers_as(opened(folder), tuned, processor, save_noise(tmp_path / "a.png", (50, 40)))


def test_phi4_is_read_from_its_native_revision_unless_another_is_named():
    assert ModelSettings(PHI4).files.revision == "refs/pr/70"
    assert ModelSettings(PHI4, revision="main").files.revision == "main"


def test_identity_sees_any_block_and_the_scale_but_not_the_name_or_dtype(adapter, llama_folder):
    def identity(**options):
        deep = tiny_model(num_hidden_layers=2 * DEPTH)
        return in_memory(adapted(llama_folder, deep, layers_to_transform=[1], **options))

    one = identity()
    assert not any(name.startswith("2.") for name in one.weights)
    assert one.difference(identity(seed=1)) == "its adapter differs"
    assert one.difference(identity(lora_alpha=16)) == "its adapter differs"
    assert one.difference(identity(name="mine")) is None
    assert identify(opened(adapter)).difference(identify(opened(adapter, dtype="bfloat16"))) is None


def test_a_model_is_its_base_only_while_its_adapter_is_off(llama_folder):
    base, tuned = in_memory(tiny_model()), adapted(llama_folder, modules_to_save=["norm"])
    assert base.difference(in_memory(tuned)) == "it has an adapter"
    assert in_memory(tuned).difference(base) == "it lacks the adapter"
    with tuned.disable_adapter():
        assert in_memory(tuned).fingerprint == base.fingerprint


def test_the_stamp_changes_with_the_base_model(tmp_path):
    settings = ModelSettings(str(saved(adapted(save_tiny(tmp_path / "base")), tmp_path / "tuned")))
    before = files_stamp(settings)
    save_tiny(tmp_path / "base", seed=1)
    assert files_stamp(settings) != before
    shutil.rmtree(tmp_path / "base")
    assert files_stamp(settings) is None


def test_a_config_edited_by_hand_may_have_a_byte_order_mark_and_a_tilde(
    adapter, llama_folder, monkeypatch
):
    before = identify(opened(adapter)).fingerprint
    monkeypatch.setenv("HOME", str(llama_folder.parent))
    edit_config(adapter, base_model_name_or_path=f"~/{llama_folder.name}")
    config = adapter / "adapter_config.json"
    config.write_text(config.read_text(), encoding="utf-8-sig")
    assert identify(opened(adapter)).fingerprint == before


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"base_model_name_or_path": "/absent/base"}, "/absent/base, which is not here"),
        ({"base_model_name_or_path": None}, "names no model"),
        ({"r": 4}, "does not fit"),
        ({"target_modules": ["q_proj", "up_proj"]}, "does not fit.*lacks.*up_proj"),
        ({"alora_invocation_tokens": [5], "task_type": "CAUSAL_LM"}, "cannot follow"),
    ],
)
def test_an_adapter_that_cannot_be_used_is_refused_with_the_cause(adapter, changes, message):
    edit_config(adapter, **changes)
    with pytest.raises(HalluscopeError, match=message):
        identify(opened(adapter))


@pytest.mark.parametrize("name", ["adapter_config.json", "adapter_model.safetensors"])
@pytest.mark.parametrize("damage", ["missing", "cut short"])
def test_a_damaged_adapter_gets_a_one_line_message(adapter, name, damage):
    file = adapter / name
    if damage == "missing":
        file.unlink()
    else:
        file.write_bytes(file.read_bytes()[:100])
    with pytest.raises(HalluscopeError, match=rf"^.*{adapter}.*$"):
        opened(adapter)


def test_a_probe_trained_on_an_adapter_reloads_it_and_refuses_the_base(
    adapter, llama_folder, tmp_path
):
    rows = judged_rows(40)
    run(write_lines(tmp_path / "rows.jsonl", rows), adapter, tmp_path / "run")
    stored = {row["id"]: row["risk"] for row in read_lines(tmp_path / "run" / "predictions.jsonl")}
    for given in ({}, {"model": adapted(llama_folder), "tokenizer": tiny_tokenizer()}):
        detector = halluscope.load(tmp_path / "run", **given)
        risk = detector.score(rows[:1])[0].risk
        assert risk == pytest.approx(stored["r0"], abs=1e-4)
    with pytest.raises(ModelMismatchError, match="lacks the adapter"):
        halluscope.load(tmp_path / "run", model=llama_folder)
