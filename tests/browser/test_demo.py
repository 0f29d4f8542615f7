"""The demo in a real browser. It runs in this process, so that a test can hold the model up."""

import queue
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import gradio as gr
import httpx
import pytest
from playwright.sync_api import expect

import halluscope
from halluscope.cli.main import main
from halluscope.engine.engine import Engine
from tests.browser.conftest import PHONE
from tests.inference import test_sentences
from tests.inference.trained import PROMPT, SHARED, candidates
from tests.pipeline.test_grounded import NEW, marked_rows, texts, train
from tests.runs import write_lines
from tests.serve.processes import CROWD

HINDI = "भारत की राजधानी क्या है?"


@contextmanager
def opened(page, *arguments):
    addresses, over = queue.SimpleQueue(), threading.Event()

    def serve(blocks):
        addresses.put(blocks.local_url)
        over.wait()
        blocks.close()

    with pytest.MonkeyPatch.context() as patch, ThreadPoolExecutor(1) as pool:
        patch.setattr(gr.Blocks, "block_thread", serve)
        status = pool.submit(main, ["demo", *map(str, arguments), "--port=0"])
        status.add_done_callback(lambda _: addresses.put(None))
        try:
            page.goto(addresses.get())
            yield
        finally:
            page.goto("about:blank")
            over.set()
    assert status.result() == 0


@pytest.fixture
def steps(monkeypatch):
    """The model makes one step for each that a test releases."""
    allowed, step = threading.Semaphore(0), Engine.step

    def held(engine):
        if threading.current_thread().name != "engine" or allowed.acquire(timeout=0.05):
            return step(engine)

    monkeypatch.setattr(Engine, "step", held)
    return allowed


def ask(page, question):
    page.get_by_label("Question", exact=True).fill(question)
    page.get_by_role("button", name="Ask", exact=True).click()


def expect_answers(page, *replies):
    expect(page.locator(".panel .ending")).to_have_count(2)
    # HTML drops a NUL, which a random model may write.
    shown = [reply.response.replace("\0", "") for reply in replies]
    expect(page.locator("[aria-live] .panel .answer")).to_have_text(shown)


def test_a_guard_says_what_it_did_and_where_it_would_do_otherwise(page, guard, tmp_path):
    guarded, plain = halluscope.load(guard), halluscope.load(candidates(), feature=PROMPT)
    asked = {guarded.ask(question).action: question for question in CROWD}
    data = write_lines(tmp_path / "rows.jsonl", [{"question": text} for text in asked.values()])
    with opened(page, guard, f"--data={data}"):
        expect(page.locator(".purpose")).to_contain_text("It has not been tested")
        for action, words in {"steer": "The risk is from before", "refuse": "held back"}.items():
            replies = [detector.ask(asked[action]) for detector in (guarded, plain)]
            assert replies[0].response != replies[1].response
            page.get_by_role("button", name=asked[action], exact=True).click()
            expect(page.get_by_label("Question", exact=True)).to_have_value(asked[action])
            page.get_by_role("button", name="Ask", exact=True).click()
            expect(page.locator(".ending").first).to_contain_text(words)
            expect_answers(page, *replies)
            expect(page.locator(".zones")).to_contain_text("answered up to")
            expect(page.locator(".refusal")).to_have_count(int(action == "refuse"))
            expect(page.locator(".zones b")).to_contain_text(
                "steered up to" if action == "steer" else "withheld"
            )
            expect(page.locator(".panel :is(mark, [style])")).to_have_count(0)

        page.set_viewport_size(PHONE)
        first, second = (panel.bounding_box() for panel in page.locator(".panel").all())
        assert second["y"] >= first["y"] + first["height"]
        assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]


