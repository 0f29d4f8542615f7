"""A model that says whether one text entails or contradicts another."""

import logging
import sys
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from halluscope.calls import flag
from halluscope.errors import HalluscopeError, briefly

if TYPE_CHECKING:
    from sentence_transformers import CrossEncoder

logger = logging.getLogger(__name__)

Pair = tuple[str, str]  # premise, hypothesis


class Relation(NamedTuple):
    """Probabilities. What they leave of 1 is neutral."""

    entailment: float
    contradiction: float


class Classifier:
    def __init__(self, name: str, device: str):
        self._name, self._device = name, device

    @property
    def max_tokens(self) -> int:
        """The most that a pair may have, its special tokens included."""
        return self._model[0].max_seq_length or sys.maxsize

    def token_offsets(self, text: str) -> list[tuple[int, int]]:
        options = {"add_special_tokens": False, "return_offsets_mapping": True, "verbose": False}
        return self._model[0].tokenizer(text, **options)["offset_mapping"]

    def relations(self, pairs: Sequence[Pair]) -> dict[Pair, Relation]:
        """Classify each pair. A pair that the model would cut short is left out."""
        if not (distinct := list(dict.fromkeys(pairs))):
            return {}
        import torch

        model, columns = self._model
        tokens = model.tokenizer(*map(list, zip(*distinct, strict=True)), verbose=False).input_ids
        limit = self.max_tokens
        fitting = [pair for pair, ids in zip(distinct, tokens, strict=True) if len(ids) <= limit]
        # Without the identity, a model's own activation would come before the softmax.
        options: dict[str, Any] = {"activation_fn": torch.nn.Identity(), "apply_softmax": True}
        # `predict` sorts the pairs by length, so its batches hold little padding.
        scores = model.predict(fitting, show_progress_bar=False, **options) if fitting else []
        return {p: Relation(*row[columns].tolist()) for p, row in zip(fitting, scores, strict=True)}

    @cached_property
    def _model(self) -> tuple["CrossEncoder", list[int]]:
        """The classifier, and where its output has each field of a Relation."""
        import torch
        from sentence_transformers import CrossEncoder

        from halluscope.models.kernels import speed_up
        from halluscope.models.loading import choose_device

        name, device = self._name, str(choose_device(self._device))
        remedy = (
            f"Give {flag('labels.entailment.model')} the hub id or folder of an NLI classifier."
        )
        logger.info("Loading the entailment model %s", name)
        try:
            source = str(Path(name).expanduser()) if name.startswith("~") else name
            model = CrossEncoder(source, device=device, model_kwargs={"dtype": torch.float32})
        except (OSError, ValueError) as error:
            raise HalluscopeError(f"Cannot load {name!r}: {briefly(error)}\n{remedy}") from error
        places = {label.casefold(): int(place) for place, label in model.config.id2label.items()}
        if not places.keys() >= set(Relation._fields):
            raise HalluscopeError(f"{name} has no labels entailment and contradiction. {remedy}")
        speed_up(model)
        return model, [places[relation] for relation in Relation._fields]
