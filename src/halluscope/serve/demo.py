"""A page that shows a guarded and an unguarded answer side by side, and checks a pasted one."""

import asyncio
import re
import secrets
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import gradio as gr
from starlette.middleware import Middleware

from halluscope.data.record import Example, Message
from halluscope.errors import HalluscopeError
from halluscope.features.names import is_per_token
from halluscope.report.card import describe, result_of
from halluscope.report.marked import MarkedAnswer
from halluscope.serve.hosts import LoopbackOnly
from halluscope.serve.jobs import Abandoned, Job
from halluscope.serve.panels import Exchange, Gauge, Panel, render
from halluscope.serve.purpose import purpose_of
from halluscope.serve.worker import Worker

DEFAULT_QUESTION = "What are the main points?"
PASSAGES_HINT = "A blank line divides one passage from the next."
REDRAW_SECONDS = 0.05
MAX_VISITORS = 8
MAX_QUEUE = 32
LABEL_CHARACTERS = 70
# The visitor's own fonts: Gradio's default is fetched from another host, and lacks Devanagari.
FONTS = ["system-ui", "Noto Sans", "Noto Sans Devanagari", "sans-serif"]
# Gradio replaces what is inside this element, so a screen reader must watch the element itself.
# A server that has died cannot say so, so the page asks for it while an answer is awaited.
LIVE_REGION = """
element.setAttribute('aria-live', 'polite');
setInterval(async () => {
  if (!element.querySelector('.waiting')) return;
  if (await fetch('gradio_api/app_id').then(reply => reply.status < 500, () => false)) return;
  element.querySelector('[aria-busy]')?.setAttribute('aria-busy', 'false');
  for (const note of element.querySelectorAll('.waiting')) {
    note.className = 'caveat';
    note.textContent = 'The server does not respond, so this was not finished or checked.';
  }
}, 2000);
"""
PRIVATE: dict[str, Any] = {"api_visibility": "private", "show_progress": "hidden"}


def launch_demo(
    worker: Worker, host: str, port: int, key: str | None, examples: Sequence[Example] = ()
) -> None:
    """Start the demo.

    With a `key`, visitors log in with it. Without one, the page is for this machine alone.
    """

    def knows_key(_name: str, password: str) -> bool:
        return secrets.compare_digest(password.encode(), str(key).encode())

    page = _page(worker, examples).queue(max_size=MAX_QUEUE, default_concurrency_limit=MAX_VISITORS)
    page.launch(
        server_name=host,
        server_port=port,
        share=False,
        auth=knows_key if key else None,
        auth_message="Give any name, and the API key as the password.",
        app_kwargs={} if key else {"middleware": [Middleware(LoopbackOnly)]},
        theme=gr.themes.Base(font=FONTS, font_mono=["monospace"]),
        css=render("style"),
        footer_links=[],
        max_file_size="20mb",
        ssr_mode=False,
    )


def _page(worker: Worker, examples: Sequence[Example]) -> gr.Blocks:
    """Build the demo's page.

    A probe opens on what it is for. One that reads only the prompt can check no answer.
    """
    about, purpose = describe(worker.probe), purpose_of(worker.probe, bool(worker.model.family))
    tabs = [("Ask the model", _ask_tab)]
    if not worker.probe.prompt_only:
        tabs.insert(0 if is_per_token(worker.probe.feature) else 1, ("Check an answer", _check_tab))
    with gr.Blocks(title="halluscope", analytics_enabled=False, delete_cache=(600, 600)) as page:
        gr.HTML(render("heading", about, purpose, result_of(about)), apply_default_css=False)
        for title, fill in tabs:
            with gr.Tab(title):
                fill(worker, examples or purpose.examples)
    return page


