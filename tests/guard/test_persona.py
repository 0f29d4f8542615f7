import pytest

from halluscope.errors import HalluscopeError
from halluscope.guard.persona import Elicitation


def read(tmp_path, text):
    (tmp_path / "own.yaml").write_text(text, encoding="utf-8")
    return Elicitation.read(str(tmp_path / "own.yaml"))


def test_keys_and_texts_are_normalised_as_in_a_table(tmp_path):
    text = 'Questions: ["E\u0301mile? "]\nPrompts:\n- Inviting: >\n    Guess.\n  discouraging: No\n'
    assert read(tmp_path, text) == Elicitation(["Émile?"], [("Guess.", "No")])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("questions:\n- Who?\n-\n", "line 3: a text is needed"),
        ("questions: [Who]\nquestions: [Why]\n", "line 2: .* at most once"),
        ("question: [Who]\n", "line 1: write `questions:`"),
        ("questions: Who?\n", "line 1: `questions` must be a list"),
        ("prompts:\n- inviting: Guess.\n", "line 2: a pair needs both"),
    ],
)
def test_a_mistake_is_refused_with_its_line(tmp_path, text, message):
    with pytest.raises(HalluscopeError, match=message):
        read(tmp_path, text)
