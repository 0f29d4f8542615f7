"""Probes that read a verifier, on tiny random models."""

import shutil

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from transformers import AutoTokenizer, DebertaV2Config, DebertaV2ForSequenceClassification

import halluscope
from halluscope.data.rows import to_examples
from halluscope.models.entailment import Classifier, Relation
from halluscope.support.verifier import Verifier
from tests.pipeline.test_grounded import FACTS, MADE_UP, NEW, marked_rows, texts, train
from tests.runs import refusal

FEATURE = "token_state@2+token_overlap+token_support+token_verifier"


@pytest.fixture(scope="module")
def verifier(encoder, tmp_path_factory):
    folder = tmp_path_factory.mktemp("verifier")
    tokenizer = AutoTokenizer.from_pretrained(encoder, model_max_length=512)
    labels = dict(enumerate(["entailment", "neutral", "contradiction"]))
    sizes = {"hidden_size": 32, "intermediate_size": 8, "num_attention_heads": 2}
    relative = {"relative_attention": True, "position_buckets": 256, "pos_att_type": ["p2c", "c2p"]}
    torch.manual_seed(0)
    config = DebertaV2Config(
        vocab_size=len(tokenizer),
        num_hidden_layers=2,
        id2label=labels,
        initializer_range=0.3,
        **sizes,
        **relative,
    )
    DebertaV2ForSequenceClassification(config).save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return str(folder)


@pytest.fixture(scope="module")
def folder(tmp_path_factory, tiny_folder, verifier):
    folder = tmp_path_factory.mktemp("verified")
    more = {"model.head": "sentence", "features.verifier": verifier}
    assert train(marked_rows(), folder, tiny_folder, FEATURE, **more)["auroc"]["value"] > 0.95
    return folder / "run"


@pytest.fixture(scope="module")
def detector(folder):
    return halluscope.load(folder)


@pytest.mark.parametrize("words", [2, 40, 90])
def test_the_classifier_gives_what_the_whole_table_of_distances_would(verifier, words):
    pair = "it is up " * words, "it is"
    model = DebertaV2ForSequenceClassification.from_pretrained(verifier)
    encoded = AutoTokenizer.from_pretrained(verifier)(*pair, truncation=True, return_tensors="pt")
    entailment, _, contradiction = model(**encoded).logits.softmax(1)[0].tolist()
    ((_, inference),) = Classifier(verifier, "cpu").read([pair])
    assert inference.relation == pytest.approx((entailment, contradiction), abs=1e-5)


def test_the_baseline_takes_the_least_supported_claim_and_turns_a_no_round(verifier):
    class Quoting(Classifier):
        def read(self, pairs):
            for (premise, claim), inference in super().read(pairs):
                relation = Relation(0.9, 0.05) if claim in premise else Relation(0.2, 0.1)
                yield (premise, claim), inference._replace(relation=relation)

    facts = [f"The {letter * 3} is up." for letter in "abcdefghijklmnopqrstuvwxyz"] * 2
    answers = ["The zzz is up.", "The aaa is up. It rains on us.", "", "Yes.", "No."]
    rows = [{"question": "Is the ccc is up?", "context": facts, "response": a} for a in answers]
    risks = [Verifier(Quoting(verifier, "cpu")).risk(row)[0] for row in to_examples(rows)]
    assert risks == pytest.approx([0.1, 0.8, 0, 0.1, 0.95])


def test_a_flagged_sentence_has_a_verdict_and_no_other_has(detector):
    (score,) = detector.score([NEW])
    assert [sentence.verdict for sentence in score.sentences] == [None, "unsupported", None]
    assert all(text in "Vex owns 93 jets." for text in texts(NEW, score.spans))


def test_a_verdict_comes_with_the_statement_that_decided_it(folder):
    row = NEW | {"context": ["It is old.", "It rains. Vex owns 12 jets."], "response": MADE_UP[1]}
    ((sentence,),) = (
        score.sentences for score in halluscope.load(folder, threshold=0).score([row])
    )
    assert (sentence.verdict, sentence.evidence, sentence.passage) == (
        "contradicted",
        "Vex owns 12 jets.",
        1,
    )


@settings(max_examples=15)
@given(st.lists(st.sampled_from(FACTS + MADE_UP), min_size=2, max_size=4), st.floats(0.01, 0.99))
def test_answer_sentences_and_spans_agree_and_a_sentence_never_lowers_the_risk(
    detector, sentences, threshold
):
    detector = halluscope.Detector(detector.probe, detector._monitor.model, threshold)
    rows = [NEW | {"response": " ".join(said)} for said in (sentences[:-1], sentences)]
    shorter, score = detector.score(rows)
    assert score.risk >= shorter.risk - 1e-4
    assert score.risk == pytest.approx(max(sentence.risk for sentence in score.sentences))
    assert score.flagged == bool(score.spans)
    for sentence in score.sentences:
        is_marked = any(sentence.start <= span.start < sentence.end for span in score.spans)
        assert is_marked == (sentence.risk > threshold)


def test_a_citation_of_no_passage_is_marked_whatever_the_weights_say(detector):
    row = NEW | {"response": "Ann built it [7]."}
    (score,) = detector.score([row])
    assert (score.risk > 0.99, score.sentences[0].verdict) == (True, "unsupported")
    assert "[7]" in "".join(texts(row, score.spans))


def test_a_live_answer_has_the_risks_that_scoring_it_gives(detector):
    asked = {name: NEW[name] for name in ("question", "context")}
    reply = detector.ask(asked, max_new_tokens=24)
    answered = asked | {"response": reply.response, "token_ids": list(reply.token_ids)}
    (score,) = detector.score([answered])
    assert reply.risk == pytest.approx(score.risk, abs=1e-4)
    live, given = ([each.risk for each in result.sentences] for result in (reply, score))
    # A random model ends in half a character, which a live answer's last token has not seen.
    assert live == pytest.approx(given, abs=0.02)


def test_an_answer_in_another_language_gets_a_warning_and_a_paraphrase_none(detector):
    french = "Le pont a été construit par une femme, et la ville est très ancienne."
    answers = french, "A woman put up the crossing, and the town goes back centuries."
    scores = detector.score([NEW | {"response": answer} for answer in answers])
    assert ["language" in [w.code for w in score.warnings] for score in scores] == [True, False]


def test_a_checkpoint_holds_no_path_of_its_verifier_and_finds_it_through_its_folder(
    folder, verifier, tmp_path, monkeypatch
):
    assert verifier not in repr(torch.load(folder / "probe.ckpt", weights_only=True))
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))
    assert halluscope.load(folder).score([NEW])[0].flagged


def test_a_run_on_documents_alone_is_told_what_to_do(folder, tmp_path, capsys):
    data = shutil.copy(folder.with_name("rows.jsonl"), tmp_path)
    command = ["run", "grounded", f"--data={data}", "--examples.format=documents"]
    assert "`calibrate`" in refusal(capsys, [*command, f"--out={tmp_path / 'new'}"])
