"""The requests that a row needs for its features, and the one output that they add up to.

Pooled and per-sentence features need one. Per-token features may need one for each part of a long
row, and one without the passages. Some come from the text and the log-probabilities, on the host.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from torch import Tensor

from halluscope.data.record import Example
from halluscope.engine.request import Output, Request
from halluscope.engine.sampling import GenerationSettings
from halluscope.engine.taps import Tap
from halluscope.features.offsets import as_given, pieces_of, token_offsets
from halluscope.features.overlap import WIDTH, Overlap
from halluscope.features.parts import in_parts
from halluscope.features.sentences import sentence_columns, states_for
from halluscope.features.tokens import Sentences
from halluscope.models.prompts import Encoded, PromptEncoder
from halluscope.support.verifier import Checking, Verifier

CONFIDENCE, OVERLAP, OFFSETS = Tap("token_confidence"), Tap("token_overlap"), Tap("token_offsets")
VERIFIED = Tap("token_support"), Tap("token_verifier")
# Shorter passages are read faster in a batch with others than alone for the prefix cache.
# Per-token features need their place anyway, and several answers usually share them.
SHARED_CHARACTERS = 1000


def is_change(tap: Tap) -> bool:
    """Whether it is a feature's value with the passages, less its value without them."""
    return tap.pooling.endswith("_change")


