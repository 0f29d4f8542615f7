"""The walkthroughs run as they are written, with tiny models in place of the real ones."""

import re
import shlex
import shutil
import socket
import subprocess
import threading
from contextlib import ExitStack, contextmanager, redirect_stdout
from pathlib import Path

import pytest
import uvicorn

from halluscope.cli.main import main
from halluscope.labels.labeller import Label
from halluscope.labels.match import MatchLabeller
from halluscope.storage import digest
from tests.serve.processes import until

ROOT = Path(__file__).parents[1]
# Stored probes stand in for the shipped ones. Each names its model as `model`, beside the runs.
STAND_INS = {"grounded": "v2/heads/token/probe.ckpt", "guard": "v1/run/guard.ckpt"}
QUICK = ["--limit=80", "--folds=2", "--trainer.max_epochs=2", "--generation.max_new_tokens=4"]


@pytest.fixture
def follow(tmp_path, tiny_folder, monkeypatch, capsys):
    """Runs a page's code blocks in order, in an empty folder, and gives what Python printed."""
    monkeypatch.chdir(tmp_path)
    # A random model says nothing that could be graded.
    monkeypatch.setattr(MatchLabeller, "measure", lambda _, rows: list(map(coin_toss, rows)))

    def follow(page, checkpoint=None):
        if checkpoint:
            stored = Path(STAND_INS[checkpoint])
            shutil.copytree(ROOT / "tests/stored" / stored.parts[0] / "model", "model")
            # A file of the user's goes before the shipped checkpoint of that name.
            shutil.copy(ROOT / "tests/stored" / stored, checkpoint)
        text = (ROOT / f"docs/walkthroughs/{page}.md").read_text(encoding="utf-8")
        text = re.sub(r"HuggingFaceTB/[\w.-]+", str(tiny_folder), text).replace("8000", free_port())
        text = re.sub(r"limit=\d+", "limit=80", text).replace("folds=5", "folds=2")
        text = text.replace("fit(features)", "fit(features, max_epochs=2)")
        names, printed = {}, ""
        with ExitStack() as servers:
            for language, code in re.findall(r"```(bash|python)\n(.*?)```", text, re.S):
                capsys.readouterr()
                if language == "python":
                    exec(code, names)
                    printed += capsys.readouterr().out
                elif code.startswith("halluscope serve"):
                    servers.enter_context(serving(shlex.split(code)[1:], monkeypatch))
                elif code.startswith("halluscope"):
                    run_command(code)
                else:
                    subprocess.run(["bash", "-ec", code], check=True)
        return names, printed

    return follow


def coin_toss(row):
    return Label("correct" if int(digest(row.id), 16) % 2 else "hallucinated")


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return str(listener.getsockname()[1])


def run_command(code):
    command, _, target = code.partition(" > ")
    verb, *words = shlex.split(command.replace("\\\n", ""))[1:]
    with Path(target.strip() or "printed.txt").open("w") as file, redirect_stdout(file):
        assert main([verb, *words, *(QUICK if verb == "run" else ())]) == 0


@contextmanager
def serving(words, monkeypatch):
    servers, make = [], uvicorn.Server

    def remembered(config):
        servers.append(make(config))
        return servers[0]

    monkeypatch.setattr(uvicorn, "Server", remembered)
    thread = threading.Thread(target=main, args=[words], daemon=True)
    thread.start()
    until(lambda: not thread.is_alive() or (servers and servers[0].started))
    try:
        yield
    finally:
        for server in servers:
            server.should_exit = True
        thread.join(60)


def test_checking_a_rag_log(follow):
    names, printed = follow("check-a-rag-log", "grounded")
    lines = Path("risks.jsonl").read_text().splitlines()
    assert len(lines) == len(names["scores"]) == 3
    assert re.search(r"^  \d\.\d\d Express shipping is free", printed, re.M)


def test_training_a_probe(follow):
    _, printed = follow("train-a-probe")
    assert Path("runs/mine/report.html").is_file()
    assert "outcome" in Path("review.csv").read_text(encoding="utf-8").splitlines()[0]
    assert len(re.findall(r"^\d\.\d\d (True|False)", printed, re.M)) == 2


def test_trying_an_idea_in_a_notebook(follow):
    names, printed = follow("notebook")
    assert re.search(r"^least_likely@3 +feature +\d\.\d+", printed, re.M)
    assert names["detector"].probe.feature == "least_likely@3"


def test_guarding_a_server(follow):
    _, printed = follow("guard-a-server", "guard")
    assert len(re.findall(r"^\d\.\d\d (pass|steer|refuse) \[", printed, re.M)) == 4
