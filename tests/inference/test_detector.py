import gc
import logging
import shutil
from dataclasses import replace
from functools import cache
from itertools import accumulate, chain, zip_longest

import pandas as pd
import pytest
import torch

import halluscope
from halluscope import Forecast, HalluscopeError, ModelMismatchError, Reply, Sentence, Token
from halluscope.data.record import Example
from halluscope.engine import forward
from halluscope.guard.policy import WITHHELD
from tests.inference.trained import (
    FEATURES,
    JOINED,
    MEAN,
    PROMPT,
    QUESTIONS,
    SURPRISE,
    candidates,
    trained,
)
from tests.tiny import save_tiny, tiny_model, tiny_tokenizer

QUESTION = QUESTIONS[0]
TOKENIZER = tiny_tokenizer()


def attach(feature=MEAN, model=None, **options):
    model = model or tiny_model("qwen3")
    return halluscope.load(
        candidates(), model=model, tokenizer=TOKENIZER, feature=feature, **options
    )


shared = cache(attach)


def prompt_of(question):
    turns = [{"role": "user", "content": f"Q: {question}"}]
    return TOKENIZER.apply_chat_template(turns, add_generation_prompt=True, return_tensors="pt")


def saying(text):
    """The tiny model, made to give this answer, once."""
    model, script = tiny_model("qwen3"), TOKENIZER.encode(text, add_special_tokens=False)
    upcoming = iter([*script, TOKENIZER.eos_token_id])

    def dictate(_module, _inputs, logits):
        logits[:, -1, next(upcoming)] = 1e4

    model.lm_head.register_forward_hook(dictate)
    return model, script


def outline(events):
    return [(type(event), getattr(event, "text", None)) for event in events]


def risks(events):
    return [event.risk for event in events]


def hooks_of(model):
    return [[*part._forward_hooks, *part._forward_pre_hooks] for part in model.modules()]


def test_risks_by_surprise_are_the_same_live_and_for_the_answer_as_given(monkeypatch):
    # `saying` changes the logits, which this probe reads.
    text = "Dr. Rao is in Lima. It is a city. Yes"
    script = iter([*TOKENIZER.encode(text, add_special_tokens=False), TOKENIZER.eos_token_id])
    monkeypatch.setattr(forward, "choose", lambda *_: torch.tensor([next(script)]))
    reply = shared(SURPRISE).ask(QUESTION, max_new_tokens=60)
    (score,) = shared(SURPRISE).score([{"question": QUESTION, "response": text}])
    assert len(set(risks(reply.sentences))) == 3
    live, given = (risks([found, *found.sentences]) for found in (reply, score))
    assert live == pytest.approx(given, abs=1e-4)


@pytest.mark.parametrize("feature", FEATURES)
def test_every_streamed_risk_is_the_score_of_the_tokens_so_far(feature):
    model, script = saying("Lima is in Peru. क्षेत्र 😀")
    reply = attach(feature, model).ask(QUESTION, max_new_tokens=60)
    prefixes = {TOKENIZER.decode(script[:end]): script[:end] for end in range(1, len(script) + 1)}
    shown = accumulate(token.text for token in reply.tokens)
    rows = [{"question": QUESTION, "token_ids": prefixes[text]} for text in shown]
    assert risks(reply.tokens) == pytest.approx(risks(shared(feature).score(rows)), abs=1e-4)
    assert (reply.risk, list(reply.token_ids)) == (reply.tokens[-1].risk, script)
    assert len(reply.tokens) < len(script)
    assert feature == PROMPT or max(risks(reply.tokens)) - min(risks(reply.tokens)) > 0.002


@pytest.mark.parametrize("question", QUESTIONS)
def test_the_answer_is_that_of_plain_generate_and_can_be_scored_again(question):
    prompt = prompt_of(question)
    output = tiny_model("qwen3").generate(**prompt, max_new_tokens=16, do_sample=False)
    text = TOKENIZER.decode(output[0, prompt.input_ids.shape[1] :], skip_special_tokens=True)
    reply = shared().ask(question)
    assert reply.response == "".join(token.text for token in reply.tokens) == text
    row = {"question": question, "response": reply.response, "token_ids": reply.token_ids}
    assert shared().score([row])[0].risk == pytest.approx(reply.risk, abs=1e-4)


