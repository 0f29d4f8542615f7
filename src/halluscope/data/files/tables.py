"""Raw rows from a file or a hub data set, with every value as it was written."""

import json
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from halluscope.calls import flag
from halluscope.data.columns import key_names, plain_name
from halluscope.data.files.delimited import read_delimited
from halluscope.data.files.headers import PlacedRow
from halluscope.data.files.lines import read_lines
from halluscope.data.files.memory import GIVEN, GivenRows
from halluscope.data.files.workbooks import read_workbook
from halluscope.data.values import to_plain
from halluscope.errors import HalluscopeError

MAX_JSON_BYTES = 2 * 1024**3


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
) -> Iterator[PlacedRow]:
    """Yield each row after its place, such as "line 7". `key_column` helps to find the header."""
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
        rows = _read_file(Path(source).expanduser(), key_column)
    for place, row in rows:
        if isinstance(row, list) and row and isinstance(row[0], dict):
            row = {"messages": row}
        if not isinstance(row, dict):
            raise HalluscopeError(
                f'{source}, {place}: a row must be an object such as {{"question": "..."}}, '
                f"not {row!r:.60}."
            )
        values = map(to_plain, row.values())
        filled = (
            value.strip() if isinstance(value, str) else value is not None for value in values
        )
        # Results line up with rows in memory, so an empty one is refused there and not skipped.
        if any(filled) or isinstance(source, GivenRows):
            yield place, row


def is_sheet(source: str) -> bool:
    return Path(source).suffix.lower() in (".csv", ".tsv", ".xlsx")


def is_hub_id(source: str) -> bool:
    """Whether `source` is `owner/name` and does not look like a path, mistyped or not."""
    path = Path(source)
    return (
        re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", source) is not None
        and path.suffix.lower() not in (*_FILE_READERS, ".txt", ".xls", ".gz", ".zip")
        and not path.parent.exists()
    )


def _read_file(path: Path, key_column: str) -> Iterator[PlacedRow]:
    kinds = ", ".join(_FILE_READERS)
    if path.is_dir():
        raise HalluscopeError(f"{path} is a folder. Name one file in it ({kinds}).")
    if not path.exists():
        raise HalluscopeError(f"{path}: no such file. Check the path; it is {path.absolute()}.")
    if path.suffix.lower() not in _FILE_READERS:
        raise HalluscopeError(f"{path} is not a known kind of file. Save it as one of {kinds}.")
    try:
        yield from _FILE_READERS[path.suffix.lower()](path, key_column)
    except UnicodeDecodeError:
        raise HalluscopeError(
            f'{path} is not UTF-8 text. Save it as UTF-8 (in Excel, "CSV UTF-8" or .xlsx).'
        ) from None
    except OSError as error:
        raise HalluscopeError(f"{path} cannot be read: {error.strerror or error}.") from error


def _numbered(rows: Iterable[Any], first: int = 1) -> Iterator[PlacedRow]:
    return ((f"row {number}", row) for number, row in enumerate(rows, first))


def _malformed(path: Path, line: int | None, error: Exception) -> HalluscopeError:
    place = f"{path}, line {line}" if line else path
    if isinstance(error, json.JSONDecodeError):
        cause = f"not valid JSON ({error.msg}: column {error.colno})"
    elif isinstance(error, RecursionError):
        cause = "the JSON is nested too deeply"
    else:
        cause = "a number has too many digits"
    return HalluscopeError(f"{place}: {cause}. Mend or remove that line.")


def _read_jsonl(path: Path, key_column: str) -> Iterator[PlacedRow]:
    with path.open(encoding="utf-8-sig") as file:
        is_list = file.read(100).lstrip().startswith("[")
    return _read_json(path, key_column) if is_list else _json_lines(path)


def _json_lines(path: Path) -> Iterator[PlacedRow]:
    for number, line in enumerate(read_lines(path), 1):
        if line.strip():
            try:
                yield f"line {number}", json.loads(line.rstrip())
            except (ValueError, RecursionError) as error:
                raise _malformed(path, number, error) from None


def _read_json(path: Path, key_column: str) -> Iterator[PlacedRow]:
    if path.stat().st_size > MAX_JSON_BYTES:
        raise HalluscopeError(f"{path} is over 2 GiB. Save it as .jsonl, one row a line.")
    text = path.read_text(encoding="utf-8-sig").rstrip()
    try:
        document = json.loads(text or "[]")
    except (ValueError, RecursionError) as error:
        if getattr(error, "msg", None) == "Extra data":
            return _json_lines(path)
        raise _malformed(path, getattr(error, "lineno", None), error) from None
    if isinstance(document, dict) and key_names(key_column).isdisjoint(map(plain_name, document)):
        lists = {
            name: value
            for name, value in document.items()
            if isinstance(value, list) and any(isinstance(item, dict) for item in value)
        }
        if len(lists) > 1:
            raise HalluscopeError(
                f"{path} holds several lists of rows ({', '.join(lists)}). Save one list a file."
            )
        document = next(iter(lists.values()), document)
    return _numbered(document if isinstance(document, list) else [document])


def _read_parquet(path: Path, key_column: str) -> Iterator[PlacedRow]:
    import pyarrow
    import pyarrow.parquet

    try:
        with pyarrow.parquet.ParquetFile(path) as file:
            batches = file.iter_batches(batch_size=1024)
            yield from _numbered(row for batch in batches for row in batch.to_pylist())
    except pyarrow.ArrowException as error:
        raise HalluscopeError(f"{path} is not a whole Parquet file. Save it again.") from error


_FILE_READERS: dict[str, Callable[[Path, str], Iterator[PlacedRow]]] = {
    ".jsonl": _read_jsonl,
    ".ndjson": _read_jsonl,
    ".json": _read_json,
    ".csv": read_delimited,
    ".tsv": read_delimited,
    ".xlsx": read_workbook,
    ".parquet": _read_parquet,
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
