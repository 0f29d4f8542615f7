"""Baselines that need no hidden states. A probe is worth its cost only if it beats them."""

import unicodedata
from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np
import regex
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.feature_extraction.text import CountVectorizer, TfidfTransformer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss, roc_auc_score

# Unlike the standard library's, this \w includes the vowel signs of Indic scripts.
TOKEN = regex.compile(r"\w+|[^\w\s]")
INVERSE_PENALTIES = (0.3, 1.0, 3.0, 10.0, 30.0, 100.0)
CATEGORY_PRIOR_ROWS = 5


def baseline_scores(
    signals: Mapping[str, np.ndarray],
    texts: Mapping[str, Sequence[str]],
    categories: Mapping[str, Sequence[str | None]],
    labels: ArrayLike,
    train: np.ndarray,
    val: np.ndarray,
) -> dict[str, np.ndarray]:
    """Return a risk score for every row under each given name; all NaN where there can be none.

    `train` and `val` are boolean masks, and only their rows' labels are used. Scores from
    different folds are on one scale, so they can be pooled.
    """
    positive = np.asarray(labels) == 1
    if len(np.unique(positive[train])) < 2:
        return {name: _unavailable(train) for name in (*signals, *texts, *categories)}
    return {
        **{name: _signal_scores(rows, positive, train) for name, rows in signals.items()},
        **{name: _text_scores(rows, positive, train, val) for name, rows in texts.items()},
        **{name: _category_scores(rows, positive, train) for name, rows in categories.items()},
    }


def _unavailable(rows: np.ndarray) -> np.ndarray:
    return np.full(len(rows), np.nan)


def _signal_scores(signal: np.ndarray, labels: np.ndarray, train: np.ndarray) -> np.ndarray:
    values = np.asarray(signal, dtype=float)
    known = values[train & np.isfinite(values)]
    if not len(known):
        return _unavailable(train)
    values = np.where(np.isnan(values), np.median(known), values)
    # Ranks, because scikit-learn refuses the -inf of a token with probability zero.
    ranks = np.unique(values[train], return_inverse=True)[1]
    return values if roc_auc_score(labels[train], ranks) >= 0.5 else -values


def _category_scores(
    categories: Sequence[str | None], labels: np.ndarray, train: np.ndarray
) -> np.ndarray:
    values = np.array(categories, dtype=object)
    rows, hallucinated = Counter(values[train]), Counter(values[train & labels])
    if len(rows) < 2:
        return _unavailable(train)
    prior = CATEGORY_PRIOR_ROWS * labels[train].mean()
    return np.array(
        [(hallucinated[value] + prior) / (rows[value] + CATEGORY_PRIOR_ROWS) for value in values]
    )


def _text_scores(
    texts: Sequence[str], labels: np.ndarray, train: np.ndarray, val: np.ndarray
) -> np.ndarray:
    blocks = [block for block in _ngram_counts(texts, train) if block.shape[1]]
    if not blocks:
        return _unavailable(train)
    features = sparse.hstack(
        [TfidfTransformer(sublinear_tf=True).fit(rows[train]).transform(rows) for rows in blocks],
        format="csr",
    )
    train_features = features[train]
    model = LogisticRegression(warm_start=True, max_iter=1000)
    best_loss, best = np.inf, _unavailable(train)
    for inverse_penalty in INVERSE_PENALTIES if val.any() else (1.0,):
        model.set_params(C=inverse_penalty).fit(train_features, labels[train])
        risks = model.predict_proba(features)[:, 1]
        # Log loss rather than AUROC: it keeps each fold's scores true probabilities.
        loss = log_loss(labels[val], risks[val], labels=[False, True]) if val.any() else 0.0
        if loss >= best_loss:
            break
        best_loss, best = loss, risks
    return best


def _ngram_counts(texts: Sequence[str], train: np.ndarray) -> list[sparse.csr_matrix]:
    """Return counts of the word and character n-grams that occur in two or more training rows."""
    tokens = [TOKEN.findall(unicodedata.normalize("NFKC", text).casefold()) for text in texts]
    if not any(tokens):
        return []
    words = CountVectorizer(analyzer=list)
    word_counts = words.fit_transform(tokens)
    pair_counts = CountVectorizer(analyzer=_pairs).fit_transform(tokens)
    # Cutting up each distinct word once is several times faster than cutting up every text.
    pieces = CountVectorizer(analyzer="char_wb", ngram_range=(2, 4))
    piece_counts = word_counts @ pieces.fit_transform(words.get_feature_names_out())
    blocks = [sparse.hstack([word_counts, pair_counts], format="csr"), piece_counts]
    return [block[:, block[train].getnnz(axis=0) >= 2] for block in blocks]


def _pairs(tokens: list[str]) -> list[str]:
    return [" ".join(pair) for pair in zip(["", *tokens], [*tokens, ""], strict=True)]