def test_a_second_question_takes_over_from_the_first_and_stop_ends_an_answer(page, steps):
    detector = halluscope.load(candidates(), feature=SHARED, threshold=1)
    reply, unguarded = detector.ask(HINDI), page.locator(".panel").last
    assert len(reply.token_ids) == 16
    assert reply.response != detector.ask(CROWD[0]).response
    with opened(page, candidates(), f"--feature={SHARED}", "--threshold=1"):
        ask(page, CROWD[0])
        steps.release(6)
        expect(unguarded.locator(".answer")).not_to_be_empty()
        ask(page, HINDI)
        expect(page.locator(".asked")).to_contain_text(HINDI)
        expect(unguarded.locator(".answer")).to_be_empty()
        steps.release(20)
        expect_answers(page, reply, reply)
        expect(page.locator(".asked")).to_contain_text(HINDI)
        expect(unguarded.locator(".ending")).to_contain_text("Cut off at the limit of 16 tokens")
        expect(unguarded).not_to_contain_text("Answered")

        while steps.acquire(blocking=False):
            pass
        ask(page, CROWD[1])
        expect(page.locator(".asked")).to_contain_text(CROWD[1])
        steps.release(6)
        expect(unguarded.locator(".answer")).not_to_be_empty()
        page.get_by_role("button", name="Stop").click()
        expect(unguarded.locator(".ending")).to_contain_text("Stopped by you")

        ask(page, "word " * 20_000)
        expect(page.locator(".rejected")).to_contain_text("The question was not answered")
        expect(page.locator(".panel")).to_have_count(0)


def test_focus_shows_and_an_answer_ends_when_the_server_is_gone(page, steps):
    with opened(page, candidates(), f"--feature={SHARED}"):
        ask(page, CROWD[0])
        page.keyboard.press("Tab")
        expect(page.get_by_role("button", name="Stop")).to_have_css("outline-width", "3px")
        with page.expect_response("**/app_id"):
            expect(page.locator(".waiting")).to_have_count(2)
        expect(page.locator(".waiting")).to_have_count(2)
        page.route("**/*", lambda route: route.abort())
        expect(page.locator(".panel").last).to_contain_text("The server does not respond")
        expect(page.locator(".waiting")).to_have_count(0)
        page.unroute("**/*")
        page.get_by_role("button", name="Stop").click()


def test_each_action_is_listed_with_its_risks_and_cost(page, tmp_path):
    (documents := tmp_path / "documents").mkdir()
    (documents / "lima.txt").write_text("Lima is a <b>city</b> in Peru.")
    (helpers := tmp_path / "mine.py").write_text("def strong(messages):\n    return 'From above.'")
    options = {
        **{"feature": SHARED, "threshold": 0, "actions": "retry,retrieve,escalate"},
        **{"retrieve_from": str(documents), "escalate_to": f"{helpers}:strong"},
    }
    reply = halluscope.load(candidates(), **options).ask("Is Lima a city?")
    with opened(page, candidates(), *(f"--{name}={value}" for name, value in options.items())):
        ask(page, "Is Lima a city?")
        guarded = page.locator(".panel").first
        expect(guarded.locator(".ending")).to_contain_text("Escalated")
        expect(guarded.locator(".answer")).to_have_text("From above.")
        steps = guarded.locator(".steps li")
        expect(steps).to_contain_text(["Retried", "1 retrieval", "Escalated"])
        expect(steps.first).to_contain_text(f"the risk went from {reply.risk_before:.2f} to")
        expect(steps.last).to_contain_text(f"to {reply.risk:.2f}. It cost")
        guarded.get_by_text("Passage 1").click()
        expect(guarded.get_by_text("Lima is a <b>city</b> in Peru.")).to_be_visible()
        expect(page.locator(".panel").last.locator(".steps")).to_have_count(0)


def test_an_uploaded_image_is_read(page, images):
    question = "क्या यह <b>भारत</b> है?"
    reply = halluscope.load(images / "run").ask({"question": question, "image": images / "3.png"})
    with opened(page, images / "run", "--threshold=1"):
        page.locator("input[type=file]").set_input_files(images / "3.png")
        expect(page.locator("img[src*='3.png']")).to_be_visible()
        ask(page, question)
        expect_answers(page, reply, reply)
        expect(page.locator(".asked .text")).to_have_text(question)
        expect(page.locator(".forecast")).to_contain_text(f"first token: {reply.risk:.2f}")