def test_each_token_passes_through_the_model_once_and_the_users_hooks_stay():
    model, widths = tiny_model("qwen3"), []
    model.model.layers[1].register_forward_hook(lambda _, __, out: widths.append(out.shape[1]))
    before = hooks_of(model)
    reply = attach(JOINED, model).ask(QUESTION)
    assert widths == [prompt_of(QUESTION).input_ids.shape[1]] + [1] * len(reply.token_ids)
    gc.collect()
    assert hooks_of(model) == before


@pytest.mark.parametrize("on_risk", ["flag", "stop", "withhold"])
@pytest.mark.parametrize("feature", [JOINED, PROMPT])
def test_a_batch_gives_each_row_the_events_that_it_gets_alone(feature, on_risk):
    middle = sum(sorted(shared(feature).ask(each).risk for each in QUESTIONS)[1:3]) / 2
    detector = attach(feature, threshold=middle)
    events = list(detector.stream(QUESTIONS, on_risk=on_risk))
    for row, question in enumerate(QUESTIONS):
        own = [event for event in events if event.row == row]
        alone = list(detector.stream(question, on_risk=on_risk))
        assert outline(own) == outline(alone)
        assert risks(own) == pytest.approx(risks(alone), abs=1e-4)
        assert (own[-1].action, own[-1].token_ids) == (alone[-1].action, alone[-1].token_ids)


def test_rows_of_a_batch_advance_together():
    model, _ = saying("Lima is in Peru")
    events = list(attach(model=model).stream(QUESTIONS[:2]))
    rows = [event.row for event in events if isinstance(event, Token)]
    assert rows == [0, 1] * len(events[-1].tokens)
    assert [event.row for event in events if isinstance(event, Reply)] == [0, 1]


def test_interleaved_and_abandoned_streams_disturb_nothing():
    model = tiny_model("qwen3")
    detector = attach(JOINED, model)
    alone = [list(detector.stream(question)) for question in QUESTIONS[:2]]
    abandoned = detector.stream(QUESTIONS[2])
    next(abandoned)
    abandoned.close()
    assert torch.is_grad_enabled()
    together = zip(*zip_longest(*map(detector.stream, QUESTIONS[:2])), strict=True)
    for events, expected in zip(together, alone, strict=True):
        assert outline(filter(None, events)) == outline(expected)
        assert risks(filter(None, events)) == pytest.approx(risks(expected), abs=1e-4)


def test_a_sentences_risk_is_the_probes_on_the_mean_of_its_own_states():
    parts = ["Dr. Rao is in Lima.", " It is a city.", " Yes"]
    model, script = saying("".join(parts))
    reply = attach(MEAN, model).ask(QUESTION, max_new_tokens=60)
    tokens = torch.cat([prompt_of(QUESTION).input_ids, torch.tensor([script])], dim=1)
    with torch.no_grad():
        states = tiny_model("qwen3")(tokens, output_hidden_states=True).hidden_states[2]
    lengths = [len(TOKENIZER.encode(part, add_special_tokens=False)) for part in parts]
    means = torch.stack([own.mean(0) for own in states[0, -len(script) :].split(lengths)])
    assert [sentence.text for sentence in reply.sentences] == [part.strip() for part in parts]
    assert risks(reply.sentences) == pytest.approx(shared().probe.risk(means), abs=1e-4)


