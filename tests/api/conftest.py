import pandas as pd
import pytest
from transformers import AutoModelForCausalLM

import halluscope
from tests.runs import judged_rows

NAMES = ["answer_mean@L/2", "prompt_last@L"]


@pytest.fixture(scope="package")
def model(tiny_folder):
    return AutoModelForCausalLM.from_pretrained(tiny_folder)


@pytest.fixture(scope="package")
def llm(model):
    return halluscope.LLM(model, max_new_tokens=6)


@pytest.fixture(scope="package")
def frame():
    return pd.DataFrame(judged_rows(), index=range(500, 580))


@pytest.fixture(scope="package")
def labelled(frame):
    return halluscope.label(frame)


@pytest.fixture(scope="package")
def features(labelled, llm):
    return halluscope.extract(labelled, llm, NAMES)


@pytest.fixture(scope="package")
def probe(features):
    return halluscope.fit(features, max_epochs=3)


@pytest.fixture(scope="package")
def quick():
    """The overrides that make `run` do what `features` and `probe` have done."""
    return {
        "trainer.max_epochs": 3,
        "data.batch_size": 128,
        "features.candidates": NAMES,
        "features.prefixes": [],
    }


@pytest.fixture(autouse=True)
def no_report(monkeypatch):
    """Drawing it is a third of a small run's time."""
    monkeypatch.setattr("halluscope.pipeline.stored.render_report", lambda *_, **__: "")
