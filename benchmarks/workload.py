"""What the benchmarks share: the model, the city questions, a clock and a scratch run."""

import argparse
import logging
import os
import tempfile
import time
from contextlib import contextmanager

import torch

from halluscope.models.identity import identify
from halluscope.pipeline import verbs
from halluscope.pipeline.config.parser import Config
from halluscope.pipeline.config.recipes import recipe_arguments

# Indic-MIND's two vectors. The first reads every block, so no pass can stop early.
MIND_FEATURE = "answer_last@1..final+answer_mean@final"


def parser_for(description, rows):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--dtype", default="auto")
    parser.add_argument("--quantization")
    parser.add_argument("--rows", type=int, default=rows)
    parser.add_argument("--tokens", type=int, default=32, help="the longest answer")
    return parser


@contextmanager
def scratch_run(options, feature):
    """The `qa` recipe on city questions, with nothing yet computed."""
    logging.getLogger("lightning.pytorch").setLevel(logging.WARNING)
    settings = {
        "llm.dtype": options.dtype,
        "llm.quantization": options.quantization,
        "generation.max_new_tokens": options.tokens,
        "features.candidates": [feature],
        "features.prefixes": [],
        "examples.cities_per_country": 100,
    }
    with tempfile.TemporaryDirectory() as out:
        short = {"data": "facts", "model": options.model, "limit": options.rows, "out": out}
        config = Config([*recipe_arguments("qa", short), settings])
        with verbs.started(config, "classes") as run:
            yield run


def clocked(work):
    """The seconds that `work` takes, and what it gives."""
    began = time.perf_counter()
    result = work()
    if torch.accelerator.is_available():
        torch.accelerator.synchronize()
    return time.perf_counter() - began, result


def setting(model):
    device = model.device
    where = (
        torch.cuda.get_device_name(device)
        if device.type == "cuda"
        else f"{torch.cpu.get_capabilities().get('cpu_name')}, {os.cpu_count()} cores"
    )
    return f"{model.name} in {identify(model).precision} on {where}"
