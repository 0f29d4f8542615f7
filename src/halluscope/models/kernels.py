"""Faster float32 matrix products on AMD processors.

PyTorch gives them to MKL, which uses its widest instructions on Intel processors alone. oneDNN,
which PyTorch also has, uses them on any.
"""

import torch
from torch import Tensor, nn

# A smaller product waits for memory or for its own set-up, and is no faster either way.
MIN_WEIGHTS, MIN_TOKENS = 2**16, 8


class OneDnnLinear(nn.Linear):
    def forward(self, input: Tensor) -> Tensor:
        is_large = input.numel() >= MIN_TOKENS * self.in_features
        suits = input.is_cpu and input.dtype == torch.float32 and not torch.is_grad_enabled()
        if not (is_large and suits and torch.backends.mkldnn.enabled):
            return super().forward(input)
        # The input's layout chooses the library, so the weights need no second copy.
        return super().forward(input.to_mkldnn()).to_dense()


def speed_up(module: nn.Module) -> None:
    """Switch to faster kernels, for a model that we have loaded.

    Its weights stay as they are, and so does its identity.
    """
    is_amd = "AMD" in str(torch.cpu.get_capabilities().get("cpu_name"))
    for part in module.modules() if is_amd and torch.backends.mkldnn.is_available() else ():
        if type(part) is nn.Linear and part.weight.numel() >= MIN_WEIGHTS:
            part.__class__ = OneDnnLinear
