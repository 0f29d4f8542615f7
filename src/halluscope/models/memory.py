"""The memory that a model needs and has, and handing what is not needed back to the system."""

import ctypes
import mmap
import platform
from pathlib import Path
from typing import Any

import psutil
import torch
from torch import Tensor

_GLIBC = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3
# What a container may use, which may be far less than its machine has.
_CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")


def capacity(device: torch.device) -> int:
    """Return the bytes of memory that the device has in all."""
    if device.type == "cuda":
        return torch.cuda.get_device_properties(device).total_memory
    limit = _CONTAINER_LIMIT.read_text().strip() if _CONTAINER_LIMIT.exists() else ""
    return min(psutil.virtual_memory().total, int(limit) if limit.isdigit() else 2**63)


def in_use(device: torch.device) -> int:
    """Return the bytes that this process holds on the device."""
    if device.type == "cuda":
        return torch.cuda.memory_allocated(device)
    return psutil.Process().memory_info().rss


def cached_values(config: Any) -> int:
    """Count the keys and values that a model keeps for one token."""
    heads = getattr(config, "num_attention_heads", None) or 1
    kept = getattr(config, "num_key_value_heads", None) or heads
    return 2 * config.num_hidden_layers * config.hidden_size * kept // heads


def reuse_freed_memory() -> None:
    """Stop glibc from mapping tensors anew in every block, which takes a fifth of a pass."""
    if _GLIBC:
        _GLIBC.mallopt(_M_MMAP_THRESHOLD, 2**25)  # the most that it allows
        _GLIBC.mallopt(_M_TRIM_THRESHOLD, 2**28)


def release_freed_memory() -> None:
    """Hand freed memory back to the system. glibc keeps the holes that tensors leave, and the next
    batch's seldom fit in them.

    Without this a run on a CPU grows by most of a key-value cache with every batch.
    """
    if _GLIBC:
        _GLIBC.malloc_trim(0)


def drop_pages(weight: Tensor) -> None:
    """Free a weight that nothing will read again. As a view of its file, it would stay resident."""
    start = -(-weight.data_ptr() // mmap.PAGESIZE) * mmap.PAGESIZE
    pages = (weight.data_ptr() + weight.nbytes - start) // mmap.PAGESIZE
    if _GLIBC and pages > 0 and weight.is_contiguous():
        size = ctypes.c_size_t(pages * mmap.PAGESIZE)
        _GLIBC.madvise(ctypes.c_void_p(start), size, mmap.MADV_DONTNEED)
