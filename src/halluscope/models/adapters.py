"""LoRA and other PEFT adapters: finding the base model, attaching them and listing their weights.

They are not merged. Merging rounds an update away in bfloat16 and in quantised weights, and the
model would then differ from the one that was trained.
"""

import json
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path, PurePosixPath
from typing import Any

from torch import Tensor, nn

from halluscope.errors import HalluscopeError
from halluscope.models.files import ADAPTER_CONFIG, ModelFiles

SET_BASE = f"Set base_model_name_or_path in its {ADAPTER_CONFIG}."
WEIGHT_FILES = ("adapter_model.safetensors", "adapter_model.bin")
# PEFT moves a module that it adapts, or replaces with a trained copy, under one of these names.
WRAPPED = re.compile(r"\b(token_adapter\.)?(base_layer|original_module)\.")
SAVED_EMBEDDINGS = re.compile(r"\b(embed_tokens|wte|lm_head)(\.base_layer)?\.weight$")


def base_of(files: ModelFiles) -> ModelFiles | None:
    """Return the model that an adapter was trained on. None if `files` are a whole model."""
    config = files.find(ADAPTER_CONFIG)
    if config is None or (files.is_local and _holds_whole_model(config.parent)):
        return None
    stored = _read_config(config)
    name = stored.get("base_model_name_or_path")
    if not name or not isinstance(name, str):
        raise HalluscopeError(f"The adapter {files.name} names no model. {SET_BASE}")
    # Path would rewrite a hub id.
    return replace(files, name=os.path.expanduser(name), revision=stored.get("revision"))  # noqa: PTH111


def _read_config(path: Path) -> dict[str, Any]:
    try:
        stored = json.loads(path.read_bytes())
    except ValueError as error:
        raise HalluscopeError(f"{path} is not valid JSON: {error}.") from None
    if not isinstance(stored, dict) or "peft_type" not in stored:
        raise HalluscopeError(f"{path} has no peft_type, so PEFT did not write it.")
    return stored


def _holds_whole_model(folder: Path) -> bool:
    # Some trainers leave a config.json beside an adapter, so only the weights tell.
    return any(folder.glob("model*.safetensors")) or any(folder.glob("pytorch_model*.bin"))


class Adapter:
    """An adapter's files, checked before the base model's weights load."""

    def __init__(self, files: ModelFiles, subfolder: str = ""):
        from peft import PeftConfig

        self.name = files.name
        stored = (files.find(str(PurePosixPath(subfolder, name))) for name in WEIGHT_FILES)
        if not (weights := next(filter(None, stored), None)):
            raise HalluscopeError(f"The adapter {files.name} lacks {WEIGHT_FILES[0]}.")
        self._folder = str(weights.parent)
        config = PeftConfig.from_peft_type(**_read_config(weights.with_name(ADAPTER_CONFIG)))
        self._config = config
        if config.is_prompt_learning or getattr(config, "alora_invocation_tokens", None):
            raise HalluscopeError(
                f"The adapter {files.name} adds tokens to the prompt or waits for some, which "
                "halluscope cannot follow. Use one that changes weights, such as plain LoRA."
            )
        # Training with added tokens resizes the embeddings, and then saves them whole.
        saved = (weight for key, weight in self._weights().items() if SAVED_EMBEDDINGS.search(key))
        self.vocabulary_size = next(map(len, saved), None)

    def load_into(self, module: Any, name: str) -> None:
        if self.vocabulary_size:
            module.resize_token_embeddings(self.vocabulary_size, mean_resizing=False)
        try:
            report = module.load_adapter(self._folder, name, peft_config=self._config)
        except RuntimeError as error:
            if "mismatch" not in str(error):
                raise
            raise self._misfit(module, "its weights have other shapes") from error
        # Transformers misses DoRA's magnitudes and, in older versions, fully trained modules.
        missed = {key: _stored_key(key, name) for key in sorted(report.missing_keys)}
        weights = self._weights() if missed else {}
        if lacking := [key for key in missed.values() if key not in weights]:
            raise self._misfit(module, f"it lacks {lacking[0]}")
        module.load_state_dict({key: weights[missed[key]] for key in missed}, strict=False)

    def _weights(self) -> dict[str, Tensor]:
        from peft import load_peft_weights

        stored = load_peft_weights(self._folder, device="cpu")
        return {key.removeprefix("base_model.model."): weight for key, weight in stored.items()}

    def _misfit(self, module: Any, cause: str) -> HalluscopeError:
        return HalluscopeError(
            f"The adapter {self.name} does not fit {module.name_or_path}: {cause}. {SET_BASE}"
        )


def _stored_key(key: str, adapter: str) -> str:
    """Return a weight's name in an adapter's file.

    PEFT saves a weight without the adapter's name.
    """
    key = re.sub(rf"(\.modules_to_save)?\.{adapter}\b", "", key)
    return key.replace("lora_magnitude_vector.weight", "lora_magnitude_vector")


def attach(adapters: Sequence[Adapter], module: Any) -> None:
    """Load the adapters into `module`, in place, and make all of them active."""
    names = [f"adapter_{index}" for index in range(len(adapters))]
    with _nothing_offloaded(module):
        for name, adapter in zip(names, adapters, strict=True):
            adapter.load_into(module, name)
    if len(names) > 1:
        module.set_adapter(names)


@contextmanager
def _nothing_offloaded(module: Any) -> Iterator[None]:
    """Put new weights where their block computes, since no hook would fetch them from elsewhere."""
    places = getattr(module, "hf_device_map", {})
    offloaded = {part: place for part, place in places.items() if place in ("cpu", "disk")}
    main = next((place for part, place in places.items() if part not in offloaded), "cpu")
    places.update(dict.fromkeys(offloaded, main))
    try:
        yield
    finally:
        places.update(offloaded)


def base_weights(part: nn.Module) -> dict[str, str]:
    """Return the path of each weight that is not an adapter's, by its name in the plain model."""
    adapted = tuple(f"{path}." if path else "" for path in _adapted_layers(part))
    return {
        WRAPPED.sub("", path): path
        for path, _ in part.named_parameters()
        if WRAPPED.search(path) or not path.startswith(adapted)
    }


def active_adapter_weights(module: Any) -> dict[str, tuple[nn.Module, str, float]]:
    """Return each weight in use as its layer, its path there and its scale, such as LoRA's alpha /
    r.

    The keys do not depend on what an adapter was called, or on whether a PeftModel wraps the model.
    """
    by_name = {}
    inner = module.get_base_model() if hasattr(module, "get_base_model") else module
    for place, layer in _adapted_layers(inner).items():
        active = [] if layer.disable_adapters else layer.active_adapters
        for path, _ in layer.named_parameters():
            parts = path.split(".")
            for order, adapter in enumerate(active):
                if adapter in parts:
                    name = ".".join(str(order) if part == adapter else part for part in parts)
                    scale = getattr(layer, "scaling", {}).get(adapter, 1.0)
                    by_name[f"{place}.{name}"] = layer, path, float(scale)
    return by_name


def _adapted_layers(part: nn.Module) -> dict[str, Any]:
    # Known by their attributes, since importing PEFT takes seconds that most models can save.
    return {
        path: layer
        for path, layer in part.named_modules()
        if hasattr(layer, "base_layer") or hasattr(layer, "original_module")
    }
