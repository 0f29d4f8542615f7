"""Running the frozen model over rows, for their answers, their features or both."""

import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, repeat
from typing import Any, Protocol, TypeVar

import torch

from halluscope.data.record import Example
from halluscope.data.thinking import answer_alone
from halluscope.engine.engine import LOOKAHEAD, Engine
from halluscope.engine.forward import grouped
from halluscope.engine.request import Output, Request
from halluscope.engine.sampling import GenerationSettings
from halluscope.engine.steering import Steering
from halluscope.engine.taps import Tap
from halluscope.features.names import Poolings, tap_of
from halluscope.features.offsets import as_given
from halluscope.features.reading import Reading, is_change
from halluscope.features.store import Columns
from halluscope.models.prompts import PromptEncoder, unanswered
from halluscope.support.verifier import Verifier

# Rows finish one by one. They are handed on, to be stored, in batches of this age or size.
BUFFER_ROWS = 256
BUFFER_SECONDS = 10
BUFFER_BYTES = 2**28

Item = TypeVar("Item")
Result = TypeVar("Result", covariant=True)


class Plan(Protocol[Result]):
    """The requests that a row needs."""

    requests: list[Request]

    def update(self, output: Output) -> Result | None:
        """Take a request's last output. Once all have ended, give the row's result."""


@dataclass
class Single:
    """The plan of a row that takes one request."""

    requests: list[Request]
    parts = 1

    def update(self, output: Output) -> Output:
        return output


@dataclass(frozen=True)
class Finished:
    """Some rows with their results, in the order in which they ended."""

    places: list[int]
    """Where each stood among the rows that were given."""
    rows: list[Example]
    logprobs: list[tuple[float, ...]]
    entropies: list[tuple[float, ...]]
    columns: Columns


