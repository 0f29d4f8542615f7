"""The tags by which HALP breaks results down. Its names, assigned here from the categories."""

import logging
from collections.abc import Iterable, Iterator
from dataclasses import replace

from halluscope.calls import flag
from halluscope.data.record import Example

logger = logging.getLogger(__name__)

# A task domain and a hallucination type.
Kind = tuple[str, str]
OBJECT: Kind = ("Visual Understanding", "Object-Related")
ATTRIBUTE: Kind = ("Attribute Recognition", "Attribute-Related")
RELATION: Kind = ("Spatial Reasoning", "Relationship")
VISUAL: Kind = ("Visual Understanding", "Other")
KNOWLEDGE: Kind = ("Knowledge & Identity", "Other")
MATH: Kind = ("Math & Calculation", "Other")
TEXT: Kind = ("Text & OCR", "Other")
VIDEO: Kind = ("Temporal & Video", "Other")
GENERAL: Kind = ("General QA", "Other")

YES_NO = "Yes/No"
OPEN_ENDED = "Open-Ended"
UNANSWERABLE = "Unanswerable"
NUMERIC = "Numeric"
SELECTION = "Selection"


def tags(source: str, kind: Kind, answer_type: str) -> dict[str, str]:
    domain, hallucination_type = kind
    return {
        "source": source,
        "domain": domain,
        "answer_type": answer_type,
        "hallucination_type": hallucination_type,
    }


def hold_out_mathvista(examples: Iterable[Example]) -> Iterator[Example]:
    held = 0
    for example in examples:
        if example.tags.get("source") == "mathvista":
            held += 1
            example = replace(example, split="test", tags={**example.tags, "test_only": "true"})
        yield example
    if held:
        logger.info(
            "MathVista's terms forbid training, so its %d rows are for testing only. If you have "
            f"permission, add {flag('examples.train_on_mathvista', 'true')}.",
            held,
        )
