from hypothesis import example, given, settings
from hypothesis import strategies as st

from halluscope.inference.transcript import StopStrings
from halluscope.models.pieces import MAX_HELD_TOKENS, PieceDecoder

seeded = settings(derandomize=True, deadline=None, max_examples=150, database=None)


@seeded
@given(st.text("a é\nकि中😀"), st.sets(st.integers(1, 80)))
@example("क" * 3 * MAX_HELD_TOKENS, set(range(2, 9 * MAX_HELD_TOKENS, 3)))
def test_text_arrives_whole_wherever_its_bytes_are_cut_into_tokens(text, cuts):
    data = text.encode()
    edges = [0, *sorted(cut for cut in cuts if cut < len(data)), len(data)]

    def decode(tokens):
        return b"".join(data[edges[token] : edges[token + 1]] for token in tokens).decode(
            errors="replace"
        )

    decoder = PieceDecoder(decode)
    assert "".join(map(decoder.push, range(len(edges) - 1))) == text
    assert decoder.flush() == ""


@seeded
@given(
    st.lists(st.text("ab\n", max_size=3)),
    st.lists(st.text("ab\n", min_size=1, max_size=4), max_size=3),
)
def test_all_before_the_first_stop_string_is_shown_and_nothing_else(pieces, stops):
    stopper, text, shown = StopStrings(stops), "", ""
    for piece in pieces:
        text, shown = text + piece, shown + stopper.push(piece)
        if starts := [text.index(stop) for stop in stops if stop in text]:
            assert (shown, stopper.is_reached) == (text[: min(starts)], True)
            assert stopper.push("more") == ""
            return
        assert shown + stopper.held == text
        assert not stopper.held or any(stop.startswith(stopper.held) for stop in stops)
