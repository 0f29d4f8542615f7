"""The arguments that put a batch's images into its forward passes."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from halluscope.models.vision.tower import ImageFeatures, Tower


@dataclass(frozen=True)
class ImageInputs:
    tower: Tower
    features: Sequence[ImageFeatures | None]
    """One a row."""

    def arguments(self, tokens: Tensor, positions: Tensor, mask: Tensor) -> dict[str, Any]:
        """Return what to add or replace in a pass over `tokens` [rows, tokens], padded on the left.

        `mask` also covers the cached tokens. The first pass holds every image prefix whole.
        """
        family = self.tower.family
        first = mask.shape[1] == tokens.shape[1]
        starts = (mask == 0).sum(1).tolist() if first and any(self.features) else None
        if family.cross_attends:
            return self._cross_attention(tokens, mask)
        arguments: dict[str, Any] = {}
        if any(image and image.positions is not None for image in self.features):
            arguments["position_ids"] = self._spatial_positions(positions, starts)
        if starts is not None:
            arguments |= self._embedded(tokens, starts)
        return arguments

    def _embedded(self, tokens: Tensor, starts: list[int]) -> dict[str, Any]:
        family = self.tower.family
        # An image's token can lie outside the table of embeddings.
        text = tokens.clone()
        prefixes = [
            ((row, slice(start, start + len(image.states))), image)
            for row, (start, image) in enumerate(zip(starts, self.features, strict=True))
            if image
        ]
        for place, _ in prefixes:
            text[place] = 0
        embeddings = self.tower.model.module.get_input_embeddings()(text)
        types, is_image = torch.zeros_like(tokens), torch.zeros_like(tokens, dtype=torch.bool)
        for place, image in prefixes:
            embeddings[place] = image.states
            is_image[place] = tokens[place] == family.image_token
            if image.types is not None:
                types[place] = image.types
        arguments = {"input_ids": None, "inputs_embeds": embeddings}
        if family.types_argument:
            arguments[family.types_argument] = types
        if stacks := [image.deepstack for _, image in prefixes if image.deepstack is not None]:
            arguments |= self.tower.for_decoder(
                visual_pos_masks=is_image, deepstack_visual_embeds=list(torch.cat(stacks, dim=1))
            )
        return arguments

    def _spatial_positions(self, positions: Tensor, starts: list[int] | None) -> Tensor:
        """Return [3, rows, tokens].

        Text goes on from an image's longer side, not from its token count.
        """
        spatial = positions.repeat(3, 1, 1)
        for row, image in enumerate(self.features):
            if image and image.positions is not None:
                length = image.positions.shape[1]
                spatial[:, row] += image.positions.max().to(spatial.device) + 1 - length
                if starts is not None:
                    spatial[:, row, starts[row] : starts[row] + length] = image.positions
        return spatial

    def _cross_attention(self, tokens: Tensor, mask: Tensor) -> dict[str, Any]:
        """Return the cross-attention arguments of a pass.

        Zero states under a zero mask add nothing, and keep the model from skipping blocks.
        """
        model, family = self.tower.model, self.tower.family
        vision = family.config.vision_config
        tiles = torch.zeros(len(tokens), vision.max_num_tiles, dtype=torch.long)
        for row, image in enumerate(self.features):
            if image and image.real_tiles is not None:
                tiles[row] = image.real_tiles
        # Older versions of transformers want the cached tokens covered too.
        attending = torch.ones_like(mask)
        arguments = {}
        if mask.shape == tokens.shape:
            # Only the image's token and those after it attend to the image.
            attending = (tokens == family.image_token).cummax(1).values
            patches = (vision.image_size // vision.patch_size) ** 2 + 1
            shape = (vision.max_num_tiles, patches, model.config.hidden_size)
            blank = tokens.new_zeros(shape, dtype=model.module.dtype)
            states = [image.states.to(blank.device) if image else blank for image in self.features]
            arguments["cross_attention_states"] = torch.cat(states)
        attended = attending[:, :, None, None] * tiles.to(tokens.device)[:, None, None]
        return arguments | {"cross_attention_mask": attended}
