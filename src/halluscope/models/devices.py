"""Where accelerators differ: copies from the host, running out of memory and faulty kernels."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor


def upload(values: Tensor | Sequence[Any], device: torch.device) -> Tensor:
    """Copy a tensor or a list from the host, without waiting where that is safe.

    CUDA has read the source by the time that the call returns. MPS reads it later, when the
    memory may have been freed.
    """
    tensor = torch.tensor(values) if isinstance(values, Sequence) else values
    return tensor.to(device, non_blocking=device.type == "cuda")


def is_out_of_memory(error: BaseException) -> bool:
    """Whether an error is a lack of memory. MPS raises a plain RuntimeError."""
    is_mps = isinstance(error, RuntimeError) and "MPS backend out of memory" in str(error)
    return is_mps or isinstance(error, torch.OutOfMemoryError)


def avoid_faulty_attention(device: torch.device) -> None:
    """Turn cuDNN's attention off on Blackwell GPUs, where it silently corrupts decoding.

    See https://github.com/pytorch/pytorch/issues/193893. The switch holds for the whole process.
    """
    if device.type == "cuda" and torch.cuda.get_device_capability(device)[0] >= 10:
        torch.backends.cuda.enable_cudnn_sdp(False)
