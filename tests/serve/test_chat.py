"""The official client against a server process."""

import base64

import openai
import pytest
from openai.types.chat import ChatCompletion, ChatCompletionChunk

import halluscope
from halluscope.guard.policy import WITHHELD
from tests.inference.trained import QUESTIONS, SHARED, candidates
from tests.serve.processes import started, user
from tests.tiny import tiny_model, tiny_tokenizer

QUESTION = QUESTIONS[0]
NO_END = {"1": -100}


@pytest.fixture(scope="module")
def detector():
    return halluscope.load(candidates(), feature=SHARED)


@pytest.fixture(scope="module")
def wary():
    """It flags everything. Only a run's chosen head knows how far its usual rows lie."""
    with started("serve", candidates(), "--threshold=0") as running:
        yield running


def text(response):
    return response.choices[0].message.content


def streamed(chunks):
    return "".join(chunk.choices[0].delta.content or "" for chunk in chunks if chunk.choices)


def warnings(response):
    return {warning["code"] for warning in response.halluscope["warnings"]} - {"states"}


@pytest.mark.parametrize("question", QUESTIONS)
def test_an_answer_and_its_risks_are_those_of_ask(server, detector, question):
    response, reply = server.chat(question), detector.ask(question)
    ChatCompletion.model_validate(response.to_dict())
    assert (text(response), response.halluscope["action"]) == (reply.response, reply.action)
    assert response.halluscope["risk"] == pytest.approx(reply.risk, abs=1e-5)
    assert response.usage.completion_tokens == len(reply.token_ids)
    assert response.choices[0].finish_reason == ("length" if len(reply.token_ids) == 16 else "stop")
    assert not warnings(response)


def test_a_stream_has_the_same_text_with_a_risk_for_each_piece(server):
    whole = server.chat(QUESTION)
    *chunks, last = server.chat(QUESTION, stream=True, stream_options={"include_usage": True})
    for chunk in (*chunks, last):
        ChatCompletionChunk.model_validate(chunk.to_dict())
    assert (streamed(chunks), last.usage) == (text(whole), whole.usage)
    assert [t for chunk in chunks for t in chunk.halluscope["tokens"]] == whole.halluscope["tokens"]
    assert chunks[-1].halluscope["risk"] == whole.halluscope["risk"]
    with server.client.chat.completions.stream(model="any", messages=user(QUESTION)) as stream:
        assert text(stream.until_done().current_completion_snapshot) == text(whole)


def test_a_conversation_is_answered_as_generate_does_and_gets_warnings(server):
    turns = [("system", "Yes or no"), ("user", "Who?"), ("assistant", "Lima"), ("user", "Paris?")]
    response = server.chat([{"role": role, "content": said} for role, said in turns])
    worded = [{"role": r, "content": f"Q: {said}" if r == "user" else said} for r, said in turns]
    tokenizer = tiny_tokenizer()
    prompt = tokenizer.apply_chat_template(worded, add_generation_prompt=True, return_tensors="pt")
    tokens = tiny_model("qwen3").generate(**prompt, max_new_tokens=16, pad_token_id=1)[0]
    length = prompt["input_ids"].shape[1]
    assert text(response) == tokenizer.decode(tokens[length:], skip_special_tokens=True)
    assert response.usage.prompt_tokens == length
    assert warnings(response) == {"system_prompt", "turns"}


def test_sampling_follows_the_seed(server):
    def sampled(**options):
        return server.chat(QUESTION, temperature=1.5, logit_bias=NO_END, **options)

    first = sampled(seed=1, n=2, max_tokens=30)
    assert text(first) == text(sampled(seed=1, max_completion_tokens=30))
    assert text(first) not in (first.choices[1].message.content, text(sampled(max_tokens=30)))
    assert (first.usage.completion_tokens, warnings(first)) == (60, {"sampling", "length"})
    assert text(sampled(top_p=1e-9)) == text(server.chat(QUESTION, logit_bias=NO_END))


def test_a_penalty_breaks_up_a_repeated_token(server):
    options = {"logit_bias": {"50": 20}, "max_tokens": 30}
    assert len(set(text(server.chat(QUESTION, **options)))) == 1
    assert len(set(text(server.chat(QUESTION, **options, frequency_penalty=2)))) > 1


