"""A policy's actions, on a tiny model whose answers are flagged unless a test says otherwise."""

import json
import threading
from dataclasses import replace
from functools import partial

import pytest
import torch

import halluscope
from halluscope import Forecast, Reply, Sentence, Step, Token
from halluscope.cli.main import main
from halluscope.data.record import Example
from halluscope.engine.steering import SteeringVector
from halluscope.guard.benefit import Benefit
from halluscope.guard.policy import WITHHELD, Policy, Rule
from halluscope.inference.actions import Actions, Helpers
from halluscope.inference.detector import engine_of, monitor_of
from halluscope.inference.retrieval import Documents
from halluscope.inference.stronger import KEY_VARIABLE
from halluscope.inference.tasks import run_tasks
from halluscope.inference.writer import Draft, Writer
from tests.inference.trained import MEAN, PROMPT, QUESTIONS, candidates, trained
from tests.judge_server import serving
from tests.released.surface import STORED
from tests.runs import refusal
from tests.tiny import WIDTH

QUESTION = QUESTIONS[0]
STRONG = "It is Paris. That is in France."


def load(feature=MEAN, threshold=0.0, **options):
    return halluscope.load(candidates(), feature=feature, threshold=threshold, **options)


def broken(_):
    raise RuntimeError("password hunter2")


def shown(events):
    return "".join(event.text for event in events if isinstance(event, Token))


def path(reply):
    return [(step.action, step.failure is None) for step in reply.steps]


@pytest.fixture(scope="module")
def plain():
    return load().ask(QUESTION)


def test_a_detector_without_actions_says_nothing_of_them(plain):
    assert (plain.steps, plain.cost, plain.risk_before) == (None, None, None)


@pytest.mark.parametrize("feature", [MEAN, PROMPT])
def test_an_answer_that_is_not_flagged_is_the_plain_one_and_calls_nobody(feature):
    options = {"escalate_to": broken, "retrieve_from": broken, "actions": "retry,retrieve,escalate"}
    *events, reply = load(feature, 1.0, **options).stream(QUESTION)
    *usual, usual_reply = load(feature, 1.0).stream(QUESTION)
    assert events == usual
    assert replace(reply, steps=None, cost=None, risk_before=None) == usual_reply
    assert (reply.steps, reply.risk_before, reply.cost.escalations) == ((), reply.risk, 0)


def test_escalating_streams_only_the_stronger_answer_with_its_risk_and_cost(plain):
    chats = []
    detector = load(escalate_to=lambda messages: chats.append(messages) or STRONG)
    step, *events, reply = detector.stream(QUESTION)
    assert chats == [[{"role": "user", "content": f"Q: {QUESTION}"}]]
    assert (reply.action, reply.response, shown(events)) == ("escalate", STRONG, STRONG)
    assert [own.text for own in reply.sentences] == ["It is Paris.", "That is in France."]
    (score,) = detector.score([{"question": QUESTION, "response": STRONG}])
    assert (step.risk_before, step.risk_after) == pytest.approx((plain.risk, score.risk))
    assert (reply.risk_before, reply.risk, reply.steps) == (plain.risk, step.risk_after, (step,))
    assert reply.cost.escalations == 1
    assert reply.cost.tokens > step.cost.tokens == step.cost.stronger_tokens > 0


def test_a_prompt_only_probe_escalates_without_writing_an_answer():
    detector = load(PROMPT, escalate_to=lambda _: STRONG)
    forecast, step, *_, reply = detector.stream(QUESTION)
    assert (type(forecast), type(step), reply.response) == (Forecast, Step, STRONG)
    usual = load(PROMPT, 1.0, escalate_to=broken).ask(QUESTION)
    assert reply.cost.tokens - step.cost.tokens <= usual.cost.tokens - len(usual.token_ids) + 1


def test_a_local_model_answers_as_it_would_alone(plain):
    reply = load(escalate_to=trained() / "model").ask(QUESTION)
    assert (reply.action, reply.response) == ("escalate", plain.response.strip())


def test_retrieving_answers_again_with_the_passages():
    passages = ["Paris is the capital.", "Lima is in Peru.", "A city.", "One too many."]
    detector = load(retrieve_from=lambda question: passages)
    reply, given = (
        detector.ask(QUESTION),
        load().ask({"question": QUESTION, "context": passages[:3]}),
    )
    assert (reply.action, reply.token_ids) == ("retrieve", given.token_ids)
    assert (reply.steps[0].passages, reply.cost.retrievals) == (tuple(passages[:3]), 1)


