"""A model that says whether one text entails or contradicts another."""

import logging
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path
from threading import Lock
from typing import TYPE_CHECKING, Any, NamedTuple

from halluscope.errors import HalluscopeError, briefly

if TYPE_CHECKING:
    import numpy as np

logger = logging.getLogger(__name__)

Pair = tuple[str, str]  # premise, hypothesis
# Stored probes that name no verifier depend on this model, and on where its states are read.
DEFAULT_MODEL = "MoritzLaurer/DeBERTa-v3-base-mnli-fever-anli"
STATE_DEPTH = 11 / 12
BATCH_PAIRS = {"cpu": 8, "cuda": 64}


class Relation(NamedTuple):
    """Probabilities. What they leave of 1 is neutral."""

    entailment: float
    contradiction: float


class Inference(NamedTuple):
    relation: Relation
    states: "np.ndarray"
    """[tokens, width] of the hypothesis."""
    ends: "np.ndarray"
    """[tokens]: where each of those ends in the hypothesis."""
    length: int
    """The pair's number of tokens."""


class Classifier:
    """Loads its weights when they are first needed."""

    def __init__(self, name: str, device: str, int8: bool = False):
        self._name, self._device, self._int8 = name, device, int8
        self._lock = Lock()

    @property
    def width(self) -> int:
        return self._loaded[0].config.hidden_size

    def relations(self, pairs: Sequence[Pair]) -> dict[Pair, Relation]:
        """Classify each pair. A pair that the model would cut short is left out."""
        fitting = [pair for pair in dict.fromkeys(pairs) if self._length(pair) <= self._limit]
        return {pair: inference.relation for pair, inference in self.read(fitting)}

    def read(self, pairs: Sequence[Pair]) -> Iterator[tuple[Pair, Inference]]:
        """Yield each distinct pair with the model's verdict. One that is too long is cut short."""
        # In order of length, so that a batch holds little padding.
        ordered = sorted(dict.fromkeys(pairs), key=self._length)
        size = BATCH_PAIRS.get(self._loaded[0].device.type, 8) if ordered else 1
        for start in range(0, len(ordered), size):
            batch = ordered[start : start + size]
            yield from zip(batch, self._infer(batch), strict=True)

    def _infer(self, pairs: Sequence[Pair]) -> Iterator[Inference]:
        import torch

        model, tokenizer, columns = self._loaded
        options = {"padding": True, "truncation": True, "return_offsets_mapping": True}
        with self._lock, torch.inference_mode():
            texts = map(list, zip(*pairs, strict=True))
            encoded = tokenizer(*texts, max_length=self._limit, return_tensors="pt", **options)
            ends = encoded.pop("offset_mapping")[..., 1].numpy()
            _limit_distances(model, encoded.input_ids.shape[1])
            output = model(**encoded.to(model.device), output_hidden_states=True)
        layer = round(STATE_DEPTH * (len(output.hidden_states) - 1))
        states = output.hidden_states[layer].cpu().numpy()
        for row, scores in enumerate(output.logits.softmax(1)[:, columns].tolist()):
            sides = encoded.sequence_ids(row)
            places = [place for place, side in enumerate(sides) if side == 1]
            length = int(encoded.attention_mask[row].sum())
            yield Inference(Relation(*scores), states[row, places], ends[row, places], length)

    def _length(self, pair: Pair) -> int:
        with self._lock:
            return len(self._loaded[1](*pair, verbose=False).input_ids)

    @property
    def _limit(self) -> int:
        model, tokenizer, _ = self._loaded
        positions = getattr(model.config, "max_position_embeddings", tokenizer.model_max_length)
        return min(tokenizer.model_max_length, positions)

    @cached_property
    def _loaded(self) -> tuple[Any, Any, list[int]]:
        """The model, its tokenizer, and where its output has each field of a Relation."""
        import torch
        from transformers import AutoModelForSequenceClassification, AutoTokenizer

        from halluscope.models import int8
        from halluscope.models.kernels import speed_up
        from halluscope.models.loading import choose_device

        name, remedy = self._name, "Give the hub id or folder of an NLI classifier."
        logger.info("Loading the entailment model %s", name)
        source = str(Path(name).expanduser()) if name.startswith("~") else name
        try:
            options: dict[str, Any] = {"trust_remote_code": False}
            tokenizer = AutoTokenizer.from_pretrained(source, **options)
            model = AutoModelForSequenceClassification.from_pretrained(
                source, dtype=torch.float32, **options
            )
        except (OSError, ValueError) as error:
            raise HalluscopeError(f"Cannot load {name!r}: {briefly(error)}\n{remedy}") from error
        places = {label.casefold(): int(place) for place, label in model.config.id2label.items()}
        if not places.keys() >= set(Relation._fields):
            raise HalluscopeError(f"{name} has no labels entailment and contradiction. {remedy}")
        if self._int8 and (levels := int8.weight_levels()):
            int8.convert(model, levels)
        speed_up(model.to(choose_device(self._device)))
        return model, tokenizer, [places[relation] for relation in Relation._fields]


def _limit_distances(model: Any, length: int) -> None:
    """Let DeBERTa embed only the distances that occur among so many tokens.

    Otherwise every layer multiplies each token by all 512, which is a third of a short pair's time.
    """
    if model.config.model_type != "deberta-v2" or not model.config.relative_attention:
        return
    encoder = model.base_model.encoder
    embeddings = type(encoder).get_rel_embedding(encoder)  # [2 * greatest distance, width]
    middle = len(embeddings) // 2
    span = min(length, middle)
    encoder.get_rel_embedding = lambda: embeddings[middle - span : middle + span]
    for layer in encoder.layer:
        layer.attention.self.pos_ebd_size = span
