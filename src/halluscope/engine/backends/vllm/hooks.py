"""Hooks that survive compilation and CUDA graphs.

Python does not run when a graph is replayed. So each hook is one opaque operation that copies a
layer's states to a fixed buffer, and adds to them what another fixed buffer holds. Whatever
depends on the requests is written to the buffers before a pass, or read from them after it.
"""

import inspect
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from halluscope.engine.forward import grouped
from halluscope.engine.steering import Steering

# Rounding to bfloat16 moves the final states by less than a tenth of this share of their size.
TOLERANCE = 0.05

# A compiled graph can name only an operation and numbers. A worker process has one model.
_installed: "Hooks"


@torch.library.custom_op("halluscope::visit", mutates_args=["hidden"])
def _visit(hidden: Tensor, residual: Tensor | None, layer: int) -> None:
    _installed.visit(hidden, residual, layer)


class Hooks:
    def __init__(self, model: nn.Module, config: Any, layers: Sequence[int], device: torch.device):
        """Hook these `layers` of a vLLM model that has not run yet. The last must be among them."""
        global _installed
        _installed = self
        scheduling, dtype = config.scheduler_config, config.model_config.dtype
        tokens, self._width = (
            scheduling.max_num_batched_tokens,
            config.model_config.get_hidden_size(),
        )
        zeros = partial(torch.zeros, device=device, dtype=dtype)
        self.states = {layer: zeros(tokens, self._width) for layer in layers}
        """The residual stream of the last pass, before any steering at the same layer."""
        # Row 0 stays zero, for the tokens that are not steered.
        self._added = {layer: zeros(scheduling.max_num_seqs + 1, self._width) for layer in layers}
        self._rows = zeros(tokens, dtype=torch.long)
        self._written: list[Tensor] = []
        self._depth = max(layers)
        self._norm, blocks = _parts(model, self._depth)
        self.fault = _fault(blocks, config)
        """Why the blocks' outputs are not the residual stream, if that shows before a pass."""
        for layer in layers if blocks else ():
            block = blocks[max(layer - 1, 0)]
            names = list(inspect.signature(block.forward).parameters)
            if layer:
                block.register_forward_hook(partial(_after, layer, "residual" in names))
            else:
                place = names.index("hidden_states")
                block.register_forward_pre_hook(partial(_before, place), with_kwargs=True)

    @property
    def is_steering(self) -> bool:
        return bool(self._written)

    def visit(self, hidden: Tensor, residual: Tensor | None, layer: int) -> None:
        # Where vLLM runs a model's code from transformers, a pass is a batch of one row.
        hidden = hidden[0] if hidden.ndim == 3 and len(hidden) == 1 else hidden
        if hidden.shape[1:] != (self._width,):
            return  # `is_faithful` will say so.
        states = self.states[layer][: len(hidden)]
        if residual is None:
            states.copy_(hidden)
        else:
            torch.add(hidden, residual, out=states)
        hidden.add_(self._added[layer].index_select(0, self._rows[: len(hidden)]))

    def steer(self, steerings: Sequence[Steering], rows: np.ndarray) -> None:
        """Set the steering of the next pass.

        In the next pass, each token [tokens] gets the n-th of `steerings`, or for 0 none.
        """
        while self._written:
            self._written.pop().zero_()
        if not steerings:
            return
        device = self._rows.device
        self._written.append(self._rows[: len(rows)].copy_(torch.from_numpy(rows)))
        for group in grouped(range(len(steerings)), lambda place: steerings[place].vector):
            strengths = torch.tensor(
                [[steerings[place].strength] for place in group], device=device
            )
            places = torch.tensor(group, device=device)
            for layer, direction in steerings[group[0]].vector.vectors.items():
                added = self._added[layer][1 : len(steerings) + 1]
                added[places] = (strengths * direction.to(device)).to(added.dtype)
                self._written.append(added)

    def is_faithful(self, final: Tensor) -> bool:
        """Whether the last block's states, as read in an unsteered pass, give the `final` ones.

        Most blocks return the stream in two parts, and a few return a pair that means otherwise.
        """
        if self._norm is None:
            return False
        normed = self._norm(self.states[self._depth][: len(final)].clone())
        error = (normed if isinstance(normed, Tensor) else normed[0]).float() - final.float()
        # States that are not finite have an error message of their own.
        return not error.norm() > TOLERANCE * final.float().norm()


def _fault(blocks: Sequence[nn.Module], config: Any) -> str | None:
    """Find the two cases that the final norm can hide from `is_faithful`."""
    is_scaled = any(getattr(block, "routed_scaling_factor", 1) != 1 for block in blocks)
    if is_scaled and config.model_config.dtype == torch.float16:
        return "In float16, vLLM scales this model's states down. Use bfloat16."
    if config.parallel_config.tensor_parallel_size > 1 and any(map(_returns_partial_sum, blocks)):
        return (
            "With tensor parallelism, vLLM's blocks for this model return partial sums, which "
            "cannot be read. Use data_parallel_size, or the transformers back end."
        )
    return None


def _returns_partial_sum(block: nn.Module) -> bool:
    """Whether the block leaves its last all-reduce to the next block's norm."""
    mlp = getattr(block, "mlp", None)
    is_deferred = not getattr(getattr(mlp, "down_proj", None), "reduce_results", True)
    is_skipped = any(
        getattr(getattr(part, "moe_config", None), "skip_final_all_reduce", False)
        for part in block.modules()
    )
    return getattr(block, "mlp_output_is_partial", is_deferred or is_skipped)


def _parts(model: Any, depth: int) -> tuple[nn.Module | None, Sequence[nn.Module]]:
    """Return the text decoder's final norm and its blocks."""
    text = model.get_language_model() if hasattr(model, "get_language_model") else model
    for decoder in text.modules():
        parts = list(decoder.children())
        for blocks in parts:
            if isinstance(blocks, nn.ModuleList) and len(blocks) == depth:
                norms = [part for part in parts if "Norm" in type(part).__name__]
                return norms[-1] if norms else None, list(blocks)
    return None, ()


def _before(place: int, _block: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
    torch.ops.halluscope.visit(
        args[place] if place < len(args) else kwargs["hidden_states"], None, 0
    )


def _after(layer: int, carries_residual: bool, _block: Any, _args: Any, output: Any) -> None:
    if isinstance(output, Tensor):
        torch.ops.halluscope.visit(output, None, layer)
    else:
        torch.ops.halluscope.visit(output[0], output[1] if carries_residual else None, layer)