def test_a_chain_goes_on_while_the_answer_is_flagged_and_hands_on_its_passages():
    options = {"retrieve_from": lambda _: "A passage.", "escalate_to": lambda chat: str(chat)}
    reply = load(actions=["retry", "retrieve", "escalate", "refuse"], **options).ask(QUESTION)
    assert path(reply) == [("retry", True), ("retrieve", True), ("escalate", True)]
    assert "A passage." in reply.response
    risks = [reply.risk_before, *(step.risk_after for step in reply.steps)]
    assert [step.risk_before for step in reply.steps] == risks[:-1]


@pytest.mark.parametrize(
    ("retriever", "cause"),
    [
        (broken, "raised RuntimeError"),
        (lambda _: [], "found no passage"),
        (lambda _: [3], "list of texts"),
        (lambda _: ["word " * 5000], "too long"),
    ],
)
def test_a_retriever_that_fails_leaves_the_next_action_a_warning(retriever, cause):
    reply = load(retrieve_from=retriever, escalate_to=lambda _: STRONG).ask(QUESTION)
    assert (path(reply), reply.response) == ([("retrieve", False), ("escalate", True)], STRONG)
    (warning,) = (own.message for own in reply.warnings if own.code == "action_failed")
    assert cause in warning
    assert "hunter2" not in repr(reply)


@pytest.mark.parametrize("feature", [MEAN, PROMPT])
def test_a_function_that_hangs_times_out_and_the_flagged_answer_is_withheld(feature):
    release = threading.Event()
    detector = load(feature, escalate_to=lambda _: release.wait(), action_timeout=0.05)
    *events, reply = detector.stream(QUESTION)
    release.set()
    assert (reply.action, shown(events)) == ("refuse", "")
    assert "did not answer within" in reply.steps[0].failure


def test_questions_do_not_queue_behind_calls_that_hang():
    release, calls = threading.Event(), []
    detector = load(escalate_to=lambda _: calls.append(1) or release.wait(), action_timeout=0.2)
    replies = [own for own in detector.stream([QUESTION] * 64) if isinstance(own, Reply)]
    release.set()
    assert [path(reply) for reply in replies] == [[("escalate", False)]] * 64
    assert len(calls) < 64


def test_an_action_that_tuning_left_out_is_taken_only_if_it_is_named(tmp_path, caplog):
    probe = halluscope.Probe.load(candidates()).select(MEAN)
    gate = Benefit(torch.zeros(WIDTH, 3), torch.tensor([9.0, 0, -9]))
    probe.policy = Policy(tried=(Rule("escalate", gate, 0.4),))
    probe.save(guard := tmp_path / "guard.ckpt")
    opened = partial(halluscope.load, guard, escalate_to=lambda _: STRONG)
    assert opened().ask(QUESTION).action == "pass"
    assert "left escalate out" in caplog.text
    assert opened(actions="escalate").ask(QUESTION).action == "escalate"


def test_named_actions_and_a_lower_threshold_keep_a_guard_closed():
    probe = halluscope.Probe.load(candidates()).select(PROMPT)
    probe.policy = Policy.of(refuse_above=0.0)
    assert halluscope.load(probe, actions="retry", samples=1).ask(QUESTION).response == WITHHELD
    probe.policy = Policy.of(SteeringVector({2: torch.ones(WIDTH)}, 4), 4.0, "constant", 0.0)
    assert halluscope.load(probe, actions="refuse").ask(QUESTION).response == WITHHELD
    probe.policy = Policy.of(refuse_above=0.999)
    assert halluscope.load(probe, threshold=0).ask(QUESTION).response == WITHHELD


def test_the_seed_of_a_run_decides_the_samples_of_a_retry():
    detector, row = load(), Example(id="0", question=QUESTION)
    monitor, engine = monitor_of(detector), engine_of(detector)
    settings = detector.probe.origin.provenance.generation

    def samples(seed):
        writer = Writer(monitor, engine, settings, seed=seed)
        yield [
            own.row.token_ids
            for own in (yield from Actions(writer, Helpers()).take(Rule("retry"), first)).candidates
        ]

    first = Draft(replace(row, response="It is."), 0.5)
    same, again, other = (next(run_tasks([samples(seed)])) for seed in (1, 1, 2))
    assert same == again != other


def test_refusing_comes_last_in_a_chain():
    options = {"escalate_to": broken, "actions": "escalate,refuse", "refuse_unreliable": True}
    *events, reply = load(**options).stream(QUESTION)
    assert (reply.action, reply.response, shown(events)) == ("refuse", WITHHELD, "")


def test_a_failed_escalation_is_refused_and_steered_only_if_the_operator_says_so():
    probe = halluscope.Probe.load(candidates()).select(PROMPT)
    probe.policy = Policy.of(SteeringVector({2: torch.ones(WIDTH)}, 4), 4.0, "constant", 0.0)
    usual = halluscope.load(probe).ask(QUESTION)
    detector = halluscope.load(probe, threshold=0, escalate_to=broken)
    assert detector.ask(QUESTION).response == WITHHELD
    reply = detector.ask(QUESTION, on_risk="flag")
    assert (reply.action, reply.token_ids) == ("steer", usual.token_ids)


