import random
from itertools import pairwise

import pytest
from tokenizers import Tokenizer, decoders, models, normalizers

from halluscope.data.sentences import split_sentences
from halluscope.inference.events import Sentence, Token
from halluscope.inference.transcript import MAX_SENTENCE_CHARACTERS, Transcript
from halluscope.models.pieces import MAX_HELD_TOKENS
from tests.tiny import tiny_tokenizer

WORDS = ["भारत", "क्षत्रिय", "है।", "ગુજરાત", "😀", "é", "Paris", "is", "city.", "\n", " ", "1"]
ENGLISH = [
    "Dr. Rao left the U.S. in 1990.",
    "She paid J. K. Lee 3.5 dollars.",
    'He said "Stop. Go home now."',
    "She wrote: “It is late. We must go.”",
    "It is small (see Fig. 2. It shows why) and old.",
    "They joined the U.S. Theatre Guild.",
    "The boys' ball isn't here!",
    "Why?",
    "Wait... what was that?",
    '"Yes," he said.',
    "It is in Peru.[1]",
    "A title\n\nThen text follows.",
    "Steps:\n\n1. Boil the water.\n2. Pour it.\n\n",
]
HINDI = [
    "डॉ. राव का जन्म 14.4.1891 को हुआ।",
    "ए. पी. जे. कलाम वैज्ञानिक थे।",
    "उसने कहा, “ठीक है।”",
    "क्यों?",
]


def byte_fallback_tokenizer():
    """As Llama 2's: what is not in the vocabulary is spelled in byte tokens."""
    pieces = [*(f"<0x{byte:02X}>" for byte in range(256)), *"▁Parisभ"]
    vocabulary = {piece: number for number, piece in enumerate(pieces)}
    tokenizer = Tokenizer(models.BPE(vocabulary, [], byte_fallback=True))
    tokenizer.normalizer = normalizers.Sequence(
        [normalizers.Prepend("▁"), normalizers.Replace(" ", "▁")]
    )
    steps = [decoders.Replace("▁", " "), decoders.ByteFallback(), decoders.Fuse()]
    tokenizer.decoder = decoders.Sequence([*steps, decoders.Strip(" ", 1, 0)])
    return tokenizer


def transcribe(tokens, decode="".join, language="en"):
    """A sentence's risk is the mean of its tokens' places."""
    transcript = Transcript(0, decode, lambda start, end: (start + end - 1) / 2, language)
    events = []
    for place, token in enumerate(tokens):
        events += transcript.add(token, place)
    return events + transcript.close()


def texts(events, kind):
    return [event.text for event in events if isinstance(event, kind)]


def cut_at_random(text, generator):
    cuts = sorted({0, len(text), *generator.choices(range(len(text)), k=len(text) // 3)})
    return [text[start:end] for start, end in pairwise(cuts)]


@pytest.mark.parametrize(
    "tokenizer",
    [
        tiny_tokenizer().backend_tokenizer,
        tiny_tokenizer(sentencepiece=True).backend_tokenizer,
        byte_fallback_tokenizer(),
    ],
    ids=["byte-level", "sentencepiece", "byte-fallback"],
)
def test_pieces_are_whole_characters_and_join_to_the_decoded_text(tokenizer):
    generator = random.Random(0)
    for _ in range(100):
        # Each word starts with the special BOS token, where the tokenizer has one.
        words = generator.choices(WORDS, k=8)
        tokens = [token for word in words for token in tokenizer.encode(word).ids]
        shown = "".join(texts(transcribe(tokens, tokenizer.decode), Token))
        assert shown == tokenizer.decode(tokens)
        assert "\ufffd" not in shown


def test_pieces_of_any_bytes_at_all_join_to_the_decoded_text():
    tokenizer, generator = tiny_tokenizer().backend_tokenizer, random.Random(0)
    for _ in range(100):
        tokens = generator.choices(range(tokenizer.get_vocab_size()), k=20)
        shown = "".join(texts(transcribe(tokens, tokenizer.decode), Token))
        assert shown == tokenizer.decode(tokens)


@pytest.mark.parametrize("token", ["", "\ufffd"])
def test_a_run_without_characters_is_never_decoded_whole(token):
    lengths = []

    def decode(tokens):
        lengths.append(len(tokens))
        return "".join(tokens)

    assert "".join(texts(transcribe([token] * 500, decode), Token)) == token * 500
    assert max(lengths) <= 2 * (MAX_HELD_TOKENS + 1)


@pytest.mark.parametrize(("language", "sentences"), [("en", ENGLISH), ("hi", HINDI)])
def test_sentences_are_those_of_the_whole_text_however_it_is_cut(language, sentences):
    generator = random.Random(0)
    for _ in range(150):
        chosen = generator.choices(sentences, k=4)
        text = "".join(each + generator.choice([" ", " ", "\n", "\n\n"]) for each in chosen)
        events = transcribe(cut_at_random(text, generator), language=language)
        assert texts(events, Sentence) == split_sentences(text, language)


def test_a_sentence_comes_once_the_next_word_is_whole():
    events = transcribe(["It", " is", ".", " So", " it", " goes"])
    assert [event.text for event in events] == [
        *("It", " is", ".", " So", " it", "It is."),
        *(" goes", "So it goes"),
    ]


def test_a_sentence_has_the_risk_of_the_tokens_that_start_in_it_or_in_the_space_before():
    events = transcribe(["A", " cat", ".\n", "\n", "It", " ran", "! No! Go", " on", "\n"])
    risks = {event.text: event.risk for event in events if isinstance(event, Sentence)}
    assert risks == {"A cat.": 1, "It ran!": 4.5, "No!": 6.5, "Go on": 7}


@pytest.mark.parametrize("start", ["", '"An open quote. '])
def test_endless_text_is_cut_into_sentences_of_bounded_length(start):
    sentences = texts(transcribe([start, *[" word"] * 1000]), Sentence)
    assert " ".join(sentences).split() == (start + " word" * 1000).split()
    assert max(map(len, sentences)) <= MAX_SENTENCE_CHARACTERS + len(" word")


def test_blank_text_has_no_sentence():
    assert texts(transcribe(["\n", " "] * MAX_SENTENCE_CHARACTERS), Sentence) == []
