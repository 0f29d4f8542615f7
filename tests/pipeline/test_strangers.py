"""A stranger's recipe or run folder does nothing unasked, and a checkpoint tells nothing."""

import json
import shutil
import sys

import pytest
import yaml

import halluscope
from halluscope.cli.main import main
from halluscope.pipeline.config.parser import Config
from halluscope.storage import SWAP_PLAN
from tests.judge_server import serving, verdict
from tests.runs import arguments, judged_rows, refusal, run, write_lines

CODE = "planted.Callback"
AS_CLASS = {"class_path": CODE}


@pytest.fixture
def planted(tmp_path, monkeypatch):
    """A module that leaves a file behind when it is imported."""
    (tmp_path / "planted.py").write_text(
        "import lightning\nopen('ran', 'w').close()\nclass Callback(lightning.Callback): pass\n"
    )
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    yield tmp_path / "ran"
    sys.modules.pop("planted", None)


def recipe(path, settings):
    path.write_text(yaml.safe_dump(settings))
    return path


@pytest.mark.parametrize(
    "settings",
    [
        {"trainer": {"callbacks": [AS_CLASS]}},
        {"trainer": {"callbacks": [CODE]}},
        {"trainer": {"callbacks": f"'{CODE}' # text"}},
        {"trainer.callbacks+": CODE},
        {"trainer": json.dumps({"callbacks": [AS_CLASS]})},
        {"trainer": "section.yaml"},
        {"trainer": {"logger": {"class_path": "CSVLogger", "dict_kwargs": {"x": AS_CLASS}}}},
        {"llm": {"vllm": {"worker_cls": CODE}}},
        {"labels": {"labeller": CODE}},
        {"model": {"head": AS_CLASS}},
        {"features": {"poolings": [CODE]}},
        {"examples": {"reader": AS_CLASS}},
        {"actions": {"escalate_to": "planted.py:Callback"}},
        {"actions": {"retrieve_from": "planted:Callback"}},
    ],
    ids=json.dumps,
)
def test_code_that_a_file_names_is_shown_and_not_imported(settings, planted, tmp_path, capsys):
    recipe(tmp_path / "section.yaml", {"callbacks": [AS_CLASS]})
    file = recipe(tmp_path / "theirs.yaml", settings)
    for command in (["fit", "--config", file], ["fit", "-c", file], ["run", file]):
        message = refusal(capsys, [*command, "--print_config"])
        assert "planted" in message
        assert "--trust true" in message
    assert not planted.exists()


@pytest.mark.parametrize(
    ("settings", "shown"),
    [
        ({"llm": {"trust_remote_code": True}}, "code from the model's repository"),
        ({"actions": {"escalate_url": "http://127.0.0.1:9/v1"}}, "http://127.0.0.1:9/v1"),
        ({"trainer": {"default_root_dir": "s3://bucket"}}, "s3://bucket"),
        ({"llm": {"vllm": {"x": {"class_path": "torch.package.PackageImporter"}}}}, "Package"),
        ({"labels": {"labeller": "torch.nn.modules.module.functools.partial"}}, "partial"),
    ],
)
def test_remote_code_addresses_and_a_librarys_other_classes_need_consent(
    settings, shown, tmp_path, capsys
):
    assert shown in refusal(capsys, ["run", recipe(tmp_path / "theirs.yaml", settings)])


def test_a_file_cannot_consent_for_its_reader(planted, tmp_path, capsys):
    file = recipe(tmp_path / "theirs.yaml", {"trust": True, "trainer": {"callbacks": [CODE]}})
    assert CODE in refusal(capsys, ["run", file])


def test_lightnings_own_classes_need_no_consent(tmp_path):
    callbacks = ["lightning.pytorch.callbacks.Timer", {"class_path": "ModelCheckpoint"}]
    config = Config(
        [f"--config={recipe(tmp_path / 'a.yaml', {'trainer': {'callbacks': callbacks}})}"]
    )
    assert len(config.values.trainer.callbacks) == 2


def test_consent_is_asked_once_for_each_thing_in_each_file(planted, tmp_path):
    file = recipe(tmp_path / "theirs.yaml", {"trainer": {"callbacks": [CODE]}})
    Config([f"--config={file}", "--trust", "true"])
    Config([f"--config={file}"])
    assert planted.exists()
    recipe(file, {"trainer": {"callbacks": [CODE]}, "llm": {"trust_remote_code": True}})
    with pytest.raises(halluscope.HalluscopeError, match=r"would run code from .*trust=True"):
        halluscope.run(file)


