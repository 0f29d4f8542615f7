"""vLLM's scheduler, which also acts on the workers' reports and passes their outputs on."""

import hashlib
import os
import time
from dataclasses import fields
from typing import Any

from vllm.v1.core.sched.scheduler import Scheduler as VllmScheduler
from vllm.v1.engine import FinishReason
from vllm.v1.outputs import ModelRunnerOutput
from vllm.v1.request import RequestStatus

from halluscope.engine.backends.vllm.messages import KEY, PRIVATE_FROM, Report


class ReportedOutput(ModelRunnerOutput):
    """A pass's output with our reports, for which vLLM's own class has no slot."""

    def __init__(self, output: Any, reports: dict[str, Report]):
        for field in fields(output):
            setattr(self, field.name, getattr(output, field.name))
        self.reports = reports


class Scheduler(VllmScheduler):
    def add_request(self, request: Any) -> None:
        extra = (request.sampling_params and request.sampling_params.extra_args) or {}
        if isinstance(extra.get(KEY), bytes) and extra[PRIVATE_FROM] is not None:
            self._make_private(request, extra[PRIVATE_FROM])
        super().add_request(request)

    def update_from_output(self, scheduler_output: Any, model_runner_output: Any) -> Any:
        reports: dict[str, Report] = getattr(model_runner_output, "reports", {})
        steered = {
            name: r.steered_from for name, r in reports.items() if r.steered_from is not None
        }
        for name in steered:
            # This token came from states that were not steered yet.
            model_runner_output.sampled_token_ids[model_runner_output.req_ids.index(name)] = []
        by_client = super().update_from_output(scheduler_output, model_runner_output)
        for name, position in steered.items():
            if request := self.requests.get(name):
                if request.status == RequestStatus.RUNNING:
                    self.running.remove(request)
                    self._preempt_request(request, time.monotonic())
                self._make_private(request, position)
        finished = []
        for output in (output for reports in by_client.values() for output in reports.outputs):
            if report := reports.get(output.request_id):
                # The one field that takes anything. KV connectors, its owners, are refused.
                output.kv_transfer_params = {KEY: report.output}
                if report.is_finished and output.finish_reason is None:
                    output.finish_reason = FinishReason.STOP
                    finished.append(output.request_id)
        self.finish_requests(finished, RequestStatus.FINISHED_STOPPED)
        return by_client

    def _make_private(self, request: Any, position: int) -> None:
        """Share no cached block with other requests, from the one that holds `position` on.

        So the request skips no token there, and nobody gets its steered keys and values. It still
        shares the blocks before, and finds its own again after a preemption.
        """
        if (hasher := request._block_hasher) is None:
            return
        first, salt = position // self.hash_block_size, os.urandom(16)

        def salted(request: Any) -> list[bytes]:
            return [
                hashed if block < first else hashlib.sha256(salt + hashed).digest()
                for block, hashed in enumerate(hasher(request), len(request.block_hashes))
            ]

        request._block_hasher = salted
        del request.block_hashes[first:]
        request.update_block_hashes()
