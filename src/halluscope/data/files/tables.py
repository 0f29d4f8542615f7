"""Raw rows from a file or a hub data set, with every value as it was written."""

import json
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any

from halluscope.calls import flag
from halluscope.data.columns import key_names, plain_name
from halluscope.data.files.archives import PACKED, plain_files, zip_members
from halluscope.data.files.delimited import read_delimited
from halluscope.data.files.headers import BadRow, PlacedRow
from halluscope.data.files.lines import DataFile, read_lines
from halluscope.data.files.memory import GIVEN, GivenRows
from halluscope.data.files.workbooks import read_workbook
from halluscope.data.values import to_plain
from halluscope.errors import HalluscopeError

MAX_JSON_BYTES = 2 * 1024**3
# An object with all the keys of one of these is a tool's record or log, whatever lists it has.
_WHOLE_OBJECTS = (
    *({"attributes", "name"}, {"run_type"}, {"source_documents"}),
    *({"eval", "samples"}, {"results", "stats"}),
)
# A cell's own fence comes after the quote that opens the cell.
_FENCE = re.compile(r'[^"]*?^ *(```|~~~)[\w ]*$', re.MULTILINE)


def read_table(
    source: str, *, hub_config: str | None = None, hub_split: str | None = None
) -> Iterator[dict[str, Any]]:
    """Yield the rows that are not empty. A spreadsheet's cell is text, or None if it is empty."""
    for _, row in read_placed_rows(source, hub_config=hub_config, hub_split=hub_split):
        yield row


def read_placed_rows(
    source: str,
    *,
    key_column: str = "question",
    hub_config: str | None = None,
    hub_split: str | None = None,
    keep_bad: bool = False,
) -> Iterator[PlacedRow]:
    """Yield each row after its place, such as "line 7". `key_column` helps to find the header.

    A row that cannot be parsed raises or, with `keep_bad`, is yielded as a BadRow.
    """
    if isinstance(source, GivenRows):
        asked = ({key_column: row} if isinstance(row, str) else row for row in source.rows)
        plain = (dict(row) if isinstance(row, Mapping) else row for row in asked)
        rows = _numbered(plain, first=0)
    elif source == GIVEN:
        raise HalluscopeError(
            f"This run's rows were given in Python. Name a file with {flag('data')}.",
            setting="data",
        )
    elif is_hub_id(source):
        rows = _numbered(read_hub(source, hub_config, hub_split))
    else:
        rows = _read_file(DataFile.of(source), key_column)
    for place, row in rows:
        if isinstance(row, list) and row and isinstance(row[0], dict):
            row = {"messages": row}
        if not isinstance(row, dict):
            cause = f'a row must be an object such as {{"question": "..."}}, not {row!r:.60}.'
            row = BadRow(HalluscopeError(cause))
        if isinstance(row, BadRow) and not keep_bad:
            raise HalluscopeError(f"{source}, {place}: {row.error}")
        values = map(to_plain, row.values())
        filled = (
            value.strip() if isinstance(value, str) else value is not None for value in values
        )
        # Results line up with rows in memory, so an empty one is refused there and not skipped.
        if any(filled) or isinstance(row, BadRow) or isinstance(source, GivenRows):
            yield place, row


def tables_of(source: str) -> AbstractContextManager[Sequence[str]]:
    """Open a source as those that `read_placed_rows` takes: itself, or the files that it holds."""
    if isinstance(source, GivenRows) or source == GIVEN or is_hub_id(source):
        return nullcontext([source])
    return plain_files(source, _FILE_READERS)


def is_sheet(source: str) -> bool:
    return DataFile.of(source).suffix in (".csv", ".tsv", ".xlsx")


def is_hub_id(source: str) -> bool:
    """Whether `source` is `owner/name` and does not look like a path, mistyped or not."""
    path = Path(source)
    return (
        re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", source) is not None
        and path.suffix.lower() not in (*_FILE_READERS, ".txt", ".xls", *PACKED)
        and not path.parent.exists()
    )


def _read_file(file: DataFile, key_column: str) -> Iterator[PlacedRow]:
    kinds = ", ".join(_FILE_READERS)
    if file.path.is_dir():
        raise HalluscopeError(f"{file} is a folder. Name one file in it ({kinds}).")
    if not file.path.exists():
        raise HalluscopeError(
            f"{file}: no such file. Check the path; it is {file.path.absolute()}."
        )
    if file.suffix not in _FILE_READERS:
        raise HalluscopeError(f"{file} is not a known kind of file. Save it as one of {kinds}.")
    try:
        if file.suffix not in (".xlsx", ".parquet", ".eval") and _FENCE.match(_start_of(file)):
            raise HalluscopeError(
                f"{file} is inside a Markdown fence. Remove the lines of ``` and any text outside "
                "them."
            )
        yield from _FILE_READERS[file.suffix](file, key_column)
    except UnicodeDecodeError:
        raise HalluscopeError(
            f'{file} is not UTF-8 text. Save it as UTF-8 (in Excel, "CSV UTF-8" or .xlsx).'
        ) from None
    except OSError as error:
        raise HalluscopeError(f"{file} cannot be read: {error.strerror or error}.") from error


def _start_of(file: DataFile) -> str:
    with file.path.open(encoding="utf-8-sig") as text:
        return text.read(300)


def _numbered(rows: Iterable[Any], first: int = 1) -> Iterator[PlacedRow]:
    return ((f"row {number}", row) for number, row in enumerate(rows, first))


def _malformed(error: Exception) -> HalluscopeError:
    if isinstance(error, json.JSONDecodeError):
        cause = f"not valid JSON ({error.msg}: column {error.colno})"
    elif isinstance(error, RecursionError):
        cause = "the JSON is nested too deeply"
    else:
        cause = "a number has too many digits"
    return HalluscopeError(f"{cause}. Mend or remove that line.")


