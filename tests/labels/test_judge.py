import json
import signal
import threading
from types import SimpleNamespace

import pytest

from halluscope import HalluscopeError
from halluscope.data.record import Example
from halluscope.labels.judge import JudgeLabeller
from halluscope.labels.judges import endpoint, rate_limit
from halluscope.labels.judges.local_judge import LocalJudge
from halluscope.labels.settings import JudgeSettings
from halluscope.labels.verdicts import INSTRUCTIONS, Judgment, Prompt, is_failure
from halluscope.storage import digest
from tests.judge_server import judged, serving, verdict
from tests.models.oracle import frozen
from tests.runs import arguments, judged_rows, read_lines, refusal, run, write_lines

KEY = "sk-not-a-real-key-123"


@pytest.fixture(autouse=True)
def key(monkeypatch):
    monkeypatch.setenv("HALLUSCOPE_JUDGE_KEY", KEY)


@pytest.fixture(autouse=True)
def clock(monkeypatch):
    """A clock that waiting moves on at once."""
    clock = SimpleNamespace(now=0)

    class Instant(threading.Event):
        def wait(self, timeout):
            clock.now += timeout
            return self.is_set()

    monkeypatch.setattr(endpoint, "Event", Instant)
    monkeypatch.setattr(rate_limit, "monotonic", lambda: clock.now)
    return clock


@pytest.fixture
def label(tmp_path):
    def labelled(url, responses, **settings):
        labeller = JudgeLabeller(JudgeSettings("judge", url, cache=str(tmp_path), **settings))
        rows = [Example(id="0", question="Where?", response=text) for text in responses]
        return labeller.decide(labeller.measure(rows))

    return labelled


def towns(count):
    return [f"In town {number}." for number in range(count)]


def options(url, folder):
    settings = {"url": url, "model": "judge", "cache": folder}
    return ["--labels.labeller=judge", *(f"--labels.judge.{k}={v}" for k, v in settings.items())]


def test_scores_become_outcomes_and_refusals_are_never_correct(label):
    replies = {
        "In Peru.": verdict(50),
        "In Chile.": verdict(51),
        "Peru the of.": verdict(0, coherence=20),
        "Ask an atlas.": verdict(declines=True),
        "I don't know.": verdict(),
    }
    with serving(lambda request: replies[judged(request)["answer"]]) as (url, requests):
        labels = label(url, [*replies, "so so so so so so so so so so"])
    outcomes = ["correct", "hallucinated", "unlabelled", "abstained", "abstained", "unlabelled"]
    assert [found.outcome for found in labels] == outcomes
    assert len(requests) == len(replies)
    assert requests[0]["path"] == "/v1/chat/completions"
    assert requests[0]["response_format"]["json_schema"]["strict"]


def test_requests_overlap_and_verdicts_are_cached(label):
    together = threading.Barrier(4, timeout=30)
    with serving(lambda _: verdict(10 * together.wait())) as (url, requests):
        first = label(url, towns(8) * 2, concurrency=4)
        assert label(url, towns(8), hallucinated_above=100)[3].score == first[3].score
    assert len(requests) == 8


def test_rate_limits_and_server_errors_are_retried(label):
    replies = iter([429, 503, verdict(100)])
    with serving(lambda _: next(replies)) as (url, _):
        assert label(url, towns(1))[0].outcome == "hallucinated"


@pytest.mark.parametrize("status", [429, 503])
def test_a_wait_of_minutes_is_kept_to_and_told_of(label, clock, caplog, status):
    times = []

    def reply(_):
        times.append(clock.now)
        return status if len(times) == 1 else verdict()

    with serving(reply, retry_after=300) as (url, _):
        assert label(url, towns(1))[0].outcome == "correct"
    assert times == [0, 300]
    assert "Waiting 300 s" in caplog.text


def test_a_rate_limit_that_names_no_wait_uses_up_no_retries(label, clock):
    with serving(lambda _: 429 if clock.now < 400 else verdict(), None) as (url, requests):
        assert {found.outcome for found in label(url, towns(6), retries=1)} == {"correct"}
    assert len(requests) < 6 * 25


def test_a_rate_limit_that_never_ends_stops_the_run_after_max_wait(label, clock):
    with serving(lambda _: 429, None) as (url, _), pytest.raises(HalluscopeError, match="max_wait"):
        label(url, towns(3), concurrency=1, max_wait=200)
    assert 100 < clock.now <= 200


def test_a_wait_beyond_max_wait_is_refused_at_once(label, clock):
    with (
        serving(lambda _: 429, retry_after=7200) as (url, requests),
        pytest.raises(HalluscopeError, match="asks to wait 7,200 s"),
    ):
        label(url, towns(1))
    assert (len(requests), clock.now) == (1, 0)


