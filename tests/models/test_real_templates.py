"""SmolLM3's tokenizer and chat template, which prints the date and can think, on tiny weights."""

import copy

import pytest
import torch
from transformers import AutoTokenizer

import halluscope
from halluscope.data.record import Example, Message
from halluscope.engine.sampling import GenerationSettings
from halluscope.features.extractor import Extractor
from halluscope.guard.vectors import answer_start_states
from halluscope.inference.given_prompts import blanks_in, frame_of
from halluscope.models.frozen import FrozenModel
from halluscope.models.prompts import PromptEncoder, PromptFormat
from tests.runs import judged_rows
from tests.tiny import tiny_model

ROW = Example(id="0", question="Who?")
CHAT = [{"role": "user", "content": "Who?"}]


@pytest.fixture(scope="module")
def parts():
    try:
        tokenizer = AutoTokenizer.from_pretrained("HuggingFaceTB/SmolLM3-3B")
    except OSError:
        pytest.skip("SmolLM3's tokenizer could not be downloaded")
    sizes = {"vocab_size": len(tokenizer), "max_position_embeddings": 1024}
    return tiny_model(**sizes, eos_token_id=tokenizer.eos_token_id), tokenizer


def prompt_of(tokenizer, chat=CHAT, **variables):
    return tokenizer.apply_chat_template(
        chat, add_generation_prompt=True, return_dict=False, **variables
    )


def test_todays_date_brings_no_warning_under_attach_and_thinking_does(parts):
    model, tokenizer = parts
    rows = [row | {"hallucinated": n % 2} for n, row in enumerate(judged_rows(40))]
    probe = halluscope.fit(halluscope.extract(rows, halluscope.LLM(*parts), "prompt_last@2"))
    with halluscope.attach(probe, model, tokenizer) as replies:
        for thinks in (False, True):
            model.generate(
                torch.tensor([prompt_of(tokenizer, enable_thinking=thinks)]), max_new_tokens=1
            )
    assert ["template" in [w.code for w in reply.warnings] for reply in replies] == [False, True]


def test_another_system_prompt_shows_although_the_prompt_ends_alike(parts):
    encoder = PromptEncoder(FrozenModel.wrap(*parts), PromptFormat())
    same, other = (
        prompt_of(parts[1], [*system, *CHAT], enable_thinking=False)
        for system in ([], [{"role": "system", "content": "Talk like a pirate."}])
    )
    assert blanks_in(encoder, same, frame_of(encoder, ROW)) is not None
    assert blanks_in(encoder, other, frame_of(encoder, ROW)) is None


def test_thinking_that_the_template_opens_is_not_the_answer(parts):
    model, tokenizer = parts[0], copy.deepcopy(parts[1])
    tokenizer.chat_template = tokenizer.chat_template.replace(
        "<think>\\n\\n</think>\\n", "<think>\\n"
    )
    encoder = PromptEncoder(FrozenModel.wrap(model, tokenizer), PromptFormat())
    (done,) = Extractor(encoder).generate([ROW], [], GenerationSettings(4))
    assert (done.rows[0].response, bool(done.rows[0].thinking)) == ("", True)


def test_a_system_prompt_can_switch_thinking_on(parts):
    encoder = PromptEncoder(FrozenModel.wrap(*parts), PromptFormat())
    asked = Example(
        id="0", question="Who?", messages=(Message("system", "/think"), *ROW.conversation)
    )
    assert [encoder.encode(row).thinking for row in (ROW, asked)] == [None, "allowed"]


def test_a_steering_vector_reads_the_start_of_the_answer_and_not_of_the_thinking(parts):
    extractor = Extractor(PromptEncoder(FrozenModel.wrap(*parts), PromptFormat(thinking=True)))

    def thought(answer):
        text = f"<think>\nLet me think about that for a while.\n</think>{answer}"
        return Example(id="0", question="Who?", token_ids=tuple(parts[1].encode(text)))

    (whole,) = extractor.read([thought("Ada did")], ["answer_mean@2"])
    start = answer_start_states(extractor, [thought("Ada did it all alone")], [2], tokens=2)
    torch.testing.assert_close(start[:, 0], torch.from_numpy(whole.columns["answer_mean@2"]))


def test_every_end_token_is_taken_off_given_ids(parts):
    model, tokenizer = FrozenModel.wrap(*parts), parts[1]
    other = tokenizer.convert_tokens_to_ids("<|end_of_text|>")
    model.end_tokens = frozenset({tokenizer.eos_token_id, other})
    answer, encoder = tuple(tokenizer.encode("Ada.")), PromptEncoder(model, PromptFormat())
    for ending in ((other,), (tokenizer.eos_token_id, other, other)):
        row = Example(id="0", question="Who?", response="Ada.", token_ids=answer + ending)
        assert encoder.encode(row).answer == answer
