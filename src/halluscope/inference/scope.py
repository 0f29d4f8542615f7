"""The warnings that every surface gives where a risk lies outside the probe's training."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import get_args

from halluscope.data.record import Example
from halluscope.engine.sampling import GenerationSettings, Penalised
from halluscope.inference.events import RiskWarning, WarningCode
from halluscope.models.prompts import PromptEncoder
from halluscope.probes.origin import (
    Origin,
    has_earlier_turns,
    has_lines,
    has_sentences,
    system_digest,
)
from halluscope.support.claims import CODE
from halluscope.support.evidence import passages_of, terms_of

CODES: tuple[WarningCode, ...] = get_args(WarningCode)
# A short text in English is often a little likelier in some other language.
LANGUAGE_LOG_ODDS, IDENTIFIED_CHARACTERS = 20, 2000


@dataclass(frozen=True)
class Scope:
    origin: Origin
    trained: GenerationSettings
    encoder: PromptEncoder
    reads_sentences: bool = False
    """Whether the probe judges each sentence by itself, so that no answer is too long for it."""

    def of_prompt(self, row: Example) -> Iterator[RiskWarning]:
        """Yield the warnings that are known before the model runs."""
        covered = self.origin.coverage
        if not (covered.varied_system_prompts or self._has_usual_system(row)):
            yield _warning("system_prompt", "the probe was trained under another system prompt")
        if has_earlier_turns(row) and not covered.earlier_turns:
            yield _warning("turns", "the probe was trained on questions without earlier turns")
        if self.encoder.is_altered:
            yield _warning(
                "template", "the probe was trained on another prompt format or without these tools"
            )

        if covered.passages and not row.has_source_text:
            yield _warning(
                "no_passages",
                "the probe was trained on answers with passages, and here there are none. Give "
                "them as `context`",
            )

    def of_language(self, row: Example, answer: str) -> Iterator[RiskWarning]:
        if (
            self.origin.coverage.passages
            and row.has_source_text
            and _is_translated(answer, row.sources)
        ):
            yield _warning(
                "language",
                "the answer is in another language than its passages, so a faithful one may be "
                "flagged",
            )

    def of_parts(self, parts: int) -> Iterator[RiskWarning]:
        if parts > 1:
            yield _warning(
                "parts",
                f"the text is longer than the model's window and was read in {parts} overlapping "
                "parts, so a claim that draws on several may be marked",
            )

    def of_sampling(self, asked: GenerationSettings) -> Iterator[RiskWarning]:
        trained = self.trained
        more = asked if isinstance(asked, Penalised) else Penalised()
        is_cut = asked.top_p != trained.top_p or more.top_k or more.min_p
        differs = asked.temperature != trained.temperature or (asked.temperature and is_cut)
        # A cut distribution lies between a greedy choice and the whole distribution.
        highest = self.origin.coverage.temperature
        is_between = highest and trained.temperature <= asked.temperature <= highest
        if (differs and not is_between) or more.has_penalties:
            how = f"at temperature {trained.temperature:g}" if trained.temperature else "greedily"
            how = f"at temperatures up to {highest:g}" if highest else how
            yield _warning(
                "sampling", f"the probe was trained on answers decoded {how}, with no penalties"
            )

    def of_answer(self, text: str, tokens: int, language: str | None) -> Iterator[RiskWarning]:
        until, covered = self.trained.until, self.origin.coverage
        longest = max(self.trained.max_new_tokens, covered.answer_tokens)
        is_one_line = until in ("line", "sentence") and not covered.several_lines
        is_one_sentence = until == "sentence" and not covered.several_sentences
        if not self.reads_sentences and (
            tokens > longest
            or (is_one_line and has_lines(text))
            or (is_one_sentence and has_sentences(text, language))
        ):
            unit = "one sentence of " if is_one_sentence else "one line of " if is_one_line else ""
            yield _warning(
                "length",
                f"the probe was trained on shorter answers, {unit}at most {longest} tokens",
            )

    def of_author(self, row: Example) -> Iterator[RiskWarning]:
        if row.is_supplied and not self.origin.supplied_answers:
            yield _warning(
                "supplied_answer",
                "the probe was trained on the model's own answers, and may pass a wrong one that "
                "was written elsewhere",
            )

    def of_states(self, distance: float) -> Iterator[RiskWarning]:
        if (usual := self.origin.usual_distance) is not None and distance > usual:
            yield _warning(
                "states",
                "the model's states are further from the probe's training rows than those of 99% "
                "of held-out rows were, so this may be another kind of question",
            )

    def _has_usual_system(self, row: Example) -> bool:
        systems = [turn for turn in row.conversation if turn.role == "system"]
        if usual := self.origin.coverage.system_prompt:
            return usual == system_digest(systems or self.encoder.system_turns)
        return not systems or (len(systems) == 1 and self.encoder.is_own_system(systems[0]))


def _is_translated(answer: str, sources: tuple[str, ...]) -> bool:
    """Whether each of the two texts is clearly not in the other's language."""
    terms = {term for term in terms_of(answer) if term.isalpha()}
    if 2 * len(terms & passages_of(sources).terms) >= len(terms):
        return False
    # Its model takes most of a second to load.
    import py3langid

    prose = (CODE.sub(" ", text)[:IDENTIFIED_CHARACTERS] for text in (answer, " ".join(sources)))
    ours, theirs = (dict(py3langid.rank(text)) for text in prose)
    said, given = (max(scores, key=scores.__getitem__) for scores in (ours, theirs))
    return min(ours[said] - ours[given], theirs[given] - theirs[said]) > LANGUAGE_LOG_ODDS


def _warning(code: WarningCode, reason: str) -> RiskWarning:
    return RiskWarning(code=code, message=f"This risk is unreliable: {reason}.")
