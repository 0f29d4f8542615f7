"""What made a set of features. Stores and checkpoints both carry it."""

import json
import logging
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from shlex import quote
from typing import Any

from halluscope.calls import flag
from halluscope.engine.sampling import GenerationSettings
from halluscope.errors import HalluscopeError, ModelMismatchError
from halluscope.models.entailment import DEFAULT_MODEL
from halluscope.models.identity import ModelIdentity
from halluscope.models.prompts import PromptFormat
from halluscope.storage import digest, recall, remember

logger = logging.getLogger(__name__)

# A checkpoint names a model's folder in this way, and never by its path.
LOCAL = "local:"


@dataclass(frozen=True)
class Provenance:
    model: ModelIdentity
    revision: str | None
    prompt: PromptFormat
    generation: GenerationSettings
    verifier: str | None = None
    """The entailment model that checks claims, if it is not the default one."""

    def to_dict(self) -> dict[str, Any]:
        return {name: part for name, part in asdict(self).items() if part or name != "verifier"}

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> "Provenance":
        return cls(
            model=ModelIdentity(**stored["model"]),
            revision=stored["revision"],
            prompt=PromptFormat(**stored["prompt"]),
            generation=GenerationSettings(**stored["generation"]),
            verifier=stored.get("verifier"),
        )

    def without_path(self) -> "Provenance":
        """Name a local model by its folder alone. The path is kept for this user, apart."""
        if self.verifier and (folder := Path(self.verifier)).is_dir():
            name = f"{LOCAL}{folder.name}-{digest(str(folder))[:8]}"
            remember(str(folder.resolve()), "models", name)
            return replace(self, verifier=name).without_path()
        if not (folder := Path(self.model.name)).is_dir():
            return self
        remember(str(folder := folder.resolve()), "models", self.model.fingerprint)
        return replace(self, model=replace(self.model, name=LOCAL + folder.name))

    def find_model_in(self, run_folder: Path) -> None:
        """Take a local model's path from a run folder, which may come from another machine."""
        keys = (self.model.name, self.model.fingerprint), (self.verifier or "", self.verifier)
        if any(name.startswith(LOCAL) and not recall("models", key) for name, key in keys):
            with suppress(OSError, ValueError, LookupError, TypeError):
                record = json.loads((run_folder / "run.json").read_bytes())
                Provenance.from_dict(record["model"]["provenance"]).without_path()

    @property
    def model_source(self) -> str:
        """The hub id or the folder from which the model loads."""
        name = self.model.name
        if not name.startswith(LOCAL):
            return name
        if path := recall("models", self.model.fingerprint):
            return path
        raise HalluscopeError(
            f"This probe was trained on a model in a folder called {name.removeprefix(LOCAL)!r}, "
            f"and does not hold its path. Give that folder with {flag('model')}.",
            setting="model",
        )

    @property
    def verifier_source(self) -> str:
        """The hub id or the folder from which the verifier loads."""
        name = self.verifier or DEFAULT_MODEL
        if path := recall("models", name) if name.startswith(LOCAL) else name:
            return path
        raise HalluscopeError(
            f"This probe's verifier was in a folder ({name.removeprefix(LOCAL)}), and it does not "
            "hold the path. Use the probe from its run folder."
        )

    def check_reading(self, given: "Provenance", allow_other_model: bool = False) -> None:
        """Whether a probe from these features can read those that `given` made."""
        self.check_model(given.model, allow_other_model)
        if self.verifier_source != given.verifier_source:
            raise ModelMismatchError(
                f"This probe was trained with the verifier {self.verifier_source}. Give that as "
                f"{flag('features.verifier')}.",
                setting="features.verifier",
            )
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
            remedy = f"Make one for it with `halluscope run general --model {quote(given.name)}`"
            shape = ("hidden_size", "num_hidden_layers")
            if any(trained_on.config[key] != given.config[key] for key in shape):
                raise ModelMismatchError(f"{message} {remedy}.")
            if not allow_other_model:
                raise ModelMismatchError(
                    f"{message} {remedy}, or insist with {flag('allow_other_model', 'true')}.",
                    setting="allow_other_model",
                )
            logger.warning("%s Its risks are not calibrated for this one.", message)
        elif trained_on.precision != given.precision:
            logger.warning(
                "This probe was trained on %s states and now reads %s. Risks will shift a little.",
                trained_on.precision,
                given.precision,
            )
