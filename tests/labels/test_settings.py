import subprocess
import sys
from dataclasses import replace

import pytest
from jsonargparse import ArgumentParser

from halluscope.data.general import DESCRIPTION
from halluscope.data.record import Example
from halluscope.errors import HalluscopeError
from halluscope.labels.choice import make_labeller
from halluscope.labels.settings import LABELLERS, JudgeSettings, LabelSettings


@pytest.mark.parametrize("name", LABELLERS)
def test_a_labeller_signs_with_its_name_and_rules(name):
    signature = make_labeller(LabelSettings(labeller=name, judge=JudgeSettings("any"))).signature()
    assert signature["labeller"] == name
    assert signature["rules"] >= 1


def test_an_unknown_labeller_is_refused_with_the_known_names():
    with pytest.raises(HalluscopeError, match=r"'exact'.*match, similarity"):
        make_labeller(LabelSettings(labeller="exact"))


def test_dotted_flags_reach_the_labeller():
    parser = ArgumentParser()
    parser.add_argument("--labels", type=LabelSettings)
    flags = ["--labels.labeller=similarity", "--labels.similarity.quantile=0.3"]
    settings = parser.instantiate(parser.parse_args(flags)).labels
    assert make_labeller(settings).settings.quantile == 0.3


def test_reading_the_settings_imports_nothing_heavy():
    code = "import sys, halluscope.labels.settings; print({'numpy', 'torch'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_patience_is_no_part_of_a_judges_signature():
    def signature(**more):
        return make_labeller(LabelSettings("judge", judge=JudgeSettings("any", **more))).signature()

    assert signature() == signature(timeout=600.0, retries=9, concurrency=1, max_failed=1)


@pytest.mark.parametrize("name", [name for name in LABELLERS if name != "match"])
def test_every_labeller_with_a_model_obeys_the_device(name, tmp_path):
    judge = JudgeSettings("any", cache=str(tmp_path))
    labeller = make_labeller(LabelSettings(name, judge=judge), device="abacus")
    row = Example(id="0", question="What do bats use?", reference=("sound",), response="Echoes.")
    row = replace(row, tags={"task": DESCRIPTION}) if name == "support" else row
    with pytest.raises(HalluscopeError, match="'abacus' is not a device"):
        labeller.measure([row])
