"""Vectors by layer: from a contrast of answers, from a file, or at random."""

import pickle
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from halluscope.data.record import Example
from halluscope.engine.request import segments_of
from halluscope.errors import HalluscopeError
from halluscope.features.extractor import Extractor
from halluscope.features.names import tap_of

Vectors = Mapping[int, Tensor]


def layers_of(text: int | str, depth: int, shift: int = 0) -> list[int]:
    """Return the layers that `L/2+3L/4` or `12..15` names."""
    taps = [tap_of(f"prompt_last@{part.strip()}", depth) for part in str(text).split("+")]
    layers = sorted({layer for tap in taps for layer in tap.layers})
    if not all(layer >= 1 and 1 <= layer + shift <= depth for layer in layers):
        raise HalluscopeError(
            f"Layer {text} with a shift of {shift} cannot be steered. Use blocks 1 to {depth}."
        )
    return layers


def answer_start_states(
    extractor: Extractor, rows: Sequence[Example], layers: Sequence[int], tokens: int
) -> Tensor:
    """Return [rows, layers, width]: each row's state, averaged over the first `tokens` of its
    answer.
    """
    starts = []
    for row in rows:
        encoded = extractor.encoder.encode(row)
        answer = encoded.answer or ()
        end = segments_of(extractor.encoder.model, encoded, answer).answer_start + tokens
        starts.append(replace(row, response=None, token_ids=answer[:end]))
    columns = [f"answer_mean@{layer}" for layer in layers]
    batches = extractor.read(starts, columns)
    states = [np.stack([batch.columns[column] for column in columns], 1) for batch in batches]
    return torch.from_numpy(np.concatenate(states))


def import_vector(path: Path, place: str, depth: int, width: int) -> dict[int, Tensor]:
    """Read a steering vector from a file.

    `place` settles the convention, on which published code often disagrees with itself.
    """
    match = re.fullmatch(r"(hidden_states|layers)\[(\d+)\]", place.strip())
    if not match:
        raise HalluscopeError(
            f"steering.vectors.file_layer is {place!r}. Write hidden_states[K] for the output of "
            "the K-th block, or layers[I] for that of model.layers[I], which is block I + 1."
        )
    (layer,) = layers_of(int(match[2]) + (match[1] == "layers"), depth)
    try:
        tensor = torch.load(path, map_location="cpu", weights_only=True)
    except (pickle.UnpicklingError, RuntimeError, EOFError, LookupError) as error:
        raise HalluscopeError(
            f"{path} is damaged or holds more than a tensor, so it was not opened."
        ) from error
    if not isinstance(tensor, Tensor):
        raise HalluscopeError(f"{path} holds a {type(tensor).__name__}. Save one bare tensor.")
    # Persona Vectors saves a row for each entry of `hidden_states`.
    vector = tensor[layer] if tensor.shape == (depth + 1, width) else tensor.squeeze()
    if vector.shape != (width,):
        raise HalluscopeError(
            f"{path} has the shape {list(tensor.shape)}, and this model's states are {width} "
            "wide. A vector works only on the model that it was made from."
        )
    if not vector.isfinite().all() or not vector.any():
        raise HalluscopeError(f"{path} is all zeros, or holds NaN or infinity.")
    return {layer: vector.detach().float().clone()}


def random_like(vectors: Vectors, seed: int) -> dict[int, Tensor]:
    """Return a random direction of the same norm at each layer."""
    generator = torch.Generator().manual_seed(seed)
    noise = {layer: torch.randn(len(v), generator=generator) for layer, v in vectors.items()}
    return {layer: v * (vectors[layer].norm() / v.norm()) for layer, v in noise.items()}