def test_a_stop_string_across_tokens_ends_the_answer_and_is_never_sent(server):
    whole = server.chat(QUESTION, logit_bias=NO_END)
    pieces = [token["text"] for token in whole.halluscope["tokens"]]
    stop = pieces[3][-1] + pieces[4][0]
    expected = text(whole).partition(stop)[0]
    cut = server.chat(QUESTION, logit_bias=NO_END, stop=stop)
    assert (text(cut), cut.choices[0].finish_reason) == (expected, "stop")
    assert cut.usage.completion_tokens < whole.usage.completion_tokens
    assert streamed(server.chat(QUESTION, logit_bias=NO_END, stop=[stop], stream=True)) == expected


def test_a_request_can_have_a_flagged_answer_withheld(wary):
    assert text(wary.chat(QUESTION)) != WITHHELD
    options = {"extra_body": {"halluscope": {"on_risk": "withhold"}}}
    response = wary.chat(QUESTION, **options)
    assert (text(response), response.halluscope["tokens"]) == (WITHHELD, [])
    assert streamed(wary.chat(QUESTION, stream=True, **options)) == WITHHELD


def test_scoring_gives_the_risk_of_a_given_answer(server, detector):
    messages = [*user(QUESTION), {"role": "assistant", "content": "Lima is in Peru."}]
    (score,) = detector.score([{"question": QUESTION, "response": "Lima is in Peru."}])
    scored = server.http.post("/v1/score", json={"messages": messages}).json()
    assert scored["risk"] == pytest.approx(score.risk, abs=1e-5)
    unanswered = server.http.post("/v1/score", json={"messages": messages[:1]})
    assert "reads the answer" in unanswered.json()["error"]["message"]


def test_scoring_reads_passages_as_python_does(server, detector):
    messages = [*user(QUESTION), {"role": "assistant", "content": "Lima"}]
    rows = [{"messages": messages, "context": given} for given in ("Peru", ["Peru", "No"], None)]
    served = [server.http.post("/v1/score", json=row).json()["risk"] for row in rows]
    assert served == pytest.approx([score.risk for score in detector.score(rows)], abs=1e-5)
    assert len(set(served)) == 3


def test_states_unlike_the_training_rows_get_a_warning(wary):
    def codes(question, answer):
        messages = [*user(question), {"role": "assistant", "content": answer}]
        scored = wary.http.post("/v1/score", json={"messages": messages}).json()
        return [warning["code"] for warning in scored["warnings"]]

    # The limit comes from a dozen validation rows, so a few usual ones pass it.
    usual = [
        codes(f"In which country is city {n}?", f"Lima is in Peru {n}.") for n in range(0, 80, 2)
    ]
    assert usual.count([]) > 0.75 * len(usual)
    assert codes("भारत की राजधानी क्या है?", "नई") == ["states"]


def test_the_one_model_is_listed(server):
    (model,) = server.client.models.list()
    assert model.id == server.chat(QUESTION).model
    with pytest.raises(openai.NotFoundError):
        server.client.models.retrieve("gpt-4")


def test_an_image_comes_as_a_data_url_and_no_url_is_fetched(images):
    def ask(url):
        image = {"type": "image_url", "image_url": {"url": url}}
        return server.chat(user([{"type": "text", "text": "Is it 1?"}, image]))

    detector, risks = halluscope.load(images / "run"), set()
    with started("serve", images / "run") as server:
        for path in (images / "0.png", images / "1.png"):
            response = ask(f"data:image/png;base64,{base64.b64encode(path.read_bytes()).decode()}")
            reply = detector.ask({"question": "Is it 1?", "image": path})
            assert text(response) == reply.response
            assert response.halluscope["risk"] == pytest.approx(reply.risk, abs=1e-5)
            risks.add(round(reply.risk, 4))
        assert len(risks) == 2
        for url in (f"{server.url}/health", str(images / "0.png")):
            with pytest.raises(openai.BadRequestError, match="fetches no URLs"):
                ask(url)
        with pytest.raises(openai.BadRequestError, match="image"):
            ask("data:image/png;base64,AAAA")
