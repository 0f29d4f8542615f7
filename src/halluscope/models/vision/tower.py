"""One pass through the vision tower for each image, kept for all its questions."""

import json
import threading
from collections import OrderedDict
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import torch
from PIL import Image
from torch import Tensor

from halluscope.data.images import load_image
from halluscope.errors import HalluscopeError
from halluscope.models.vision.families import Family, Inputs, find_part
from halluscope.models.vision.prefixes import PromptImage

CACHE_BYTES = 64 * 2**20
FOR_DECODER = "decoder_arguments"


@dataclass(frozen=True)
class ImageFeatures:
    """What the decoder is given for the tokens of an image prefix."""

    mean: Tensor
    """[width] in float32: the vision encoder's output over the real patches."""
    states: Tensor
    """[tokens, width] embeddings, or [tiles, patches, width] for cross-attention."""
    types: Tensor | None = None
    """[tokens]"""
    positions: Tensor | None = None
    """[3, tokens], where a position is a time, a row and a column."""
    real_tiles: Tensor | None = None
    """[tiles], for cross-attention."""
    deepstack: Tensor | None = None
    """[blocks, image tokens, width], which Qwen3-VL adds to the output of its first blocks."""

    @property
    def nbytes(self) -> int:
        return self.states.nbytes + (0 if self.deepstack is None else self.deepstack.nbytes)


class _DecoderReached(Exception):
    """Ends a forward pass once the image is ready for the decoder."""


class Tower:
    """Runs the model's own forward pass as far as its decoder, so no family's merging is copied."""

    def __init__(self, model: Any, family: Family):
        """`model` is the `FrozenModel` that owns it."""
        self.model = model
        self.family = family
        self._recent: OrderedDict[PromptImage, ImageFeatures] = OrderedDict()
        self._lock = threading.Lock()
        self._is_hooked = False

    def encode(self, image: PromptImage) -> ImageFeatures:
        key = replace(image, source="")  # The cache must not keep an image's bytes.
        with self._lock:
            features = self._recent.pop(key, None) or self._look(image)
            self._recent[key] = features
            while len(self._recent) > 1 and self._held_bytes() > CACHE_BYTES:
                self._recent.popitem(last=False)
            return features

    def forget(self) -> None:
        """Empty the cache, as a fair timing needs."""
        with self._lock:
            self._recent.clear()

    @cached_property
    def width(self) -> int:
        """Of the mean patch. Not every config states it, so a blank image measures it."""
        blank = Image.new("RGB", (224, 224), "white")
        return len(self._run(self.family.process(self.family.placeholder, blank, {}), 0).mean)

    def for_decoder(self, **arguments: Any) -> dict[str, Any]:
        """Return arguments for the whole model that reach its decoder as `arguments`.

        The model sets these itself, and would fail on a second value under the same name.
        """
        if not self._is_hooked:
            self.model.decoder.register_forward_pre_hook(_unpack_for_decoder, with_kwargs=True)
            self._is_hooked = True
        return {FOR_DECODER: arguments}

    def _held_bytes(self) -> int:
        return sum(features.nbytes for features in self._recent.values())

    def _look(self, image: PromptImage) -> ImageFeatures:
        prefix = image.prefix
        pixels = load_image(image.source)
        inputs = self.family.process(prefix.text, pixels, json.loads(prefix.options))
        length = len(prefix.tokens)
        if tuple(self.family.tokens(inputs)[:length]) != prefix.tokens:
            raise HalluscopeError(f"{image.version[0]} changed while it was being read. Run again.")
        features = self._run(inputs, length)
        self.width = len(features.mean)
        return features

    def _run(self, inputs: Inputs, length: int) -> ImageFeatures:
        mean, given = self._intercept(inputs)
        if self.family.cross_attends:
            real_tiles = inputs["aspect_ratio_mask"][0, 0]
            return ImageFeatures(mean, given["cross_attention_states"], real_tiles=real_tiles)
        types = inputs[name][0, :length] if (name := self.family.types_argument) else None
        positions = given.get("position_ids")
        spatial = positions is not None and positions.ndim == 3
        deepstack = given.get("deepstack_visual_embeds")
        return ImageFeatures(
            mean,
            given["inputs_embeds"][0, :length].clone(),
            types,
            given["position_ids"][-3:, 0, :length] if spatial else None,
            deepstack=torch.stack([part.to(mean.device) for part in deepstack])
            if deepstack
            else None,
        )

    @torch.inference_mode()
    def _intercept(self, inputs: Inputs) -> tuple[Tensor, dict[str, Any]]:
        """Return the mean of the real patches, and the arguments meant for the decoder."""
        model, owner = self.model, threading.get_ident()
        means: list[Tensor] = []
        given: dict[str, Any] = {}

        def at_patches(_part: Any, args: tuple[Tensor, ...], output: Any) -> None:
            if threading.get_ident() == owner:
                patches = self.family.patches(model.module, inputs, args, output)
                means.append(patches.flatten(0, -2).mean(0, dtype=torch.float32))

        def at_decoder(_part: Any, _args: Any, kwargs: dict[str, Any]) -> None:
            # Where the decoder embeds the image itself, the first block is the place to look.
            if threading.get_ident() == owner and means:
                given.update(kwargs)
                raise _DecoderReached

        def at_first_block(_part: Any, args: tuple[Tensor, ...], kwargs: dict[str, Any]) -> None:
            at_decoder(_part, (), {"inputs_embeds": args[0] if args else kwargs["hidden_states"]})

        with ExitStack() as hooks, suppress(_DecoderReached):
            for handle in (
                find_part(model.module, self.family.patches_part).register_forward_hook(at_patches),
                model.decoder.register_forward_pre_hook(at_decoder, with_kwargs=True),
                model.blocks[0].register_forward_pre_hook(at_first_block, with_kwargs=True),
            ):
                hooks.callback(handle.remove)
            model.module(**{k: self._placed(value) for k, value in inputs.items()}, use_cache=False)
        return means[0], given

    def _placed(self, value: Any) -> Any:
        if not isinstance(value, Tensor):
            return value
        dtype = self.model.module.dtype if value.is_floating_point() else None
        return value.to(self.model.device, dtype)


def _unpack_for_decoder(_decoder: Any, args: Any, kwargs: dict[str, Any]) -> tuple[Any, Any]:
    packed = kwargs.pop(FOR_DECODER, {})
    return args, kwargs | packed
