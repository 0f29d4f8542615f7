"""Articles from a hub data set, a table, a text file or a folder of those."""

import random
import unicodedata
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import regex
from babel import Locale
from babel.core import get_global

from halluscope.data.columns import plain_name
from halluscope.data.files.headers import PlacedRow
from halluscope.data.files.memory import GivenRows
from halluscope.data.files.tables import is_hub_id, read_placed_rows
from halluscope.data.sentences import split_sentences
from halluscope.errors import HalluscopeError
from halluscope.storage import digest

WIKIPEDIA = "wikimedia/wikipedia"
WIKIPEDIA_SNAPSHOT = "20231101"
TABLE_SUFFIXES = {".jsonl", ".ndjson", ".json", ".parquet", ".csv", ".tsv", ".xlsx"}
SHUFFLE_BUFFER = 5_000
MAX_BLOCK_LINES = 20
WANTED_GROUPS = 50
FEWEST_GROUPS = 10

_NOT_DATA = regex.compile(
    r"(?i)(readme|licen[cs]e|copying|notice)(\.|$)|.*\.(seg_ids|zip|tgz|tar(\.\w+)?)$"
)
_INVISIBLE = regex.compile("[\ufeff\u200b\u00ad]")
_FLORES_NAME = regex.compile(r"([a-z]{3})_[A-Z][a-z]{3}\b")


@dataclass(frozen=True)
class Article:
    group: str
    paragraphs: tuple[str, ...]
    whole: bool = True
    """False for a line of a text file, which is only a part of its group."""


@cache
def language_code(language: str) -> str:
    """Return `hi` for `hi`, `hi-IN`, `hin_Deva` or `Hindi`."""
    names = Locale("en").languages
    typed = language.strip().casefold()
    code = next((code for code, name in names.items() if name.casefold() == typed), typed)
    code = regex.split("[-_]", code)[0]
    code = get_global("language_aliases").get(code, code).partition("_")[0]
    if code not in names:
        raise HalluscopeError(
            f"{language!r} is not a known language. Give a code or a name, such as hi or Hindi."
        )
    return code


def data_files(source: Path, suffixes: Collection[str] | None = None) -> list[Path]:
    """Return the file itself, or the files under a folder that are neither hidden nor its
    paperwork.
    """
    if not source.is_dir():
        return [source]
    files = [
        file
        for file in sorted(source.rglob("*"))
        if file.is_file()
        and not any(part.startswith(".") for part in file.relative_to(source).parts)
        and not _NOT_DATA.match(file.name)
        and (suffixes is None or file.suffix.lower() in suffixes)
    ]
    if not files:
        raise HalluscopeError(f"{source} holds no data files. Name the file or folder that does.")
    return files


def read_articles(
    source: str,
    language: str,
    seed: int,
    *,
    hub_config: str | None = None,
    hub_split: str | None = None,
    by_file: bool = False,
) -> Iterator[Article]:
    """Yield the articles of a source. With `by_file`, each text file is one, however few they are.

    Files are read in order. A hub set, too long to read to its end, is shuffled by `seed`.
    """
    if isinstance(source, GivenRows):
        return _table_articles(read_placed_rows(source, key_column="text"), source)
    if is_hub_id(source):
        if source == WIKIPEDIA:
            hub_config = hub_config or f"{WIKIPEDIA_SNAPSHOT}.{language}"
        rows = read_placed_rows(source, hub_config=hub_config, hub_split=hub_split)
        return _shuffled(_table_articles(rows, source), seed)
    path = Path(source).expanduser()
    if not path.exists():
        raise HalluscopeError(
            f"{source} does not exist. Give a file, a folder or a hub data set such as {WIKIPEDIA}."
        )
    return _local_articles(path, language, by_file)


def _shuffled(articles: Iterable[Article], seed: int) -> Iterator[Article]:
    generator = random.Random(seed)
    buffer: list[Article] = []
    for article in articles:
        buffer.insert(generator.randint(0, len(buffer)), article)
        if len(buffer) > SHUFFLE_BUFFER:
            yield buffer.pop(generator.randrange(len(buffer)))
    yield from buffer


