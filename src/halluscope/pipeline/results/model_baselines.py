"""The costly baselines, which run a model. Each is timed as it is computed."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from halluscope.data.record import Example
from halluscope.data.thinking import answer_alone
from halluscope.guard.voting import agreement
from halluscope.models.entailment import Classifier
from halluscope.models.prompts import unanswered
from halluscope.pipeline.cache import Json
from halluscope.pipeline.config.settings import ModelBaseline
from halluscope.pipeline.context import Context
from halluscope.pipeline.results.samples import Cost, Measure, measured, row_keys, samples_of
from halluscope.storage import digest, stamp
from halluscope.support.verifier import Verifier


@dataclass(frozen=True)
class SelfCheck:
    """A way to ask the model whether its answer is true."""

    name: str
    of_answer: str
    of_completion: str
    false: str
    true: str


YES_OR_NO = SelfCheck(
    "self_check",
    "Question: {question}\nProposed answer: {response}\n"
    "Is the proposed answer true? Reply with yes or no.",
    "Statement: {question} {response}\nIs it true? Reply with yes or no.",
    *("no", "yes"),
)


def model_baseline(
    context: Context, name: ModelBaseline, rows: Sequence[Example], wanted: np.ndarray
) -> tuple[np.ndarray, Cost]:
    """Return a risk for each of `rows` that is `wanted`, NaN for the others, and the cost."""
    if name == "entailment":
        wanted = np.array([row for row in wanted if rows[row].passages], dtype=int)
    baseline = {"entailment": _not_entailed, "sample_agreement": _disagreement}.get(
        name, self_doubt
    )
    risks = np.full(len(rows), np.nan)
    risks[wanted], cost = baseline(context, [rows[place] for place in wanted])
    return risks, cost


def classifier_key(context: Context) -> tuple[str, str | None]:
    """Return the entailment model's name and, for a folder, what tells its versions apart."""
    model = context.settings.labels.entailment.model
    return model, stamp(folder) if (folder := Path(model).expanduser()).is_dir() else None


def self_doubt(
    context: Context, rows: Sequence[Example], check: SelfCheck = YES_OR_NO
) -> tuple[list[float], Cost]:
    """Return the model's log-odds that each of its own answers is false."""

    def load() -> Measure:
        prompt = replace(context.settings.prompt, template=None, chat=None, thinking=False)
        extractor = context.llm.extractor(prompt)
        no, yes = (_first_tokens(context, word) for word in (check.false, check.true))
        # A tokenizer may start both words with the same piece, such as a lone space.
        no, yes = no - yes, yes - no

        def ask(rows: Sequence[Example]) -> Iterator[Json]:
            asked = [_asked(check, row) for row in rows]
            chances = np.asarray(extractor.next_token_probabilities(asked, [*no, *yes]))
            odds = np.log(chances[:, : len(no)].sum(1) / chances[:, len(no) :].sum(1))
            for row, risk in zip(asked, odds.tolist(), strict=True):
                yield {"risk": risk, "tokens": len(extractor.encoder.encode(row).tokens)}

        return ask

    keys = partial(row_keys, context, rows, check.name)
    records, cost = measured(context, check.name, rows, keys, load)
    return [record["risk"] for record in records], cost


def _not_entailed(context: Context, rows: Sequence[Example]) -> tuple[list[float], Cost]:
    model, version = classifier_key(context)

    def load() -> Measure:
        verifier = Verifier(Classifier(model, context.settings.llm.device))
        _ = verifier.classifier.width
        return lambda rows: ({"risk": r, "tokens": n} for r, n in map(verifier.risk, rows))

    keys = [
        digest("verifier", model, version, r.id, r.context, r.response, r.language) for r in rows
    ]
    records, cost = measured(context, "entailment", rows, lambda: keys, load)
    return [record["risk"] for record in records], cost


def _disagreement(context: Context, rows: Sequence[Example]) -> tuple[list[float], Cost]:
    """Return each answer's mean disagreement with the samples."""
    samples, cost = samples_of(context, rows)
    pairs = [
        replace(
            unanswered(row),
            id=f"{row.id}#{k}",
            response=sample.text,
            reference=(row.response or "",),
        )
        for row, drawn in zip(map(answer_alone, rows), samples, strict=True)
        for k, sample in enumerate(drawn)
    ]
    if context.settings.labels.labeller == "similarity":
        # Free text can agree without sharing a word, so the run's encoder compares it.
        agreements = [label.score or 0.0 for label in context.labeller.measure(pairs)]
    else:
        agreements = [
            agreement(p.question, [p.reference[0], p.response or ""])[0, 1] for p in pairs
        ]
    return (
        1 - np.reshape(agreements, (-1, context.settings.evaluation.samples)).mean(1)
    ).tolist(), cost


def _asked(check: SelfCheck, row: Example) -> Example:
    template = check.of_completion if row.tags.get("task") == "completion" else check.of_answer
    question = template.format(question=row.question, response=(row.response or "").strip())
    messages = list(row.messages)
    if turns := [place for place, message in enumerate(messages) if message.role == "user"]:
        messages[turns[-1]] = replace(messages[turns[-1]], text=question)
    return replace(unanswered(row), question=question, messages=tuple(messages))


def _first_tokens(context: Context, word: str) -> set[int]:
    spellings = [space + form for space in ("", " ") for form in (word, word.capitalize())]
    return {
        context.llm.model.tokenizer.encode(text, add_special_tokens=False)[0] for text in spellings
    }
