"""Attention to a prefix that a batch's rows have in common, which is stored and read once.

This is cascade attention (Juravsky et al. 2024): all rows' queries meet the prefix in one product,
each row's meet its own tokens, and the two results are weighted by their softmax's denominators.
"""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import torch
from torch import Tensor
from torch.utils._pytree import tree_map_only


class Joined:
    """Stands for keys or values: `shared` [1, heads, prefix, width], and then each row's `rest`.

    Anything but PyTorch's attention gets the whole tensor, so every model's code stays correct.
    """

    def __init__(self, shared: Tensor, rest: Tensor):
        self.shared, self.own, self.dtype, self.device = shared, rest, rest.dtype, rest.device
        self.shape = (*rest.shape[:2], shared.shape[2] + rest.shape[2], rest.shape[3])

    @cached_property
    def whole(self) -> Tensor:
        return torch.cat([self.shared.expand(len(self.own), -1, -1, -1), self.own], 2)

    def double(self) -> "Joined":
        return Joined(self.shared.double(), self.own.double())

    def __getattr__(self, name: str) -> Any:
        return getattr(self.whole, name)

    def __getitem__(self, index: Any) -> Tensor:
        return self.whole[index]

    @classmethod
    def __torch_function__(
        cls, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        is_attention = func is torch.nn.functional.scaled_dot_product_attention
        if is_attention and (attended := _attend(*args, **kwargs or {})) is not None:
            return attended
        args, kwargs = tree_map_only(cls, lambda joined: joined.whole, (args, kwargs or {}))
        return func(*args, **kwargs)


def _attend(
    query: Tensor,
    key: Joined | Tensor,
    value: Joined | Tensor,
    attn_mask: Tensor | None = None,
    *_: Any,
    scale: float | None = None,
    **__: Any,
) -> Tensor | None:
    """Attend for one new token a row. Return None for anything that the kernel cannot do."""
    if not (isinstance(key, Joined) and isinstance(value, Joined) and key.shape == value.shape):
        return None
    (rows, heads, _tokens, width), prefix = key.own.shape, key.shared.shape[2]
    queries, bias = query.reshape(rows, heads, -1, width), None  # a head's queries act as tokens
    if attn_mask is not None:
        if attn_mask.dtype != torch.bool or attn_mask.shape[1:3] != (1, 1):
            return None
        bias = torch.where(attn_mask[..., prefix:], 0.0, -torch.inf).to(query)
    # Unlike the public function, the kernel also returns the logarithm of the denominator.
    kernel = torch.ops.aten._scaled_dot_product_flash_attention_for_cpu
    over_rest, own_mass = kernel(queries, key.own, value.own, attn_mask=bias, scale=scale)
    together = queries.transpose(0, 1).reshape(1, heads, -1, width)
    shared, shared_mass = (
        part[0].unflatten(1, (rows, -1)).transpose(0, 1)
        for part in kernel(together, key.shared, value.shared, scale=scale)
    )
    weight = (shared_mass - own_mass).sigmoid_()[..., None].to(over_rest.dtype)
    return over_rest.lerp_(shared, weight).reshape(query.shape)