def _local_articles(source: Path, language: str, by_file: bool) -> Iterator[Article]:
    files = data_files(source)
    if source.is_dir():
        files = [file for file in files if not _names_another_language(file, language)]
    texts = [file for file in files if file.suffix.lower() not in TABLE_SUFFIXES]
    lengths = {file: sum(1 for _ in _lines(file)) for file in texts}
    # Translations of one text are equally long; many files of unlike lengths are articles.
    one_article_a_file = len(texts) >= FEWEST_GROUPS and len(set(lengths.values())) > 1
    for file in files:
        sidecar = file.with_suffix(".seg_ids")
        if file not in lengths:
            yield from _table_articles(read_placed_rows(str(file), key_column="text"), str(file))
        elif sidecar.is_file():
            yield from _indexed_lines(file, sidecar, lengths[file])
        elif by_file or one_article_a_file:
            name = file.relative_to(source).as_posix() if source.is_dir() else file.name
            yield Article(_normalised(name), tuple(_lines(file)))
        elif lengths[file] < FEWEST_GROUPS:
            sentences = [one for line in _lines(file) for one in split_sentences(line, language)]
            yield from _blocks(sentences, len(sentences))
        else:
            yield from _blocks(_lines(file), lengths[file])


def _names_another_language(file: Path, language: str) -> bool:
    """Whether a file's name gives another language.

    Hindi and Marathi share a script, so only a name such as mar_Deva.dev tells them apart.
    """
    name = _FLORES_NAME.match(file.name)
    return name is not None and get_global("language_aliases").get(name[1], name[1]) != language


def _normalised(text: str) -> str:
    return " ".join(unicodedata.normalize("NFC", _INVISIBLE.sub("", text)).split())


def _lines(file: Path) -> Iterator[str]:
    try:
        with file.open(encoding="utf-8-sig") as lines:
            yield from filter(None, map(_normalised, lines))
    except UnicodeDecodeError as error:
        raise HalluscopeError(
            f"{file} is not UTF-8 text. Save it as UTF-8, or move it out of the data."
        ) from error
    except OSError as error:
        raise HalluscopeError(f"Cannot read {file}: {error.strerror}.") from error


def _blocks(lines: Iterable[str], count: int) -> Iterator[Article]:
    """Divide lines into groups.

    Groups depend on position alone, so that parallel files agree on them.
    """
    size = min(max(count // WANTED_GROUPS, 1), MAX_BLOCK_LINES)
    for index, line in enumerate(lines):
        yield Article(f"block-{index // size}", (line,), whole=False)


def _indexed_lines(file: Path, sidecar: Path, count: int) -> Iterator[Article]:
    ids = sum(1 for _ in _lines(sidecar))
    if ids != count:
        raise HalluscopeError(
            f"{sidecar} has {ids} ids for the {count} lines of {file.name}. "
            "Give each line one ARTICLE_LINE id, or remove the ids file."
        )
    for line, segment in zip(_lines(file), _lines(sidecar), strict=True):
        yield Article(segment.rsplit("_", 1)[0], (line,), whole=False)


def _table_articles(rows: Iterable[PlacedRow], source: str) -> Iterator[Article]:
    for place, typed in rows:
        row = {plain_name(name): value for name, value in typed.items()}
        body = row.get("sentences") or row.get("text") or []
        parts = body.splitlines() if isinstance(body, str) else body
        has_column = "text" in row or "sentences" in row
        if not (has_column and isinstance(parts, list) and all(isinstance(p, str) for p in parts)):
            raise HalluscopeError(
                f"{source}, {place}: an article needs `text` (a string) or "
                f"`sentences` (a list of strings). Its columns are {', '.join(row)}."
            )
        paragraphs = tuple(filter(None, map(_normalised, parts)))
        names = (row.get(column) for column in ("group", "title", "id"))
        stated = (_normalised(str(name)) for name in names if name is not None)
        yield Article(next(filter(None, stated), None) or digest(paragraphs), paragraphs)
