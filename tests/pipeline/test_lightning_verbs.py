"""`fit`, `validate`, `test` and `predict`, tried as a user of LightningCLI would."""

import json
import re
import shutil
from pathlib import Path

import pytest
import torch
import yaml

import halluscope
from tests.released.surface import output
from tests.runs import QUICK, judged_rows, refusal, write_lines


@pytest.fixture(scope="module")
def trained(tmp_path_factory, tiny_folder):
    folder = tmp_path_factory.mktemp("trained")
    data = write_lines(folder / "rows.jsonl", judged_rows())
    output(
        "fit",
        "--config=qa",
        "--data",
        data,
        "--model",
        tiny_folder,
        *QUICK,
        "--out",
        folder / "run",
    )
    return folder / "run"


@pytest.fixture
def folder(trained, tmp_path):
    return shutil.copytree(trained, tmp_path / "run")


def last(folder):
    return torch.load(folder / "checkpoints/last.ckpt", weights_only=True)


def test_fit_goes_on_from_last(folder):
    before = last(folder)["global_step"]
    output("fit", "--config", folder, "--ckpt_path=last", "--trainer.max_epochs=6", "--model.lr=1")
    assert last(folder)["global_step"] == 2 * before
    assert last(folder)["optimizer_states"][0]["param_groups"][0]["lr"] == 3e-4


def test_a_callbacks_checkpoint_is_a_probe_and_best_and_last_name_those_files(folder, tmp_path):
    saving = ["--trainer.callbacks+=ModelCheckpoint", "--trainer.callbacks.monitor=val_auroc"]
    output("fit", "--config", folder, *saving, f"--trainer.callbacks.dirpath={tmp_path / 'saved'}")
    (saved,) = (tmp_path / "saved").iterdir()
    assert 0 <= json.loads(output("ask", saved, "Who?", "--json"))["risk"] <= 1
    assert (folder / "checkpoints/best.ckpt").read_bytes() == saved.read_bytes()
    for name in ("best", "last"):
        output("test", "--config", folder, "--ckpt_path", name)
        assert list(folder.glob(f"other_probes/{name}-*/metrics.json"))


def test_last_is_refused_where_there_is_none(folder, capsys):
    (folder / "checkpoints/last.ckpt").unlink()
    assert "no last checkpoint" in refusal(capsys, ["test", "--config", folder, "--ckpt_path=last"])


def test_an_optimizer_a_scheduler_and_a_timer_are_used_and_kept_in_the_config(folder):
    optimizer = ["--optimizer=torch.optim.SGD", "--optimizer.lr=0.5", "--model.widths=[4]"]
    scheduler = ["--lr_scheduler=ExponentialLR", "--lr_scheduler.gamma=0.5"]
    output("fit", "--config", folder, *optimizer, *scheduler, "--trainer.callbacks+=Timer")
    (group,) = last(folder)["optimizer_states"][0]["param_groups"]
    assert ("momentum" in group, group["lr"]) == (True, 0.5 / 8)
    config = yaml.safe_load((folder / "config.yaml").read_bytes())
    assert (config["optimizer"]["class_path"], config["model"]["head"]) == (
        "torch.optim.SGD",
        "mlp",
    )
    output("test", "--config", folder / "config.yaml", "--folds=2")
    assert halluscope.Probe.load(folder).hparams["head"] == "mlp"


def test_a_checkpoints_settings_never_reach_the_parser(folder, tmp_path, monkeypatch):
    (tmp_path / "planted.py").write_text("raise SystemExit('imported')")
    monkeypatch.syspath_prepend(tmp_path)
    checkpoint = last(folder)
    checkpoint["hyper_parameters"] |= {"head": {"class_path": "planted.Head"}}
    torch.save(checkpoint, tmp_path / "theirs.ckpt")
    with pytest.raises(AssertionError, match="must be one of"):
        output("test", "--config", folder, "--ckpt_path", tmp_path / "theirs.ckpt")


def test_the_readmes_config_trains_and_tests(tiny_folder, judged_file, tmp_path, monkeypatch):
    readme = (Path(__file__).parents[2] / "README.md").read_text("utf-8")
    config, commands = re.search(r"```yaml\n(.*?)```\s+```bash\n(.*?)```", readme, re.S).groups()
    config = config.replace("questions.csv", str(judged_file))
    (tmp_path / "probe.yaml").write_text(re.sub(r"HuggingFaceTB/[\w-]+", str(tiny_folder), config))
    monkeypatch.chdir(tmp_path)
    printed = [output(*command.split()[1:]) for command in commands.splitlines()]
    assert "AUROC" in printed[1]
    assert halluscope.load("runs/probe").ask("Who?").risk > 0
