"""Real server processes on loopback, each with a tiny model."""

import json
import shutil

import numpy as np
import pytest
import torch

import halluscope
from halluscope.engine.steering import SteeringVector
from halluscope.guard.policy import Policy
from tests.inference.trained import PROMPT, SHARED, candidates, trained
from tests.runs import write_lines
from tests.serve.processes import CROWD, KEY, QUEUE, started
from tests.tiny import WIDTH
from tests.tiny_vision import save_noise, save_tiny_vision


@pytest.fixture(scope="package")
def long_model(tmp_path_factory):
    """It has room for answers that outlast a test."""
    model = shutil.copytree(trained() / "model", tmp_path_factory.mktemp("long") / "model")
    config = json.loads((model / "config.json").read_text()) | {"max_position_embeddings": 2**15}
    (model / "config.json").write_text(json.dumps(config))
    return model


@pytest.fixture(scope="package")
def feedback(tmp_path_factory):
    return tmp_path_factory.mktemp("served") / "feedback"


@pytest.fixture(scope="package")
def server(long_model, feedback):
    """A probe that reads the answer."""
    options = [f"--model={long_model}", f"--feature={SHARED}", f"--api_key={KEY}"]
    limits = [f"--max_queue={QUEUE}", "--max_request_mb=2", f"--max_context={2**15}"]
    with started("serve", candidates(), *options, *limits, f"--feedback={feedback}") as running:
        yield running


@pytest.fixture(scope="package")
def guard(tmp_path_factory):
    """It passes, steers and refuses a third of the crowd's questions each."""
    probe = halluscope.Probe.load(candidates()).select(PROMPT)
    risks = np.sort([score.risk for score in halluscope.load(probe).score(CROWD)])
    steer, refuse = (float(risks[place : place + 2].mean()) for place in (10, 21))
    vector = torch.randn(WIDTH, generator=torch.Generator().manual_seed(0))
    probe.policy = Policy.of(
        SteeringVector({2: vector}, 4), 4.0, "constant", steer, refuse, source="random"
    )
    probe.bank.threshold[0] = steer
    probe.save(path := tmp_path_factory.mktemp("guard") / "guard.ckpt")
    return path


@pytest.fixture(scope="package")
def guard_server(guard):
    with started("serve", guard) as running:
        yield running


@pytest.fixture(scope="package")
def images(tmp_path_factory):
    """A folder with 0.png and others, and the `run` of a probe on them."""
    folder = tmp_path_factory.mktemp("images")
    for image in range(12):
        save_noise(folder / f"{image}.png", (32 + image, 32), image)
    rows = [
        {"question": f"Is it {n}?", "image": f"{n % 12}.png", "hallucinated": n // 12 % 2}
        for n in range(48)
    ]
    halluscope.run(
        "vqa",
        data=write_lines(folder / "rows.jsonl", rows),
        model=save_tiny_vision(folder / "model"),
        out=folder / "run",
        overrides={
            "llm.dtype": "float32",
            "trainer.max_epochs": 2,
            "generation.max_new_tokens": 4,
            "features.candidates": ["prompt_last@L"],
            "model.calibrate": False,
            "model.lr": 0.01,
        },
    )
    return folder