class _Visitors:
    """A visitor has one request running at most. A new one ends the last, and so does Stop."""

    def __init__(self) -> None:
        self._running: dict[str | None, list[Job]] = {}

    async def stop(self, request: gr.Request) -> None:
        for job in self._running.get(request.session_hash, ()):
            job.abandon()

    @contextmanager
    def replacing(self, request: gr.Request) -> Iterator[list[Job]]:
        """End the visitor's jobs, and yield the list for new ones, which end with the block."""
        for job in self._running.get(visitor := request.session_hash, ()):
            job.abandon()
        jobs: list[Job] = []
        self._running[visitor] = jobs
        try:
            yield jobs
        finally:
            for job in jobs:
                job.abandon()
            if self.is_latest(request, jobs):
                del self._running[visitor]

    def is_latest(self, request: gr.Request, jobs: list[Job]) -> bool:
        return self._running.get(request.session_hash) is jobs


class _Asking(_Visitors):
    def __init__(self, worker: Worker):
        super().__init__()
        self._worker = worker
        # A probe without a policy guards by withholding.
        self._withholds = not (worker.probe.policy or worker.acts)
        self._gauge = Gauge.of(worker)

    async def answer(
        self, question: str, sources: str, image: str | None, length: int, request: gr.Request
    ) -> AsyncIterator[Any]:
        try:
            with self.replacing(request) as jobs:
                jobs += self._jobs(question.strip(), _passages(sources), image, length)
                exchange = Exchange(question.strip(), int(length), self._panels())
                async for _ in self._progress(jobs, exchange):
                    if not self.is_latest(request, jobs):
                        # Gradio sends the last value again at the end, over the newer question's.
                        yield gr.skip()
                        return
                    yield render("exchange", exchange, self._gauge, self._worker.threshold)
        except HalluscopeError as error:
            yield render("rejected", f"The question was not answered. {error}")

    def _jobs(
        self, question: str, passages: list[str], image: str | None, length: int
    ) -> list[Job]:
        if not question:
            raise HalluscopeError("Type one, or pick an example.")
        messages = [Message("user", question, Path(image).read_bytes() if image else None)]
        settings = self._worker.provenance.generation
        if length != settings.max_new_tokens:
            settings = replace(settings, max_new_tokens=int(length), until="end")
        job = partial(Job, messages, settings, passages=passages)
        guarded = job(on_risk="withhold" if self._withholds else None)
        # One seed makes the two comparable.
        return [guarded, job(guarded=False, seed=guarded.seed)]

    def _panels(self) -> list[Panel]:
        guarded = "The checkpoint acts where the risk is high."
        if self._worker.acts:
            guarded = "More effort is spent on a question where that is likely to help."
        elif self._withholds:
            guarded = "The answer is shown only if its risk is within the threshold."
        return [Panel("Guarded", guarded), Panel("Unguarded", "What the model says by itself.")]

    async def _progress(self, jobs: Sequence[Job], exchange: Exchange) -> AsyncIterator[None]:
        """Fill the panels, and yield whenever it is time to draw them."""
        pairs = zip([*map(self._worker.submit, jobs)], exchange.panels, strict=True)
        filled = asyncio.gather(*(_fill(job, panel) for job, panel in pairs))
        # A visitor who leaves is not there to be told how it ended.
        filled.add_done_callback(lambda ended: ended.cancelled() or ended.exception())
        while not filled.done():
            yield
            await asyncio.wait([filled], timeout=REDRAW_SECONDS)
        try:
            filled.result()
        except Abandoned:
            exchange.is_stopped = True
        yield


