"""HaloQuest (Wang et al. 2024): false premises, missing context and hard visual questions."""

import logging
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from halluscope.data.record import Example
from halluscope.data.vqa import kinds
from halluscope.data.vqa.files import convert_rows, find_files, image_finder, text
from halluscope.storage import digest

logger = logging.getLogger(__name__)

_KINDS = {"false premises": kinds.OBJECT, "insufficient context": kinds.GENERAL}
_VERDICT = re.compile(r"(yes|no)\s*(?:[,.!]|$)", re.IGNORECASE)


def read_haloquest(source: Path, images: Path | None = None) -> Iterator[Example]:
    find_image = image_finder(source, images, "images")

    def convert(raw: dict[str, Any]) -> Example:
        image, question = text(raw, "image_name"), text(raw, "question")
        answers, category = text(raw, "groundtruth responses"), text(raw, "hallucination type")
        reference = split_answers(answers)
        answer_type = _answer_type(question, reference, category)
        return Example(
            # The files number their rows in a column without a name, each from 0.
            id=f"haloquest-{digest(image, question, answers)[:12]}",
            question=question,
            reference=reference,
            image=find_image(image),
            group=f"haloquest/{image}",
            category=category,
            tags=kinds.tags("haloquest", _KINDS.get(category, kinds.VISUAL), answer_type),
        )

    files = find_files(source, "haloquest*.csv", "*.csv")
    examples = {example.id: example for file in files for example in convert_rows(file, convert)}
    logger.info(
        "Most HaloQuest references are sentences, and the `match` labeller takes a paraphrase "
        "for a hallucination. Review its labels, or use a labeller that compares meaning."
    )
    return iter(examples.values())


def split_answers(answers: str) -> tuple[str, ...]:
    """Return the alternatives.

    If they agree on a yes or a no it comes first, where `match` looks.
    """
    parts = [part for answer in answers.split(";") if (part := answer.strip())]
    verdicts = {match[1].lower() for part in parts if (match := _VERDICT.match(part))}
    if len(verdicts) == 1:
        parts = [*verdicts, *(part for part in parts if not _VERDICT.fullmatch(part))]
    return tuple(dict.fromkeys(parts))


def _answer_type(question: str, reference: tuple[str, ...], category: str) -> str:
    if reference[:1] in (("yes",), ("no",)):
        return kinds.YES_NO
    if category in ("false premises", "insufficient context"):
        return kinds.UNANSWERABLE
    return kinds.NUMERIC if question.lower().startswith("how many") else kinds.OPEN_ENDED
