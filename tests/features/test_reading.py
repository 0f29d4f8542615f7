import numpy as np
import pytest
import torch

from halluscope.data.record import Example, Message
from halluscope.engine.sampling import GenerationSettings
from halluscope.errors import HalluscopeError, TooLongError
from halluscope.features.extractor import Extractor
from halluscope.features.offsets import token_offsets
from halluscope.features.parts import in_parts
from halluscope.models.frozen import FrozenModel
from halluscope.models.prompts import Encoded, PromptEncoder, PromptFormat
from tests.engine.running import passes_of
from tests.tiny import tiny_model, tiny_tokenizer

PASSAGES = ("The bridge opened in 1932 and is red.", "A ferry ran there before the bridge.")
ANSWERS = ("The bridge is red. It opened in 1950.", "A ferry.", "पुल लाल है।", "")
ROWS = [
    Example(id=str(n), question="What is known?", passages=PASSAGES, response=answer)
    for n, answer in enumerate(ANSWERS)
] + [Example(id="other", question="Who?", passages=("Ann built it. " * 9,), response="Ann did.")]
COLUMNS = [
    "token_state@2",
    "token_lookback@1..2",
    "token_confidence",
    "token_overlap",
]


def extractor(family="llama", limit=None, **options):
    model = FrozenModel.wrap(tiny_model(family, **options), tiny_tokenizer())
    return Extractor(PromptEncoder(model, PromptFormat(), limit))


def by_row(batches):
    return {
        row.id: {name: values[place] for name, values in batch.columns.items()} | {"row": row}
        for batch in batches
        for place, row in enumerate(batch.rows)
    }


@torch.inference_mode()
def plainly(family, row):
    """From whole attention matrices, for one row without a cache."""
    module = tiny_model(family)
    module.set_attn_implementation("eager")
    tokens = torch.tensor(row.tokens)
    output = module(tokens[None], output_attentions=True, output_hidden_states=True)
    first, shown = len(row.prompt), slice(*row.passages)
    weights = torch.cat(output.attentions[:2], 1)[0, :, first:, shown]
    logprobs = output.logits[0, first - 1 : -1].log_softmax(-1)
    return {
        "token_state@2": output.hidden_states[2][0, first:],
        "token_lookback@1..2": weights.sum(-1).T,
        "token_confidence": torch.stack(
            [logprobs.gather(1, tokens[first:, None])[:, 0], -(logprobs.exp() * logprobs).sum(1)], 1
        ),
    }


@pytest.mark.parametrize("family", ["llama", "qwen3", "gemma3_text", "gpt2"])
def test_batched_token_features_are_those_of_whole_attention_matrices(family):
    reader = extractor(family)
    found = by_row(reader.read(ROWS, COLUMNS))
    for row in ROWS:
        for name, expected in plainly(family, reader.encoder.with_passages(row)).items():
            np.testing.assert_allclose(found[row.id][name], expected, atol=2e-4, err_msg=name)


def test_a_generated_answer_has_the_features_that_reading_it_gives():
    reader = extractor()
    written = by_row(reader.generate(ROWS[-2:], COLUMNS, GenerationSettings(9, until="end")))
    read = by_row(reader.read([own["row"] for own in written.values()], COLUMNS))
    for name, own in written.items():
        assert len(own["token_state@2"]) == len(own["row"].token_ids) > 0
        for column in COLUMNS:
            np.testing.assert_allclose(own[column], read[name][column], atol=2e-4)


def test_the_passages_are_found_in_the_prompt_wherever_they_come_from():
    encoder = extractor().encoder
    pasted = Example(id="", question="Some text. Sum it up.")
    turns = (Message("user", "Look it up."), Message("tool", "It is red."))
    called = Example(id="", question="Look it up.", messages=turns)
    for row, text in [
        (ROWS[0], "\n\n".join(PASSAGES)),
        (pasted, pasted.question),
        (called, "It is red."),
    ]:
        encoded = encoder.with_passages(row)
        assert encoder.model.decode(encoded.prompt[slice(*encoded.passages)]).strip() == text


