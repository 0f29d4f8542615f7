"""What a probe was trained on: its model and prompt, the rows that it saw, and their kinds."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from statistics import mode
from typing import Any

import torch

from halluscope.data.general import SAMPLED, SAMPLED_TEMPERATURE
from halluscope.data.groups import asked_questions, content_key, group_of, question_key
from halluscope.data.record import Example, Message
from halluscope.data.sentences import sentence_ends
from halluscope.features.provenance import Provenance
from halluscope.storage import digest

# A stray row or two teach a probe nothing about their kind.
COVERED_SHARE = 0.02


@dataclass(frozen=True)
class Coverage:
    """By default single questions, asked and answered as the probe's provenance says."""

    system_prompt: str | None = None
    """A digest of the one that most rows brought with them, unless most brought none."""
    varied_system_prompts: bool = False
    earlier_turns: bool = False
    answer_tokens: int = 0
    """Of the longest answer."""
    several_sentences: bool = False
    several_lines: bool = False
    temperature: float = 0.0
    """Where some answers were greedy and others sampled, the highest temperature."""
    passages: bool = False
    """Nearly all the rows had some."""
    completes: str | None = None
    """The language of most rows, if they were sentences to complete."""

    @classmethod
    def of(cls, rows: Sequence[Example]) -> "Coverage":
        systems = [system_digest(row.conversation) for row in rows]
        usual = mode(systems or [None])
        return cls(
            system_prompt=usual,
            varied_system_prompts=is_common(system != usual for system in systems),
            earlier_turns=is_common(map(has_earlier_turns, rows)),
            answer_tokens=max((len(row.token_ids or ()) for row in rows), default=0),
            several_sentences=is_common(has_sentences(r.response or "", r.language) for r in rows),
            several_lines=is_common(has_lines(row.response or "") for row in rows),
            temperature=SAMPLED_TEMPERATURE * is_common(SAMPLED in row.tags for row in rows),
            # A long question alone does not show that answers rest on it.
            passages=2 * sum(row.has_sources for row in rows) > len(rows)
            and not is_common(not row.has_source_text for row in rows),
            completes=mode(
                [row.language if row.tags.get("task") == "completion" else None for row in rows]
                or [None]
            ),
        )

    def after(self, earlier: "Coverage") -> "Coverage":
        """Return the coverage for a probe that was trained further, on these rows."""
        differs = self.system_prompt != earlier.system_prompt
        varied = self.varied_system_prompts or earlier.varied_system_prompts or differs
        return Coverage(
            system_prompt=self.system_prompt,
            varied_system_prompts=varied,
            earlier_turns=self.earlier_turns or earlier.earlier_turns,
            answer_tokens=max(self.answer_tokens, earlier.answer_tokens),
            several_sentences=self.several_sentences or earlier.several_sentences,
            several_lines=self.several_lines or earlier.several_lines,
            temperature=max(self.temperature, earlier.temperature),
            passages=self.passages and earlier.passages,
            completes=self.completes,
        )


def is_common(flags: Iterable[bool]) -> bool:
    counts = Counter(flags)
    return counts[True] >= max(COVERED_SHARE * counts.total(), 1)


def system_digest(messages: Sequence[Message]) -> str | None:
    texts = [message.text for message in messages if message.role == "system"]
    return digest(texts) if texts else None


def has_earlier_turns(row: Example) -> bool:
    roles = [message.role for message in row.conversation if message.role != "system"]
    return "user" in roles[1:]


def has_sentences(answer: str, language: str | None) -> bool:
    return len(sentence_ends(answer.strip(), language or "en")) > 1


def has_lines(answer: str) -> bool:
    return "\n" in answer.strip()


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
    """Nearly all held-out rows lay within this of the training rows: see `Head.distances`."""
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
        plain = ("labeller", "usual_distance", "scores", "knows_rows", "supplied_answers")
        return cls(
            provenance=stored["provenance"] and Provenance.from_dict(stored["provenance"]),
            prefixes=tuple(stored["prefixes"]),
            groups=frozenset(stored["groups"].tolist()),
            promise=stored["promise"],
            rows=frozenset(stored["rows"].tolist()),
            coverage=Coverage(**stored["coverage"]),
            **{name: stored[name] for name in plain},
        )


def _default_group(row: Example) -> str:
    """Return the group that the row would have in a file without a `group` column."""
    return group_of(replace(row, group=None) if row.group else row)


def _hashes(names: Iterable[str]) -> frozenset[int]:
    return frozenset(int(digest(name)[:15], 16) for name in names)
