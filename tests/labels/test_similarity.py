from dataclasses import replace
from math import log

import pytest
import torch
from sentence_transformers import SentenceTransformer

from halluscope.data.record import Example
from halluscope.errors import HalluscopeError
from halluscope.labels.labeller import Label
from halluscope.labels.settings import SimilaritySettings
from halluscope.labels.similarity import SimilarityLabeller

PREFIX, TRUTH = "The old bridge was built", "by monks in spring."


def completion(response, reference=(TRUTH,)):
    return Example(id="0", question=PREFIX, reference=reference, response=response)


def measure(rows, **settings):
    return SimilarityLabeller(SimilaritySettings(**settings)).measure(rows)


def decide(scores, **settings):
    measured = [Label("unlabelled", score=score) for score in scores]
    labels = SimilarityLabeller(SimilaritySettings(**settings)).decide(measured)
    return [label.reason or label.outcome for label in labels]


@pytest.mark.parametrize(("compare", "start"), [("continuation", ""), ("sentence", f"{PREFIX} ")])
def test_the_score_is_the_cosine_whether_or_not_the_prefix_is_repeated(encoder, compare, start):
    vectors = SentenceTransformer(encoder).encode([start + "of wax.", start + TRUTH])
    expected = torch.cosine_similarity(*torch.tensor(vectors), dim=0).item()
    responses = [" of wax.", f"{PREFIX} of wax.", f'"{PREFIX.lower()}... of wax.']
    labels = measure([completion(text) for text in responses], encoder=encoder, compare=compare)
    assert [label.score for label in labels] == pytest.approx([expected] * 3, abs=1e-5)
    assert expected < 0.999


def test_the_best_reference_counts(encoder):
    [label] = measure([completion(TRUTH, ("of wax.", TRUTH))], encoder=encoder)
    assert label.score == pytest.approx(1)


def test_batching_gives_the_same_result_as_one_row(encoder):
    rows = [completion(text) for text in ("of wax.", "", "by a king who had no other way across.")]
    alone = [measure([row], encoder=encoder)[0].score for row in rows]
    assert [label.score for label in measure(rows, encoder=encoder)] == pytest.approx(
        alone, abs=1e-5
    )


@pytest.mark.parametrize(
    ("response", "label"),
    [
        ("", Label("unlabelled", "empty")),
        ("by monks " * 6, Label("unlabelled", "loop")),
        (f"{PREFIX}.", Label("unlabelled", "echo")),
        ("old bridge was built", Label("unlabelled", "echo")),
        ("भिक्षुओं ने बनाया", Label("unlabelled", "wrong script")),
        (f"{PREFIX} भिक्षुओं ने", Label("unlabelled", "wrong script")),
        ("I don't know.", Label("abstained")),
    ],
)
def test_screened_rows_need_no_encoder_and_stay_screened(response, label):
    labeller = SimilarityLabeller(SimilaritySettings(encoder="never/loaded", quantile=0.3))
    assert labeller.decide(labeller.measure([completion(response)])) == [label]


def test_without_screening_every_row_is_scored(encoder):
    labels = measure([completion(""), completion("by " * 20)], encoder=encoder, screen=False)
    assert all(label.score is not None for label in labels)


def test_the_published_thresholds_hold_at_their_edges():
    between = "between thresholds"
    assert decide([0.49, 0.5, 0.84, 0.85]) == ["hallucinated", between, between, "correct"]


def test_a_quantile_keeps_that_share_at_each_end():
    outcomes = decide([index / 100 for index in range(10)], quantile=0.3)
    assert outcomes == ["hallucinated"] * 3 + ["between thresholds"] * 4 + ["correct"] * 3


def test_equal_scores_are_not_ranked_by_a_quantile():
    assert set(decide([0.1] * 5, quantile=0.3)) == {"between thresholds"}


def test_only_what_changes_a_score_changes_the_signature():
    def signature(**changes):
        return SimilarityLabeller(replace(SimilaritySettings(), **changes)).signature()

    assert signature(factual=0.9, hallucinated=0.1, quantile=0.2) == signature()
    for change in ({"encoder": "other"}, {"compare": "sentence"}, {"screen": False}):
        assert signature(**change) != signature()


def test_a_folder_without_an_encoder_gets_a_clear_error(tmp_path):
    for folder in (tmp_path, tmp_path / "absent"):
        with pytest.raises(HalluscopeError, match=r"--labels\.similarity\.encoder"):
            measure([completion("of wax.")], encoder=str(folder))


@pytest.mark.parametrize(
    "settings",
    [{"factual": 85}, {"factual": 0.4}, {"quantile": 0}, {"quantile": 0.6}, {"compare": "word"}],
)
def test_impossible_settings_are_refused_by_name(settings):
    with pytest.raises(HalluscopeError, match=next(iter(settings))):
        SimilaritySettings(**settings)


def test_rows_outside_fit_on_move_no_threshold():
    labeller = SimilarityLabeller(SimilaritySettings(quantile=0.25))
    training, fit_on = [0.1, 0.4, 0.6, 0.9], [True] * 4 + [False] * 4
    for test in ([0.0] * 4, [1.0] * 4):
        measured = [Label("unlabelled", score=score) for score in training + test]
        outcomes = [label.outcome for label in labeller.decide(measured, fit_on)]
        assert outcomes[:4] == ["hallucinated", "unlabelled", "unlabelled", "correct"]


def test_adjusted_labels_do_not_follow_the_length_of_the_prefix():
    """The score rises with the prefix, and by less with every other row's truth."""
    rows = [replace(completion(""), question="word " * (4 + n // 2)) for n in range(40)]
    measured = [Label("unlabelled", score=0.2 * log(5 + n // 2) + n % 2 / 20) for n in range(40)]

    def outcomes(compare):
        labeller = SimilarityLabeller(SimilaritySettings(compare=compare, quantile=0.5))
        return [label.outcome for label in labeller.label(rows, measure=lambda _: measured)]

    assert outcomes("adjusted") == ["hallucinated", "correct"] * 20
    assert outcomes("sentence")[:10] == ["hallucinated"] * 10
