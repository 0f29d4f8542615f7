"""Tiny probes, trained once for all the tests that use them."""

import json
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import halluscope
from tests.tiny import save_tiny

MEAN, LAST, PROMPT = "answer_mean@2", "answer_last@3", "prompt_last@2"
JOINED = "answer_last@1..final+answer_mean@0..2+prompt_last@4"
SHARED = "answer_mean+answer_last+prompt_last@4"
SURPRISE = "answer_surprise@3+answer_confidence"
FEATURES = [MEAN, LAST, PROMPT, JOINED, "sequence_mean@3", "answer_mean@final", SHARED]
QUESTIONS = ["What is the capital of France?", "Who?", "भारत की राजधानी क्या है?", "Is Lima a city?"]

_SCRATCH = TemporaryDirectory()


@cache
def trained() -> Path:
    """A folder with `model`, and a `run` with a head for each of FEATURES, and for SURPRISE."""
    folder = Path(_SCRATCH.name)
    rows = [
        {
            "question": f"In which country is city {number}?",
            "response": f"{'Paris is the capital' if number % 2 else 'Lima is in Peru'} {number}.",
            "hallucinated": number % 2 == (number % 7 > 0),
        }
        for number in range(80)
    ]
    (folder / "rows.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    halluscope.run(
        "quickstart",
        data=folder / "rows.jsonl",
        model=save_tiny(folder / "model", "qwen3"),
        out=folder / "run",
        overrides={
            "llm.dtype": "float32",
            "trainer.max_epochs": 2,
            "prompt.template": "Q: {question}",
            "data.batch_size": 16,
            "features.candidates": [*FEATURES, SURPRISE],
            "features.prefixes": [],
            "generation.max_new_tokens": 16,
            "generation.until": "end",
            # Calibration may flatten so weak a probe, and equal risks would pass any comparison.
            "model.calibrate": False,
        },
    )
    return folder


def candidates() -> Path:
    return trained() / "run" / "candidates.ckpt"
