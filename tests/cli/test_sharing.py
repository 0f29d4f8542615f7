import json
import shutil
import sys

import httpx
import pytest
import torch
from huggingface_hub import ModelCard
from huggingface_hub.errors import RemoteEntryNotFoundError

from halluscope import Probe
from halluscope.cli.main import main
from halluscope.report.card import describe, model_card
from tests.inference.trained import SHARED, candidates, trained
from tests.runs import refusal


def printed(capsys, *command):
    capsys.readouterr()
    assert main(list(map(str, command))) == 0
    return capsys.readouterr().out


@pytest.fixture
def hub(monkeypatch):
    """It has one repository, with a probe.ckpt. Gives what it was asked for."""
    asked = []

    def download(repository, name, revision):
        asked.append((repository, name, revision))
        if (repository, name) != ("someone/probe", "probe.ckpt"):
            missing = httpx.Response(404, request=httpx.Request("GET", name))
            raise RemoteEntryNotFoundError(name, response=missing)
        return trained() / "run/probe.ckpt"

    monkeypatch.setattr("halluscope.probes.checkpoint.hf_hub_download", download)
    return asked


def test_a_checkpoint_carries_its_score_away_from_its_folder(capsys, tmp_path):
    path = shutil.copy(trained() / "run/probe.ckpt", tmp_path)
    metrics = json.loads((trained() / "run/metrics.json").read_text())
    about = json.loads(printed(capsys, "info", path, "--json"))
    assert (about["feature"], about["scores"]["auroc"]) == (metrics["feature"], metrics["auroc"])
    assert f"{metrics['auroc']['value']:.3f}" in printed(capsys, "info", path)


def test_a_shipped_checkpoint_opens_by_name_unless_the_user_has_one_so_named(
    tmp_path, monkeypatch, capsys
):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "guard").mkdir()
    assert Probe.load("guard").policy
    assert "holds no probe.ckpt" in refusal(capsys, ["info", "./guard"])
    assert "grounded, guard, mind-hi, quickstart" in refusal(capsys, ["info", "gaurd"])
    shutil.copy(trained() / "run/probe.ckpt", tmp_path / "guard")
    assert Probe.load("guard").policy is None


def test_another_head_does_not_claim_the_chosen_ones_score():
    probe = Probe.load(candidates())
    other = next(name for name in probe.features if name != probe.feature)
    assert describe(probe.select())["scores"]
    assert describe(probe.select(other))["scores"] is None


def test_a_card_is_one_that_the_hub_reads(capsys):
    card = ModelCard(printed(capsys, "card", trained() / "run", "--repository=someone/probe"))
    assert card.data.library_name == "halluscope"
    assert 'halluscope.load("someone/probe")' in card.text
    assert "AUROC" in card.text


def test_a_prompt_stays_text_in_a_card():
    about = describe(Probe.load(candidates()).select(SHARED))
    about["prompt"]["system"] = "<img src=x> | [a](b)"
    assert r"\<img src=x\> \| \[a\](b)" in model_card(about, "probe.ckpt")


@pytest.mark.parametrize(
    ("source", "revision"),
    [("someone/probe", None), ("someone/probe@v2", "v2"), ("hf://someone/probe/probe.ckpt", None)],
)
def test_a_checkpoint_loads_from_a_hub_repository(hub, source, revision):
    assert Probe.load(source).feature == Probe.load(trained() / "run").feature
    assert hub[-1] == ("someone/probe", "probe.ckpt", revision)


def test_a_mistyped_path_is_not_sent_to_the_hub(hub, capsys):
    assert "no checkpoint" in refusal(capsys, ["info", "private/probe.ckpt"])
    assert not hub
    assert "hub repository someone/else" in refusal(capsys, ["info", "someone/else"])


@pytest.mark.parametrize("spell", [dict, json.dumps])
def test_a_class_named_in_a_checkpoint_is_never_imported(
    judged_file, tmp_path, monkeypatch, capsys, spell
):
    (tmp_path / "canary.py").write_text("class Canary: ...")
    monkeypatch.syspath_prepend(tmp_path)
    stored = torch.load(trained() / "run/probe.ckpt", weights_only=True)
    prompt = stored["halluscope"]["origin"]["provenance"]["prompt"]
    prompt["processor"] = {"size": spell({"class_path": "canary.Canary"})}
    torch.save(stored, path := tmp_path / "stranger.ckpt")
    command = ["calibrate", path, f"--data={judged_file}", f"--out={tmp_path / 'run'}"]
    assert "processor" in refusal(capsys, command)
    assert "canary" not in sys.modules