class Reading:
    def __init__(
        self,
        encoder: PromptEncoder,
        row: Example,
        taps: Iterable[Tap],
        verifier: Verifier | None = None,
        sampling: GenerationSettings | None = None,
        name: str | None = None,
        repeats: bool = False,
        **options: Any,
    ):
        """With `sampling` the answer is generated. The `options` are those of a `Request`.

        `repeats` says that other rows have the very same prompt, which is then computed once.
        """
        self._row, self._model, taps = row, encoder.model, tuple(taps)
        self._taps = [tap for tap in taps if tap.is_per_token]
        # It keeps what the verifier has said, so that a live answer's claims are read once.
        self.checking = Checking(verifier, row) if verifier else None
        self._outputs: dict[int, Output] = {}
        self._by_sentence = [tap for tap in taps if tap.is_per_sentence]
        pooled = tuple(tap for tap in taps if not (tap.is_per_token or tap.is_per_sentence))
        name = name or f"Row {row.id!r}"
        if pooled or sampling or not self._taps:
            encoded = encoder.encode(row, sampling.max_new_tokens if sampling else 0, name)
        if self._taps or sum(map(len, row.passages)) >= SHARED_CHARACTERS:
            encoded = encoder.with_passages(row)
        if repeats:
            encoded = encoded.sharing_prompt()
        stretches = in_parts(encoded, encoder.limit, name)
        self.parts = sum(len(stretch.rows) for stretch in stretches)
        reads_logprobs = self.parts > 1 or any(tap.reads_surprise for tap in self._by_sentence)
        recorded = (*map(_plain, self._taps), *states_for(self._by_sentence))
        options |= _wanted(recorded, options.get("logprobs") or reads_logprobs)
        changes = [_plain(tap) for tap in self._taps if is_change(tap)]
        self._stretches = [
            (
                [Request(_sharing(part), sampling, pooled, **options) for part in stretch.rows],
                [Request(_without_passages(stretch.rows[0]), **_wanted(changes))]
                if changes
                else [],
                stretch.repeated,
            )
            for stretch in stretches
        ]
        self.requests = [
            request for parts, bare, _ in self._stretches for request in (*parts, *bare)
        ]

    def update(self, output: Output) -> Output | None:
        """Take a request's last output. Once all have ended, give the row's.

        Its per-token features are those of the answer's tokens, without any thinking.
        """
        if self._by_sentence:
            text = as_given(self._row, output.segments.texts(self._model, output.tokens)[1])
            given = self.requests[0].row, output, self._by_sentence, text, self._row.language
            return replace(output, token_features=sentence_columns(self._model, *given))
        if not self._taps:
            return output
        self._outputs[output.id] = output
        if len(self._outputs) < len(self.requests):
            return None
        tokens: list[int] = []
        results = []
        for parts, bare, repeated in self._stretches:
            outputs = [self._outputs.pop(request.id) for request in parts]
            values = self._best_supported(outputs)
            for without in (_values(self._outputs.pop(request.id)) for request in bare):
                changes = filter(is_change, self._taps)
                values |= {tap: values[_plain(tap)] - without[_plain(tap)] for tap in changes}
            tokens += outputs[0].tokens[repeated:]
            results.append({tap: tensor[repeated:] for tap, tensor in values.items()})
        joined = {tap: torch.cat([result[tap] for result in results]) for tap in results[0]}
        logprobs, entropies = map(tuple, joined[CONFIDENCE].T.tolist())
        whole = replace(outputs[0], tokens=tuple(tokens), logprobs=logprobs, entropies=entropies)
        first = len(tokens) if whole.segments.is_thinking else whole.segments.answer_start
        joined = {tap: tensor[first:] for tap, tensor in joined.items()} | self._of_text(
            whole, first
        )
        return replace(whole, token_features={tap: joined[tap] for tap in (*self._taps, OFFSETS)})

    def verified(self, text: str, offsets: np.ndarray) -> dict[Tap, Tensor]:
        """Return the verifier's features of an answer, or of its finished sentences."""
        assert self.checking is not None
        columns = map(torch.from_numpy, self.checking.token_features(text, offsets))
        return dict(zip(VERIFIED, columns, strict=True))

    def _best_supported(self, outputs: Sequence[Output]) -> dict[Tap, Tensor]:
        """Join the readings of a row's parts.

        Each sentence's features come from the part of the passages that makes it likeliest.
        """
        if len(outputs) == 1:
            return _values(outputs[0])
        values = list(map(_values, outputs))
        pieces = pieces_of(self._model.decode, outputs[0].tokens)
        text = "".join(pieces)
        sentences = Sentences.of(text, token_offsets(pieces, text), self._row.language)
        ends = np.cumsum(sentences.lengths)[:-1]
        chosen = [
            (
                max(values, key=lambda reading: reading[CONFIDENCE][start:end, 0].sum().item()),
                start,
                end,
            )
            for start, end in pairwise([0, *ends, len(pieces)])
        ]
        return {
            tap: torch.cat([reading[tap][a:b] for reading, a, b in chosen]) for tap in values[0]
        }

    def _of_text(self, output: Output, first: int) -> dict[Tap, Tensor]:
        row, pieces = self._row, pieces_of(self._model.decode, output.tokens[first:])
        text = as_given(row, output.segments.texts(self._model, output.tokens)[1])
        offsets = token_offsets(pieces, text)
        from_text = {OFFSETS: torch.from_numpy(offsets).float()}
        if any(tap in VERIFIED for tap in self._taps):
            from_text |= self.verified(text, offsets)
        if OVERLAP in self._taps:
            values = list(map(Overlap(row.sources, row.question).push, pieces))
            from_text[OVERLAP] = torch.tensor(values, dtype=torch.float32).view(-1, WIDTH)
        return from_text


def _plain(tap: Tap) -> Tap:
    return replace(tap, pooling=tap.pooling.removesuffix("_change"))  # type: ignore[arg-type]


def _wanted(taps: Iterable[Tap], logprobs: bool = False) -> dict[str, Any]:
    """Return what a request must ask of the engine."""
    wanted = dict.fromkeys(taps)
    recorded = tuple(tap for tap in wanted if tap.layers)
    return {"token_taps": recorded, "logprobs": bool(logprobs or CONFIDENCE in wanted)}


def _values(output: Output) -> dict[Tap, Tensor]:
    confidence = torch.tensor([output.logprobs, output.entropies]).T
    return {**output.token_features, CONFIDENCE: confidence}


def _sharing(row: Encoded) -> Encoded:
    start, end = row.passages
    return row if row.image or start == end else replace(row, shared=max(row.shared, end))


def _without_passages(row: Encoded) -> Encoded:
    start, end = row.passages
    prompt = row.prompt[:start] + row.prompt[end:]
    return replace(row, prompt=prompt, passages=(0, 0), shared=min(row.shared, start))
