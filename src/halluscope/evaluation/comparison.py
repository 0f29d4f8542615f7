"""Comparing two files of judged answers, and saying why the comparison may not be sound."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

from halluscope.data.judged import MAX_SCORE, Judged
from halluscope.errors import HalluscopeError
from halluscope.evaluation.paired import compare_outcomes

Pairs = Sequence[tuple[Judged, Judged]]

# Judges are often told to use only 0, 25, 50, 75 and 100.
SCALE_STEP = 25
ROWS_TO_SHOW_A_SCALE = 20
SMALL_SCALE = 10


def compare_files(baseline: Sequence[Judged], treated: Sequence[Judged]) -> dict[str, Any]:
    by_id = all(row.id for row in (*baseline, *treated))
    before, after = _keyed(baseline, by_id), _keyed(treated, by_id)
    keys = sorted(before.keys() & after.keys())
    if not keys:
        raise HalluscopeError(
            f"The two files have no {'id' if by_id else 'question'} in common, so no rows pair up. "
            f"They begin with {next(iter(before))[0]!r:.60} and {next(iter(after))[0]!r:.60}."
        )
    pairs = [(before[key], after[key]) for key in keys]
    groups = [before[key].group or after[key].group or key[0] for key in keys]
    result = compare_outcomes(
        [row.outcome for row, _ in pairs], [row.outcome for _, row in pairs], groups
    )
    warnings = [*_score_warnings(pairs), *_pair_warnings(pairs)]
    for name, rows, partners in (("baseline", before, after), ("treated", after, before)):
        if alone := [row for key, row in rows.items() if key not in partners]:
            warnings.append(
                f"{len(alone)} rows of the {name} file have no partner, and are left out. "
                f"The first is {alone[0].place}."
            )
    return result | {"warnings": warnings}


def _keyed(rows: Sequence[Judged], by_id: bool) -> dict[tuple[str, int], Judged]:
    """Key each row by its id or its question.

    A question that is asked twice pairs with the same occurrence in the other file.
    """
    keyed: dict[tuple[str, int], Judged] = {}
    seen: Counter[str] = Counter()
    for row in rows:
        if not (key := row.id if by_id else _plain(row.question)):
            raise HalluscopeError(
                f"{row.place} has no question. Rows pair by `id` if every row "
                "of both files has one, and otherwise by `question`."
            )
        if by_id and seen[key]:
            raise HalluscopeError(f"{row.place} has the duplicate id {key!r:.60}. Keep one row.")
        keyed[key, seen[key]] = row
        seen[key] += 1
    return keyed


def _score_warnings(pairs: Pairs) -> Iterator[str]:
    scores = {
        name: [score for pair in pairs if (score := pair[side].score) is not None]
        for side, name in enumerate(("baseline", "treated"))
    }
    valid = {name: [score for score in scores[name] if 0 <= score <= MAX_SCORE] for name in scores}
    between = {name: sum(score % SCALE_STEP != 0 for score in valid[name]) for name in valid}
    has_steps = any(
        len(valid[name]) >= ROWS_TO_SHOW_A_SCALE and not between[name] for name in valid
    )
    for name, values in scores.items():
        if above := sum(score > MAX_SCORE for score in values):
            yield f"{above} scores in the {name} file exceed {MAX_SCORE}, the top of the scale."
        if failed := len(values) - len(valid[name]) - above:
            yield (
                f"{failed} scores in the {name} file are negative or not numbers, which marks a "
                "failure of the judge. Their verdicts mean nothing."
            )
        if 0 < (top := max(valid[name], default=0)) <= SMALL_SCALE:
            yield (
                f"No score in the {name} file exceeds {top:g}. Scores are read as 0 to "
                f"{MAX_SCORE}, with wrong above 50, so rescale them if they are on another scale."
            )
        if has_steps and between[name]:
            yield (
                f"{between[name] + above} scores in the {name} file are off the other file's "
                "scale of 0, 25, 50, 75 and 100. The judge's replies may have been misread."
            )


def _pair_warnings(pairs: Pairs) -> Iterator[str]:
    answered = [(a, b) for a, b in pairs if a.response is not None and b.response is not None]
    counted = {
        "{} identical answers were judged differently, so part of the change is the judge's.": sum(
            a.response == b.response and a.outcome != b.outcome for a, b in answered
        ),
        "{} untouched rows differ from the baseline's answer, so the two runs differ in more "
        "than the treatment, such as the prompt or the decoding.": sum(
            b.untouched and a.response != b.response for a, b in answered
        ),
        "{} pairs have the same id but different questions.": sum(
            bool(a.question and b.question) and _plain(a.question) != _plain(b.question)
            for a, b in pairs
        ),
        "{} pairs have an unlabelled answer. It is never correct, and counts as wrong where only "
        "the treated one is unlabelled.": sum(
            "unlabelled" in (a.outcome, b.outcome) for a, b in pairs
        ),
    }
    return (text.format(count) for text, count in counted.items() if count)


def _plain(question: str | None) -> str:
    return " ".join((question or "").split())
