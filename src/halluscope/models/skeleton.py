"""A model that is not run here, and only has to be measured, or known by its weights."""

import json
from copy import deepcopy
from typing import Any

import torch
from safetensors import safe_open

from halluscope.errors import HalluscopeError
from halluscope.models.files import ModelFiles, explaining_failures

WEIGHTS = "model.safetensors"


def shape_of(files: ModelFiles, config: Any, auto_class: Any) -> Any:
    """Build the model without any values in its weights."""
    with explaining_failures(files), torch.device("meta"):
        return auto_class.from_config(deepcopy(config), trust_remote_code=files.trust_remote_code)


def load_skeleton(files: ModelFiles, config: Any, auto_class: Any, quantization: str | None) -> Any:
    """Load a model only to identify it.

    Its weights are views of the files, so only the few values that are sampled get read.

    One that the files hold under another name or shape, such as a packed one, has no values.
    """
    from transformers import GenerationConfig

    module = shape_of(files, config, auto_class)
    wanted = {_plain(name, module): (name, meta) for name, meta in module.named_parameters()}
    loaded = {}
    for shard in _shards(files):
        if (path := files.find(shard)) is None:
            raise HalluscopeError(
                f"{files.name} has no {shard}, by which the vLLM back end knows a model. "
                "Save it as safetensors, or use the transformers back end."
            )
        with explaining_failures(files), safe_open(path, "pt") as stored:
            for key in stored.keys():  # noqa: SIM118 (it is no mapping)
                name, meta = wanted.get(_plain(key, module), (None, None))
                weight = stored.get_tensor(key)
                if meta is not None and weight.shape == meta.shape and weight.is_floating_point():
                    loaded[name] = weight
    module.load_state_dict(loaded, strict=False, assign=True)
    if path := files.find("generation_config.json"):
        module.generation_config = GenerationConfig.from_pretrained(path.parent)
    stored_method = (getattr(config, "quantization_config", None) or {}).get("quant_method")
    module.quantization_method = quantization or stored_method
    return module


def _shards(files: ModelFiles) -> list[str]:
    if index := files.find(f"{WEIGHTS}.index.json"):
        return sorted(set(json.loads(index.read_bytes())["weight_map"].values()))
    return [WEIGHTS]


def _plain(name: str, module: Any) -> tuple[str, ...]:
    """Return a weight's name without its prefix.

    Files and classes differ in where they put the base model's prefix.
    """
    return tuple(
        part for part in name.split(".") if part not in ("model", module.base_model_prefix)
    )