def test_an_endpoint_gets_its_own_key_and_its_failures_show_no_key(monkeypatch):
    monkeypatch.setenv(KEY_VARIABLE, "secret")
    answers = iter([400, STRONG, 401, b"[]", ""])
    with serving(lambda _: next(answers)) as (url, requests):
        detector = load(escalate_to="large", escalate_url=url)
        first, *others = (detector.ask(QUESTION, max_new_tokens=5) for _ in range(4))
    assert (first.action, first.response) == ("escalate", STRONG)
    assert (requests[0]["model"], requests[0]["key"]) == ("large", "Bearer secret")
    assert (requests[0]["max_tokens"], requests[1]["max_completion_tokens"]) == (5, 5)
    failures = [reply.steps[0].failure for reply in (*others, detector.ask(QUESTION))]
    causes = ["HTTP 401", "unreadable", "no text", "no connection"]
    assert all(map(str.__contains__, failures, causes))
    assert "secret" not in repr(others)


def test_retry_keeps_one_of_its_samples_whatever_the_batch(monkeypatch):
    detector = load(actions="retry", samples=3)
    added, engine = [], engine_of(detector)
    add = engine.add
    monkeypatch.setattr(engine, "add", lambda own, to: added.append(own) or add(own, to))
    alone = detector.ask(QUESTION)
    first, *samples = added
    assert [own.row.shared for own in samples] == [len(first.row.prompt)] * 3
    assert alone.steps[0].cost.tokens <= len(first.row.prompt) + 3 * 16
    batch = {e.row: e for e in detector.stream(QUESTIONS) if isinstance(e, Reply)}
    assert (batch[0].action, batch[0].token_ids) == ("retry", alone.token_ids)
    (score,) = detector.score([Example(id="", question=QUESTION, token_ids=alone.token_ids)])
    assert alone.risk == pytest.approx(score.risk, abs=1e-4)


def test_a_stream_that_is_closed_leaves_nothing_running():
    detector = load(actions="retry,escalate", escalate_to=lambda _: STRONG)
    stream = detector.stream(QUESTIONS)
    next(stream)
    stream.close()
    assert engine_of(detector).backend.step() == []


def test_a_tuned_gate_decides_instead_of_the_flag_and_asks_for_its_helper(tmp_path, caplog):
    probe = halluscope.Probe.load(candidates()).select(MEAN)
    gate = Benefit(torch.zeros(WIDTH, 3), torch.tensor([9.0, 0, -9]))  # a benefit of a half
    for above, expected in ((0.6, "pass"), (0.4, "escalate")):
        rules = (Rule("escalate", gate, above),)
        probe.policy = Policy(rules=rules, tried=rules)
        probe.save(guard := tmp_path / "guard.ckpt")
        detector = halluscope.load(guard, threshold=above < 0.5, escalate_to=lambda _: STRONG)
        assert detector.ask(QUESTION).action == expected
    reply = halluscope.load(guard).ask(QUESTION)
    assert reply.action == ("refuse" if reply.flagged else "pass")
    assert "escalate_to" in reply.steps[0].failure
    assert "escalate_to" in caplog.text


@pytest.mark.parametrize("action", ["retry", "rewrite"])
def test_a_token_level_probe_takes_actions_and_marks_the_final_answer(action):
    stored, row = STORED.parent / "v2", {"question": QUESTION, "context": "Paris is a city."}
    load = partial(halluscope.load, stored / "heads" / "token", model=stored / "model")
    threshold = float(action == "rewrite")
    reply = load(threshold=threshold, actions=action).ask(row, max_new_tokens=8)
    assert reply.action == ("pass" if threshold else action)
    (score,) = load().score([row | {"token_ids": reply.token_ids}])
    assert reply.risk == pytest.approx(score.risk, abs=1e-4)
    assert [own.end for own in reply.spans] == [own.end for own in score.spans]


