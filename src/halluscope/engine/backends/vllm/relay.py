"""The caller's end of a running vLLM: it sends our part of each request, and takes our outputs."""

import asyncio
from collections.abc import Callable
from dataclasses import asdict
from typing import Any
from uuid import uuid4

import cloudpickle
from vllm import SamplingParams
from vllm.sampling_params import RequestOutputKind

from halluscope.engine.backends.vllm.messages import (
    KEY,
    PRIVATE_FROM,
    Order,
    Receiver,
    first_read,
)
from halluscope.engine.request import Output, Request
from halluscope.errors import HalluscopeError
from halluscope.models.frozen import FrozenModel
from halluscope.models.prompts import Encoded
from halluscope.storage import digest

# It gets our output, and vLLM's for the same step before vLLM has looked at it.
Listener = Callable[[Output, Any], None]


class Relay:
    """All its methods belong to the event loop of the `AsyncLLM`."""

    def __init__(self, engine: Any, model: FrozenModel):
        self.listeners: dict[int, tuple[Receiver, Listener]] = {}
        self._engine, self._end_tokens = engine, model.end_tokens
        self._model = model.without_weights()
        self._names: dict[int, str] = {}
        # Each object is held, so that no other gets its id.
        self._shared: dict[int, tuple[Any, asyncio.Future[Any]]] = {}
        process = engine.output_processor.process_outputs

        def process_outputs(outputs: list[Any], *args: Any, **kwargs: Any) -> Any:
            for theirs in outputs:
                if ours := (theirs.kv_transfer_params or {}).get(KEY):
                    theirs.kv_transfer_params, (request_id, packed) = None, ours
                    if request_id in self.listeners:
                        receiver, listener = self.listeners[request_id]
                        listener(receiver.unpack(packed), theirs)
            return process(outputs, *args, **kwargs)

        engine.output_processor.process_outputs = process_outputs

    async def start(self) -> None:
        """Run one short pass, so that a model that cannot be read is refused now."""
        outputs: list[Output] = []
        await self.run(
            Request(Encoded("start", (0, 1, 2))), lambda output, _: outputs.append(output)
        )
        if error := outputs[-1].error:
            raise error

    async def share(self, *parts: Any) -> None:
        """Send large objects to the workers, once. Requests then hold only their names."""
        for part in (part for part in (self._model, *parts) if part is not None):
            if id(part) not in self._shared:
                self._names[id(part)] = name = uuid4().hex
                arguments = name, cloudpickle.dumps(part)
                sent = self._engine.collective_rpc("halluscope_share", args=arguments)
                self._shared[id(part)] = part, asyncio.ensure_future(sent)
            # Aborting one request must not cancel what others wait for.
            await asyncio.shield(self._shared[id(part)][1])

    def extra_args(self, request: Request, end_tokens: frozenset[int]) -> dict[str, Any]:
        """Return the extra arguments for the `SamplingParams` of a request whose head and vector
        have been shared.
        """
        row, private = request.row, []
        # vLLM itself always computes the last token that it is given.
        if first_read(request) < len(row.prompt if request.sampling else row.tokens) - 1:
            private.append(first_read(request))
        if request.steering:
            private.append(request.steering.vector.span(len(row.prompt))[0])
        order = Order(request, self._model, end_tokens)
        return {KEY: order.packed(self._names), PRIVATE_FROM: min(private, default=None)}

    async def run(self, request: Request, listener: Listener) -> None:
        """Run a request until the request ends. Cancelling this aborts it."""
        steering = request.steering or request.gate
        await self.share(request.head, steering and steering.vector)
        tokens = request.row.prompt if request.sampling else request.row.tokens
        parameters = SamplingParams(
            **_sampling(request),
            ignore_eos=True,
            detokenize=False,
            output_kind=RequestOutputKind.FINAL_ONLY,
            extra_args=self.extra_args(request, self._end_tokens),
        )
        has_ended = False

        def listen(output: Output, theirs: Any) -> None:
            nonlocal has_ended
            has_ended = output.finish_reason is not None
            listener(output, theirs)

        self.listeners[request.id] = Receiver(request), listen
        try:
            prompt = {"type": "token", "prompt_token_ids": list(tokens)}
            async for _ in self._engine.generate(prompt, parameters, str(request.id)):
                pass
        finally:
            del self.listeners[request.id]
        if not has_ended:
            raise HalluscopeError(f"vLLM gave up row {request.row.id!r}. See its log.")


def _sampling(request: Request) -> dict[str, Any]:
    """Convert our settings to vLLM's.

    Our other settings have vLLM's names. The worker ends an answer, as `until` says.
    """
    if request.sampling is None:
        return {"max_tokens": 1, "temperature": 0}
    settings = asdict(request.sampling)
    del settings["until"]
    # An answer's last token goes through the model only if one more is asked for.
    settings["max_tokens"] = settings.pop("max_new_tokens") + 1
    if request.sampling.temperature:
        settings["seed"] = int(digest(request.seed, request.row.id), 16) % 2**63
    return {name: value for name, value in settings.items() if value != {}}
