"""The README, the docs and the shipped checkpoint say what is so."""

import re
import shlex
import shutil
from pathlib import Path

import pytest
import yaml

import halluscope
from docs.generate import pages, settings
from halluscope.cli.main import main
from halluscope.pipeline.config.parser import Config
from halluscope.pipeline.config.recipes import recipe_arguments, shipped_recipes
from halluscope.report.card import describe, model_card
from tests.runs import refusal

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "checkpoints/README.md", ROOT / "CONTRIBUTING.md"]
PAGES += sorted(ROOT.glob("docs/**/*.md"))
STOPPED = "The command was understood."
README = PAGES[0].read_text(encoding="utf-8")


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(encoding="utf-8"), re.M)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_every_link_leads_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


def test_the_reference_is_what_the_docstrings_give():
    for path, text in pages().items():
        assert path.read_text(encoding="utf-8") == text, "Run: python docs/generate.py"


def test_the_lightning_pages_config_trains_and_logs(
    judged_file, tiny_folder, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    page = (ROOT / "docs/training/lightning.md").read_text(encoding="utf-8")
    Path("probe.yaml").write_text(re.search(r"```yaml\n(.*?)```", page, re.S)[1])
    quick = [f"--data={judged_file}", f"--model={tiny_folder}", "--trainer.max_epochs=2"]
    assert main(["fit", "--config=probe.yaml", *quick]) == 0
    assert main(["test", "--config=runs/probe", "--ckpt_path=best"]) == 0
    assert "lr-AdamW" in next(Path("logs").rglob("metrics.csv")).read_text()


def test_the_reference_describes_every_setting_and_the_pages_name_no_other():
    config = yaml.safe_load(Config([]).text)
    trainer = {f"trainer.{name}" for name in config.pop("trainer")}
    described = {name for name, _, description in settings() if description}

    def undescribed(section, prefix=""):
        for name, value in section.items():
            if value and isinstance(value, dict):
                yield from undescribed(value, f"{prefix}{name}.")
            elif prefix + name not in described:
                yield prefix + name

    assert list(undescribed(config)) == []
    text = "".join(page.read_text(encoding="utf-8") for page in PAGES)
    for name in set(re.findall(rf"--((?:trainer|{'|'.join(config)})(?:\.\w+)+)", text)):
        # A setting such as examples.columns takes keys of the user's own.
        assert {name, name.rpartition(".")[0]} & (described | trainer), name


def test_the_readmes_python_and_ask_examples_run(tmp_path, monkeypatch, capsys):
    # A stored probe and its tiny model stand in for the shipped one.
    shutil.copytree(ROOT / "tests/stored/v2/model", tmp_path / "model")
    shutil.copy(ROOT / "tests/stored/v2/chat/probe.ckpt", tmp_path / "general")
    monkeypatch.chdir(tmp_path)
    found = {}
    exec(re.search(r"```python\n(.*?)```", README, re.S)[1], found)
    assert 0 < found["reply"].risk < 1
    capsys.readouterr()
    assert main([*shlex.split(re.search(r"halluscope (ask .*)", README, re.M)[1]), "--json"]) == 0
    assert f'"risk": {found["reply"].risk}' in capsys.readouterr().out


def test_ci_runs_the_readmes_test_command():
    command = re.search(r"^pip install (.*pytest)$", README, re.M)[1]
    assert command in (ROOT / ".ci/run").read_text()


@pytest.mark.parametrize("name", sorted(path.stem for path in ROOT.glob("checkpoints/*.ckpt")))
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
    """Pages that other tests run in full are left out."""
    is_run = page.parent.name == "walkthroughs" or page.name == "extending.md"
    text = "" if is_run else page.read_text("utf-8")
    blocks = "".join(re.findall(r"```bash\n(.*?)```", text, re.S))
    return re.findall(r"\bhalluscope ([^>\n]+)", blocks.replace("\\\n", ""))


@pytest.mark.parametrize("command", sorted({line for page in PAGES for line in commands(page)}))
def test_a_documented_command_is_understood(command, tmp_path, monkeypatch, capsys):
    """It is stopped where its work would begin, or by a file that is not there."""

    def stop(*_):
        raise halluscope.HalluscopeError(STOPPED)

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("halluscope.pipeline.run.join_ranks", stop)
    monkeypatch.setattr("halluscope.pipeline.folder.swap.require_run_folder", stop)
    monkeypatch.setattr("halluscope.cli.serving._require_extra", stop)
    monkeypatch.setattr("halluscope.probes.probe.read_checkpoint", stop)
    own = ("wikipedia", shipped_recipes()["mind-en"]), ("probe", shipped_recipes()["qa"])
    shutil.copy(own[1][1], "probe.yaml")
    for name, recipe in [*shipped_recipes().items(), *own]:
        (folder := tmp_path / "runs" / name).mkdir(parents=True)
        shutil.copy(recipe, folder / "config.yaml")
        (folder / "run.json").touch()
        shutil.copy(ROOT / "checkpoints/quickstart.ckpt", folder / "probe.ckpt")
    message = refusal(capsys, words := shlex.split(command, comments=True))
    # A missing file excuses a command only if the command names that file.
    named = [word.removeprefix("hf://") for word in words[1:] if not word.startswith("-")]
    is_missing = re.search("There is no|has no metrics|no such file", message)
    assert STOPPED in message or (is_missing and any(word in message for word in named)), message
    assert "There is no recipe" not in message