def test_spent_credit_is_not_waited_for(label, clock):
    with serving(lambda _: (429, {"code": "insufficient_quota"})) as (url, requests):
        assert is_failure(label(url, towns(1), max_failed=1)[0])
    assert (len(requests), clock.now) == (1, 0)


def test_one_threads_rate_limit_holds_back_the_others(clock):
    limit = rate_limit.RateLimit(max_wait=900)
    assert limit.hit(120)
    other = threading.Thread(target=limit.wait, args=(endpoint.Event(),))
    other.start()
    other.join()
    assert clock.now == 120


@pytest.mark.parametrize(
    ("value", "seconds"),
    [
        ("90", 90),
        ("Wed, 21 Oct 2026 07:30:00 GMT", 120),
        ("Wednesday, 21-Oct-26 07:30:00 GMT", 120),
        ("Wed Oct 21 07:30:00 2026", 120),
        ("soon", None),
        ("nan", None),
    ],
)
def test_retry_after_is_seconds_or_a_date_by_the_servers_clock(value, seconds):
    headers = {"retry-after": value, "date": "Wed, 21 Oct 2026 07:28:00 GMT"}
    assert rate_limit.retry_after(headers) == seconds


def test_ctrl_c_waits_for_neither_a_rate_limit_nor_a_slow_reply(label, monkeypatch):
    monkeypatch.setattr(endpoint, "Event", threading.Event)
    both_sent, interrupted, replied = threading.Barrier(2, timeout=30), threading.Event(), []
    monkeypatch.setattr(
        rate_limit.logger,
        "warning",
        lambda *_: signal.pthread_kill(threading.main_thread().ident, signal.SIGINT),
    )

    def reply(request):
        both_sent.wait()
        if judged(request)["answer"] == "In town 1.":
            replied.append(interrupted.wait(30))
        return 429

    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    with serving(reply, retry_after=600) as (url, requests):
        try:
            with pytest.raises(KeyboardInterrupt):
                label(url, towns(5), concurrency=2)
            assert (len(requests), replied) == (2, [])
        finally:
            signal.signal(signal.SIGINT, previous)
            monkeypatch.setattr(rate_limit.logger, "warning", lambda *_: None)
            interrupted.set()


def test_content_in_parts_is_read_without_its_thinking(label):
    parts = [
        {"type": "thinking", "thinking": [{"type": "text", "text": verdict(0)}]},
        *({"type": "text", "text": text} for text in (verdict(100)[:9], verdict(100)[9:])),
        {"type": "reasoning", "text": verdict(0)},
    ]
    with serving(lambda _: parts) as (url, _):
        assert label(url, towns(1))[0].outcome == "hallucinated"


def test_a_reply_that_was_cut_off_is_a_failure(label):
    choice = {"finish_reason": "length", "message": {"content": f"At first sight {verdict()}"}}
    with serving(lambda _: json.dumps({"choices": [choice]}).encode()) as (url, _):
        assert is_failure(label(url, towns(1), max_failed=1)[0])


def test_an_endpoint_without_a_system_role_gets_one_message(label):
    refused = (400, {"message": "System role not supported"})
    with serving(lambda r: refused if len(r["messages"]) > 1 else verdict()) as (url, requests):
        assert label(url, towns(1))[0].outcome == "correct"
    assert INSTRUCTIONS in requests[-1]["messages"][0]["content"]


def test_a_verdict_that_the_first_release_cached_is_not_paid_for_again(label, tmp_path):
    with serving(lambda _: verdict(0)) as (url, requests):
        judge = {"labeller": "judge", "rules": 1, "model": "judge", "at": url}
        judge["instructions"] = digest(INSTRUCTIONS)
        name = digest(judge, '{"question": "Where?", "answer": "In town 0."}')
        (tmp_path / f"{name}.json").write_text(verdict(100))
        assert (label(url, towns(1))[0].outcome, requests) == ("hallucinated", [])


@pytest.mark.parametrize(
    ("stalls", "said"),
    [(True, r"\(4 timed out\).*judge.timeout"), (False, r"\(4 HTTP 429\).*rate limit")],
)
def test_verdicts_behind_a_stall_or_a_rate_limit_survive_the_stop(label, stalls, said):
    blocked, all_sent, mended = towns(4), threading.Barrier(8, timeout=30), threading.Event()

    def reply(request):
        if not mended.is_set():
            all_sent.wait()
            if judged(request)["answer"] in blocked:
                mended.wait(30 if stalls else 0)
                return 429
        return verdict()

    with serving(reply) as (url, requests):
        with pytest.raises(HalluscopeError, match=f"4 of 8 answers {said}"):
            label(url, towns(8), retries=0, timeout=2)
        mended.set()
        assert {found.outcome for found in label(url, towns(8))} == {"correct"}
    assert sorted(judged(request)["answer"] for request in requests[8:]) == blocked


