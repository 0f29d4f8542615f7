"""The README, the docs and the shipped checkpoint say what is so."""

import re
import shlex
import shutil
from pathlib import Path

import pytest

import halluscope
from halluscope.cli.main import main
from halluscope.pipeline.config.parser import Config
from halluscope.pipeline.config.recipes import recipe_arguments, shipped_recipes
from halluscope.report.card import describe, model_card
from tests.runs import refusal, run

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "checkpoints/README.md", ROOT / "CONTRIBUTING.md"]
PAGES += sorted(ROOT.glob("docs/**/*.md"))
STOPPED = "The command was understood."
README = PAGES[0].read_text(encoding="utf-8")


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(encoding="utf-8"), re.M)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


def test_the_readmes_python_and_ask_examples_run(
    judged_file, tiny_folder, tmp_path, monkeypatch, capsys
):
    probe = run(judged_file, tiny_folder, tmp_path / "run") / "probe.ckpt"
    (tmp_path / "checkpoints").mkdir()
    probe.rename(tmp_path / "checkpoints/general.ckpt")
    monkeypatch.chdir(tmp_path)
    found = {}
    exec(re.search(r"```python\n(.*?)```", README, re.S)[1], found)
    assert 0 < found["reply"].risk < 1
    capsys.readouterr()
    assert main([*shlex.split(re.search(r"^halluscope (ask .*)", README, re.M)[1]), "--json"]) == 0
    assert f'"risk": {found["reply"].risk}' in capsys.readouterr().out


def test_ci_runs_the_readmes_test_command():
    command = re.search(r"^pip install (.*pytest)$", README, re.M)[1]
    assert command in (ROOT / ".ci/run").read_text()


@pytest.mark.parametrize("name", ["general", "grounded", "quickstart", "guard"])
def test_a_shipped_checkpoint_is_small_tested_and_made_by_its_recipe(name):
    path = ROOT / f"checkpoints/{name}.ckpt"
    probe, recipe = halluscope.Probe.load(path), Config(recipe_arguments(name, {}))
    made, settings = probe.origin.provenance, recipe.settings
    assert path.stat().st_size < 2_000_000
    assert (made.model.name, made.prompt.template) == (settings.llm.name, settings.prompt.template)
    card = model_card(describe(probe), name)
    assert probe.origin.scores
    assert card == path.with_suffix(".md").read_text(encoding="utf-8")


def commands(page):
    blocks = "".join(re.findall(r"```bash\n(.*?)```", page.read_text("utf-8"), re.S))
    return re.findall(r"\bhalluscope ([^>\n]+)", blocks.replace("\\\n", ""))


@pytest.mark.parametrize("command", sorted({line for page in PAGES for line in commands(page)}))
def test_a_documented_command_is_understood(command, tmp_path, monkeypatch, capsys):
    """It is stopped where its work would begin, or by a file that is not there."""

    def stop(*_):
        raise halluscope.HalluscopeError(STOPPED)

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("halluscope.pipeline.run.join_ranks", stop)
    monkeypatch.setattr("halluscope.pipeline.folder.swap.require_run_folder", stop)
    monkeypatch.setattr("halluscope.cli.serving._bound", stop)
    for name, recipe in [*shipped_recipes().items(), ("wikipedia", shipped_recipes()["mind-en"])]:
        (folder := tmp_path / "runs" / name).mkdir(parents=True)
        shutil.copy(recipe, folder / "config.yaml")
        (folder / "run.json").touch()
    message = refusal(capsys, words := shlex.split(command, comments=True))
    # A missing file excuses a command only if the command names that file.
    named = [word.removeprefix("hf://") for word in words[1:] if not word.startswith("-")]
    is_missing = re.search("There is no|has no metrics|no such file", message)
    assert STOPPED in message or (is_missing and any(word in message for word in named)), message
    assert "There is no recipe" not in message
