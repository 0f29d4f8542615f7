import json
import subprocess
import sys

import pytest

from halluscope.cli.main import main

QUICK = """
import sys
from halluscope.cli.main import main
statuses = [main([*verb.split(), "--data", sys.argv[1], *flags.split()]) for verb, flags in {}]
print(statuses, sorted({{"torch", "lightning", "sklearn", "pandas"}} & set(sys.modules)))
"""


@pytest.fixture
def data(tmp_path):
    path = tmp_path / "rows.jsonl"
    path.write_text(json.dumps({"prompt": "Who?", "\x1b[2Jx\x9b": "Ada"}))
    return path


def test_a_column_error_comes_before_any_heavy_import(data):
    verbs = ["judge", "score a.ckpt", "ask a.ckpt", "run qa", "generate qa"]
    mapped = "--examples.columns.question prompt"
    commands = [(verb, "") for verb in verbs]
    commands += [(verb, f"{mapped} --examples.columns.reference=gold") for verb in verbs]
    commands += [("judge", mapped), ("run qa", mapped)]
    command = [sys.executable, "-c", QUICK.format(commands), data]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert done.stdout == f"{[1] * len(commands)} []\n"
    counts = [done.stderr.count(lack) for lack in ("column 'question'", "'gold'", "no `reference`")]
    assert counts == [5, 5, 2]


def test_the_early_check_reads_a_recipes_own_mapping(data, tmp_path, capsys):
    (recipe := tmp_path / "mine.yaml").write_text("examples:\n  columns:\n    question: text\n")
    assert main(["run", str(recipe), "--data", str(data)]) == 1
    assert "no column 'text'" in capsys.readouterr().err


def test_terminal_escapes_are_never_printed_raw(tmp_path, capsys):
    row = {"question": "Who?", "reference": "Ada", "response": "Ada", "\x1b[2Jx\x9b": 1}
    (path := tmp_path / "\x1b]0;title\x07.jsonl").write_text(json.dumps(row))
    assert main(["judge", "--data", str(path)]) == 0
    assert main(["judge", "--data", f"{path}x"]) == 1
    err = capsys.readouterr().err
    assert err.replace("\n", "").isprintable()
    assert err.count("\\x1b]0;title\\x07") >= 2


@pytest.mark.parametrize("name", ["a.jsonl", "a.json", "a.yaml"])
def test_deep_nesting_gets_a_message(tmp_path, capsys, name):
    (path := tmp_path / name).write_text('{"question": ' + "[" * 20_000 + "]" * 20_000 + "}")
    arguments = ["run", str(path)] if name == "a.yaml" else ["judge", "--data", str(path)]
    assert main(arguments) == 1
    assert "nested too deeply" in capsys.readouterr().err
