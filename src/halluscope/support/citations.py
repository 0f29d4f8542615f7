"""Citations that name a passage which does not exist, or one that is about something else."""

from collections.abc import Iterator, Sequence

import regex

from halluscope.support.claims import CITATION, CODE, Claim
from halluscope.support.evidence import passages_of, terms_of

# A claim is cited wrongly if another passage has this share of its words, and those cited under a
# third as much.
ELSEWHERE = 0.75


def wrong_citations(
    answer: str, claims: Sequence[Claim], sources: tuple[str, ...]
) -> Iterator[tuple[int, int]]:
    """Yield the start and end of each."""
    code, text = [match.span() for match in CODE.finditer(answer)], "\n".join(sources)
    # Passages may have numbers of their own, or quote a text that has footnotes.
    if regex.search(
        r"(?i)\[\^?\d{1,3}\]|\b(?:source|document|doc)\W{1,3}\d|\"(?:id|index)\":", text
    ):
        return
    labelled = {int(number) for number in regex.findall(r"(?i)\bpassage (\d{1,3})\b", text)}
    existing = labelled | set(range(1, len(sources) + 1))
    for match in CITATION.finditer(answer):
        cited = set(map(int, regex.findall(r"\d+", match["cited"])))
        # Some writers count from zero, and "[20, 30]" or "items[3]" is more likely data.
        is_index = regex.search(r"\w\Z", answer[: match.start()]) and match[0][0] == "["
        is_data = (
            (is_index and "[" in text) or 0 in cited or (len(cited) > 1 and not cited & existing)
        )
        if is_data or any(start <= match.start() < end for start, end in code):
            continue
        claim = next((claim for claim in claims[::-1] if claim.start < match.start()), None)
        if cited - existing or (
            claim and match[0][0] == "[" and _is_elsewhere(claim, cited, sources)
        ):
            yield match.span()


def _is_elsewhere(claim: Claim, cited: set[int], sources: tuple[str, ...]) -> bool:
    passages, terms = passages_of(sources), terms_of(claim.text)
    shares = [passages.weight(terms & terms_of(source)) for source in sources]
    named = max((shares[number - 1] for number in cited if number <= len(shares)), default=0)
    return len(terms) > 2 and max(shares) >= ELSEWHERE * passages.weight(terms) > 3 * named
