"""The page on parts of one's own runs as it is written."""

import re
import shlex
import sys
from pathlib import Path

import pytest

import halluscope
from halluscope.cli.main import main

PAGE = Path(__file__).parents[2] / "docs/training/extending.md"


@pytest.mark.filterwarnings("ignore")
def test_the_page_on_extending(tiny_folder, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    text = re.sub(r"HuggingFaceTB/[\w.-]+", str(tiny_folder), PAGE.read_text(encoding="utf-8"))
    text = text.replace("limit=300", "limit=80").replace("max_epochs=20", "max_epochs=2")
    text = re.sub(r"(halluscope\.fit\(.*)\)", r"\1, max_epochs=2)", text)
    text = text.replace("run mine.yaml", "run mine.yaml --trainer.max_epochs=2")
    # A random model never names a country, so the first letter of the city decides.
    text = re.sub(r"return not any.*", 'return row["question"].split()[7] < "L"', text)
    names = {}
    for language, file, code in re.findall(r'```(\w+)(?: title="(.*?)")?\n(.*?)```', text, re.S):
        if file:
            Path(file).write_text(code)
        elif language == "python":
            exec(code, names)
        else:
            assert main(shlex.split(code)[1:]) == 0
    del sys.modules["ideas"]
    printed = capsys.readouterr().out
    assert printed.count("question_length") >= 2
    assert "test_auroc" in printed
    assert re.search(r"^Risk \d\.\d\d", printed, re.M)
    assert halluscope.load("probe.ckpt", model=names["llm"]).ask("Where is Lima?").risk > 0
