"""A causal model with its tokenizer, and where its parts are."""

import inspect
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import torch
from torch import nn

from halluscope.errors import HalluscopeError
from halluscope.models.files import ModelFiles, explaining_failures
from halluscope.models.tokenizer import TOKENIZER_FILES, read_tokenizer, without_mistral_common
from halluscope.models.vision.families import NATIVE
from halluscope.models.vision.remote import REMOTE
from halluscope.models.vision.tower import Tower

VISION_FAMILIES = NATIVE | REMOTE


class FrozenModel:
    """Weights load on first use, so prompts and layers can be checked before that."""

    def __init__(
        self,
        name: str,
        config: Any,
        tokenizer: Any,
        load: Callable[[], nn.Module],
        vllm: dict[str, Any] | None = None,
    ):
        """For a vision-language model `tokenizer` is its processor. Without that it reads text."""
        self.name = name
        self.vllm = vllm
        """vLLM's engine arguments, if vLLM runs the model. `module` then only identifies it."""
        self.config = config.get_text_config(decoder=True)
        processor = tokenizer if hasattr(tokenizer, "image_processor") else None
        self.tokenizer = processor.tokenizer if processor else tokenizer
        kind = VISION_FAMILIES.get(config.model_type)
        sees = kind and (processor or not kind.has_processor)
        self.family = kind(config, self.tokenizer, processor) if kind and sees else None
        self.tower = Tower(self, self.family) if self.family else None
        self._load = load

    @classmethod
    def wrap(cls, module: Any, tokenizer: Any = None) -> "FrozenModel":
        """Use a model or a pipeline that the caller has loaded. It is put in evaluation mode."""
        if not isinstance(module, nn.Module) and hasattr(module, "tokenizer"):
            bundled = getattr(module, "processor", None) or module.tokenizer
            module, tokenizer = module.model, bundled if tokenizer is None else tokenizer
        if not hasattr(module, "generate"):
            raise HalluscopeError(
                f"`model` is a {type(module).__name__}. Give a hub id, a folder, or a model that "
                "can generate, as AutoModelForCausalLM loads it."
            )
        name = module.name_or_path or type(module).__name__
        tokenizer = _tokenizer_of(module) if tokenizer is None else tokenizer
        return cls(name, module.config, without_mistral_common(tokenizer), lambda: module)

    def without_weights(self) -> "FrozenModel":
        """Return a copy for another process, which has only to decode tokens."""
        return FrozenModel(self.name, self.config, self.tokenizer, nn.Module)

    @cached_property
    def module(self) -> Any:
        return self._load().eval()

    @property
    def dtype(self) -> str:
        return self.vllm["dtype"] if self.vllm else str(self.module.dtype).removeprefix("torch.")

    @property
    def depth(self) -> int:
        return self.config.num_hidden_layers

    @property
    def chat_template(self) -> Any:
        return (self.family or self.tokenizer).chat_template

    @property
    def context_length(self) -> int | None:
        length = getattr(self.config, "max_position_embeddings", None)
        length = length or getattr(self.config, "max_seq_len", None)  # MPT's name for it
        return length if length and length > 0 else None

    @cached_property
    def decoder(self) -> nn.Module:
        """The text decoder, whose output has passed the final norm. Never a vision tower."""
        decoder = self.module.get_decoder()
        # Llama 4 gives the whole language model, whose output is logits.
        return getattr(decoder, "model", decoder) if hasattr(decoder, "lm_head") else decoder

    @cached_property
    def blocks(self) -> Sequence[nn.Module]:
        # Phi-4's decoder holds its vision and audio encoders, whose stacks lie deeper.
        for part in (*self.decoder.children(), *self.decoder.modules()):
            if isinstance(part, nn.ModuleList) and len(part) == self.depth:
                return list(part)
        raise HalluscopeError(f"{self.name} has no stack of {self.depth} decoder blocks to read.")

    @cached_property
    def device(self) -> torch.device:
        """Where inputs go. Offloaded weights sit on `meta`, and accelerate moves the inputs."""
        device = next(self.module.get_input_embeddings().parameters()).device
        return torch.device("cpu") if device.type == "meta" else device

    @cached_property
    def end_tokens(self) -> frozenset[int]:
        configured = self.module.generation_config.eos_token_id
        listed = configured if isinstance(configured, list) else [configured]
        return frozenset({*listed, self.tokenizer.eos_token_id} - {None})

    @cached_property
    def arguments(self) -> frozenset[str]:
        """The names that the model's forward pass takes."""
        # An adapter's wrapper takes **kwargs and hands them to the model inside it.
        inner = getattr(self.module, "get_base_model", lambda: self.module)()
        return frozenset(inspect.signature(type(inner).forward).parameters)

    @cached_property
    def cache_argument(self) -> str:
        """The cache's name differs between architectures and between versions of transformers."""
        for name in ("cache", "past_key_values", "cache_params", "state"):
            if name in self.arguments:
                return name
        raise HalluscopeError(f"{self.name} keeps no cache between tokens, so it cannot be run.")

    @property
    def can_pad(self) -> bool:
        """Padding shifts positions, so it is safe only where positions can be given."""
        return {"position_ids", "attention_mask"} <= self.arguments

    @cached_property
    def has_plain_attention(self) -> bool:
        """Whether every layer has PyTorch's attention, with no window, bias or mask of its own."""
        from transformers import DynamicCache

        is_usual = str(self.module.config._attn_implementation).endswith("sdpa") and not self.tower
        has_window = any(DynamicCache(config=self.config).is_sliding)
        return is_usual and not (has_window or getattr(self.config, "alibi", False))

    def decode(self, tokens: Sequence[int], with_special: bool = False) -> str:
        return self.tokenizer.decode(
            list(tokens), skip_special_tokens=not with_special, clean_up_tokenization_spaces=False
        )


def _tokenizer_of(module: Any) -> Any:
    """Load the tokenizer from the folder or the repository that the model was loaded from."""
    files, family = ModelFiles(module.name_or_path), VISION_FAMILIES.get(module.config.model_type)
    if not (files.name and any(map(files.find, TOKENIZER_FILES))):
        raise HalluscopeError("No tokenizer was found beside this model. Give it as `tokenizer`.")
    with explaining_failures(files):
        return read_tokenizer([files], sees=bool(family and family.has_processor))
