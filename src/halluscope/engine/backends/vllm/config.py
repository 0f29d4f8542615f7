"""How vLLM must be set up for its states to be read, and what cannot be."""

from collections.abc import Collection
from typing import Any

from vllm.distributed.utils import get_pp_indices
from vllm.platforms import current_platform

from halluscope.engine.backends.vllm.messages import KEY
from halluscope.engine.taps import FINAL
from halluscope.errors import HalluscopeError


def prepare(arguments: Any) -> None:
    """Put our worker and scheduler into vLLM's `EngineArgs`."""
    _refuse(
        {
            "another worker_cls": arguments.worker_cls != "auto",
            "another scheduler_cls": arguments.scheduler_cls,
            # A pass is planned from the tokens of the pass before it.
            "async_scheduling": arguments.async_scheduling,
            # Before the config is made, which would fetch a draft model.
            "speculative decoding": arguments.speculative_config,
        }
    )
    arguments.worker_cls = f"{__package__}.worker.Worker"
    arguments.scheduler_cls = f"{__package__}.scheduler.Scheduler"
    arguments.async_scheduling = False


def complete(config: Any, layers: Collection[int]) -> None:
    """Check the `VllmConfig`, and name in it the layers that may be read or steered."""
    model, parallel, platform = config.model_config, config.parallel_config, current_platform
    _refuse(
        {
            f"{platform.device_type} devices": not (platform.is_cpu() or platform.is_cuda_alike()),
            "a model that does not generate text": model.runner_type != "generate",
            "an encoder-decoder model": model.is_encoder_decoder,
            "speculative decoding": config.speculative_config,
            # Such caches may know blocks by their tokens alone, steered or not.
            "a KV connector or KV offloading": config.kv_transfer_config,
            "kv_sharing_fast_prefill": config.cache_config.kv_sharing_fast_prefill,
            # Each of these divides a pass's tokens within the model.
            "micro-batches": parallel.use_ubatching,
            "prefill context parallelism": parallel.prefill_context_parallel_size > 1,
            "sequence parallelism": parallel.use_sequence_parallel_moe
            or getattr(config.compilation_config.pass_config, "enable_sp", False),
        }
    )
    depth, stages = model.hf_text_config.num_hidden_layers, parallel.pipeline_parallel_size
    before, _ = get_pp_indices(depth, stages - 1, stages)
    # The last block's output is compared with the final states, to check how blocks are read.
    hooked = sorted({*layers, depth} - {FINAL})
    if stages > 1 and hooked[0] <= before:
        raise HalluscopeError(
            f"Layer {hooked[0]} is needed, and the last pipeline stage begins at {before + 1}. Use "
            "tensor parallelism, or move layers to the last stage with VLLM_PP_LAYER_PARTITION."
        )
    # This is part of the key under which vLLM keeps a compiled model.
    ours = config.additional_config.get(KEY, {})
    config.additional_config = config.additional_config | {KEY: ours | {"layers": hooked}}


def _refuse(unsupported: dict[str, Any]) -> None:
    for name, is_used in unsupported.items():
        if is_used:
            raise HalluscopeError(f"halluscope cannot read vLLM with {name}. Run it without.")
