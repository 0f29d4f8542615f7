"""Published estimators of an answer's uncertainty. Each rises with the risk."""

from collections.abc import Callable, Sequence

import numpy as np

EIGENSCORE_REGULARIZER = 1e-3
RAUQ_ALPHA = 0.2

TextPair = tuple[str, str]


def semantic_clusters(
    samples: Sequence[Sequence[str]], entailed: Callable[[list[TextPair]], set[TextPair]]
) -> list[list[int]]:
    """Give each text of each question the place of the first text that means the same.

    Two texts do if each entails the other (Farquhar et al. 2024). `entailed` picks those of some
    pairs in which the first entails the second. It is asked only what the result depends on.
    """
    left = [list(dict.fromkeys(texts)) for texts in samples]
    first_of: list[dict[str, str]] = [{} for _ in samples]
    while any(left):
        forward = entailed([(texts[0], other) for texts in left for other in texts[1:]])
        backward = entailed([(other, first) for first, other in sorted(forward)])
        for texts, firsts in zip(left, first_of, strict=True):
            firsts |= {t: texts[0] for t in texts if t == texts[0] or (t, texts[0]) in backward}
            texts[:] = [text for text in texts if text not in firsts]
    pairs = zip(samples, first_of, strict=True)
    return [[texts.index(firsts[text]) for text in texts] for texts, firsts in pairs]


def semantic_entropy(clusters: Sequence[int]) -> float:
    """Return the discrete semantic entropy: that of the clusters' shares of the samples."""
    # Sorted, so that the same shares give the very same number, and tie.
    shares = np.sort(np.unique(clusters, return_counts=True)[1]) / len(clusters)
    return float((shares * np.log(1 / shares)).sum())


def is_high(entropies: np.ndarray, fitted: np.ndarray) -> np.ndarray:
    """Divide entropies where the `fitted` ones vary least on each side (Kossen et al. 2024)."""

    def spread(cut: float) -> float:
        return sum(side.var() * len(side) for side in (fitted[fitted <= cut], fitted[fitted > cut]))

    return entropies > min(np.unique(fitted)[:-1], key=spread, default=np.inf)


def eigenscore(states: np.ndarray) -> float:
    """Return the mean log eigenvalue of the covariance of states [samples, width].

    This is equation 6 of Chen et al. (2024), without their clipping of features.
    """
    centred = states - states.mean(1, keepdims=True, dtype=np.float64)
    covariance = centred @ centred.T + EIGENSCORE_REGULARIZER * np.eye(len(states))
    return float(np.linalg.slogdet(covariance)[1] / len(states))


def rauq(logprobs: Sequence[float], attention: np.ndarray) -> float:
    """Return the recurrent attention-based uncertainty of Vazhentsev et al. (2025).

    `attention` [tokens, layers, heads] has the weight on each token while the next is predicted.
    """
    probabilities, weights = np.exp(logprobs), attention[:-1]
    heads = weights.sum(0).argmax(1)
    chosen = weights[:, np.arange(len(heads)), heads]  # [tokens - 1, layers]
    confidence = [np.full(len(heads), probabilities[0])]
    for probability, weight in zip(probabilities[1:], chosen, strict=True):
        confidence.append(RAUQ_ALPHA * probability + (1 - RAUQ_ALPHA) * weight * confidence[-1])
    return float(-np.log(confidence).mean(0).min())
