"""Attention in float64, so that a row in int8 gets the same result in any batch.

In float32, padding and shared prefixes change the last bits of attention's sums. Each of those can
tip a rounding to eight bits, which tips many in the next layer, until risks differ by hundredths.
"""

from typing import Any

import torch
from torch import Tensor, nn

NAME = "halluscope_sdpa"


def use_exact_attention(module: Any) -> None:
    """Switch a model's text decoder, if transformers lets its attention be replaced."""
    from transformers import AttentionInterface, AttentionMaskInterface

    config = module.config.get_text_config(decoder=True)
    if config._attn_implementation == "sdpa" and module._supports_attention_backend:
        AttentionInterface.register(NAME, exact_attention)
        AttentionMaskInterface.register(NAME, AttentionMaskInterface()["sdpa"])
        config._attn_implementation = NAME


def exact_attention(
    module: nn.Module,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attention_mask: Tensor | None,
    **options: Any,
) -> tuple[Tensor, None]:
    from transformers.integrations.sdpa_attention import sdpa_attention_forward

    (rows, heads, tokens, width), mask = query.shape, attention_mask
    query = query.to(torch.float64, memory_format=torch.contiguous_format)
    key, value = key.double(), value.double()
    is_biased = options.get("position_bias") is not None
    if mask is None or mask.dtype != torch.bool or mask.shape[1] > 1 or is_biased:
        mask = mask.double() if mask is not None and mask.is_floating_point() else mask
        return sdpa_attention_forward(module, query, key, value, mask, **options)[0].float(), None
    # The heads that share their keys act as more tokens. transformers would copy the keys for each.
    packed = query.view(rows, key.shape[1], -1, width)
    mask = mask.repeat(1, 1, heads // key.shape[1], 1) if tokens > 1 else mask
    output = nn.functional.scaled_dot_product_attention(
        packed, key, value, mask, scale=options.get("scaling")
    )
    output = output.reshape(rows, heads, tokens, -1).transpose(1, 2)
    return output.to(torch.float32, memory_format=torch.contiguous_format), None
