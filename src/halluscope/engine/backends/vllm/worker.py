"""vLLM's worker, with a `Reader` that is told of every pass."""

import pickle
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from vllm.distributed import get_pp_group
from vllm.platforms import current_platform
from vllm.v1.outputs import AsyncModelRunnerOutput

from halluscope.engine.backends.vllm.hooks import Hooks
from halluscope.engine.backends.vllm.messages import KEY, Order
from halluscope.engine.backends.vllm.reader import Reader
from halluscope.engine.backends.vllm.scheduler import ReportedOutput

if current_platform.is_cpu():
    from vllm.v1.worker.cpu_worker import CPUWorker as PlatformWorker
else:
    from vllm.v1.worker.gpu_worker import Worker as PlatformWorker


class Worker(PlatformWorker):
    """Tensor-parallel workers hold the same states, so each reads and decides alike."""

    _reader: Reader | None = None
    """Only the last stage of a pipeline has one."""

    def load_model(self, **options: Any) -> None:
        super().load_model(**options)
        self._shared: dict[str, Any] = {}
        self._step: Any = None
        self._logits: Tensor | None = None
        if not get_pp_group().is_last_rank:
            return
        config, model = self.vllm_config, self.model_runner.get_model()
        hooks = Hooks(model, config, config.additional_config[KEY]["layers"], self.device)
        self._reader = reader = Reader(hooks, self.device, model.compute_logits)
        self._keep_logits(reader, model)
        self._plan_each_pass(reader, self.model_runner)

    def halluscope_share(self, name: str, packed: bytes) -> None:
        """Keep a head, a vector or a tokenizer, which requests then name."""
        self._shared[name] = pickle.loads(packed)

    def execute_model(self, scheduler_output: Any) -> Any:
        if (reader := self._reader) is not None:
            self._step, self._logits = scheduler_output, None
            reader.release(scheduler_output.finished_req_ids)
            for new in scheduler_output.scheduled_new_reqs:
                extra = new.sampling_params and new.sampling_params.extra_args
                # No client can put bytes in JSON. A preempted request may come as new again.
                if extra and isinstance(extra.get(KEY), bytes) and new.req_id not in reader:
                    reader.add(new.req_id, Order.unpacked(extra[KEY], self._shared))
        return super().execute_model(scheduler_output)

    @torch.inference_mode()
    def sample_tokens(self, grammar_output: Any) -> Any:
        # Sampling clears this.
        state = self.model_runner.execute_model_state
        output = super().sample_tokens(grammar_output)
        if self._reader is None or state is None:
            return output
        if isinstance(output, AsyncModelRunnerOutput):
            output = output.get_output()
        sampled = dict(zip(output.req_ids, output.sampled_token_ids, strict=False))
        return ReportedOutput(output, self._reader.read(state.hidden_states, self._logits, sampled))

    def _keep_logits(self, reader: Reader, model: Any) -> None:
        """Keep a copy of the pass's logits.

        A pass's first logits are those for the sampler, which changes them in place.
        """

        def keep(logits: Tensor) -> None:
            if self._logits is None and reader.needs_logits:
                self._logits = logits.clone()

        _call_after(model, "compute_logits", keep)

    def _plan_each_pass(self, reader: Reader, runner: Any) -> None:
        """Plan each pass as the model runner starts it.

        Only the model runner knows the order of a batch, and its two versions differ in how.
        """

        def plan(batch: list[str]) -> None:
            step, cached = self._step, self._step.scheduled_cached_reqs
            starts = dict(zip(cached.req_ids, cached.num_computed_tokens, strict=True))
            starts |= {new.req_id: new.num_computed_tokens for new in step.scheduled_new_reqs}
            reader.plan(batch, starts, step.num_scheduled_tokens)

        if hasattr(runner, "prepare_inputs"):
            _call_after(runner, "prepare_inputs", lambda batch: plan(batch.req_ids))
        else:
            _call_after(runner, "_prepare_inputs", lambda _: plan(runner.input_batch.req_ids))


def _call_after(owner: Any, name: str, listener: Callable[[Any], None]) -> None:
    method = getattr(owner, name)

    def followed(*args: Any, **kwargs: Any) -> Any:
        result = method(*args, **kwargs)
        listener(result)
        return result

    setattr(owner, name, followed)
