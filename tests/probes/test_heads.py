import pytest
import torch
from torch import nn

from halluscope.probes.bank import HEADS, HeadBank
from halluscope.probes.heads.base import Head, Shape


def plain_head(stack, head):
    """The same head, from torch's ordinary layers."""
    layers = []
    for layer in [*stack.hidden, stack.output]:
        if hasattr(layer, "variance"):
            layers.append(nn.BatchNorm1d(layer.weight.shape[1]))
        elif hasattr(layer, "weight"):
            linear = nn.Linear(*layer.weight.shape[1:])
            linear.load_state_dict({"weight": layer.weight[head].T, "bias": layer.bias[head, 0]})
            layers.append(linear)
        else:
            layers.append(layer)
    return nn.Sequential(*layers)


@pytest.mark.parametrize("shape", [Shape(()), Shape((8, 4)), Shape((8, 4), batch_norm=True)])
def test_stacked_heads_learn_what_each_would_alone(shape):
    torch.manual_seed(0)
    stack, inputs, targets = Head("abc", 5, shape), torch.randn(3, 16, 5), torch.rand(16)
    plain = [plain_head(stack, head) for head in range(3)]
    optimizer = torch.optim.SGD(nn.ModuleList([stack, *plain]).parameters(), lr=0.1)
    for _ in range(5):
        outputs = [
            *stack(dict(zip("abc", inputs, strict=True))),
            *(head(x)[:, 0] for head, x in zip(plain, inputs, strict=True)),
        ]
        optimizer.zero_grad()
        sum((output - targets).square().mean() for output in outputs).backward()
        optimizer.step()
    alone = [head.eval()(x)[:, 0] for head, x in zip(plain, inputs, strict=True)]
    torch.testing.assert_close(
        stack.eval()(dict(zip("abc", inputs, strict=True))),
        torch.stack(alone),
        atol=1e-5,
        rtol=1e-4,
    )


def test_a_head_meets_the_same_dropout_among_others_as_alone():
    columns = {name: torch.randn(16, 5) for name in "abc"}
    bank = HeadBank.of(dict.fromkeys(columns, 5), Shape((8, 4), dropout=0.3, batch_norm=True))

    def logits(heads, seed):
        torch.manual_seed(seed)
        return heads(columns)[:, -1]

    torch.testing.assert_close(logits(bank, 0), logits(bank.only("c"), 0))
    assert not torch.allclose(logits(bank, 0), logits(bank, 1))


POOLED = [name for name in HEADS if name not in ("token", "sentence", "custom")]


def bank_of(head, *features):
    kind, shape = HEADS[head]
    return HeadBank.of({f"{name}+answer_confidence": 8 for name in features}, shape, kind).eval()


@pytest.mark.parametrize("head", POOLED)
def test_a_head_gives_the_same_risks_once_it_is_cut_out(head):
    bank = bank_of(head, "a", "b")
    for weight in bank.parameters():
        weight.data.normal_(std=0.1)
    columns = {
        "a": torch.randn(4, 3),
        "b": torch.randn(4, 3),
        "answer_confidence": torch.rand(4, 5),
    }
    torch.testing.assert_close(bank.only(bank.features[1])(columns), bank(columns)[:, 1:])


def test_a_head_whose_layer_is_not_stacked_is_refused():
    class Unstacked(Head):
        def __init__(self, features, width, shape):
            super().__init__(features, width, shape)
            self.gate = torch.nn.Linear(width, width)

    with pytest.raises(TypeError, match=r"gate\.weight"):
        HeadBank.of({"a": 3}, HEADS["linear"][1], Unstacked)


@pytest.mark.parametrize("head", POOLED)
def test_risks_and_distances_read_no_value_on_the_host(head):
    """A tensor on the meta device has no values, so reading one would raise."""
    bank, widths = bank_of(head, "a").to("meta"), {"a": 3, "answer_confidence": 5}
    columns = {name: torch.empty(1, width, device="meta") for name, width in widths.items()}
    assert bank.risks(columns).shape == bank.distances(columns).shape == (1, 1)


@pytest.mark.parametrize(
    ("name", "parameters"),
    [
        ("linear", 10 + 1),
        ("mind", 11 * 256 + 257 * 64 + 65),
        ("halp", 11 * 512 + 513 * 256 + 257 * 128 + 129 + 2 * (512 + 256 + 128)),
    ],
)
def test_the_published_heads_have_the_published_size(name, parameters):
    assert sum(p.numel() for p in Head("a", 10, HEADS[name][1]).parameters()) == parameters


def test_a_head_cut_from_a_bank_of_mixed_widths_gives_the_same_risk():
    torch.manual_seed(0)
    columns = {"a": torch.randn(9, 3), "b": torch.randn(9, 4) * 50, "c": torch.randn(9, 3)}
    bank = HeadBank.of({"a": 3, "b": 4, "a+b": 7, "c": 3}, HEADS["halp"][1])
    bank.standardize([{"columns": columns}])
    bank(columns)  # moves the running means of batch norm
    bank.slope.uniform_(1, 2)
    risks = bank.eval().risks(columns)
    for head, feature in enumerate(bank.features):
        torch.testing.assert_close(bank.only(feature).risks(columns)[:, 0], risks[:, head])


def test_standardizing_survives_huge_and_constant_inputs():
    values = torch.stack([torch.arange(8.0) + 3e4, torch.full((8,), 0.1)], dim=1)
    bank = HeadBank.of({"a": 2}, HEADS["linear"][1])
    bank.standardize({"columns": {"a": part}} for part in (values[:3], values[3:]))
    expected = torch.tensor([values[:, 0].std(correction=0), 1])
    torch.testing.assert_close(bank.stacks[0].scale[0, 0], expected)
