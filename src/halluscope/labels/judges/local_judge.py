"""A judge that runs in this process."""

from collections.abc import Callable, Generator, Sequence
from itertools import compress

import torch

from halluscope.data.record import Example
from halluscope.errors import TooLongError
from halluscope.features.extractor import Extractor
from halluscope.labels.verdicts import SCORES, UNREADABLE, Judgment, Prompt
from halluscope.models.frozen import FrozenModel
from halluscope.models.prompts import PromptEncoder, PromptFormat

LEVELS = (0, 25, 50, 75, 100)
# A model that would rather write something else than a level has not understood the task.
MIN_PROBABILITY = 0.25
CHUNK_ROWS = 64


class LocalJudge:
    """Its output is structured by starting the JSON reply for it, and weighing each level."""

    def __init__(self, model: FrozenModel):
        self._tokenizer = model.tokenizer
        self._extractor = Extractor(PromptEncoder(model, PromptFormat()))

    def verdicts(
        self, prompts: Sequence[Prompt], keep: Callable[[Prompt, Judgment | str], Judgment | str]
    ) -> Generator[Judgment | str]:
        for start in range(0, len(prompts), CHUNK_ROWS):
            chunk = prompts[start : start + CHUNK_ROWS]
            yield from list(map(keep, chunk, self._chunk(chunk)))

    def _chunk(self, prompts: Sequence[Prompt]) -> Generator[Judgment | str]:
        # Every chat template has a user's role, but some refuse or drop a system message.
        rows = [Example(id="judge", question=prompt.as_one_message()) for prompt in prompts]
        fitting = list(map(self._fits, rows))
        readable = list(compress(rows, fitting))
        scores = zip(*(self._scores(readable, name) for name in SCORES), strict=True)
        for fits in fitting:
            if not fits:
                yield "too long"
                continue
            hallucination, coherence = next(scores)
            if hallucination is None or coherence is None:
                yield UNREADABLE
            else:
                yield Judgment(hallucination, coherence, declines=False)

    def _fits(self, row: Example) -> bool:
        try:
            self._extractor.encoder.encode(row, room=32)
        except TooLongError:
            return False
        return True

    def _scores(self, rows: Sequence[Example], name: str) -> list[float | None]:
        """Return the mean of the levels, weighted by their probabilities."""
        spelt = [
            self._tokenizer.encode(f'{{"{name}": {level}', add_special_tokens=False)
            for level in LEVELS
        ]
        fork = next(i for i, column in enumerate(zip(*spelt, strict=False)) if len(set(column)) > 1)
        tokens = [spelling[fork] for spelling in spelt]
        probabilities = self._extractor.next_token_probabilities(
            rows, tokens, start=spelt[0][:fork]
        )
        means = probabilities @ torch.tensor(LEVELS).to(probabilities) / probabilities.sum(1)
        return [
            round(mean, 2) if total >= MIN_PROBABILITY else None
            for mean, total in zip(means.tolist(), probabilities.sum(1).tolist(), strict=True)
        ]
