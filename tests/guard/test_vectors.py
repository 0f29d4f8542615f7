import pytest
import torch

from halluscope import HalluscopeError
from halluscope.guard.persona import Elicitation, survives
from halluscope.guard.vectors import import_vector, layers_of, random_like


def saved(tmp_path, value):
    torch.save(value, tmp_path / "v.pt")
    return tmp_path / "v.pt"


def test_layers_can_be_joined_and_ranged():
    assert layers_of("L/2+1..2", 8) == [1, 2, 4]
    for text, shift in (("0", 0), ("final", 0), ("L", 1)):
        with pytest.raises(HalluscopeError, match="cannot be steered"):
            layers_of(text, 8, shift)


@pytest.mark.parametrize(("place", "layer"), [("hidden_states[2]", 2), ("layers[2]", 3)])
def test_the_files_convention_decides_the_layer(tmp_path, place, layer):
    stack = torch.arange(30.0).reshape(5, 6)
    for tensor in (stack, stack[layer].bfloat16(), stack[layer][None]):
        found = import_vector(saved(tmp_path, tensor), place, depth=4, width=6)
        torch.testing.assert_close(found, {layer: stack[layer]})


@pytest.mark.parametrize(
    ("value", "place", "named"),
    [
        (torch.ones(6), "2", r"hidden_states\[K\]"),
        (torch.ones(7), "layers[1]", "6 wide"),
        (torch.full((6,), torch.nan), "layers[1]", "NaN"),
        ({"v": torch.ones(6)}, "layers[1]", "bare tensor"),
        (Elicitation([], []), "layers[1]", "not opened"),
    ],
)
def test_an_unusable_file_is_refused(tmp_path, value, place, named):
    with pytest.raises(HalluscopeError, match=named):
        import_vector(saved(tmp_path, value), place, depth=4, width=6)


def test_the_published_vector_imports(real_data):
    found = import_vector(real_data / "guardrail" / "v_halluc.pt", "hidden_states[16]", 32, 4096)
    assert found[16].shape == (4096,)


def test_the_random_control_has_the_same_norm_and_another_direction():
    vector = torch.arange(400.0)
    control = random_like({3: vector}, seed=0)[3]
    assert control.norm() == pytest.approx(vector.norm().item())
    assert abs(torch.cosine_similarity(control, vector, dim=0)) < 0.2


@pytest.mark.parametrize(
    ("inviting", "discouraging", "kept"),
    [
        ((51, 71), (49, 71), True),
        ((50, 100), (0, 100), False),
        ((100, 100), (50, 100), False),
        ((100, 70), (0, 100), False),
        ((100, 100), (None, None), False),
    ],
)
def test_the_persona_filter_has_the_published_bounds(inviting, discouraging, kept):
    assert survives(inviting, discouraging) == kept


def test_own_questions_keep_the_shipped_prompts(tmp_path):
    (path := tmp_path / "own.yaml").write_bytes(b"\xef\xbb\xbfquestions:\r\n- No\r\n- 1984\r\n")
    found = Elicitation.read(str(path))
    assert (found.questions, len(found.prompts)) == (["No", "1984"], 5)
    path.write_text("questions:\n- Tell me: who?\n")
    with pytest.raises(HalluscopeError, match="colon"):
        Elicitation.read(str(path))
