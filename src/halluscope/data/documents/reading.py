"""Documents from a table or from text files, as examples that have passages and no answer."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from typing import Any

import regex

from halluscope.data import values
from halluscope.data.benchmarks.articles import TABLE_SUFFIXES, data_files, language_code
from halluscope.data.benchmarks.ragtruth import is_ragtruth, read_ragtruth
from halluscope.data.columns import missing_column
from halluscope.data.documents.claims import parse_record
from halluscope.data.files.memory import GivenRows
from halluscope.data.files.tables import is_hub_id, read_placed_rows
from halluscope.data.record import Example
from halluscope.data.sentences import sentence_ends
from halluscope.data.shapes.row import Row
from halluscope.errors import HalluscopeError
from halluscope.storage import digest

TEXT_SUFFIXES = {".txt", ".md"}
# About a thousand tokens of English. A longer document is answered part by part.
PART_CHARACTERS = 4_000
COLUMNS = {
    "context": ("context", "contexts", "retrieved_contexts", "passages", "text"),
    "question": ("question",),
    "group": ("group", "title"),
    "category": ("category",),
    "language": ("language",),
    "split": ("split",),
}

_WRAPPED_LINE = regex.compile(r"(?m)^(?![#|])(.*\S)\n(?=\p{L})")
_MARKDOWN = regex.compile(r"\*\*|`|!?\[(?=[^\[\]]*\]\()|\]\([^()\s]*\)")
_ENGLISH = regex.compile(r"(?i)\b(?:the|and|of|with|that|this|are|from|it)\b")


def read_documents(
    source: str,
    *,
    columns: Mapping[str, str],
    language: str | None = None,
    hub_config: str | None = None,
    hub_split: str | None = None,
) -> Iterator[Example]:
    """Yield each distinct document once, in parts that share its group."""
    seen = set()
    for document in _documents(source, columns, hub_config, hub_split):
        texts = tuple(passage.replace("\xa0", " ") for passage in document.passages)
        if not texts or (name := digest(texts)) in seen:
            continue
        seen.add(name)
        stated = document.language or language
        code = language_code(stated) if stated else "en" if _is_english(document) else None
        for number, passages in enumerate(_parts(texts, code or "en")):
            known: dict[str, Any] = {"group": document.group or name, "language": code}
            yield replace(document, id=f"{name}/{number}", passages=passages, **known)


def _documents(
    source: str, columns: Mapping[str, str], hub_config: str | None, hub_split: str | None
) -> Iterator[Example]:
    if isinstance(source, GivenRows) or is_hub_id(source):
        yield from _table(source, columns, hub_config, hub_split)
    elif is_ragtruth(source):
        for row in read_ragtruth(source):
            yield replace(row, response=None, hallucinated=None, spans=None, tags={})
    else:
        for file in data_files(Path(source).expanduser(), TEXT_SUFFIXES | TABLE_SUFFIXES):
            if file.suffix.lower() in TEXT_SUFFIXES:
                yield Example(id="", question="", passages=_text_of(file))
            else:
                yield from _table(str(file), columns, None, None)


def _table(
    source: str, columns: Mapping[str, str], hub_config: str | None, hub_split: str | None
) -> Iterator[Example]:
    names = COLUMNS | {name: (path,) if path else () for name, path in columns.items()}
    converters = {"context": values.to_passages, "split": values.to_split}
    key = columns.get("context") or "context"
    rows = read_placed_rows(source, key_column=key, hub_config=hub_config, hub_split=hub_split)
    for place, raw in rows:
        cells = {name: cell for name in COLUMNS if (cell := Row(raw).find(*names[name]))}
        if "context" not in cells:
            cause = missing_column("context", key, raw)
            raise HalluscopeError(f"{source}, {place}: {cause} For a retriever, rename it `text`.")
        found: dict[str, Any] = {}
        for name, (value, (column,)) in cells.items():
            value = values.to_structure(value) if name == "context" else value
            try:
                found[name] = None if value is None else converters.get(name, values.to_text)(value)
            except HalluscopeError as error:
                raise HalluscopeError(f"{source}, {place}: {column!r} {error}") from None
        question, passages = found.pop("question", None), found.pop("context")
        yield Example(id="", question=question or "", passages=passages or (), **found)


def _text_of(file: Path) -> tuple[str, ...]:
    try:
        text = values.normalise(file.read_text(encoding="utf-8-sig")).strip()
    except UnicodeDecodeError:
        raise HalluscopeError(f"{file} is not UTF-8 text. Save it as UTF-8.") from None
    except OSError as error:
        raise HalluscopeError(f"{file} cannot be read: {error.strerror}.") from error
    text = _MARKDOWN.sub("", text) if file.suffix.lower() == ".md" else text
    return (_WRAPPED_LINE.sub(r"\1 ", text),) if text else ()


def _is_english(document: Example) -> bool:
    """Whether a document's sentences are English. Records are always put into English sentences."""
    text = " ".join(document.passages)
    has_record = any(map(parse_record, document.passages))
    return has_record or 25 * len(_ENGLISH.findall(text)) >= len(text.split())


def _parts(passages: Sequence[str], language: str) -> Iterator[tuple[str, ...]]:
    part: list[str] = []
    for piece in (piece for passage in passages for piece in _pieces(passage, language)):
        if part and sum(map(len, part)) + len(piece) > PART_CHARACTERS:
            yield tuple(part)
            part = []
        part.append(piece)
    yield tuple(part)


def _pieces(passage: str, language: str) -> list[str]:
    """Return pieces of about equal length, which end where sentences do. A record stays whole."""
    if len(passage) <= PART_CHARACTERS or parse_record(passage):
        return [passage]
    size = len(passage) / -(-len(passage) // PART_CHARACTERS)
    ends = {(end - 1) // size: end for end in sentence_ends(passage, language)}
    return [passage[start:end].strip() for start, end in pairwise([0, *ends.values()])]
