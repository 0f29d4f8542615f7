"""The released recipes and their keys. A key may be an alias, so none is looked up by name."""

import json
from collections import Counter

import pytest
import yaml

from tests.released.surface import MODEL, assert_accepted, flags, leaves, output, snapshot

RELEASED = snapshot("settings")


def printed(*arguments):
    return leaves(yaml.safe_load(output("fit", *arguments, "--print_config")))


def recipe(folder, settings):
    nested = {}
    for key, value in settings.items():
        *sections, name = key.split(".")
        section = nested
        for part in sections:
            section = section.setdefault(part, {})
        section[name] = value
    (path := folder / "recipe.yaml").write_text(yaml.safe_dump(nested))
    return path


@pytest.fixture(scope="module")
def defaults():
    return printed()


def test_every_key_keeps_its_default(defaults, tmp_path):
    assert printed("--config", recipe(tmp_path, RELEASED["defaults"])) == defaults
    assert printed(*flags(RELEASED["defaults"])) == defaults


def test_every_key_still_sets_something_in_a_recipe_and_as_a_flag(defaults, tmp_path):
    others = RELEASED["others"]
    assert others.keys() == RELEASED["defaults"].keys()
    found = printed("--config", recipe(tmp_path, others), "--trust")
    changed = [value for key, value in found.items() if value != defaults.get(key)]
    given = leaves(others).values()
    assert not Counter(map(json.dumps, given)) - Counter(map(json.dumps, changed))
    assert printed(*flags(others)) == found


@pytest.mark.parametrize("turn", range(max(map(len, RELEASED["choices"].values()))))
def test_every_choice_is_still_accepted(turn, tmp_path):
    chosen = {key: values[turn % len(values)] for key, values in RELEASED["choices"].items()}
    needed = {
        "labels.judge.model": str(MODEL),
        "steering.vectors.file": str(tmp_path / "nowhere.pt"),
        "steering.vectors.file_layer": "layers[1]",
    }
    places = ["--data", tmp_path / "nowhere.jsonl", "--model", MODEL, "--out", tmp_path / "run"]
    assert_accepted("generate", recipe(tmp_path, chosen | needed), *places)


@pytest.mark.parametrize("name", RELEASED["formats"])
def test_every_format_is_still_accepted(name, tmp_path):
    assert_accepted("judge", "--data", tmp_path / "nowhere.jsonl", "--examples.format", name)


@pytest.mark.parametrize("name", RELEASED["recipes"])
def test_every_recipe_is_still_shipped(name, defaults):
    assert leaves(yaml.safe_load(output("run", name, "--trust", "--print_config"))) != defaults
