"""A score's offsets count the characters of the response as it was given."""

import unicodedata

import pytest

import halluscope
from halluscope.features.overlap import MAX_WORD, Overlap
from tests.inference.trained import MEAN, candidates
from tests.released.surface import STORED

SENTENCES = ["Café Noël opened.", "Zoë ran it.", "मैं ज़रूर आया।", "It closed."]


@pytest.mark.parametrize("form", ["NFC", "NFD"])
@pytest.mark.parametrize("between", [" ", "\r\n", "\r\n\r\n"])
def test_sentences_lie_in_the_text_as_given_and_have_the_clean_texts_risk(form, between):
    sentences = [unicodedata.normalize(form, sentence) for sentence in SENTENCES]
    given, clean = between.join(sentences), between.replace("\r", "").join(SENTENCES)
    rows = [{"question": "Who?", "response": response} for response in (given, clean)]
    score, other = scores = halluscope.load(candidates(), feature=MEAN).score(rows)
    assert [given[own.start : own.end] for own in score.sentences] == sentences
    assert score.risk == pytest.approx(other.risk, abs=1e-5)
    assert sentences[1] in scores._repr_html_()


def test_spans_mark_the_same_words_in_any_spelling():
    given = "\r\n".join(unicodedata.normalize("NFD", sentence) for sentence in SENTENCES)
    texts = given, "\n".join(SENTENCES)
    probe = halluscope.Probe.load(STORED.parent / "v2" / "heads" / "token" / "probe.ckpt")
    probe.bank.head.span_threshold[:] = 0
    detector = halluscope.load(probe, model=STORED.parent / "v2" / "model")
    scores = detector.score([{"question": "Who?", "context": "Zoë.", "response": t} for t in texts])
    assert [[(own.start, own.end) for own in score.spans] for score in scores] == [
        [(0, len(text))] for text in texts
    ]


def test_a_token_of_an_answer_without_spaces_searches_a_bounded_text():
    overlap = Overlap(("A passage.",), "Who?")
    for _ in range(1000):
        overlap.push("abc")
        assert len(overlap._open) <= MAX_WORD
