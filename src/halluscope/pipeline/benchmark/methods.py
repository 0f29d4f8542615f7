"""The methods that a benchmark can name. docs/benchmark.md cites their papers."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from halluscope.evaluation import uncertainty
from halluscope.pipeline.benchmark.answers import Answers

# RAUQ reads the middle third of the layers.
RAUQ_ATTENTION = "token_attention@L/3..2L/3"
# The five layers that Azaria and Mitchell tried, as shares of the depth.
LAST_TOKEN = tuple(f"answer_last@{layer}" for layer in ("L/2", "5L/8", "3L/4", "7L/8", "L"))


@dataclass(frozen=True)
class Estimator:
    """A method that needs no training."""

    title: str
    score: Callable[[Answers], Any]
    features: Sequence[str] = ()
    """Those that it will ask for, which are then read while the answers are written."""


@dataclass(frozen=True)
class ProbeMethod:
    """A method that is trained in each fold. What it leaves out comes from the recipe."""

    title: str
    features: Sequence[str] = ()
    """Candidates, of which validation rows choose one."""
    model: Mapping[str, Any] | None = field(default=None, hash=False)
    """The arguments of `Probe`."""
    target: Callable[[Answers], Any] | None = None
    """An uncertainty. The probe learns whether that is high, and sees no label."""


Method = Estimator | ProbeMethod


def perplexity(answers: Answers) -> list[float]:
    """Return the logarithm of each answer's perplexity."""
    return [-float(np.mean(row["logprobs"] or [0])) for row in answers.rows]


def semantic_entropy(answers: Answers) -> list[float]:
    return list(map(uncertainty.semantic_entropy, answers.clusters()))


def eigenscore(answers: Answers) -> list[float]:
    states = (np.stack([sample.state for sample in drawn]) for drawn in answers.samples())
    return list(map(uncertainty.eigenscore, states))


def selfcheckgpt(answers: Answers) -> list[float]:
    return [float(np.mean(sentences or [0])) for sentences in answers.contradictions()]


def rauq(answers: Answers) -> list[float]:
    layers, risks = answers.layers(RAUQ_ATTENTION), []
    for row, weights in zip(answers.rows, answers.states(RAUQ_ATTENTION), strict=True):
        if not (count := len(weights)):
            risks.append(0.0)
            continue
        risks.append(uncertainty.rauq(row["logprobs"][-count:], weights.reshape(count, layers, -1)))
    return risks


METHODS: dict[str, Method] = {
    "halluscope": ProbeMethod("halluscope"),
    "mind": ProbeMethod("MIND", ["answer_last@1..final+answer_mean@final"], {"head": "mind"}),
    "saplma": ProbeMethod("SAPLMA", LAST_TOKEN, {"head": "mlp", "widths": [256, 128, 64]}),
    "mass_mean": ProbeMethod(
        "Mass-mean", LAST_TOKEN, {"head": "mass_mean", "standardize": False, "patience": 1}
    ),
    "semantic_entropy_probe": ProbeMethod(
        "Semantic entropy probe", LAST_TOKEN, {}, semantic_entropy
    ),
    "perplexity": Estimator("Perplexity", perplexity),
    "p_true": Estimator("P(True)", Answers.doubts),
    "semantic_entropy": Estimator("Semantic entropy", semantic_entropy),
    "eigenscore": Estimator("EigenScore", eigenscore),
    "selfcheckgpt": Estimator("SelfCheckGPT", selfcheckgpt),
    "rauq": Estimator("RAUQ", rauq, [RAUQ_ATTENTION]),
}