def test_a_pasted_answer_is_marked_as_the_detector_marks_it(page, tiny_folder, tmp_path):
    train(marked_rows(), tmp_path, tiny_folder, "token_overlap")
    row, detector = (
        NEW | {"response": NEW["response"] + " <b>It is.</b>"},
        halluscope.load(tmp_path / "run"),
    )
    (score,) = detector.score([row])
    with opened(page, tmp_path / "run"):
        page.get_by_label("Sources").fill("\n\n".join(row["context"]))
        page.get_by_label("What was asked").fill(row["question"])
        page.get_by_label("Answer to check").fill(row["response"])
        page.get_by_role("button", name="Check", exact=True).click()
        risks = page.locator(".sentences .risk")
        expect(risks).to_have_text([f"{sentence.risk:.2f}" for sentence in score.sentences])
        answer = page.locator(".checked .marked")
        expect(answer).to_have_text(row["response"])
        assert answer.locator("mark").all_inner_texts() == texts(row, score.spans) != []
        expect(page.locator(".nearest").first).to_have_text("Nearest: passage 2")

        # Without passages its risk is unreliable, which is said first and takes the colours away.
        page.get_by_label("Sources").fill("")
        page.get_by_role("button", name="Check", exact=True).click()
        expect(page.locator(".checked .caveat")).to_contain_text("Do not rely on this risk")
        expect(page.locator(".checked .risk[style]")).to_have_count(0)

        page.get_by_role("tab", name="Ask the model").click()
        page.get_by_label("Passages to answer from").fill("\n\n".join(row["context"]))
        ask(page, row["question"])
        asked = {key: row[key] for key in ("question", "context")}
        expect_answers(page, detector.ask(asked, on_risk="withhold"), detector.ask(asked))


def test_sentences_are_coloured_by_their_own_risks(page, tiny_folder, tmp_path):
    folder = test_sentences.train(test_sentences.marked_rows(), tmp_path, tiny_folder)
    row = {"question": test_sentences.QUESTION, "response": "It is a city. Lima is in Peru."}
    (score,) = halluscope.load(folder).score([row])
    assert not score.warnings
    with opened(page, folder):
        page.get_by_role("tab", name="Check an answer").click()
        page.get_by_label("What was asked").fill(row["question"])
        page.get_by_label("Answer to check").fill(row["response"])
        page.get_by_role("button", name="Check", exact=True).click()
        risks = page.locator(".sentences .risk[style]")
        expect(risks).to_have_text([f"{sentence.risk:.2f}" for sentence in score.sentences])
        assert risks.first.get_attribute("style") != risks.last.get_attribute("style")


def test_a_check_can_be_stopped_or_replaced_by_the_next(page, steps):
    def check(answer):
        page.get_by_label("Answer to check").fill(answer)
        page.get_by_role("button", name="Check", exact=True).click()

    with opened(page, candidates(), f"--feature={SHARED}"):
        page.get_by_role("tab", name="Check an answer").click()
        page.get_by_label("What was asked").fill(CROWD[0])
        check("Lima.")
        expect(page.get_by_text("Checking…")).to_be_visible()
        page.get_by_role("button", name="Stop").click()
        expect(page.get_by_text("The check was stopped.")).to_be_visible()

        check("Quito.")
        expect(page.get_by_text("Checking…")).to_be_visible()
        check("Bogotá.")
        steps.release(20)
        expect(page.locator(".checked .marked")).to_have_text("Bogotá.")


def test_without_a_key_the_demo_answers_to_this_machine_alone(page):
    with opened(page, candidates(), f"--feature={SHARED}"):
        assert httpx.get(page.url).status_code == 200
        assert httpx.get(page.url, headers={"Host": "rebound.example"}).status_code == 403


def test_with_a_key_visitors_log_in(page):
    with opened(page, candidates(), f"--feature={SHARED}", "--api_key=sesame"):
        assert httpx.get(f"{page.url}config").status_code == 401
        login = {"username": "anyone", "password": "wrong"}
        assert httpx.post(f"{page.url}login", data=login).is_error
        page.get_by_label("username").fill("anyone")
        page.get_by_label("password").fill("sesame")
        page.get_by_role("button", name="Login").click()
        expect(page.get_by_label("Question", exact=True)).to_be_visible()
