"""The checkpoint file: tensors and plain values only, so that opening one runs no code."""

import pickle
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from itertools import pairwise
from pathlib import Path
from typing import Any

import torch

from halluscope.data.groups import asked_questions, content_key, group_of, question_key
from halluscope.data.record import Example
from halluscope.errors import HalluscopeError
from halluscope.features.provenance import Provenance
from halluscope.probes.coverage import Coverage
from halluscope.storage import check_format_version, digest

FORMAT_VERSION = 3
# Only actions, a user's own parts and the token head need the latest, so earlier releases still
# open all else.
PLAIN_VERSION = 2


@dataclass(frozen=True)
class Origin:
    """What a probe was trained on."""

    provenance: Provenance | None = None
    """None for features that were computed elsewhere."""
    prefixes: tuple[int, ...] = ()
    groups: frozenset[int] = field(default_factory=frozenset)
    """Hashes of the groups that it saw, by which a later test notices a leak."""
    promise: dict[str, Any] | None = None
    """Its risk bound: the tolerance that was asked, and whether the data supported it."""
    labeller: str | None = None
    """Its name alone: a stranger's checkpoint must not choose where answers are sent."""
    usual_distance: float | None = None
    """Nearly all held-out rows lay within this of the training rows: see `HeadBank.distances`."""
    scores: dict[str, Any] | None = None
    """What its run's test found."""
    rows: frozenset[int] = field(default_factory=frozenset)
    """Hashes of the content of the rows that it saw, which know them under any group."""
    knows_rows: bool = False
    """Whether `rows` has them all. A checkpoint of version 1 knows its rows by group alone."""
    supplied_answers: bool = False
    """Whether it was trained on answers that the model did not write."""
    coverage: Coverage = field(default_factory=Coverage)

    def having_seen(self, rows: Sequence[Example]) -> "Origin":
        contents = (*map(content_key, rows), *asked_questions(rows), *map(_default_group, rows))
        groups = self.groups | _hashes(map(group_of, rows))
        return replace(self, groups=groups, rows=self.rows | _hashes(contents))

    def has_seen(self, row: Example) -> bool:
        """Whether it was fitted on this row, on its question, or on another row of its group."""
        question = [] if row.image else [question_key(row)]
        return not (
            self.groups.isdisjoint(
                _hashes([group_of(row), group_of(row, exact=True), _default_group(row)])
            )
            and self.rows.isdisjoint(_hashes([group_of(row), content_key(row), *question]))
        )

    def to_dict(self) -> dict[str, Any]:
        return {
            "provenance": self.provenance and self.provenance.to_dict(),
            "prefixes": list(self.prefixes),
            "groups": torch.tensor(sorted(self.groups), dtype=torch.int64),
            "promise": self.promise,
            "labeller": self.labeller,
            "usual_distance": self.usual_distance,
            "scores": self.scores,
            "rows": torch.tensor(sorted(self.rows), dtype=torch.int64),
            "knows_rows": self.knows_rows,
            "supplied_answers": self.supplied_answers,
            "coverage": asdict(self.coverage),
        }

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> "Origin":
        return cls(
            provenance=stored["provenance"] and Provenance.from_dict(stored["provenance"]),
            prefixes=tuple(stored["prefixes"]),
            groups=frozenset(stored["groups"].tolist()),
            promise=stored["promise"],
            labeller=stored.get("labeller"),
            usual_distance=stored.get("usual_distance"),
            scores=stored.get("scores"),
            rows=frozenset(stored["rows"].tolist() if "rows" in stored else ()),
            knows_rows=bool(stored.get("knows_rows")),
            supplied_answers=bool(stored.get("supplied_answers")),
            coverage=Coverage(**stored.get("coverage", {})),
        )


def _default_group(row: Example) -> str:
    """The group that the row would have in a file without a `group` column."""
    return group_of(replace(row, group=None) if row.group else row)


def _hashes(names: Iterable[str]) -> frozenset[int]:
    return frozenset(int(digest(name)[:15], 16) for name in names)


def read_checkpoint(path: Path) -> dict[str, Any]:
    if not path.is_file():
        raise HalluscopeError(
            f"There is no checkpoint {path}. Give a probe.ckpt, or make one with `halluscope run`."
        )
    try:
        checkpoint = torch.load(path, map_location="cpu", weights_only=True)
    except (pickle.UnpicklingError, RuntimeError, EOFError, OSError, LookupError) as error:
        raise HalluscopeError(
            f"{path} is damaged, or holds more than tensors and plain values, so it was not "
            "opened. Copy it again, or train the probe again."
        ) from error
    foreign = HalluscopeError(f"{path} is not a halluscope probe. Give a run's probe.ckpt.")
    try:
        stored = checkpoint["halluscope"]
        check_format_version(path, stored["format_version"], FORMAT_VERSION)
        layers = ((width, *stored["shape"]["widths"], 1) for width in stored["widths"].values())
        weights = sum(abs(a * b) for widths in layers for a, b in pairwise(map(int, widths)))
    except (TypeError, ValueError, LookupError, AttributeError) as error:
        raise foreign from error
    # Heads are made to the stated sizes before their weights are copied in.
    if weights > path.stat().st_size:
        raise foreign
    return checkpoint
