"""Result lines, written as JSON Lines, CSV or Parquet."""

import csv
import json
import os
import sys
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import islice
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

from halluscope.cli.batches import Journal
from halluscope.data.files.escaping import guarded
from halluscope.data.record import Example
from halluscope.data.values import to_plain
from halluscope.errors import HalluscopeError
from halluscope.storage import json_line, replacing

Line = Mapping[str, Any]
TABLES = (".jsonl", ".csv", ".parquet")
# The fields of a row that describe it, and so go with its result.
DESCRIPTIVE = ("group", "category", "language", "split", "hallucinated")
PARQUET_ROWS = 1024


def output_path(given: str | None, source: str | None, suffixes: Iterable[str]) -> Path | None:
    """Check --output before any work is done."""
    if given is None:
        return None
    path, data = Path(given).expanduser(), Path(source or "-").expanduser()
    if path.suffix.lower() not in suffixes or path.is_dir():
        raise HalluscopeError(f"--output must be a file that ends in {', '.join(suffixes)}.")
    if data.exists() and (
        (path.exists() and path.samefile(data)) or path.resolve().is_relative_to(data.resolve())
    ):
        raise HalluscopeError(f"--output {given} is the data, or lies in its folder. Name another.")
    return path


def own_columns(row: Example, taken: Iterable[str]) -> dict[str, Any]:
    """Return a row's columns besides its texts. One whose name is taken gets the prefix `row_`."""
    named = {name: value for name in DESCRIPTIVE if (value := getattr(row, name)) is not None}
    columns = {str(name): to_plain(value) for name, value in (named | dict(row.other)).items()}
    text = json.dumps(columns, default=lambda v: v.tolist() if hasattr(v, "tolist") else str(v))
    plain, taken = json.loads(text, parse_constant=lambda _: None), set(taken)
    return {f"row_{name}" if name in taken else name: value for name, value in plain.items()}


def write_lines(lines: Iterable[Line], path: Path | None, journal: Journal) -> None:
    """Write to `path` in the format of its suffix, or to standard output."""
    if path is None:
        return _write_jsonl(lines, sys.stdout)
    if path.suffix.lower() != ".jsonl":
        write = _write_csv if path.suffix.lower() == ".csv" else _write_parquet
        return _write_table(lines, path, write)
    # A new file grows as rows are done. A finished one is replaced only by a finished one.
    if not path.exists() or journal.recall("grows"):
        journal.remember("grows", True)
        with path.open("w", encoding="utf-8") as file:
            _write_jsonl(lines, file)
            os.fsync(file.fileno())
        return journal.remember("grows", False)
    with replacing(path) as draft, draft.open("w", encoding="utf-8") as file:
        return _write_jsonl(lines, file)


def _write_jsonl(lines: Iterable[Line], file: Any) -> None:
    for line in lines:
        file.write(json_line(line))
        file.flush()


def _write_table(lines: Iterable[Line], path: Path, write: Callable[..., None]) -> None:
    """Set the lines aside on disk until all their columns and types are known."""
    types: dict[str, set[type]] = defaultdict(set)
    with TemporaryFile("w+", encoding="utf-8", dir=path.parent) as spool:
        for line in lines:
            spool.write(json_line(line))
            for name, value in line.items():
                # An integer of more than 53 bits, such as a hash, is kept as text.
                is_long = isinstance(value, int) and abs(value) > 2**53
                types[name] |= {str if is_long else type(value)} - {type(None)}
        spool.seek(0)
        with replacing(path) as draft:
            write(map(json.loads, spool), types, draft)


def _write_csv(lines: Iterator[Line], types: Mapping[str, set[type]], path: Path) -> None:
    # The byte order mark tells Excel that it is UTF-8.
    with path.open("w", encoding="utf-8-sig", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(map(guarded, types))
        writer.writerows([_cell(line.get(name)) for name in types] for line in lines)


def _cell(value: Any) -> Any:
    # A list's JSON may hold a semicolon, at which some spreadsheets start a new cell.
    if isinstance(value, list | dict):
        return json.dumps(value, ensure_ascii=False).replace(";", "\\u003b")
    return guarded(value) if isinstance(value, str) else value


def _write_parquet(lines: Iterator[Line], types: Mapping[str, set[type]], path: Path) -> None:
    import pyarrow as pa
    import pyarrow.parquet

    whole, real, text = pa.int64(), pa.float64(), pa.string()
    fields = {"start": whole, "end": whole, "text": text, "risk": real, "passage": whole}
    spans = pa.list_(pa.struct(fields | {"verdict": text, "evidence": text}))
    warnings = pa.list_(pa.struct({"code": text, "message": text}))
    nested = {"sentences": spans, "spans": spans, "warnings": warnings} if "risk" in types else {}
    plain = {(bool,): pa.bool_(), (int,): whole, (float,): real, (float, int): real}
    schema = pa.schema(
        {
            name: nested.get(name) or plain.get(tuple(sorted(kinds, key=str)), text)
            for name, kinds in types.items()
        }
    )
    texts = [field.name for field in schema if field.type == text]
    with pyarrow.parquet.ParquetWriter(path, schema) as writer:
        while batch := list(islice(lines, PARQUET_ROWS)):
            rows = [{**line, **{name: _text(line.get(name)) for name in texts}} for line in batch]
            writer.write_table(pa.Table.from_pylist(rows, schema))


def _text(value: Any) -> str | None:
    return value if isinstance(value, str | None) else json.dumps(value, ensure_ascii=False)
