"""Label free text by a language model's scores for hallucination and coherence."""

import json
from collections import Counter
from collections.abc import Sequence
from contextlib import closing
from dataclasses import asdict, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from huggingface_hub import cached_assets_path

from halluscope.calls import flag
from halluscope.data.record import Example
from halluscope.errors import HalluscopeError
from halluscope.labels.abstention import abstains
from halluscope.labels.degenerate import defect
from halluscope.labels.labeller import Label, Labeller, Outcome
from halluscope.labels.settings import JudgeSettings
from halluscope.labels.verdicts import FAILED, INSTRUCTIONS, Judgment, Prompt, prompt_for
from halluscope.storage import digest, stamp, write_json

if TYPE_CHECKING:
    from halluscope.labels.judges.endpoint import EndpointJudge
    from halluscope.labels.judges.local_judge import LocalJudge

# Raise this with any change that can alter a label, here or in the modules imported above.
RULES_VERSION = 2
# Raise this only if the same prompt to the same judge should be asked, and paid for, again.
VERDICTS_VERSION = 1
# Only the first token of a local judge's score is read, and that of 15 may be the one of 100.
ONLY_LEVELS = "Use only the scores 0, 25, 50, 75 and 100."
# Among fewer rows than this, one failure would already be too large a share.
MIN_ROWS_TO_STOP = 30


class JudgeLabeller(Labeller):
    def __init__(self, settings: JudgeSettings, device: str = "auto"):
        if not settings.model:
            raise HalluscopeError(
                f"The judge labeller needs {flag('labels.judge.model')}, and for an endpoint also "
                f"{flag('labels.judge.url')}.",
                setting="labels.judge.model",
            )
        self.settings = settings
        self._name = settings.model
        self._device = device
        self._asked = 0
        self._failures: Counter[str] = Counter()

    def signature(self) -> dict[str, Any]:
        folder = Path(self._name).expanduser()
        return {
            "labeller": "judge",
            "rules": RULES_VERSION,
            "instructions": digest(INSTRUCTIONS),
            "model": self._name,
            "at": self.settings.url or (stamp(folder) if folder.is_dir() else None),
        }

    def check(self, row: Example) -> None:
        """Refuse a row that the judge cannot label.

        Without a reference the judge goes by what it knows, but it sees no image.
        """
        if row.image:
            super().check(row)

    def measure_answers(self, rows: Sequence[Example]) -> list[Label]:
        defects = [defect(row.response or "", row.reference) for row in rows]
        wanted = [self._prompt(row) for row, fault in zip(rows, defects, strict=True) if not fault]
        verdicts = self._verdicts(list(dict.fromkeys(wanted)))
        return [
            Label("unlabelled", fault) if fault else self._label(row, verdicts[self._prompt(row)])
            for row, fault in zip(rows, defects, strict=True)
        ]

    def decide(
        self, measured: Sequence[Label], fit_on: Sequence[bool] | None = None
    ) -> list[Label]:
        def settle(label: Label) -> Label:
            if label.outcome == "abstained" or label.score is None or label.coherence is None:
                return label
            if label.coherence < self.settings.min_coherence:
                return replace(label, reason="incoherent")
            is_wrong = label.score > self.settings.hallucinated_above
            return replace(label, outcome="hallucinated" if is_wrong else "correct")

        return list(map(settle, measured))

    def _prompt(self, row: Example) -> Prompt:
        prompt = prompt_for(row)
        if self.settings.url:
            return prompt
        return replace(prompt, instructions=f"{prompt.instructions}\n{ONLY_LEVELS}")

    def _label(self, row: Example, verdict: Judgment | str) -> Label:
        if isinstance(verdict, str):
            return Label("unlabelled", f"{FAILED}: {verdict}")
        # A local judge is not asked whether the answer declines.
        declines = verdict.declines if self.settings.url else abstains(row.response or "")
        if verdict.hallucination <= JudgeSettings.hallucinated_above:
            declines = declines or abstains(row.response or "")
        outcome: Outcome = "abstained" if declines else "unlabelled"
        return Label(outcome, score=verdict.hallucination, coherence=verdict.coherence)

    def _verdicts(self, prompts: Sequence[Prompt]) -> dict[Prompt, Judgment | str]:
        """Return the judge's verdict on each prompt.

        Failures are not cached, so the next run asks for those again, and only for those.
        """
        paths = self._cache_paths(prompts)
        judgments: dict[Prompt, Judgment | str] = {
            prompt: Judgment(**json.loads(path.read_bytes()))
            for prompt, path in paths.items()
            if path.exists()
        }

        def keep(prompt: Prompt, verdict: Judgment | str) -> Judgment | str:
            if isinstance(verdict, Judgment):
                write_json(paths[prompt], asdict(verdict))
            return verdict

        self._asked += len(prompts)
        if pending := [prompt for prompt in prompts if prompt not in judgments]:
            with closing(self._judge.verdicts(pending, keep)) as verdicts:
                for prompt, verdict in zip(pending, verdicts, strict=True):
                    judgments[prompt] = verdict
                    if isinstance(verdict, str):
                        self._count_failure(verdict)
        return judgments

    def _cache_paths(self, prompts: Sequence[Prompt]) -> dict[Prompt, Path]:
        cache, judge = self.settings.cache, self.signature() | {"rules": VERDICTS_VERSION}
        folder = Path(cache).expanduser() if cache else cached_assets_path("halluscope", "judge")

        def name(prompt: Prompt) -> str:
            return digest(judge | {"instructions": digest(prompt.instructions)}, prompt.material)

        return {prompt: folder / f"{name(prompt)}.json" for prompt in prompts}

    def _count_failure(self, cause: str) -> None:
        self._failures[cause] += 1
        failed, allowed = self._failures.total(), self.settings.max_failed
        has_nothing = failed == self._asked and allowed < 1
        if has_nothing or failed > allowed * max(self._asked, MIN_ROWS_TO_STOP):
            causes = ", ".join(f"{count} {cause}" for cause, count in self._failures.most_common())
            hints = "".join(map(_hint, self._failures))
            raise HalluscopeError(
                f"The judge {self._name} gave no verdict on {failed} of {self._asked} answers "
                f"({causes}), so labelling stopped.{hints} Its verdicts so far are kept. Mend the "
                f"judge and run again, or raise {flag('labels.judge.max_failed')}.",
                setting="labels.judge.max_failed",
            )

    @cached_property
    def _judge(self) -> "EndpointJudge | LocalJudge":
        if self.settings.url:
            from halluscope.labels.judges.endpoint import EndpointJudge

            return EndpointJudge(self.settings)
        from halluscope.labels.judges.local_judge import LocalJudge
        from halluscope.models.loading import open_model
        from halluscope.models.settings import ModelSettings

        return LocalJudge(open_model(ModelSettings(self._name, device=self._device)))


def _hint(cause: str) -> str:
    return {
        "HTTP 400": " Some endpoints answer a bad HALLUSCOPE_JUDGE_KEY with 400.",
        "HTTP 429": " A rate limit or quota was reached: check the quota, raise "
        f"{flag('labels.judge.max_wait')} or lower {flag('labels.judge.concurrency')}.",
        "timed out": f" A slow endpoint needs a higher {flag('labels.judge.timeout')}.",
    }.get(cause, "")