def _parsed(text: str) -> Any:
    try:
        return json.loads(text.rstrip())
    except (ValueError, RecursionError) as error:
        return BadRow(_malformed(error))


def _read_jsonl(file: DataFile, key_column: str) -> Iterator[PlacedRow]:
    is_list = _start_of(file).lstrip().startswith("[")
    return _read_json(file, key_column) if is_list else _json_lines(file)


def _json_lines(file: DataFile) -> Iterator[PlacedRow]:
    """Yield an object for each line, or for each indented block, as a console exporter prints."""
    block: list[str] = []
    start = 0
    for number, line in enumerate(read_lines(file), 1):
        if block and (line[0].isspace() or line.rstrip() == "}"):
            block.append(line)
            continue
        if block:
            yield f"line {start}", _parsed("".join(block))
        block, start = [line] if line.rstrip() == "{" else [], number
        if line.strip() and not block:
            yield f"line {number}", _parsed(line)
    if block:
        yield f"line {start}", _parsed("".join(block))


def _read_inspect(file: DataFile, key_column: str) -> Iterator[PlacedRow]:
    return ((name, _parsed(content.decode())) for name, content in zip_members(file, "samples"))


def _read_json(file: DataFile, key_column: str) -> Iterator[PlacedRow]:
    if file.path.stat().st_size > MAX_JSON_BYTES:
        raise HalluscopeError(f"{file} is over 2 GiB. Save it as .jsonl, one row a line.")
    text = file.path.read_text(encoding="utf-8-sig").rstrip()
    try:
        document = json.loads(text or "[]")
    except (ValueError, RecursionError) as error:
        if getattr(error, "msg", None) == "Extra data":
            return _json_lines(file)
        line = f", line {error.lineno}" if isinstance(error, json.JSONDecodeError) else ""
        raise HalluscopeError(f"{file}{line}: {_malformed(error)}") from None
    if isinstance(document, dict) and any(keys <= document.keys() for keys in _WHOLE_OBJECTS):
        return _numbered([document])
    if isinstance(document, dict) and key_names(key_column).isdisjoint(map(plain_name, document)):
        lists = {
            name: value
            for name, value in document.items()
            if isinstance(value, list) and any(isinstance(item, dict) for item in value)
        }
        if len(lists) > 1:
            raise HalluscopeError(
                f"{file} holds several lists of rows ({', '.join(lists)}). Save one list a file."
            )
        document = next(iter(lists.values()), document)
    return _numbered(document if isinstance(document, list) else [document])


def _read_parquet(file: DataFile, key_column: str) -> Iterator[PlacedRow]:
    import pyarrow
    import pyarrow.parquet

    try:
        with pyarrow.parquet.ParquetFile(file.path) as table:
            batches = table.iter_batches(batch_size=1024)
            yield from _numbered(row for batch in batches for row in batch.to_pylist())
    except pyarrow.ArrowException as error:
        raise HalluscopeError(f"{file} is not a whole Parquet file. Save it again.") from error


_FILE_READERS: dict[str, Callable[[DataFile, str], Iterator[PlacedRow]]] = {
    ".jsonl": _read_jsonl,
    ".ndjson": _read_jsonl,
    ".json": _read_json,
    ".csv": read_delimited,
    ".tsv": read_delimited,
    ".xlsx": read_workbook,
    ".parquet": _read_parquet,
    ".eval": _read_inspect,
}


def read_hub(name: str, config: str | None, split: str | None) -> Iterator[dict[str, Any]]:
    import datasets

    try:
        if config is None:
            configs = datasets.get_dataset_config_names(name)
            config = _choose(name, "config", configs, "default" if "default" in configs else None)
        splits = datasets.load_dataset(name, config, streaming=True)
        rows = splits[_choose(name, "split", list(splits), split)]
        # Decoding would open every image and recording, even in columns that are ignored. A stream
        # of CSV or JSON may not know its features; it then decodes nothing and refuses the call.
        yield from rows.decode(False) if rows.features else rows
    except HalluscopeError:
        raise
    # The hub client, its HTTP library and the file parsers share no base class for errors.
    except Exception as error:
        raise HalluscopeError(_explain(name, error)) from error


def _choose(name: str, kind: str, offered: list[str], chosen: str | None) -> str:
    if chosen is None and len(offered) == 1:
        return offered[0]
    if chosen is not None and chosen in offered:
        return chosen
    problem = f"several {kind}s" if chosen is None else f"no {kind} {chosen!r}"
    raise HalluscopeError(
        f"The hub data set {name} has {problem}. Set {flag('examples.hub_' + kind)} to one of: "
        f"{', '.join(offered)}.",
        setting="examples.hub_" + kind,
    )


def _explain(name: str, error: Exception) -> str:
    reason = str(error).strip().partition("\n")[0]
    if "gated" in reason.lower():
        return (
            f"The hub data set {name} is gated. Accept its terms at "
            f"https://huggingface.co/datasets/{name}, then run `hf auth login`."
        )
    if isinstance(error, FileNotFoundError):
        return (
            f"{name}: no such file, and no hub data set of that name that you can read. "
            "Check the spelling; for a private one, run `hf auth login`."
        )
    if isinstance(error, ConnectionError):
        return (
            f"{name}: no such file, and the hub cannot be reached to look for a data set. "
            "Check the connection and HF_HUB_OFFLINE, or download the data and name its file."
        )
    return (
        f"The hub data set {name} cannot be read: {reason.rstrip('.')}. If its format is at "
        f"fault, download its file and name that with {flag('data')}."
    )
