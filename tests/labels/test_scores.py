import pytest

from halluscope.labels.labeller import Label
from halluscope.labels.scores import summarise_scores
from halluscope.labels.settings import SimilaritySettings
from halluscope.labels.similarity import SimilarityLabeller

SCREENED = [Label("unlabelled", "loop"), Label("unlabelled", "loop"), Label("abstained")]
MEASURED = [Label("unlabelled", score=score) for score in (-0.12, 0.2, 0.6, 0.82, 1.0)] + SCREENED


def test_a_summary_accounts_for_every_row():
    summary = summarise_scores(MEASURED, SimilaritySettings())
    assert (summary.n, summary.mean, summary.percentiles[50]) == pytest.approx((5, 0.5, 0.6))
    assert summary.buckets == {"hallucinated": 2, "between thresholds": 2, "correct": 1}
    assert summary.screened == {"loop": 2, "abstained": 1}
    assert sum(summary.histogram_counts) == 5
    assert len(summary.histogram_edges) == len(summary.histogram_counts) + 1


def test_a_summary_gives_the_thresholds_in_force_before_or_after_deciding():
    settings = SimilaritySettings(quantile=0.25)
    summary = summarise_scores(MEASURED, settings)
    assert (summary.hallucinated_below, summary.factual_from) == pytest.approx((0.2, 0.82))
    assert summarise_scores(SimilarityLabeller(settings).decide(MEASURED), settings) == summary


def test_without_scores_there_is_no_mean():
    summary = summarise_scores(SCREENED, SimilaritySettings(quantile=0.3))
    assert (summary.n, summary.mean, summary.percentiles) == (0, None, {})
