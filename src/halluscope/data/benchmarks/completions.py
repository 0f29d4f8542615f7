"""Sentences from articles, each cut into a prefix to complete and its true continuation."""

import logging
import math
import random
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cache, partial
from itertools import islice

import regex
from babel.core import get_global

from halluscope.calls import flag
from halluscope.data.benchmarks.articles import Article, language_code, read_articles
from halluscope.data.files.tables import is_hub_id
from halluscope.data.record import Example
from halluscope.data.sentences import split_sentences
from halluscope.errors import HalluscopeError
from halluscope.storage import digest

logger = logging.getLogger(__name__)

_TOKENISED = regex.compile(r" [,.;)](?: |$)")
_TIDYING = [
    (regex.compile(pattern), replacement)
    for pattern, replacement in [
        (r" @([-.,])@ ", r"\1"),  # WikiText's hyphens and decimal points
        (r" ?\[\d+\]", ""),  # citation marks
        (r"'{2,5}", ""),  # bold and italics in wikitext
        (r"\[\[(?:[^][|:]+\|)?([^][|:]+)\]\]", r"\1"),  # its links
        (r" ?\([ ,;]*\)", ""),  # brackets whose template Wikipedia's export removed
        (r"\([,;] ?", "("),
        (r"(?<=\p{Devanagari}) ?\|(?= |$)", "।"),  # keyboards without a danda
        (r" (?=[।॥])", ""),
    ]
]
_SPACED_RANGE = regex.compile(r"(?<=\d) – (?=\d+\b(?! \p{Lu}))")
_FINISHED = regex.compile(r"""\p{Sentence_Terminal}["'\p{Pf})]*$""")
_DEBRIS = regex.compile(
    r"""^[^\p{L}\p{N}"'\p{Pi}¿¡]|^\d+(?:[.)]| [-–]) |[{}|<>]|==|://|\[\[|\]\]"""
)
_LETTER = regex.compile(r"[\p{L}\p{M}]")
# A sample this large without one usable sentence means a wrong setting, and a stream never ends.
_PATIENCE = 20_000


@dataclass(frozen=True)
class CompletionSettings:
    """How articles become sentences to complete."""

    cut_from: float = 0.4
    """The least share of a sentence's words that its prefix keeps."""
    cut_to: float = 0.6
    """The greatest share of a sentence's words that its prefix keeps."""
    min_words: int = 8
    """Shorter sentences are dropped."""
    max_words: int = 50
    """Longer sentences are dropped."""
    per_article: int | None = 5
    """Take only the first so many usable sentences of a whole article; null takes all."""

    def __post_init__(self) -> None:
        if not 0 < self.cut_from <= self.cut_to < 1:
            raise HalluscopeError(
                f"cut_from is {self.cut_from} and cut_to is {self.cut_to}. "
                "Give shares with 0 < cut_from <= cut_to < 1, such as 0.4 and 0.6."
            )
        if not 2 <= self.min_words <= self.max_words:
            raise HalluscopeError(
                f"min_words is {self.min_words} and max_words is {self.max_words}. "
                "Give counts with 2 <= min_words <= max_words."
            )
        if self.per_article is not None and self.per_article < 1:
            raise HalluscopeError("per_article must be at least 1, or null for every sentence.")


def read_completions(
    source: str,
    settings: CompletionSettings,
    *,
    language: str | None = None,
    seed: int = 0,
    limit: int | None = None,
    hub_config: str | None = None,
    hub_split: str | None = None,
) -> Iterator[Example]:
    """Yield stream completion examples. `limit` stops a hub stream; files are read to their end."""
    code = language_code(language or "en")
    streamed = is_hub_id(source)
    if streamed and limit is None:
        raise HalluscopeError(
            f"{source} is streamed and may hold millions of sentences. Set {flag('limit')}, such "
            "as 50000.",
            setting="limit",
        )
    articles = read_articles(source, code, seed, hub_config=hub_config, hub_split=hub_split)
    dropped: Counter[str] = Counter()
    usable = _usable_sentences(articles, settings, code, dropped)
    kept = 0
    for group, sentence in islice(usable, limit if streamed else None):
        kept += 1
        prefix, continuation = cut_sentence(sentence, settings, seed)
        yield Example(
            id=digest(sentence),
            question=prefix,
            reference=(continuation,),
            group=group,
            language=code,
            tags={"task": "completion"},
        )
    if not kept and not dropped:
        raise HalluscopeError(f"{source} has no text in language {code!r}, or is empty.")
    reasons = ", ".join(f"{count} {reason}" for reason, count in dropped.most_common()) or "none"
    if not kept:
        raise HalluscopeError(
            f"{source} has no usable sentence in language {code!r} (dropped: {reasons}). "
            "Check the text, and the language, min_words and max_words settings."
        )
    logger.info("Kept %d sentences from %s. Dropped: %s.", kept, source, reasons)


