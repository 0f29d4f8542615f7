"""What made a set of features. Stores and checkpoints both carry it."""

import logging
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any

from halluscope.engine.sampling import GenerationSettings
from halluscope.errors import ModelMismatchError
from halluscope.models.identity import ModelIdentity
from halluscope.models.prompts import PromptFormat

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Provenance:
    model: ModelIdentity
    revision: str | None
    prompt: PromptFormat
    generation: GenerationSettings

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> "Provenance":
        return cls(
            model=ModelIdentity(**stored["model"]),
            revision=stored["revision"],
            prompt=PromptFormat(**stored["prompt"]),
            generation=GenerationSettings(**stored["generation"]),
        )

    def check_reading(self, given: "Provenance", allow_other_model: bool = False) -> None:
        """Whether a probe from these features can read those that `given` made."""
        self.check_model(given.model, allow_other_model)
        if self.prompt != given.prompt:
            logger.warning("The probe was trained under another prompt: %s", self.prompt)

    def check_model(self, given: ModelIdentity, allow_other_model: bool = False) -> None:
        """Refuse another model, and warn of another precision."""
        trained_on = self.model
        if difference := trained_on.difference(given):
            message = (
                f"This probe was trained on {trained_on.name}, and {given.name} is another model: "
                f"{difference}."
            )
            shape = ("hidden_size", "num_hidden_layers")
            if any(trained_on.config[key] != given.config[key] for key in shape):
                raise ModelMismatchError(f"{message} Train a probe on it with `halluscope run`.")
            if not allow_other_model:
                raise ModelMismatchError(
                    f"{message} Train a probe on it, or insist with --allow_other_model true."
                )
            logger.warning("%s Its risks are not calibrated for this one.", message)
        elif trained_on.precision != given.precision:
            logger.warning(
                "This probe was trained on %s states and now reads %s. Risks will shift a little.",
                trained_on.precision,
                given.precision,
            )
