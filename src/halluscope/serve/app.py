"""The routes."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from importlib.metadata import version
from uuid import uuid4

import numpy as np
from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse, Response, StreamingResponse

from halluscope.data.record import Example
from halluscope.errors import HalluscopeError, TooLongError
from halluscope.features.feedback import FeedbackStore
from halluscope.inference.events import Forecast, Step
from halluscope.serve.admission import Admission
from halluscope.serve.gateway import ROUTE, Gateway, GuardrailRequest
from halluscope.serve.jobs import Abandoned, Delta, Done, Job, ScoreDone
from halluscope.serve.metrics import ServerMetrics
from halluscope.serve.requests import ChatRequest, FeedbackRequest, ScoreRequest, worded_fault
from halluscope.serve.responses import (
    Completion,
    Json,
    error_body,
    error_response,
    score_body,
    server_sent,
)
from halluscope.serve.worker import Worker

logger = logging.getLogger(__name__)

CLIENT_CLOSED = 499
FAILED = "The model failed on this request. The server's log has the cause."
NOT_KEPT = (
    "No answer is kept under this id and choice. Only the latest are, and none that was changed, "
    "stopped or withheld."
)


@dataclass(frozen=True)
class ServerSettings:
    api_key: str | None
    max_queue: int
    max_bytes: int
    feedback: FeedbackStore | None = None


def create_app(worker: Worker, settings: ServerSettings) -> FastAPI:
    # The interactive docs are left out, since they load scripts from other hosts.
    app = FastAPI(title="halluscope", version=version("halluscope"), docs_url=None, redoc_url=None)
    metrics, name = ServerMetrics(worker), worker.model.name
    gateway = Gateway(worker, metrics)
    listed = {"id": name, "object": "model", "created": int(time.time()), "owned_by": "halluscope"}
    app.add_middleware(Admission, metrics, settings.api_key, settings.max_queue, settings.max_bytes)
    for kind in (RequestValidationError, HTTPException, HalluscopeError, Abandoned, Exception):
        app.add_exception_handler(kind, _explain)

    async def start(request: Request, jobs: Sequence[Job]) -> int:
        """Return the prompt's length. The jobs last as long as the request and its client do."""
        watcher = asyncio.create_task(_abandon_on_disconnect(request, jobs))
        request.scope["cleanup"].callback(watcher.cancel)
        for job in jobs:
            request.scope["cleanup"].callback(job.abandon)
            worker.submit(job)
        return max([(await job.accepted()).prompt_tokens for job in jobs])

    async def keep(row: Example, columns: Mapping[str, np.ndarray]) -> None:
        """Store a response for feedback.

        Before the response ends, so that no verdict can come too early.
        """
        try:
            if settings.feedback:
                await asyncio.to_thread(settings.feedback.keep, row, columns)
        except Exception:
            logger.exception("An answer could not be kept for feedback.")

    async def finish(completion: Completion, index: int, done: Done) -> Done:
        # The risk is that of the model's own whole answer, so a verdict must be on that.
        if done.reply.action == "pass":
            await keep(replace(done.row, id=f"{completion.id}/{index}"), done.columns)
        return metrics.record(done)

    @app.post("/v1/chat/completions")
    async def complete(body: ChatRequest, request: Request) -> Response:
        vocabulary = worker.model.config.vocab_size
        jobs = body.jobs(worker.provenance.generation, vocabulary)
        completion = Completion(name, worker.threshold, await start(request, jobs))
        if not body.stream:
            results = [await finish(completion, n, await j.done()) for n, j in enumerate(jobs)]
            return JSONResponse(completion.whole(results))
        with_usage = bool(body.stream_options and body.stream_options.include_usage)
        return StreamingResponse(
            _events(_chunks(jobs, completion, partial(finish, completion), with_usage)),
            media_type="text/event-stream",
            headers={"Cache-Control": "no-cache", "X-Accel-Buffering": "no"},
        )

    async def start_scoring(body: ScoreRequest, request: Request) -> Job:
        job = Job(
            body.parsed(may_end_in_answer=True),
            None,
            passages=body.context or (),
            template=body.template(),
        )
        if job.messages[-1].role != "assistant" and not worker.probe.prompt_only:
            raise HalluscopeError(
                "This probe reads the answer. End the messages with the assistant's."
            )
        await start(request, [job])
        return job

    @app.post("/v1/score")
    async def score(body: ScoreRequest, request: Request) -> Json:
        job = await start_scoring(body, request)
        scored, score_id = await job.scored(), f"score-{uuid4().hex}"
        await keep(replace(job.row, id=f"{score_id}/0"), scored.columns)
        head = {"id": score_id, "object": "score", "model": name}
        return head | score_body(scored, worker.threshold)

    @app.post(ROUTE)
    async def guardrail(body: GuardrailRequest, request: Request) -> Json:
        async def scored(answered: ScoreRequest) -> ScoreDone:
            return await (await start_scoring(answered, request)).scored()

        return await gateway.decide(body, scored)

    @app.post("/v1/feedback")
    def feedback(body: FeedbackRequest) -> Response:
        if not settings.feedback:
            return error_response(
                404, "This server keeps no answers. Start it with --feedback DIR."
            )
        if not settings.feedback.judge(f"{body.id}/{body.choice}", body.hallucinated):
            return error_response(404, NOT_KEPT, "answer_not_found", "id")
        return JSONResponse({"object": "feedback", **body.model_dump()})

    @app.get("/v1/models")
    async def models() -> Json:
        return {"object": "list", "data": [listed]}

    @app.get("/v1/models/{wanted:path}")
    async def model(wanted: str) -> Response:
        if wanted != name:
            return error_response(404, f"This server has only {name}.", "model_not_found", "model")
        return JSONResponse(listed)

    @app.get("/health")
    async def health() -> Response:
        if not worker.is_alive:
            return error_response(503, "The engine has stopped. Restart the server.")
        return JSONResponse({"status": "ok"})

    @app.get("/metrics")
    async def scrape() -> Response:
        return Response(generate_latest(metrics.registry), media_type=CONTENT_TYPE_LATEST)

    return app


