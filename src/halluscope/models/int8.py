"""Linear layers with eight-bit weights and activations, on a CPU's integer instructions.

A few input channels are far larger than the rest, and would take all of the eight bits. So inputs
and weights are first multiplied by a Hadamard matrix, which spreads each channel over its group
and leaves their product as it was (QuaRot, Ashkboos et al. 2024). That needs no calibration text.
Weights have a scale for each output and inputs one for each token, so no token affects another.
"""

import math
import re
from collections import Counter
from functools import reduce
from typing import Any

import torch
from torch import Tensor, nn

from halluscope.models.identity import VISION_WEIGHT, sampled
from halluscope.models.memory import drop_pages, release_freed_memory

# Channels that are rotated together. Twice as many take twice the time, for a tenth less error.
GROUP = 32
# A narrower layer is faster in float32.
MIN_WIDTH = 128
# Weights are converted so many at a time, which keeps their float32 copy in the processor's cache.
CHUNK_WEIGHTS = 2**19
ACTIVATION_LEVELS, ZERO_POINT = 127, 128
# Adapters and routers are small and exacting. State-space models read `dt_proj.weight` directly.
_KEPT = re.compile(r"lora_|\.(gate|router|dt_proj)$")
_HADAMARD = reduce(torch.kron, [torch.tensor([[1.0, 1], [1, -1]])] * int(math.log2(GROUP)))


def weight_levels() -> int | None:
    """Return the largest integer that a weight may become, or None if float32 is faster here."""
    has = torch.cpu.get_capabilities().get
    if not (has("avx2") and torch.backends.mkldnn.is_available()):
        return None
    # Without VNNI, pairs of products are summed in 16 bits, which eight-bit weights would overflow.
    return 127 if has("avx512_vnni") or has("avx_vnni") else 63


class Int8Linear(nn.Module):
    def __init__(self, layer: nn.Linear, levels: int):
        super().__init__()
        self.in_features, self.out_features = layer.in_features, layer.out_features
        chunks = layer.weight.detach().split(max(CHUNK_WEIGHTS // layer.in_features, 1))
        integers, scales = zip(*(_rounded(chunk.float(), levels) for chunk in chunks), strict=True)
        self._packed = torch.ops.onednn.qlinear_prepack(torch.cat(integers), None)
        # Each of the two rotations has lengthened its vectors by the root of GROUP.
        self._scales = torch.cat(scales).flatten() / GROUP
        self._zero_points = torch.zeros(self.out_features, dtype=torch.long)
        self.bias = layer.bias
        # Only the few values by which `identify` knows a model. Models also read its dtype.
        self.weight = nn.Parameter(sampled(layer.weight), requires_grad=False)

    def forward(self, input: Tensor) -> Tensor:
        # Queries, keys and values have one input, and so have a gate and its values.
        if (kept := getattr(input, "_halluscope_int8", None)) is None:
            integers, scales = _rounded(input.reshape(-1, self.in_features), ACTIVATION_LEVELS)
            # Unsigned, since oneDNN has only its slow reference kernel for signed ones.
            kept = integers.view(torch.uint8).bitwise_xor_(ZERO_POINT), scales
            input._halluscope_int8 = kept  # type: ignore[attr-defined]
        output = self.product(kept[0]).mul_(kept[1])
        output = output if self.bias is None else output.add_(self.bias)
        return output.view(*input.shape[:-1], self.out_features)

    def product(self, integers: Tensor) -> Tensor:
        """Multiply unsigned `integers` [tokens, inputs] by the weights, giving float32."""
        return torch.ops.onednn.qlinear_pointwise(
            *(integers, 1.0, ZERO_POINT, self._packed, self._scales, self._zero_points),
            *(None, 1.0, 0, torch.float32, "none", [], ""),
        )


def convert(module: nn.Module, levels: int) -> None:
    """Replace the language model's linear layers one by one, and put the rest in float32."""
    uses = Counter(id(weight) for _, weight in module.named_parameters(remove_duplicate=False))
    for name in list(_convertible(module)):
        layer: Any = module.get_submodule(name)
        module.set_submodule(name, Int8Linear(layer, levels))
        if uses[id(layer.weight)] == 1:
            drop_pages(layer.weight)
    module.float()
    release_freed_memory()
    module.quantization_method = "int8"  # type: ignore[assignment]


def converted_share(module: Any) -> float:
    """Return the share of the weights, embeddings aside, that `convert` would take."""
    kept = sum(weight.numel() for weight in _kept(module))
    converted = sum(layer.weight.numel() for layer in _convertible(module).values())
    return converted / (converted + kept - module.get_input_embeddings().weight.numel())


def converted_bytes(module: nn.Module) -> int:
    """Count the bytes of the weights as `convert` would leave them."""
    converted = sum(layer.weight.numel() for layer in _convertible(module).values())
    return converted + 4 * sum(weight.numel() for weight in _kept(module))


def weight_bytes(module: nn.Module) -> int:
    """Count the bytes of a module's weights, with those that oneDNN holds."""
    packed = (layer for layer in module.modules() if isinstance(layer, Int8Linear))
    held = sum(weight.nbytes for weight in module.parameters())
    return held + sum(layer.in_features * layer.out_features for layer in packed)


def _convertible(module: nn.Module) -> dict[str, nn.Linear]:
    return {
        name: layer
        for name, layer in module.named_modules()
        if type(layer) is nn.Linear and not (VISION_WEIGHT.search(name) or _KEPT.search(name))
        if min(layer.weight.shape) >= MIN_WIDTH and layer.in_features % GROUP == 0
    }


def _kept(module: nn.Module) -> set[nn.Parameter]:
    converted = {f"{name}.weight" for name in _convertible(module)}
    named = module.named_parameters(remove_duplicate=False)
    return {weight for name, weight in named if name not in converted}


def _rounded(rows: Tensor, levels: int) -> tuple[Tensor, Tensor]:
    """Rotate and round `rows` [rows, channels]. Return them in int8, and their scales [rows, 1]."""
    rotated = (rows.reshape(-1, GROUP) @ _HADAMARD).view(rows.shape)
    # Both of these together take half the time of `abs` and `amax`, and an eighth of `aminmax`.
    largest = torch.maximum(rotated.amax(1, keepdim=True), rotated.amin(1, keepdim=True).neg_())
    scales = largest.clamp_(min=1e-30).div_(levels)
    return rotated.mul_(scales.reciprocal()).round_().to(torch.int8), scales
