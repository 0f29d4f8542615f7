"""When a risk is called unreliable, and what a guard does then."""

from dataclasses import replace

import pytest

import halluscope
from halluscope.data.general import SAMPLED
from halluscope.data.record import Example, Message
from halluscope.engine.sampling import GenerationSettings
from halluscope.guard.policy import Policy
from halluscope.inference.scope import Scope
from halluscope.probes.origin import Coverage, Origin
from tests.inference.trained import MEAN, PROMPT, candidates, trained
from tests.released.surface import MODEL, STORED, json_lines
from tests.runs import write_lines
from tests.tiny import tiny_model, tiny_tokenizer

TOKENIZER = tiny_tokenizer()
FAR, NEAR = 1e9, 0.0


def turn(role, content="Who?"):
    return {"role": role, "content": content}


SYSTEM = {"messages": [turn("system", "Be brief"), turn("user")]}
TURNS = {"messages": [turn("user"), turn("assistant"), turn("user")]}


def loaded(feature=MEAN, policy=None, options=None, **origin):
    probe = halluscope.Probe.load(candidates()).select(feature)
    probe.policy, probe.origin = policy, replace(probe.origin, **{"usual_distance": FAR} | origin)
    return halluscope.load(probe, model=tiny_model("qwen3"), tokenizer=TOKENIZER, **options or {})


def codes(result):
    assert all("unreliable" in warning.message for warning in result.warnings)
    return [warning.code for warning in result.warnings]


def test_score_and_ask_give_the_same_warnings():
    detector = loaded(usual_distance=NEAR)
    row = {"messages": [turn("system"), *TURNS["messages"]]}
    reply = detector.ask(row, max_new_tokens=40)
    (score,) = detector.score([row | {"token_ids": reply.token_ids}])
    assert codes(reply) == ["system_prompt", "turns", "length", "states"]
    assert score.warnings == reply.warnings
    assert codes(loaded().ask("Who?")) == []


def test_only_a_probe_that_knows_no_supplied_answer_warns_of_one():
    tokens = TOKENIZER.encode("Lima", add_special_tokens=False)
    rows = [{"question": "Who?", "response": "Lima", "token_ids": ids} for ids in (None, tokens)]
    assert list(map(codes, loaded(supplied_answers=False).score(rows))) == [["supplied_answer"], []]
    assert list(map(codes, loaded().score(rows))) == [[], []]
    assert list(map(codes, loaded(PROMPT, supplied_answers=False).score(rows))) == [[], []]
    assert "supplied_answer" in codes(halluscope.load(STORED / "text", model=MODEL).score(rows)[0])


def test_answers_that_come_with_their_tokens_are_not_recorded_as_supplied(tmp_path):
    lines = json_lines(trained() / "run" / "answers.jsonl")
    halluscope.run(
        "qa",
        data=write_judged(tmp_path, lines),
        model=trained() / "model",
        out=tmp_path / "run",
        overrides={"trainer.max_epochs": 1, "features.candidates": [MEAN], "features.prefixes": []},
    )
    origin = halluscope.Probe.load(tmp_path / "run").origin
    assert not origin.supplied_answers
    assert origin.coverage == Coverage(answer_tokens=max(len(line["token_ids"]) for line in lines))


def write_judged(folder, lines):
    rows = [
        {"question": line["question"], "token_ids": line["token_ids"], "hallucinated": n % 2}
        for n, line in enumerate(lines)
    ]
    return write_lines(folder / "rows.jsonl", rows)


def example(*roles, system="Be brief", **answer):
    messages = tuple(Message(role, system if role == "system" else "Who?") for role in roles)
    return Example(id="", question="Who?", messages=messages, **answer)


def test_what_the_training_rows_covered_gets_no_warning():
    rows = [example("system", "user"), example("user", "assistant", "user", token_ids=(5,) * 40)]
    stored = Origin(coverage=Coverage.of(rows)).to_dict()
    detector = loaded(coverage=Origin.from_dict(stored).coverage)
    row = {"messages": [turn("system", "Another"), *TURNS["messages"]]}
    assert codes(detector.ask(row, max_new_tokens=40)) == []
    assert codes(detector.ask(row, max_new_tokens=41)) == ["length"]


def test_sampling_gets_no_warning_up_to_the_temperature_that_some_training_rows_had():
    covered = Coverage.of([example("user"), example("user", tags={SAMPLED: "true"})])
    scope = Scope(Origin(coverage=covered), GenerationSettings(), encoder=None)
    asked = [GenerationSettings(temperature=t, top_p=0.9) for t in (0, 0.7, 1.0)]
    assert [len(list(scope.of_sampling(settings))) for settings in asked] == [0, 0, 1]


def test_the_one_system_prompt_of_the_training_rows_is_the_usual_one():
    stray = example("system", "user", "assistant", "user", system="Another")
    detector = loaded(PROMPT, coverage=Coverage.of([example("system", "user")] * 99 + [stray]))
    found = map(codes, detector.score([SYSTEM, "Who?", stray]))
    assert list(found) == [[], ["system_prompt"], ["system_prompt", "turns"]]


def test_several_sentences_are_too_long_only_for_a_probe_that_saw_none():
    made = halluscope.Probe.load(candidates()).origin.provenance
    made = replace(made, generation=GenerationSettings(99, until="sentence"))
    rows = [example("user", response=text) for text in ("It is.", "It is. So it is.", "A\nb")]
    narrow, wide = (loaded(provenance=made, coverage=Coverage.of(r)) for r in (rows[:1], rows))
    assert list(map(codes, narrow.score(rows))) == [[], ["length"], ["length"]]
    assert list(map(codes, wide.score(rows))) == [[], [], []]


@pytest.mark.parametrize(("row", "usual"), [("Who?", NEAR), (SYSTEM, FAR), (TURNS, FAR)])
def test_a_guard_lets_an_unreliable_risk_through_only_when_told_to(row, usual):
    def guard(promise=None, **options):
        options, policy = (
            {"threshold": 0, "refuse_unreliable": False} | options,
            Policy.of(refuse_above=0.0),
        )
        return loaded(PROMPT, policy, options, usual_distance=usual, promise=promise)

    reply = guard().ask(row)
    assert (reply.action, reply.flagged, len(reply.warnings)) == ("pass", True, 1)
    assert reply.response == loaded(PROMPT).ask(row).response
    closed = loaded(PROMPT, Policy.of(refuse_above=0.0), usual_distance=usual).ask(row)
    assert (closed.action, len(closed.warnings)) == ("refuse", 1)
    assert guard().ask(row, on_risk="withhold").action == "refuse"
    assert guard(promise={"threshold": 0.0}).ask(row).action == "refuse"


def test_another_way_of_decoding_lifts_no_refusal():
    reply = loaded(PROMPT, Policy.of(refuse_above=0.0)).ask("Who?", max_new_tokens=99)
    assert (reply.action, reply.warnings) == ("refuse", ())