@pytest.mark.parametrize("feature", [MEAN, JOINED, "sequence_mean@3", PROMPT])
def test_a_supplied_answer_s_sentences_get_the_risks_that_they_get_live(feature):
    text = "Dr. Rao is in Lima.\n\nIt is a city. यह शहर है। Yes"
    detector = attach(feature, saying(text)[0])
    reply = detector.ask(QUESTION, max_new_tokens=90)
    rows = [{"question": QUESTION, "response": response} for response in (text, "Lima. Peru.")]
    score, _ = detector.score(rows)
    assert [text[own.start : own.end] for own in score.sentences] == [
        sentence.text for sentence in reply.sentences
    ]
    assert risks(score.sentences) == pytest.approx(risks(reply.sentences), abs=1e-4)
    assert score.spans is None


def test_an_answer_of_very_many_sentences_has_a_risk_for_each():
    (score,) = shared().score([{"question": QUESTION, "response": "It is. " * 70}])
    assert len(set(risks(score.sentences))) == 70


def test_stop_ends_the_answer_at_the_first_piece_over_the_threshold():
    whole = max((shared().ask(each) for each in QUESTIONS), key=lambda r: r.risk - r.tokens[0].risk)
    threshold = whole.tokens[0].risk
    first = next(place for place, token in enumerate(whole.tokens) if token.risk > threshold)
    replies = [attach(threshold=threshold).ask(each, on_risk="stop") for each in QUESTIONS]
    (stopped,) = [reply for reply in replies if reply.tokens == whole.tokens[: first + 1]]
    assert (stopped.action, stopped.flagged) == ("stop", True)


def test_stop_does_not_tear_a_character():
    reply = attach(model=saying("😀 yes")[0], threshold=0).ask(QUESTION, on_risk="stop")
    assert (reply.response, reply.action) == ("😀", "stop")


def test_withhold_lets_nothing_of_a_flagged_answer_out():
    (reply,) = attach(threshold=0).stream(QUESTION, on_risk="withhold")
    assert (reply.response, reply.action, reply.flagged) == (WITHHELD, "refuse", True)
    assert reply.tokens == reply.sentences == reply.token_ids == ()


@pytest.mark.parametrize("on_risk", ["stop", "withhold"])
@pytest.mark.parametrize("feature", [MEAN, PROMPT])
def test_an_answer_under_the_threshold_passes_untouched(feature, on_risk):
    detector = attach(feature, threshold=1)
    assert list(detector.stream(QUESTION, on_risk=on_risk)) == list(detector.stream(QUESTION))


@pytest.mark.parametrize(
    ("on_risk", "response", "action"), [("stop", "", "stop"), ("withhold", WITHHELD, "refuse")]
)
def test_a_prompt_only_probe_acts_before_the_first_token(on_risk, response, action):
    model, passes = tiny_model("qwen3"), []
    model.register_forward_hook(lambda *_: passes.append(1))
    forecast, reply = attach(PROMPT, model, threshold=0).stream(QUESTION, on_risk=on_risk)
    assert forecast == Forecast(row=0, risk=reply.risk, flagged=True)
    assert (reply.response, reply.action, len(passes)) == (response, action, 1)


@pytest.mark.parametrize("feature", FEATURES)
def test_an_empty_answer_has_the_risk_that_score_gives_it(feature):
    reply = attach(feature, saying("")[0]).ask(QUESTION)
    (scored,) = shared(feature).score([{"question": QUESTION, "response": ""}])
    assert (reply.response, reply.tokens, reply.sentences, reply.action) == ("", (), (), "pass")
    assert reply.risk == pytest.approx(scored.risk, abs=1e-4)


def test_a_reply_repeats_the_events_before_it():
    *events, reply = attach(model=saying("It is. So it is.")[0]).stream(QUESTION)
    ordered = sorted(events, key=lambda event: isinstance(event, Sentence))
    assert ordered == list(chain(reply.tokens, reply.sentences))
    assert {type(event) for event in events} == {Token, Sentence}


def test_scores_keep_the_order_of_rows_in_any_form():
    detector = shared(PROMPT)
    alone = [detector.score([question])[0].risk for question in QUESTIONS]
    for rows in (iter(QUESTIONS), pd.DataFrame({"question": QUESTIONS, "response": "Ignored."})):
        scores = detector.score(rows)
        assert [score.id for score in scores] == ["0", "1", "2", "3"]
        assert risks(scores) == pytest.approx(alone, abs=1e-4)
    assert detector.score([]) == list(detector.stream([])) == []


