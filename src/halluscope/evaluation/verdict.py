"""Saying in one plain sentence what a result does and does not show."""

import numpy as np

from halluscope.evaluation.intervals import MIN_GROUPS, Estimate
from halluscope.evaluation.metrics import Conclusion

MIN_CLASS_ROWS = 20
CHANCE = 0.5
_RELATIONS = {"better": "beats", "worse": "is worse than", "undecided": "cannot be told apart from"}
BASELINE_TITLES = {
    "mean_logprob": "mean log-probability",
    "min_logprob": "minimum log-probability",
    "sum_logprob": "summed log-probability",
    "entropy": "entropy",
    "length": "answer length",
    "tfidf": "TF-IDF on the text",
    "category": "category alone",
    "prefix_length": "prefix length",
    "sample_agreement": "agreement of samples",
    "self_check": "asking the model",
    "entailment": "entailment by sentence",
    "first_token_confidence": "first-token confidence",
    "first_token": "first token alone",
    "question_tfidf": "TF-IDF on the question",
    "source": "source alone",
    "word_overlap": "word overlap",
    "bigram_overlap": "bigram overlap",
    "local_overlap": "local overlap",
    "everything": "flagging everything",
}


def baseline_title(name: str) -> str:
    return BASELINE_TITLES.get(name, name)


def shortage(labels: np.ndarray, groups: np.ndarray) -> str | None:
    """Return the verdict if the rows are too few for any other, else None."""
    classes = {"correct": groups[~labels], "hallucinated": groups[labels]}
    for name, members in sorted(classes.items(), key=lambda item: len(item[1])):
        if len(members) < MIN_CLASS_ROWS:
            return (
                f"There are too few {name} answers to conclude anything: {len(members)} of the "
                f"{len(labels):,} rows scored, where at least {MIN_CLASS_ROWS} are needed."
            )
    for name, members in classes.items():
        if (count := len(np.unique(members))) < MIN_GROUPS:
            return (
                f"There are too few groups to conclude anything: the {name} answers come from "
                f"{count}, where at least {MIN_GROUPS} are needed."
            )
    return None


def conclude(auroc: Estimate, best: str | None, advantage: Estimate) -> tuple[Conclusion, str]:
    """Judge the probe against the baseline `best`, or against chance if there is none."""
    against_chance, figures = side_of(auroc, CHANCE), _figures(auroc, ".3f")
    if best is None:
        relation = _RELATIONS[against_chance]
        return (
            against_chance,
            f"No baseline was available; the probe {relation} chance, with AUROC {figures}.",
        )
    baseline, side = f"the best baseline, {baseline_title(best)}", side_of(advantage, 0)
    if side == "better" and against_chance != "better":
        return "undecided", (
            f"The probe is ahead of {baseline}, but is not shown to beat chance: "
            f"its AUROC is {figures}."
        )
    return side, compared(
        "The probe", side, baseline, f"the AUROC difference is {_figures(advantage, '+.3f')}"
    )


def compared(ours: str, side: Conclusion, control: str, figures: str = "") -> str:
    """Word the outcome of any comparison: of a probe, a guard or an action with its control."""
    return f"{ours} {_RELATIONS[side]} {control}{f': {figures}' if figures else ''}."


def side_of(estimate: Estimate, level: float) -> Conclusion:
    """Whether the whole interval lies above the level, or below it."""
    if estimate.low is not None and estimate.low > level:
        return "better"
    if estimate.high is not None and estimate.high < level:
        return "worse"
    return "undecided"


def _figures(estimate: Estimate, style: str) -> str:
    if estimate.low is None:
        return f"{estimate.value:{style}} ({estimate.reason})"
    interval = f"{estimate.low:{style}} to {estimate.high:{style}}"
    return f"{estimate.value:{style}} (95% interval {interval})"