def test_a_judge_gets_nothing_until_its_address_is_shown_and_accepted(
    judged_file, tiny_folder, tmp_path, capsys
):
    with serving(lambda _: verdict()) as (url, requests):
        labels = {"labeller": "judge", "judge": {"url": url, "model": "m"}}
        file = recipe(tmp_path / "theirs.yaml", {"labels": labels})
        command = arguments("label", judged_file, tiny_folder, tmp_path / "run", recipe=str(file))
        assert url in refusal(capsys, command)
        assert not requests
        assert main([*command, "--trust=true"]) == 0
        assert requests
        assert url in capsys.readouterr().err
    # The run's own config needs no second consent, and a copy of it does.
    assert main(["label", str(tmp_path / "run")]) == 0
    assert url in refusal(capsys, ["label", shutil.copytree(tmp_path / "run", tmp_path / "copy")])


@pytest.fixture(scope="module")
def finished(tmp_path_factory, tiny_folder):
    """A run on private rows, whose first result has been replaced by a second."""
    folder = tmp_path_factory.mktemp("strangers")
    rows = [row | {"category": f"clients-{row['category']}"} for row in judged_rows(240)]
    (data := write_lines(folder / "merger-plans.jsonl", rows)).chmod(0o600)
    run(data, tiny_folder, folder / "run", "--split.test=0.5")
    return run(data, tiny_folder, folder / "run", "--split.test=0.5", "--model.threshold=0.7")


@pytest.mark.parametrize("verb", ["run", "restore"])
@pytest.mark.parametrize("way", ["plan", "moved link", "record", "draft"])
def test_no_link_in_a_copied_folder_leads_to_a_deletion(way, verb, finished, tmp_path, capsys):
    folder = shutil.copytree(finished, tmp_path / "copy")
    (victim := tmp_path / "outside" / "draft" / "thesis.txt").parent.mkdir(parents=True)
    victim.write_text("mine")
    (folder / "link").symlink_to(victim.parent)
    plan = {"moves": {"config.yaml": "gone"}, "removed": []}
    if way == "plan":
        (folder / SWAP_PLAN).write_text(json.dumps(plan | {"removed": ["link/thesis.txt"]}))
    elif way == "moved link":
        plan["moves"] |= {"later": "link", "taken": "later/thesis.txt"}
        (folder / SWAP_PLAN).write_text(json.dumps(plan))
    elif way == "record":
        record = json.loads((folder / "run.json").read_text())
        record["files"]["link/thesis.txt"] = {"stage": "test", "digest": None}
        (folder / "run.json").write_text(json.dumps(record))
    else:
        shutil.rmtree(folder / SWAP_PLAN.parent)
        (folder / SWAP_PLAN.parent).symlink_to(tmp_path / "outside")
    assert "symbolic link" in refusal(capsys, [verb, folder])
    assert victim.read_text() == "mine"


def test_after_a_kill_in_mid_swap_a_reader_gets_the_probe_of_the_config(finished, tmp_path):
    folder = shutil.copytree(finished, tmp_path / "copy")
    waiting = SWAP_PLAN.parent / "probe.ckpt"
    (folder / "probe.ckpt").rename(folder / waiting)
    for name in ("probe.ckpt", "guard.ckpt"):
        shutil.copy(folder / "earlier" / "1" / "probe.ckpt", folder / name)
    moves = {"config.yaml": "renamed already", "probe.ckpt": str(waiting)}
    (folder / SWAP_PLAN).write_text(json.dumps({"moves": moves, "removed": ["guard.ckpt"]}))
    for source in (folder, folder / "probe.ckpt"):
        assert halluscope.Probe.load(source).threshold == pytest.approx(0.7)
    # Before the config's rename the plan is void.
    (folder / "renamed already").touch()
    assert halluscope.Probe.load(folder).threshold == 0.5


def test_a_checkpoint_holds_no_category_file_name_or_path(finished, tiny_folder):
    scores = halluscope.Probe.load(finished).origin.scores
    assert list(scores["by_category"]["categories"]) == ["category 1", "category 2"]
    for name in ("probe.ckpt", "candidates.ckpt"):
        content = (finished / name).read_bytes()
        assert [
            t for t in ("clients", "merger", str(tiny_folder.parent)) if t.encode() in content
        ] == []


def test_a_local_model_is_found_by_its_user_or_through_the_run_folder(
    finished, tmp_path, monkeypatch
):
    alone = shutil.copy(finished / "probe.ckpt", tmp_path)
    expected = halluscope.load(alone).ask("Who?")
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "another user"))
    with pytest.raises(halluscope.HalluscopeError, match="does not hold its path"):
        halluscope.load(alone)
    assert halluscope.load(finished).ask("Who?") == expected


def test_a_run_on_a_private_file_is_private(finished):
    assert {path.stat().st_mode & 0o077 for path in (finished, *finished.rglob("*"))} == {0}