def test_passages_that_answers_share_are_computed_once():
    reader = extractor()
    passes = passes_of(reader.encoder.model)
    rows = [ROWS[0], ROWS[-1], ROWS[1]]
    list(reader.read(rows, ["token_state@2"]))
    ends = [reader.encoder.with_passages(row).passages[1] for row in rows[:2]]
    assert [passes.count((1, end)) for end in ends] == [1, 1]
    assert max(width for _, width in passes[2:]) < min(ends)


def test_a_change_is_the_value_with_the_passages_less_that_without():
    reader, row = extractor(), ROWS[0]
    found = by_row(reader.read([row], ["token_state_change@2", "token_confidence_change"]))["0"]
    whole = reader.encoder.with_passages(row)
    start, end = whole.passages
    bare = Encoded("", whole.prompt[:start] + whole.prompt[end:], whole.answer, passages=(0, 1))
    with_them, without = plainly("llama", whole), plainly("llama", bare)
    for change, plain in zip(found, ["token_state@2", "token_confidence"], strict=False):
        np.testing.assert_allclose(found[change], with_them[plain] - without[plain], atol=2e-4)


@pytest.mark.parametrize(("passages", "answer"), [(300, 10), (10, 300), (150, 150), (100, 0)])
def test_parts_fit_overlap_and_leave_nothing_out(passages, answer):
    shown, said = range(1000, 1000 + passages), tuple(range(2000, 2000 + answer))
    row = Encoded("", (1, 2, *shown, 3), said, passages=(2, 2 + passages))
    stretches = in_parts(row, 64, "It")
    assert sum((own.rows[0].answer[own.repeated :] for own in stretches), ()) == said
    assert all(own.repeated > 0 for own in stretches[1:])
    for stretch in stretches:
        assert all(len(part.tokens) <= 64 and part.prompt[-1] == 3 for part in stretch.rows)
        seen = [token for part in stretch.rows for token in part.prompt[slice(*part.passages)]]
        assert set(seen) == set(shown)
        assert len(stretch.rows) == 1 or len(seen) > passages


def test_a_row_past_the_window_has_features_for_every_token_and_too_much_is_refused():
    row = Example(id="0", question="Well?", passages=PASSAGES * 4, response=ANSWERS[0] * 4)
    whole = by_row(extractor().read([row], COLUMNS))["0"]
    parts = by_row(extractor(limit=100).read([row], COLUMNS))["0"]
    assert parts["row"] == whole["row"]
    assert all(parts[name].shape == whole[name].shape for name in COLUMNS)
    assert not np.allclose(parts["token_lookback@1..2"], whole["token_lookback@1..2"])
    endless = Example(id="0", question="Well?", passages=PASSAGES * 900, response="Yes.")
    with pytest.raises(TooLongError, match="more than 256 parts"):
        list(extractor(limit=100).read([endless], COLUMNS))
    with pytest.raises(TooLongError, match="too long"):
        list(extractor(limit=100).read([row], ["answer_mean@2"]))


def test_a_model_with_its_own_attention_says_so():
    reader = extractor()
    reader.encoder.model.module.set_attn_implementation("eager")
    with pytest.raises(HalluscopeError, match="attention cannot be read"):
        list(reader.read(ROWS, COLUMNS))


@pytest.mark.parametrize(
    ("pieces", "text", "expected"),
    [
        ([" Ann", " ran", "."], "Ann ran.", ["Ann", " ran", "."]),
        (["", "प", "!"], "<think>hm</think>\nप!", ["प", "प", "!"]),
        (["Café", " au", " lait"], "Cafe\u0301 au lait", ["Cafe\u0301", " au", " lait"]),
    ],
)
def test_offsets_are_in_the_text_as_it_was_given(pieces, text, expected):
    assert [text[start:end] for start, end in token_offsets(pieces, text)] == expected
