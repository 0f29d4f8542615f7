"""The shipped checkpoints on their real models, with the examples that the demo offers."""

import os

import pytest

import halluscope
from halluscope.serve.purpose import purpose_of

pytestmark = pytest.mark.skipif(
    not os.environ.get("HALLUSCOPE_TEST_MODELS"),
    reason="set HALLUSCOPE_TEST_MODELS to download them",
)
FLAGGED = {
    "grounded": {"unsupported": True, "supported": False},
    "grounded-3b": {"unsupported": True, "supported": False},
    "general": {"known": False, "obscure": True, "sum": True},
    "guard": {"known": False, "obscure": True, "sum": True},
    "general-3b": {"known": False, "obscure": True},
    "mind-hi": {"known": False, "obscure": True},
    "quickstart": {"Lima": False, "Khashuri": True},
}


@pytest.mark.parametrize("name", FLAGGED)
def test_the_demos_examples_get_the_right_verdict_and_no_warning(name):
    detector, flagged = halluscope.load(name), {}
    for row in purpose_of(detector.probe, has_images=False).examples:
        asked = {"question": row.question, "context": list(row.passages)}
        if row.response and not detector.probe.prompt_only:
            (result,) = detector.score([asked | {"response": row.response}])
        else:
            result = detector.ask(asked)
        assert not result.warnings, row.id
        flagged[row.id] = result.flagged
    assert flagged.items() >= FLAGGED[name].items()
