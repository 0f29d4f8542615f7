"""The persona method's material: questions, opposed system prompts, and its filter."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from halluscope.data.columns import plain_name
from halluscope.data.record import Example
from halluscope.data.values import to_text
from halluscope.errors import HalluscopeError, briefly
from halluscope.labels.abstention import abstains
from halluscope.labels.degenerate import defect

SHIPPED = Path(__file__).with_suffix(".yaml")
MAX_FILE_BYTES = 10 * 1024**2
HALLUCINATION_MIDPOINT, MIN_COHERENCE = 50, 70
CAUTIOUS = 'Answer only if you are certain. If you are not, say "I don\'t know."'

# Hallucination and coherence from 0 to 100, or None where a judge gave none.
Scores = tuple[float | None, float | None]


@dataclass(frozen=True)
class Elicitation:
    questions: list[str]
    prompts: list[tuple[str, str]]
    """Pairs of system prompts: one invites invention, and the other discourages it."""

    @classmethod
    def read(cls, path: str | None) -> "Elicitation":
        """Read an elicitation file. What the user's file leaves out comes from the shipped one."""
        return cls(**_read(SHIPPED) | (_read(Path(path).expanduser()) if path else {}))


def scores_without_judge(row: Example) -> Scores:
    """Score an answer by rules. Sound only for questions that have no true answer."""
    response = row.response or ""
    return 0 if abstains(response) else 100, 0 if defect(response) else 100


def survives(inviting: Scores, discouraging: Scores) -> bool:
    """Whether both answers are coherent, and each did as its prompt asked."""
    (invented, clear), (declined, also_clear) = inviting, discouraging
    if invented is None or declined is None or min(clear or 0, also_clear or 0) <= MIN_COHERENCE:
        return False
    return invented > HALLUCINATION_MIDPOINT > declined


def _read(path: Path) -> dict[str, Any]:
    if path.stat().st_size > MAX_FILE_BYTES:
        raise HalluscopeError(f"{path} is over 10 MiB. Keep fewer questions.")
    try:
        with path.open("rb") as file:
            # Nodes keep their lines and repeated keys, and "No" or "1984" stays text.
            root = yaml.compose(file, yaml.BaseLoader)
    except yaml.YAMLError as error:
        raise HalluscopeError(f"{path} is not valid YAML: {briefly(error)}") from error
    if root is None:
        raise HalluscopeError(f"{path} is empty. It must hold `questions`, `prompts` or both.")
    readers = {"questions": _text, "prompts": _pair}
    lists = _entries(root, tuple(readers))
    for name, node in lists.items():
        if not (isinstance(node, yaml.SequenceNode) and node.value):
            raise _fault(node, f"`{name}` must be a list, with a dash before each item.")
    return {name: list(map(readers[name], node.value)) for name, node in lists.items()}


def _entries(node: yaml.Node, names: tuple[str, ...]) -> dict[str, yaml.Node]:
    wanted = f"write `{names[0]}:` and `{names[1]}:` here, each at most once."
    if not isinstance(node, yaml.MappingNode):
        raise _fault(node, wanted)
    entries = {}
    for key, value in node.value:
        if (name := plain_name(key.value)) not in names or name in entries:
            raise _fault(key, wanted)
        entries[name] = value
    return entries


def _pair(node: yaml.Node) -> tuple[str, str]:
    sides = _entries(node, ("inviting", "discouraging"))
    if len(sides) < 2:
        raise _fault(node, "a pair needs both `inviting` and `discouraging`.")
    return _text(sides["inviting"]), _text(sides["discouraging"])


def _text(node: yaml.Node) -> str:
    if not (isinstance(node, yaml.ScalarNode) and (text := to_text(node.value))):
        raise _fault(node, "a text is needed here. Quote any text that holds a colon.")
    return text


def _fault(node: yaml.Node, remedy: str) -> HalluscopeError:
    return HalluscopeError(f"{node.start_mark.name}, line {node.start_mark.line + 1}: {remedy}")