def _ask_tab(worker: Worker, examples: Sequence[Example]) -> None:
    usual, asking = worker.provenance.generation.max_new_tokens, _Asking(worker)
    has_passages = is_per_token(worker.probe.feature) or any(row.passages for row in examples)
    with gr.Row():
        with gr.Column(scale=3, min_width=280):
            question = gr.Textbox(label="Question")
            sources = gr.Textbox(
                label="Passages to answer from",
                placeholder=PASSAGES_HINT,
                lines=3,
                visible=has_passages,
            )
            longest = max(usual, min(512, worker.max_context // 2))
            length = gr.Slider(1, longest, usual, step=1, label="Longest answer, in tokens")
        image = gr.Image(
            label="Image",
            type="filepath",
            image_mode=None,
            sources=["upload", "clipboard"],
            visible=worker.model.family is not None,
            height=220,
            min_width=280,
            scale=2,
        )
    _examples(
        [[row.question, row.context or "", row.image] for row in examples],
        [question, sources, image],
        [row.question for row in examples],
    )
    with gr.Row():
        ask = gr.Button("Ask", variant="primary", scale=3, min_width=120)
        stop = gr.Button("Stop", min_width=120)
    shown = _live_region("The answer will appear here, with the guard and without it.")
    inputs = [question, sources, image, length]
    asked = [question.submit, ask.click]
    gr.on(asked, asking.answer, inputs, shown, trigger_mode="multiple", **PRIVATE)
    stop.click(asking.stop, queue=False, **PRIVATE)


def _check_tab(worker: Worker, examples: Sequence[Example]) -> None:
    visitors = _Visitors()

    async def check(
        sources: str, question: str, response: str, request: gr.Request
    ) -> AsyncIterator[Any]:
        passages = _passages(sources)
        asked = Message("user", question.strip() or DEFAULT_QUESTION)
        job = Job([asked, Message("assistant", response.strip())], None, passages=passages)
        with visitors.replacing(request) as jobs:
            jobs.append(job)
            try:
                if not response.strip():
                    raise HalluscopeError("Paste the answer to check.")
                if not (passages or question.strip()):
                    raise HalluscopeError("Paste the sources, or type the question.")
                yield render("waiting", "Checking…")
                await worker.submit(job).accepted()
                score = (await job.scored()).score
                marked = MarkedAnswer.of_score(score, job.row)
                shown = render("checked", marked, worker.threshold, score.warnings)
            except HalluscopeError as error:
                shown = render("rejected", f"Nothing was checked. {error}")
            except Abandoned:
                shown = render("idle", "The check was stopped.")
            yield shown if visitors.is_latest(request, jobs) else gr.skip()

    with gr.Row(equal_height=True):
        sources = gr.Textbox(
            label="Sources", placeholder=PASSAGES_HINT, lines=6, max_lines=16, min_width=280
        )
        with gr.Column(min_width=280):
            question = gr.Textbox(label="What was asked (optional)", placeholder=DEFAULT_QUESTION)
            response = gr.Textbox(label="Answer to check", lines=3, max_lines=12)
    inputs, answered = [sources, question, response], [row for row in examples if row.response]
    _examples(
        [[row.context or "", row.question, row.response] for row in answered],
        inputs,
        [row.question for row in answered],
    )
    with gr.Row():
        button = gr.Button("Check", variant="primary", scale=3, min_width=120)
        stop = gr.Button("Stop", min_width=120)
    result = _live_region("The answer's risk will appear here.")
    button.click(check, inputs, result, trigger_mode="multiple", **PRIVATE)
    stop.click(visitors.stop, queue=False, **PRIVATE)


def _examples(values: list[list[Any]], inputs: Sequence[Any], titles: Sequence[str]) -> None:
    if values:
        labels = [t if len(t) <= LABEL_CHARACTERS else f"{t[:LABEL_CHARACTERS]}…" for t in titles]
        gr.Examples(values, inputs, example_labels=labels, api_visibility="private")


def _live_region(placeholder: str) -> gr.HTML:
    idle = render("idle", placeholder)
    return gr.HTML(idle, js_on_load=LIVE_REGION, apply_default_css=False, min_height=160)


def _passages(sources: str | None) -> list[str]:
    return [part.strip() for part in re.split(r"\n\s*\n", sources or "") if part.strip()]


async def _fill(job: Job, panel: Panel) -> None:
    async for message in job:
        panel.add(message)
