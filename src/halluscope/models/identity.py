"""Knowing a model by its config, tokenizer and weights, wherever and however it was loaded."""

import re
from dataclasses import asdict, dataclass

import numpy as np
from torch import Tensor, nn

from halluscope.models.adapters import active_adapter_weights, base_weights
from halluscope.models.frozen import FrozenModel
from halluscope.storage import digest

# Settings that transformers has kept under one name, unlike the config as a whole.
CONFIG_KEYS = (
    "model_type",
    "num_hidden_layers",
    "hidden_size",
    "num_attention_heads",
    "vocab_size",
)
SAMPLED_BLOCKS = 4
SAMPLED_VISION_WEIGHTS = 32
VISION_WEIGHT = re.compile(r"\b(vis(ion|ual)|image_|(mm|multi_modal)_projector|connector).*")
VALUES_PER_WEIGHT = 16
# Fewer, since every one of an adapter's weights is sampled.
VALUES_PER_ADAPTER_WEIGHT = 4
ADAPTER = "adapter."
# Rounding to bfloat16 moves a value by up to 2**-8 of itself, and float16 loses the tiniest.
RELATIVE_TOLERANCE = 2**-7
ABSOLUTE_TOLERANCE = 1e-7


@dataclass(frozen=True)
class ModelIdentity:
    """Weights are sampled and compared within rounding, since a hash would change with dtype."""

    name: str
    config: dict[str, str | int | None]
    tokenizer: str
    weights: dict[str, list[float] | None]
    """None where a weight is quantised and cannot be compared."""
    dtype: str
    quantization: str | None

    @property
    def depth(self) -> int:
        return int(self.config["num_hidden_layers"] or 0)

    @property
    def has_adapter(self) -> bool:
        return any(name.startswith(ADAPTER) for name in self.weights)

    @property
    def precision(self) -> str:
        return f"{self.dtype} ({self.quantization})" if self.quantization else self.dtype

    @property
    def fingerprint(self) -> str:
        """Equal only for the same model at the same precision."""
        return digest(asdict(self) | {"name": None})

    def difference(self, other: "ModelIdentity") -> str | None:
        """Return why `other` is another model, or None if it differs at most in precision."""
        for key, value in self.config.items():
            if other.config.get(key) != value:
                return f"{key} is {other.config.get(key)}, not {value}"
        if self.has_adapter != other.has_adapter:
            return "it has an adapter" if other.has_adapter else "it lacks the adapter"
        if self.tokenizer != other.tokenizer:
            return "its vocabulary or chat template differs"
        unshared = self.weights.keys() ^ other.weights.keys()
        # Each loader keeps a quantised matrix in parameters of its own, such as scales.
        if self.quantization or other.quantization:
            unshared = {name for name in unshared if name.startswith(ADAPTER)}
        if unshared:
            return f"its {'adapter has' if self.has_adapter else 'blocks have'} other parameters"
        for name, ours in self.weights.items():
            theirs = other.weights.get(name)
            if ours and theirs and not _within_rounding(ours, theirs):
                return "its adapter differs" if name.startswith(ADAPTER) else "its weights differ"
        return None


def identify(model: FrozenModel) -> ModelIdentity:
    module = model.module
    blocks = sorted({round(k) for k in np.linspace(0, model.depth - 1, SAMPLED_BLOCKS)})
    embeddings = module.get_input_embeddings()
    weights = {"embeddings": _sample(embeddings, next(iter(base_weights(embeddings).values())))}
    for index in blocks:
        for name, path in base_weights(model.blocks[index]).items():
            weights[f"{index + 1}.{name}"] = _sample(model.blocks[index], path)
    return ModelIdentity(
        name=model.name,
        config={key: getattr(model.config, key, None) for key in CONFIG_KEYS},
        tokenizer=digest(model.tokenizer.get_vocab(), model.chat_template),
        weights=weights | _vision_weights(module) | _adapter_weights(module),
        dtype=model.dtype,
        quantization=_quantization(module),
    )


def _vision_weights(module: nn.Module) -> dict[str, list[float] | None]:
    """Return weights from all along the vision tower, and every one of the projector's."""
    named = [
        (match[0], path)
        for name, path in base_weights(module).items()
        if (match := VISION_WEIGHT.search(name))
    ]
    stride = max(len(named) // SAMPLED_VISION_WEIGHTS, 1)
    return {
        name: _sample(module, path)
        for index, (name, path) in enumerate(named)
        if index % stride == 0 or re.search("project|connector|merger", name)
    }


def _adapter_weights(module: nn.Module) -> dict[str, list[float] | None]:
    samples: dict[str, list[float] | None] = {}
    for key, (layer, name, scale) in active_adapter_weights(module).items():
        values = _sample(layer, name, VALUES_PER_ADAPTER_WEIGHT)
        samples[ADAPTER + key] = values and [*values, scale]
    return samples


def _sample(part: nn.Module, name: str, count: int = VALUES_PER_WEIGHT) -> list[float] | None:
    from accelerate.utils import align_module_device

    path, _, attribute = name.rpartition(".")
    owner = part.get_submodule(path)
    # An offloaded weight has values only inside this block.
    with align_module_device(owner):
        weight = getattr(owner, attribute)
    if weight.is_meta or not weight.is_floating_point() or weight.element_size() < 2:
        return None
    return sampled(weight, count).tolist()


def sampled(weight: Tensor, count: int = VALUES_PER_WEIGHT) -> Tensor:
    """Return values from all along a weight, in float32."""
    last = weight.numel() - 1
    places = [last * step // (count - 1) for step in range(count)]
    return weight.detach().reshape(-1)[places].float()


def _within_rounding(ours: list[float], theirs: list[float]) -> bool:
    return np.allclose(ours, theirs, rtol=RELATIVE_TOLERANCE, atol=ABSOLUTE_TOLERANCE)


def _quantization(module: nn.Module) -> str | None:
    for bits in ("4bit", "8bit"):
        if getattr(module, f"is_loaded_in_{bits}", False):
            return bits
    method = getattr(module, "quantization_method", None)
    return getattr(method, "value", method)