class TestRewriting:
    """The tiny model writes no sentences, so its tokens are chosen here: see `script`."""

    USUAL = "It is a city. Lima is in Peru. It is Paris."

    @pytest.fixture
    def script(self, monkeypatch):
        """It writes USUAL, in which only "Lima" is risky."""
        from halluscope.engine.state import RequestState
        from halluscope.inference.scoring import Scoring

        advance, update = RequestState.advance, Scoring.update

        def scripted(state, _, confidence):
            model = state._model
            text = model.tokenizer.decode([*state.prompt, *state.tokens]).rpartition("assistant")[2]
            written = "".join(text.rpartition("</think>")[2].split())
            tokens = model.tokenizer.encode(self.USUAL, add_special_tokens=False)
            done = ("".join(model.decode(tokens[:n]).split()) for n in range(len(tokens)))
            following = (token for token, own in zip(tokens, done, strict=True) if own == written)
            return advance(state, next(following, min(model.end_tokens)), confidence)

        def scored(scoring, output):
            score, text = update(scoring, output), scoring._given.response
            risks = [0.9 if "Lima" in text[own.start : own.end] else 0.1 for own in score.sentences]
            sentences = map(lambda own, risk: replace(own, risk=risk), score.sentences, risks)
            return replace(score, sentences=tuple(sentences))

        monkeypatch.setattr(RequestState, "advance", scripted)
        monkeypatch.setattr(Scoring, "update", scored)

    def stream(self, threshold=0.5, **options):
        detector = load(threshold=threshold, **{"actions": "rewrite"} | options)
        return list(detector.stream(QUESTION, max_new_tokens=60))

    def test_the_risky_sentence_is_dropped_and_never_shown(self, script):
        *events, reply = self.stream()
        kept = "It is a city. It is Paris."
        assert (reply.action, reply.response, shown(events)) == ("rewrite", kept, kept)
        assert [own.risk for own in events if isinstance(own, Sentence)] == [0.1] * 2

    def test_sentences_that_pass_are_the_plain_answer(self, script):
        reply = self.stream(0.95)[-1]
        assert (reply.action, reply.response, reply.steps) == ("pass", self.USUAL, ())

    def test_the_answer_ends_at_one_risky_sentence_too_many(self, script, monkeypatch):
        monkeypatch.setattr(
            self, "USUAL", "It is a city. Lima is in Peru. Lima is a city. It is Paris."
        )
        assert self.stream(max_rewrites=2)[-1].response == "It is a city. It is Paris."
        assert self.stream(max_rewrites=1)[-1].response == "It is a city."

    def test_nothing_is_shown_if_no_sentence_passes(self, script):
        *events, reply = self.stream(0.05)
        assert (reply.action, reply.response, shown(events)) == ("refuse", WITHHELD, "")

    def test_in_a_chain_it_starts_from_the_draft_and_a_later_action_may_follow(self, script):
        *events, reply = self.stream(0.05, actions="rewrite,escalate", escalate_to=lambda _: STRONG)
        assert (path(reply), shown(events)) == ([("rewrite", True), ("escalate", True)], STRONG)


def test_documents_are_searched_by_passage_in_any_script(tmp_path):
    filler = " ".join(f"Sentence {n} says little." for n in range(80))
    (tmp_path / "a.md").write_text(f"# Rivers\n\nThe Nile floods.\n\n{filler} Herons nest here.")
    (tmp_path / "b.txt").write_bytes("\ufeffभारत की राजधानी दिल्ली है।\r\n\r\nOther text.".encode())
    search = Documents(tmp_path)
    assert search("Which rivers flooded?") == ["# Rivers\nThe Nile floods."]
    (passage,) = search("Where does the heron nest?")
    assert passage.endswith("Herons nest here.")
    assert len(passage) < 700
    assert search("राजधानी क्या है?") == ["भारत की राजधानी दिल्ली है।"]
    assert search("What is it?") == search("zebra") == []


def test_ask_takes_functions_from_a_file_and_prints_what_was_done(tmp_path, capsys):
    (file := tmp_path / "mine.py").write_text(f"def strong(messages):\n    return {STRONG!r}\n")
    command = ["ask", str(candidates()), QUESTION, "--threshold=0", f"--escalate_to={file}:strong"]
    assert main([*command, "--json"]) == 0
    reply = json.loads(capsys.readouterr().out)
    assert (reply["response"], reply["action"]) == (STRONG, "escalate")
    assert reply["steps"][0]["risk_before"] == reply["risk_before"]
    assert reply["cost"]["escalations"] == 1
    assert main(command) == 0
    assert STRONG in capsys.readouterr().out


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--actions=retyr"], "no action 'retyr'"),
        (["--actions=refuse,retry"], "refuse last"),
        (["--actions=escalate"], "--escalate_to"),
        (["--actions=steer"], "no vector"),
        (["--actions=rewrite", f"--feature={PROMPT}"], "reads the answer"),
        (["--actions=retry", "--samples=0"], "from 1 to"),
        (["--escalate_to=http://localhost/v1"], "--escalate_url"),
        (["--escalate_url=http://localhost/v1"], "--escalate_to NAME"),
        (["--escalate_to=large", "--escalate_url=http://me:key@localhost/v1"], KEY_VARIABLE),
        (["--escalate_to=./nowhere"], "no model folder"),
        (["--retrieve_from=nowhere"], "no nowhere to retrieve from"),
        (["--retrieve_from=json:nothing"], "cannot be imported"),
    ],
)
def test_a_mistake_in_the_actions_is_named(flags, cause, capsys):
    assert cause in refusal(capsys, ["ask", candidates(), QUESTION, *flags])