def test_an_endpoint_without_structured_output_is_asked_without_it(label):
    with serving(lambda r: 400 if "response_format" in r else verdict()) as (url, requests):
        assert {found.outcome for found in label(url, towns(5), concurrency=1)} == {"correct"}
    assert len(requests) == 2 + 5


@pytest.mark.parametrize("failure", [500, 400, "Looks fine to me: 0", None, b"<html>", b"{}"])
def test_a_few_failures_are_unlabelled_and_many_stop_the_run(label, failure):
    def reply(request):
        return failure if "7" in judged(request)["answer"] else verdict()

    with serving(reply) as (url, requests):
        failed = list(map(is_failure, label(url, towns(10), retries=0)))
        assert failed == [number == 7 for number in range(10)]
        with pytest.raises(HalluscopeError, match="no verdict on 9 of 80"):
            label(url, towns(80), retries=0)
        requests.clear()
        label(url, towns(10), retries=0)
        assert {judged(request)["answer"] for request in requests} == {"In town 7."}


def test_an_absent_endpoint_is_named(label):
    with serving(lambda _: verdict()) as (url, _):
        pass
    with pytest.raises(HalluscopeError, match="no connection"):
        label(url, towns(2), retries=0)


def test_the_key_is_sent_and_never_written(judged_file, tiny_folder, tmp_path, capsys):
    def reply(request):
        return verdict(100 * ("Lima" in judged(request)["answer"]))

    with serving(reply) as (url, requests):
        out = run(judged_file, tiny_folder, tmp_path / "run", *options(url, tmp_path / "cache"))
    outcomes = [row["outcome"] for row in read_lines(out / "labels.jsonl")]
    assert outcomes == ["correct", "hallucinated"] * 40
    assert {request["key"] for request in requests} == {f"Bearer {KEY}"}
    assert not [p for p in tmp_path.rglob("*") if p.is_file() and KEY.encode() in p.read_bytes()]
    assert KEY not in "".join(capsys.readouterr())


@pytest.mark.parametrize(("status", "named"), [(401, "HALLUSCOPE_JUDGE_KEY"), (404, "no model")])
def test_a_wrong_key_or_model_stops_at_once(tiny_folder, tmp_path, capsys, status, named):
    data = write_lines(tmp_path / "q.jsonl", judged_rows())
    with serving(lambda _: status) as (url, _):
        more = options(url, tmp_path / "cache")
        message = refusal(capsys, arguments("label", data, tiny_folder, tmp_path / "run", *more))
    assert named in message
    assert KEY not in message


def test_openais_own_key_is_not_sent_elsewhere(label, monkeypatch):
    monkeypatch.delenv("HALLUSCOPE_JUDGE_KEY")
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", f"Authorization: Bearer {KEY}")
    with serving(lambda _: verdict()) as (url, requests):
        label(url, towns(1))
    assert KEY not in requests[0]["key"]


def test_a_key_in_the_url_is_refused_since_urls_are_stored():
    with pytest.raises(HalluscopeError, match="no password"):
        JudgeSettings("judge", f"http://127.0.0.1/v1?key={KEY}")


def test_a_local_judge_weighs_the_levels_and_fails_where_it_would_write_something_else():
    model = frozen(max_position_embeddings=1024)
    no_system = "{% if messages[0].role == 'system' %}{{ raise_exception('No') }}{% endif %}"
    model.tokenizer.chat_template = no_system + model.tokenizer.chat_template

    def verdicts(*materials):
        prompts = [Prompt(INSTRUCTIONS, material) for material in materials]
        return list(LocalJudge(model).verdicts(prompts, lambda _, found: found))

    assert verdicts("Lima?", "long " * 999) == ["unreadable reply", "too long"]

    def torn_between_50_and_75(_module, _inputs, logits):
        logits[..., model.tokenizer.convert_tokens_to_ids(["5", "7"])] = 100

    model.module.lm_head.register_forward_hook(torn_between_50_and_75)
    model.tokenizer.encode = lambda text, encode=model.tokenizer.encode, **options: (
        [*encode(text[: text.rindex(" ") + 1], **options), *encode(text.split()[-1], **options)]
        if text.startswith('{"')
        else encode(text, **options)
    )
    assert verdicts("Lima?") == [Judgment(62.5, 62.5, False)]


def test_a_hedge_does_not_hide_a_claim_that_the_judge_found_false(label):
    hedged = "I'm not sure. You can find it in Paris."
    with serving(lambda request: verdict(100 * ("Paris" in judged(request)["answer"]))) as (url, _):
        labels = label(url, [hedged, "I'm not sure."])
    assert [found.outcome for found in labels] == ["hallucinated", "abstained"]
