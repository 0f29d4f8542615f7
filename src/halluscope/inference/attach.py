"""A probe on the caller's own calls of `generate`."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

from halluscope.data.record import Example, Message
from halluscope.engine.backends.transformers.interception import Listener, intercepting
from halluscope.engine.backends.transformers.scheduler import Scheduler
from halluscope.engine.custom import CustomTap
from halluscope.engine.request import Output, Request
from halluscope.engine.sampling import GenerationSettings
from halluscope.errors import HalluscopeError
from halluscope.inference.answer import Answer
from halluscope.inference.detector import Detector, engine_of, monitor_of
from halluscope.inference.events import Reply
from halluscope.inference.given_prompts import BLANK, blanks_in, frame_of
from halluscope.inference.loading import load
from halluscope.inference.monitor import Monitor
from halluscope.models.prompts import Encoded
from halluscope.probes.probe import Probe


@contextmanager
def attach(
    checkpoint: str | Path | Probe | Detector,
    model: Any = None,
    tokenizer: Any = None,
    **options: Any,
) -> Iterator[list[Reply]]:
    """Yield a list that gains a `Reply` for each sequence that `generate` gives within the block.

    Args:
        checkpoint: As for `load`, or a `Detector` that has the model already.
        model: A loaded model, or a text-generation pipeline.
        tokenizer: That of a loaded model.
        options: Those of `load`, such as `threshold`.
    """
    is_own = not isinstance(checkpoint, Detector)
    if isinstance(checkpoint, Detector):
        if model is not None or tokenizer is not None or options:
            raise HalluscopeError("A Detector has its model and settings. Call attach(detector).")
        detector = checkpoint
    else:
        if not hasattr(model, "generate") and hasattr(model, "tokenizer"):
            model, tokenizer = model.model, tokenizer or model.tokenizer
        if not hasattr(model, "generate"):
            raise HalluscopeError("`attach` needs the loaded model or pipeline that you will call.")
        detector = load(checkpoint, model=model, tokenizer=tokenizer, **options)
    monitor, engine = monitor_of(detector).without_actions(), engine_of(detector)
    if not isinstance(backend := engine.backend, Scheduler):
        raise HalluscopeError("`attach` follows transformers' `generate`, and this is vLLM.")
    with ExitStack() as stack:
        if is_own:
            stack.callback(backend.hooks.remove)
        if (scorer := monitor.scorer).is_token_level or any(tap.reads_image for tap in scorer.taps):
            raise HalluscopeError(
                "`attach` takes neither a token-level probe nor one that reads images. Use "
                "Detector.ask, or Detector.score on the answers."
            )
        if any(isinstance(tap, CustomTap) for tap in scorer.taps):
            raise HalluscopeError(
                "`attach` runs no pooling of your own. Use Detector.ask, or Detector.score."
            )
        calls = _Calls(monitor)
        stack.enter_context(intercepting(monitor.model, backend.hooks, calls.answering))
        yield calls.replies


class _Calls:
    def __init__(self, monitor: Monitor):
        self.replies: list[Reply] = []
        self._monitor = monitor

    def answering(
        self, prompts: Sequence[tuple[int, ...]], settings: GenerationSettings
    ) -> tuple[list[Request], Listener]:
        answers = [self._answer(prompt, settings, row) for row, prompt in enumerate(prompts)]

        def receive(outputs: Sequence[Output]) -> None:
            self.replies += [a.whole(output) for a, output in zip(answers, outputs, strict=True)]

        return [answer.request for answer in answers], receive

    def _answer(self, prompt: tuple[int, ...], settings: GenerationSettings, row: int) -> Answer:
        monitor = self._monitor
        asked = Encoded(str(row), prompt, thinking=monitor.encoder.thinking_after(prompt))
        if (turns := self._outline(prompt)) is None:
            monitor = monitor.with_other_template()
        # Passages cannot be told from a question, so their lack gets no warning.
        outline = Example(id=asked.id, question=BLANK, messages=turns or (), passages=(BLANK,))
        return Answer(monitor, outline, settings, row, asked=asked)

    def _outline(self, prompt: Sequence[int]) -> tuple[Message, ...] | None:
        """Return turns that get the warnings that this prompt should.

        None if it has another format.
        """
        for turns, frame in self._frames.items():
            if (blanks := blanks_in(self._monitor.encoder, prompt, frame)) is not None:
                has_turns = self._monitor.encoder.text.without_control_text(blanks) != blanks
                return (*turns, Message("assistant", BLANK), turns[-1]) if has_turns else turns
        return None

    @cached_property
    def _frames(self) -> dict[tuple[Message, ...], list[str]]:
        """The probe's prompt around the caller's texts, under its system prompt and another."""
        question = Message("user", BLANK)
        frames: dict[tuple[Message, ...], list[str]] = {}
        for turns in ((question,), (Message("system", BLANK), question)):
            row = Example(id="", question=BLANK, messages=turns, passages=(BLANK,))
            frames[turns] = frame_of(self._monitor.encoder, row)
        return frames
