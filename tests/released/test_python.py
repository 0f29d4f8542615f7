"""The released names, arguments and fields of the Python interface."""

import json
import typing
from operator import attrgetter

import numpy as np
import pytest
from lightning import LightningModule
from transformers import AutoModelForCausalLM, AutoTokenizer

import halluscope
from tests.released.surface import MODEL, STORED, field_names, parameters, snapshot

RELEASED, LATER = snapshot("python"), snapshot("python_99f035e")
SIGNATURES = [pair for release in (RELEASED, LATER) for pair in release["signatures"].items()]
QUESTION = "1 is Lima in Peru?"


@pytest.fixture(scope="module")
def detector():
    return halluscope.load(STORED / "text", model=MODEL)


def test_every_name_is_still_exported():
    assert {*RELEASED["names"], *LATER["names"]} <= set(halluscope.__all__)
    assert all(getattr(halluscope, name) for name in halluscope.__all__)
    for name, fields in LATER["fields"].items():
        assert field_names(getattr(halluscope, name))[: len(fields)] == fields
    assert issubclass(halluscope.ModelMismatchError, halluscope.HalluscopeError)
    assert issubclass(halluscope.Probe, LightningModule)
    events = {halluscope.Forecast, halluscope.Token, halluscope.Sentence, halluscope.Reply}
    assert events <= set(typing.get_args(halluscope.Event))


@pytest.mark.parametrize(("name", "before"), SIGNATURES)
def test_arguments_keep_their_name_kind_place_and_default(name, before):
    now = parameters(attrgetter(name)(halluscope))
    for place, (argument, (kind, *default)) in enumerate(before.items()):
        kind_now, *default_now = now.pop(argument)
        assert kind_now in (kind, "POSITIONAL_OR_KEYWORD"), argument
        assert default_now == default or not default, argument
        if kind == "POSITIONAL_OR_KEYWORD":
            assert list(parameters(attrgetter(name)(halluscope))).index(argument) == place
    assert all(default or kind.startswith("VAR_") for kind, *default in now.values())


@pytest.mark.parametrize("name", RELEASED["fields"])
def test_a_result_is_built_from_its_released_fields_alone(name):
    kind, values = getattr(halluscope, name), RELEASED["fields"][name]
    built = kind(**values)
    assert set(values) <= set(field_names(kind))
    assert {field: getattr(built, field) for field in values} == values
    assert built == kind(**values)


def test_a_probe_keeps_its_properties_and_methods(tmp_path):
    probe = halluscope.Probe.load(STORED / "image" / "candidates.ckpt")
    assert set(probe.features) == {
        "vision_mean",
        "image_last@2",
        "prompt_signed@3+prompt_confidence",
    }
    assert probe.feature == probe.features[probe.chosen]
    assert (probe.threshold, probe.prompt_only, probe.hparams["head"]) == (0.5, True, "linear")
    single, rows = probe.select("image_last@2"), np.eye(3, 32)
    single.save(tmp_path / "single.ckpt")
    again = halluscope.Probe.load_from_checkpoint(tmp_path / "single.ckpt")
    assert again.features == ["image_last@2"]
    assert single.risk(rows).shape == (3,)
    np.testing.assert_array_equal(again.risk({"image_last@2": rows}), single.risk(rows))


def test_score_takes_rows_and_gives_a_score_for_each(detector):
    rows = [
        {"question": QUESTION, "response": "Lima"},
        {"id": "b", "question": "?", "response": "a"},
    ]
    scores = detector.score(rows)
    assert isinstance(detector, halluscope.Detector)
    assert isinstance(detector.probe, halluscope.Probe)
    assert [(type(score), score.id) for score in scores] == [(halluscope.Score, n) for n in "0b"]
    assert [score.flagged for score in scores] == [s.risk > detector.threshold for s in scores]
    with pytest.raises(halluscope.HalluscopeError):
        detector.score([QUESTION])


def test_a_stream_gives_each_row_its_tokens_and_sentences_and_then_its_reply(detector):
    events = list(detector.stream([QUESTION, {"question": "Who wrote it?"}], max_new_tokens=5))
    for row in (0, 1):
        *pieces, reply = (event for event in events if event.row == row)
        assert isinstance(reply, halluscope.Reply)
        assert tuple(p for p in pieces if isinstance(p, halluscope.Token)) == reply.tokens
        assert tuple(p for p in pieces if isinstance(p, halluscope.Sentence)) == reply.sentences
        assert "".join(token.text for token in reply.tokens) == reply.response
        assert 0 < len(reply.token_ids) <= 5


def test_a_prompt_only_probe_forecasts_before_the_first_token():
    detector = halluscope.load(STORED / "run" / "probe.ckpt", model=MODEL)
    first, *_, reply = detector.stream(QUESTION)
    assert isinstance(first, halluscope.Forecast)
    assert first.risk == pytest.approx(reply.risk, abs=1e-6)
    assert first.risk == pytest.approx(detector.score([QUESTION])[0].risk, abs=1e-4)


@pytest.mark.parametrize(
    ("on_risk", "action"), [("flag", "pass"), ("stop", "stop"), ("withhold", "refuse")]
)
def test_on_risk_decides_what_becomes_of_a_flagged_answer(on_risk, action):
    reply = halluscope.load(STORED / "text", model=MODEL, threshold=0).ask(
        QUESTION, on_risk=on_risk
    )
    assert (reply.flagged, reply.action) == (True, action)


def test_a_loaded_model_is_used_and_another_is_refused_unless_allowed(detector):
    model, tokenizer = (
        AutoModelForCausalLM.from_pretrained(MODEL),
        AutoTokenizer.from_pretrained(MODEL),
    )
    given = {"model": model, "tokenizer": tokenizer}
    reply = halluscope.load(STORED / "text", **given).ask(QUESTION)
    assert reply.risk == pytest.approx(detector.ask(QUESTION).risk, abs=1e-4)
    for weight in model.parameters():
        weight.data.neg_()
    with pytest.raises(halluscope.ModelMismatchError):
        halluscope.load(STORED / "text", **given)
    assert halluscope.load(STORED / "text", **given, allow_other_model=True).ask(QUESTION) != reply


def test_run_gives_the_metrics_that_it_stores(tmp_path):
    overrides = {"trainer.max_epochs": 1, "features.candidates": ["prompt_last@L/2"]}
    metrics = halluscope.run(
        "qa",
        data=STORED / "text_rows.jsonl",
        model=MODEL,
        limit=60,
        out=tmp_path,
        overrides=overrides | {"generation.max_new_tokens": 2, "split.val": 0.3},
    )
    assert metrics == json.loads((tmp_path / "metrics.json").read_bytes())
    assert metrics["feature"] == "prompt_last@2"
    assert len((tmp_path / "predictions.jsonl").read_bytes().splitlines()) == 60