class Extractor:
    def __init__(
        self,
        encoder: PromptEncoder,
        batch_tokens: int | None = None,
        engine: Engine | None = None,
        poolings: Poolings | None = None,
        verifier: Verifier | None = None,
    ):
        """Extractors with different prompts can share one `engine`."""
        self.encoder, self._poolings, self._verifier = encoder, poolings, verifier
        self.engine = engine or Engine.of(encoder.model, batch_tokens)
        self.finished = 0
        """How many rows have ended so far, which may be before they are handed on."""

    def generate(
        self,
        rows: Iterable[Example],
        columns: Sequence[str],
        settings: GenerationSettings,
        seed: int = 0,
        steering: Iterable[Steering | None] | None = None,
        repeats: bool = False,
    ) -> Iterator[Finished]:
        """Answer the rows anew, and take the features from the same forward passes."""
        # What changes without the passages can be read only once there is an answer.
        taps = {name: tap for name, tap in self._taps(columns).items() if not is_change(tap)}
        steerings = iter(steering or repeat(None))

        def reading(row: Example) -> Reading:
            options: dict[str, Any] = {"steering": next(steerings), "logprobs": True, "seed": seed}
            options["repeats"] = repeats
            return Reading(
                self.encoder, unanswered(row), taps.values(), self._verifier, settings, **options
            )

        return self._lots(self.run(rows, reading), taps, self._generated)

    def read(
        self, rows: Iterable[Example], columns: Sequence[str], with_confidence: bool = False
    ) -> Iterator[Finished]:
        """Take the features of rows as they are, without generating."""
        taps = self._taps(columns)
        reads_answer = with_confidence or any(tap.reads_answer for tap in taps.values())

        def reading(row: Example) -> Reading:
            read = row if reads_answer else unanswered(row)
            return Reading(
                self.encoder, read, taps.values(), self._verifier, logprobs=with_confidence
            )

        answered = self._given if reads_answer else lambda row, _: row
        return self._lots(self.run(rows, reading), taps, answered)

    def next_token_probabilities(
        self, rows: Sequence[Example], tokens: Sequence[int], start: Sequence[int] = ()
    ) -> torch.Tensor:
        """Return [rows, tokens] in float64, after each prompt and the `start` of a response."""
        tap = Tap("next_token", tokens=tuple(tokens))

        def request(row: Example) -> Single:
            asked = self.encoder.encode(unanswered(row), len(start))
            return Single([Request(replace(asked, prompt=(*asked.prompt, *start)), taps=(tap,))])

        logprobs = torch.empty(len(rows), len(tokens), dtype=torch.float64)
        for place, _, output in self.run(rows, request):
            logprobs[place] = output.features[tap]
        return logprobs.exp()

    def _taps(self, columns: Sequence[str]) -> dict[str, Tap]:
        depth = self.encoder.model.depth
        return {column: tap_of(column, depth, self._poolings) for column in columns}

    def run(
        self, rows: Iterable[Example], plan: Callable[[Example], Plan[Result]]
    ) -> Iterator[tuple[int, Example, Result]]:
        """Yield each row's place, the row and its result, as they end.

        Long rows go first, so that a lack of memory shows at once. The rows of an image or of the
        same passages go together, so that the prefix cache serves them.
        """
        asked: dict[int, tuple[int, Example, Plan[Result]]] = {}

        def requests() -> Iterator[Request]:
            made = ((place, row, plan(row)) for place, row in enumerate(rows))
            for window in windows(by_image(made, lambda item: item[1].image), LOOKAHEAD):
                alike = grouped(window, lambda group: group[0][1].passages or id(group))
                groups = [list(chain.from_iterable(group)) for group in alike]
                groups.sort(key=lambda group: -len(group[0][2].requests[0].row.tokens))
                for group in groups:
                    planned = [(request, item) for item in group for request in item[2].requests]
                    for request, item in sorted(planned, key=lambda pair: _prefix(pair[0])):
                        asked[request.id] = item
                        yield request

        for output in self.engine.run(requests()):
            if output.finish_reason:
                place, row, row_plan = asked.pop(output.id)
                if whole := row_plan.update(output):
                    self.finished += 1
                    yield place, row, whole

    def _lots(
        self,
        results: Iterable[tuple[int, Example, Output]],
        taps: dict[str, Tap],
        answered: Callable[[Example, Output], Example],
    ) -> Iterator[Finished]:
        def finished(buffer: list[tuple[int, Example, Output]]) -> Finished:
            outputs = [output for _, _, output in buffer]
            return Finished(
                [place for place, _, _ in buffer],
                [answered(row, output) for _, row, output in buffer],
                [output.logprobs for output in outputs],
                [output.entropies for output in outputs],
                {
                    column: [output.token_features[tap].numpy() for output in outputs]
                    if tap.is_per_token or tap.is_per_sentence
                    else torch.stack([output.features[tap] for output in outputs]).numpy()
                    for column, tap in taps.items()
                },
            )

        buffer, size, began = [], 0, time.monotonic()
        for result in results:
            buffer.append(result)
            size += sum(values.nbytes for values in result[2].token_features.values())
            if (
                len(buffer) >= BUFFER_ROWS
                or size > BUFFER_BYTES
                or time.monotonic() - began > BUFFER_SECONDS
            ):
                yield finished(buffer)
                buffer, size, began = [], 0, time.monotonic()
        if buffer:
            yield finished(buffer)

    def _generated(self, row: Example, output: Output) -> Example:
        thinking, response = output.segments.texts(self.encoder.model, output.tokens)
        return replace(
            unanswered(row),
            response=response,
            thinking=thinking,
            token_ids=output.tokens,
            finish_reason="length" if output.finish_reason == "length" else "stop",
        )

    def _given(self, row: Example, output: Output) -> Example:
        thinking, response = output.segments.texts(self.encoder.model, output.tokens)
        if row.token_ids is None or thinking is not None:
            row = answer_alone(row)
        response = as_given(row, response)
        return replace(
            row, response=response, thinking=row.thinking or thinking, token_ids=output.tokens
        )


def _prefix(request: Request) -> tuple[int, ...]:
    return request.row.prompt[: request.row.shared]


def windows(groups: Iterable[list[Item]], size: int) -> Iterator[list[list[Item]]]:
    """Yield whole groups, until they hold `size` items."""
    window, count = [], 0
    for group in groups:
        window.append(group)
        if (count := count + len(group)) >= size:
            yield window
            window, count = [], 0
    if window:
        yield window


def by_image(items: Iterable[Item], image_of: Callable[[Item], str | None]) -> Iterator[list[Item]]:
    """Group items by their image.

    An image's rows wait for each other wherever they stand, so that it is encoded once.
    """
    waiting = defaultdict(list)
    for item in items:
        if image := image_of(item):
            waiting[image].append(item)
        else:
            yield [item]
    yield from waiting.values()
