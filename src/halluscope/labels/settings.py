"""Which labeller a run uses. Parsing these settings imports no labeller, and so stays quick."""

from dataclasses import dataclass, field
from typing import Literal, get_args
from urllib.parse import urlsplit

from halluscope.calls import flag
from halluscope.custom import Custom
from halluscope.errors import HalluscopeError
from halluscope.models.entailment import DEFAULT_MODEL

LABELLERS = ("match", "similarity", "entailment", "judge", "auto", "support")
Comparison = Literal["continuation", "sentence", "adjusted"]


@dataclass(frozen=True)
class SimilaritySettings:
    encoder: str = "sentence-transformers/all-MiniLM-L6-v2"
    """A sentence-transformers model that knows the language, by hub id or folder."""
    compare: Comparison = "continuation"
    """Compare only what follows the prefix, or whole sentences as published. `adjusted` is whole
    sentences, less what the length of their shared prefix explains."""
    factual: float = 0.85
    """A cosine similarity of at least this is correct."""
    hallucinated: float = 0.50
    """A cosine similarity under this is hallucinated."""
    quantile: float | None = None
    """Label this share of the rows at each end, such as 0.3, instead of using the thresholds."""
    screen: bool = True
    """Set aside loops, empty text, echoes, the wrong script and abstentions before scoring."""

    def __post_init__(self) -> None:
        if self.compare not in get_args(Comparison):
            raise HalluscopeError(
                f"{flag('labels.similarity.compare')} is {self.compare!r}. Use continuation, "
                "sentence or adjusted.",
                setting="labels.similarity.compare",
            )
        if not -1 <= self.hallucinated <= self.factual <= 1:
            raise HalluscopeError(
                f"{flag('labels.similarity.hallucinated')} is {self.hallucinated} and .factual is "
                f"{self.factual}. Give two cosines from -1 to 1, with .factual not the smaller.",
                setting="labels.similarity.hallucinated",
            )
        if self.quantile is not None and not 0 < self.quantile <= 0.5:
            raise HalluscopeError(
                f"{flag('labels.similarity.quantile')} is {self.quantile}. It is the share kept "
                "at each end, so give a number above 0 and at most 0.5.",
                setting="labels.similarity.quantile",
            )


@dataclass(frozen=True)
class EntailmentSettings:
    model: str = DEFAULT_MODEL
    """A classifier with the labels entailment and contradiction, by hub id or folder."""


@dataclass(frozen=True)
class JudgeSettings:
    model: str | None = None
    """The judge: its name at the endpoint or, without a `url`, a hub id or folder to run here."""
    url: str | None = None
    """An OpenAI-compatible endpoint. Its key is read from HALLUSCOPE_JUDGE_KEY."""
    hallucinated_above: float = 50.0
    """A hallucination score above this is hallucinated."""
    min_coherence: float = 50.0
    """An answer with a lower coherence score is unlabelled."""
    max_failed: float = 0.1
    """Stop if the judge gives no verdict for more than this share of the answers."""
    concurrency: int = 8
    """Requests at a time."""
    retries: int = 4
    """Further attempts after a server error or timeout. With 0, not even after a rate limit."""
    timeout: float = 60.0
    """Seconds to wait for one reply."""
    cache: str | None = None
    """The folder of verdicts already given. By default one in the Hugging Face cache."""
    max_wait: float = 900.0
    """Seconds for which a rate limit is waited out."""

    def __post_init__(self) -> None:
        parts = urlsplit(self.url or "http://unset")
        if parts.scheme not in ("http", "https") or "@" in parts.netloc or parts.query:
            raise HalluscopeError(
                f"{flag('labels.judge.url')} must start with http:// or https://, and hold no "
                "password or query, since it is stored. Put a key in HALLUSCOPE_JUDGE_KEY.",
                setting="labels.judge.url",
            )
        if self.concurrency < 1 or self.timeout <= 0 or min(self.retries, self.max_wait) < 0:
            raise HalluscopeError(
                "labels.judge needs a concurrency and a timeout above 0, and retries and a "
                "max_wait of at least 0."
            )
        if not 0 <= self.max_failed <= 1:
            raise HalluscopeError(
                f"{flag('labels.judge.max_failed')} is a share from 0 to 1.",
                setting="labels.judge.max_failed",
            )


@dataclass(frozen=True)
class LabelSettings:
    labeller: Custom | str = "match"
    """How answers are judged: match for short answers, similarity for sentence completions,
    entailment or judge for free text, or auto for rules first and then one of those two.
    support is match, but checks the long answers of `general` sentence by sentence. Or a function
    of your own, by `class_path`."""
    balance: bool = False
    """Drop rows of the larger class until correct and hallucinated are equally many."""
    abstained_is_correct: bool = False
    """Count a refusal as correct, as the published guardrail does. It flatters the result."""
    corrections: str | None = None
    """A CSV from `label --review` whose edited outcomes overrule the labeller's."""
    similarity: SimilaritySettings = field(default_factory=SimilaritySettings)
    entailment: EntailmentSettings = field(default_factory=EntailmentSettings)
    judge: JudgeSettings = field(default_factory=JudgeSettings)

    def __post_init__(self) -> None:
        if not isinstance(self.labeller, Custom) and self.labeller not in LABELLERS:
            raise HalluscopeError(
                f"There is no labeller named {self.labeller!r}. Use one of: "
                f"{', '.join(LABELLERS)}. Or give a function of your own."
            )

    @property
    def name(self) -> str:
        """As a checkpoint records it, in a form that no setting would import."""
        labeller = self.labeller
        return f"{labeller.name} (custom)" if isinstance(labeller, Custom) else labeller