def test_a_row_given_twice_is_scored_twice():
    first, second = shared().score([Example(id="a", question=QUESTION, response="Paris")] * 2)
    assert first.risk == pytest.approx(second.risk, abs=1e-4)


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: shared().score([QUESTION]), "no `response`"),
        (lambda: shared().score({"question": QUESTION}), "list of rows"),
        (lambda: shared().stream(None), "list of rows"),
        (lambda: shared().ask(QUESTIONS), "question as text"),
        (lambda: shared().stream([QUESTION, " "]), "Row 1: the question is empty"),
        (lambda: shared().stream("why " * 300), "too long"),
        (lambda: shared().stream(QUESTION, on_risk="halt"), "flag, stop or withhold"),
        (lambda: shared().stream(QUESTION, max_new_tokens=0), "at least 1"),
        (lambda: attach(threshold=50), "from 0 to 1"),
        (lambda: attach(dtype="bfloat16"), "used as it is"),
        (
            lambda: halluscope.load(candidates(), model=tiny_model("qwen3")),
            "Give it as `tokenizer`",
        ),
        (lambda: halluscope.load(candidates(), tokenizer=TOKENIZER), "loaded `model`"),
    ],
)
def test_a_mistake_is_refused_at_the_call(mistake, message):
    with pytest.raises(HalluscopeError, match=message):
        mistake()


def test_a_checkpoint_works_alone_in_another_folder(tmp_path, monkeypatch):
    run = trained() / "run"
    expected = halluscope.load(run / "probe.ckpt").ask(QUESTION)
    shutil.copy(run / "probe.ckpt", tmp_path / "mine.ckpt")
    monkeypatch.chdir(tmp_path)
    moved = run.rename(run.with_name("gone"))
    try:
        assert halluscope.load("mine.ckpt").ask(QUESTION) == expected
    finally:
        moved.rename(run)


def test_another_model_is_refused_by_name_unless_allowed(tmp_path):
    other = save_tiny(tmp_path / "other", "qwen3", seed=1)
    with pytest.raises(ModelMismatchError) as refusal:
        halluscope.load(candidates(), model=other)
    assert str(other) in str(refusal.value)
    assert "local:model" in str(refusal.value)
    allowed = halluscope.load(candidates(), model=other, allow_other_model=True)
    assert allowed.ask(QUESTION).response != shared().ask(QUESTION).response


def test_another_dtype_is_warned_about(caplog, monkeypatch):
    monkeypatch.setattr(logging.getLogger("halluscope"), "handlers", [caplog.handler])
    assert halluscope.load(candidates(), dtype="bfloat16").ask(QUESTION).tokens
    assert "trained on float32 states and now reads bfloat16" in caplog.text


def thinking(text):
    probe = halluscope.Probe.load(candidates()).select(MEAN)
    made = probe.origin.provenance
    made = replace(made, prompt=replace(made.prompt, thinking=True))
    probe.origin = replace(probe.origin, provenance=made)
    return halluscope.load(probe, model=saying(text)[0], tokenizer=TOKENIZER)


def test_thinking_is_kept_out_of_the_tokens_the_sentences_and_the_response():
    reply = thinking("<think>Is it Lima? No.</think>It is Paris.").ask(QUESTION, max_new_tokens=90)
    assert (reply.thinking, reply.response) == ("Is it Lima? No.", "It is Paris.")
    assert (
        "".join(token.text for token in reply.tokens) == reply.sentences[0].text == reply.response
    )
    assert risks(reply.sentences) == pytest.approx([reply.risk], abs=1e-4)


def test_text_that_only_looked_like_the_start_of_thinking_is_shown_after_all():
    reply = thinking("<th>Lima. It is.").ask(QUESTION, max_new_tokens=90)
    assert "".join(token.text for token in reply.tokens) == reply.response == "<th>Lima. It is."
