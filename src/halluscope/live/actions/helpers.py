"""What a checkpoint never names: whoever loads it supplies the stronger model and the retriever."""

from dataclasses import dataclass
from pathlib import Path

from halluscope.live.actions.retrieval import Retriever, Search
from halluscope.live.actions.stronger import Respond, Stronger, stronger_model
from halluscope.models.settings import ModelSettings
from halluscope.steering.rules import Remedy

FLAGS = {"retrieve": "--retrieve_from", "escalate": "--escalate_to"}
NOT_GIVEN = {
    "retrieve": f"no retriever was given with {FLAGS['retrieve']}",
    "escalate": f"no stronger model was given with {FLAGS['escalate']}",
}


@dataclass(frozen=True)
class Helpers:
    stronger: Stronger | None = None
    retriever: Retriever | None = None

    @classmethod
    def of(
        cls,
        escalate_to: str | Path | Respond | None,
        escalate_url: str | None,
        retrieve_from: str | Path | Search | None,
        timeout: float,
        like: ModelSettings,
    ) -> "Helpers":
        return cls(
            stronger_model(escalate_to, escalate_url, timeout, like),
            None if retrieve_from is None else Retriever(retrieve_from, timeout),
        )

    @property
    def actions(self) -> list[Remedy]:
        """Those that they serve."""
        given: dict[Remedy, object] = {"retrieve": self.retriever, "escalate": self.stronger}
        return [action for action, helper in given.items() if helper]

    def lack(self, action: str) -> str | None:
        """Why the action cannot be taken, if it cannot."""
        return None if action in self.actions else NOT_GIVEN.get(action)