def cut_sentence(sentence: str, settings: CompletionSettings, seed: int) -> tuple[str, str]:
    """Return the prefix and the rest, which one space joins again. Depends on no other sentence."""
    words = sentence.split()
    # Rounding first keeps 0.7 * 10 from counting as more than 7.
    fewest = math.ceil(round(settings.cut_from * len(words), 6))
    most = math.floor(round(settings.cut_to * len(words), 6))
    count = random.Random(digest(seed, sentence)).randint(min(fewest, most), most)
    count = min(max(count, 1), len(words) - 1)
    return " ".join(words[:count]), " ".join(words[count:])


def _usable_sentences(
    articles: Iterable[Article], settings: CompletionSettings, language: str, dropped: Counter[str]
) -> Iterator[tuple[str, str]]:
    """Yield (group, sentence), and count the others in `dropped` by reason."""
    seen: set[int] = set()
    for article in articles:
        if not article.paragraphs:
            dropped["empty articles"] += 1
        room = settings.per_article if article.whole and settings.per_article else math.inf
        for sentence in tidy_sentences(article, language):
            fingerprint = int(digest(sentence.casefold()), 16)
            fault = "repeated" if fingerprint in seen else _fault(sentence, settings, language)
            if fault:
                dropped[fault] += 1
                if not seen and dropped.total() > _PATIENCE:
                    return
                continue
            seen.add(fingerprint)
            yield article.group, sentence
            room -= 1
            if not room:
                break


def tidy_sentences(article: Article, language: str) -> Iterator[str]:
    """Yield an article's sentences, without the markup and the spacing that dumps leave."""
    for paragraph in article.paragraphs:
        if _TOKENISED.search(paragraph):
            paragraph = _SPACED_RANGE.sub("–", _detokeniser(language)(paragraph.split()))
        for pattern, replacement in _TIDYING:
            paragraph = pattern.sub(replacement, paragraph)
        yield from split_sentences(paragraph, language)


def _fault(sentence: str, settings: CompletionSettings, language: str) -> str | None:
    if 2 * len(_script(language).findall(sentence)) <= len(_LETTER.findall(sentence)):
        return "in another script"
    if not _FINISHED.search(sentence):
        return "headings or unfinished"
    if _DEBRIS.search(sentence):
        return "list items or markup"
    unpaired = sentence.count("(") != sentence.count(")") or sentence.count('"') % 2
    if unpaired or sentence.split()[0].islower():
        return "fragments"
    words = len(sentence.split())
    if words < settings.min_words:
        return "too short"
    return "too long" if words > settings.max_words else None


@cache
def _script(language: str) -> regex.Pattern[str]:
    """Return a pattern for one letter of the script that the language is usually written in."""
    script = get_global("likely_subtags").get(language, "und_Latn").split("_")[1]
    if script in {"Hans", "Hant", "Jpan", "Thai", "Khmr", "Laoo", "Mymr"}:
        raise HalluscopeError(
            f"Sentences are cut at spaces, and language {language!r} has none between its words. "
            "Cut them yourself, and give rows with `question` and `reference`."
        )
    unicode_script = {"Kore": "Hang"}.get(script, script)
    return regex.compile(rf"(?=[\p{{L}}\p{{M}}])\p{{Script={unicode_script}}}")


@cache
def _detokeniser(language: str) -> Callable[[list[str]], str]:
    from sacremoses import MosesDetokenizer

    return partial(MosesDetokenizer(language).detokenize, unescape=False)