async def _abandon_on_disconnect(request: Request, jobs: Sequence[Job]) -> None:
    # The body has been read, so the only message left is that of a disconnection.
    await request.receive()
    for job in jobs:
        job.abandon()


async def _chunks(
    jobs: Sequence[Job],
    completion: Completion,
    finish: Callable[[int, Done], Awaitable[Done]],
    with_usage: bool,
) -> AsyncIterator[Json]:
    """Yield a stream's chunks. Choices are generated together, and sent one after another."""
    results = []
    for index, job in enumerate(jobs):
        yield completion.opening(index)
        async for message in job:
            if isinstance(message, Forecast | Step | Delta):
                yield completion.progress(index, message)
            elif isinstance(message, Done):
                results.append(await finish(index, message))
                for chunk in completion.closing(index, message):
                    yield chunk
    if with_usage:
        yield completion.usage(results)


async def _events(chunks: AsyncIterator[Json]) -> AsyncIterator[str]:
    with suppress(Abandoned):
        try:
            async for chunk in chunks:
                yield server_sent(chunk)
        except RuntimeError:
            # The status has been sent, so clients look for a failure in the stream.
            yield server_sent(error_body(500, FAILED, None))
        yield "data: [DONE]\n\n"


async def _explain(_request: Request, error: Exception) -> Response:
    if isinstance(error, RequestValidationError):
        first = error.errors()[0]
        if first["type"] == "json_invalid":
            return error_response(400, "The body is not valid JSON.")
        message, param = worded_fault(first["loc"][1:], first["msg"])
        return error_response(400, message, param=param)
    if isinstance(error, HTTPException):
        return error_response(error.status_code, error.detail)
    if isinstance(error, TooLongError):
        return error_response(400, str(error), "context_length_exceeded", "messages")
    if isinstance(error, HalluscopeError):
        return error_response(400, str(error))
    if isinstance(error, Abandoned):
        return Response(status_code=CLIENT_CLOSED)
    return error_response(500, FAILED)
