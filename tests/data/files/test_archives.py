import bz2
import gzip
import io
import lzma
import shutil

import pytest

from halluscope.cli.preflight import check_columns_early
from halluscope.data.files.archives import zstd
from halluscope.data.rows import read_rows
from halluscope.errors import HalluscopeError

CSV, JSONL = b'question,reference\nWho?,"[1, 2]"\n', b'{"question": "Who?", "reference": [1, 2]}\n'


def read(source):
    return [(row.id, row.question, row.reference) for row in read_rows(str(source))]


@pytest.mark.parametrize(
    ("suffix", "codec"), {"gz": gzip, "bz2": bz2, "xz": lzma, "zst": zstd}.items()
)
def test_a_compressed_file_is_read_and_a_cut_one_is_refused(tmp_path, suffix, codec):
    (path := tmp_path / f"a.csv.{suffix}").write_bytes(codec.compress(CSV))
    assert read(path) == [("0", "Who?", ("1", "2"))]
    path.write_bytes(codec.compress(CSV)[:-9])
    with pytest.raises(HalluscopeError, match=f"a.csv.{suffix} cannot be unpacked"):
        read(path)


def test_a_folder_and_its_zip_give_their_files_in_order_with_unique_ids(tmp_path):
    (folder := tmp_path / "logs").mkdir()
    (folder / "b.jsonl.gz").write_bytes(gzip.compress(JSONL))
    (folder / "a.csv").write_bytes(CSV)
    for name in ("c.csv", "d.csv", ".hidden.csv", "notes.txt"):
        (folder / name).write_text("id,question\nx,Why?\n")
    assert [row[0] for row in read(folder)] == ["0", "1", "x", "d.csv:x"]
    assert read(shutil.make_archive(tmp_path / "all", "zip", folder)) == read(folder)


def test_an_error_names_the_users_file_and_not_its_unpacked_copy(tmp_path):
    (tmp_path / "a.jsonl.gz").write_bytes(gzip.compress(JSONL + b"{oops"))
    with pytest.raises(HalluscopeError, match=r"a\.jsonl\.gz, line 2: not valid JSON"):
        read(tmp_path)


@pytest.mark.parametrize("content", [CSV, JSONL])
def test_standard_input_is_left_by_preflight_and_can_be_read_twice(monkeypatch, content):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(stream := io.BytesIO(content)))
    check_columns_early("score", ["--data", "-"])
    assert stream.tell() == 0
    assert read("-") == read("-") == [("0", "Who?", ("1", "2"))]


@pytest.mark.parametrize(("name", "content"), [("a.csv", CSV), ("a.jsonl", JSONL)])
def test_a_markdown_fence_is_named(tmp_path, name, content):
    (tmp_path / name).write_bytes(b"Here it is:\r\n```text\r\n" + content + b"```\n")
    with pytest.raises(HalluscopeError, match="Markdown fence"):
        read(tmp_path / name)


def test_a_fence_within_a_cell_is_text(tmp_path):
    (tmp_path / "a.csv").write_text('question\n"Run:\n```\nls\n```"\n')
    assert read(tmp_path / "a.csv") == [("0", "Run:\n```\nls\n```", ())]
