"""The user's own head and poolings of a probe. A checkpoint keeps their names, and no code."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from halluscope.custom import KEYS, Custom
from halluscope.errors import HalluscopeError
from halluscope.features.names import custom_poolings

HEAD, POOLING = "head", "pooling"
SUPPLY = "supply it with --custom"


@dataclass(frozen=True)
class CustomParts:
    """Both are by kind and name."""

    needed: Mapping[tuple[str, str], Mapping[str, str | None]] = field(default_factory=dict)
    """What each was in training: see `Custom.description`."""
    present: Mapping[tuple[str, str], Custom] = field(default_factory=dict)

    @property
    def head(self) -> Custom | None:
        return next((part for (kind, _), part in self.present.items() if kind == HEAD), None)

    @property
    def poolings(self) -> dict[str, Custom]:
        return {name: part for (kind, name), part in self.present.items() if kind == POOLING}

    def trained_with(self, kind: str, parts: Iterable[Custom]) -> "CustomParts":
        added = {(kind, part.name): part for part in parts}
        described = {key: part.description() for key, part in added.items()}
        return CustomParts({**self.needed, **described}, {**self.present, **added})

    def supplied(self, parts: Mapping[str, Custom]) -> "CustomParts":
        """With those of `parts` that it needs."""
        found = {(kind, name): parts[name] for kind, name in self.needed if name in parts}
        for (kind, name), part in found.items():
            before, now = self.needed[kind, name]["init_args"], part.description()["init_args"]
            if before and now and before != now:
                raise HalluscopeError(
                    f"The probe was trained with the {kind} {name} and the arguments "
                    f"{before:.200}, and this one has {now:.200}. Give the same, with "
                    "functools.partial or `init_args`."
                )
        return replace(self, present={**self.present, **found})

    def require(self, features: Iterable[str], remedy: str = SUPPLY) -> None:
        """Refuse to go on without the head, or without a pooling of these features."""
        lacking = [
            f"the {kind} {name!r:.100}, which in training was {own['class_path']!r:.200}"
            for (kind, name), own in self._used(features).items()
            if (kind, name) not in self.present
        ]
        if lacking:
            raise HalluscopeError(
                f"This probe needs {', and '.join(lacking)}. A checkpoint holds no code, so "
                f"{remedy}."
            )

    def to_list(self, features: Iterable[str]) -> list[dict[str, str | None]]:
        return [{"kind": kind, **own} for (kind, _), own in self._used(features).items()]

    @classmethod
    def from_list(cls, stored: Iterable[Mapping[str, Any]]) -> "CustomParts":
        """A checkpoint may come from a stranger, and hold anything in place of the texts."""
        return cls(
            {
                (str(own["kind"]), str(own["name"])): {k: own[k] and str(own[k]) for k in KEYS}
                for own in stored
            }
        )

    def _used(self, features: Iterable[str]) -> dict[tuple[str, str], Mapping[str, str | None]]:
        names = custom_poolings(features)
        return {key: own for key, own in self.needed.items() if key[0] == HEAD or key[1] in names}
