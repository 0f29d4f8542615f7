"""Help and mistakes are answered without torch, from flags that match what they stand for."""

import subprocess
import sys
from inspect import signature

import halluscope
from halluscope.cli.options import SETTINGS
from halluscope.cli.typed_options import ACTING, LOADING, SWITCHES
from halluscope.pipeline.config.parser import Config
from tests.runs import refusal

WITHOUT_TORCH = """
import contextlib, sys
from halluscope.cli.main import LIGHTNING_VERBS, VERBS, main
for verb in VERBS.keys() - LIGHTNING_VERBS:
    with contextlib.suppress(SystemExit):
        main([verb, "--help"])
    assert main([verb, "qa", "--data=x", "--limt=3"]) == 1
assert "torch" not in sys.modules
"""


def test_help_and_a_mistyped_flag_need_no_torch():
    done = subprocess.run([sys.executable, "-c", WITHOUT_TORCH], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def test_a_mistyped_flag_gets_the_nearest_one(capsys):
    assert "Did you mean --limit?" in refusal(capsys, ["run", "qa", "--limt", "3"])


def test_every_section_of_a_recipe_can_be_overridden():
    assert set(vars(Config([]).config)) | {"print_config", "trust"} == set(SETTINGS)


def test_the_flags_are_the_arguments_of_load():
    flags = {name: own[-2] for name, own in (LOADING | ACTING | SWITCHES).items()}
    arguments = {name: own.default for name, own in signature(halluscope.load).parameters.items()}
    assert flags == {
        n: arguments[n] for n in arguments.keys() - {"checkpoint", "tokenizer", "custom"}
    }
