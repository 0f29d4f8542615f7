"""The server's app in this process, on a stored tiny probe."""

from contextlib import closing, contextmanager
from pathlib import Path

import halluscope
from halluscope.serve.app import ServerSettings, create_app
from halluscope.serve.worker import Worker
from tests.serve.processes import KEY

STORED = Path(__file__).parents[1] / "stored/v2"
PROBE, MODEL = STORED / "heads/token/probe.ckpt", STORED / "model"
# Thresholds.
FLAGS_ALL, FLAGS_NONE = 0, 1
PASSAGE, QUESTION = "The bridge opened in 1931.", "When did it open?"
ANSWER = "It opened in 1952. It is made of red steel."
MESSAGES = [{"role": "system", "content": PASSAGE}, {"role": "user", "content": QUESTION}]


@contextmanager
def stored_app(threshold, on_risk=None, probe=PROBE, max_queue=8, key=KEY):
    detector = halluscope.load(probe, model=MODEL, threshold=threshold)
    with closing(Worker(detector, on_risk=on_risk)) as worker:
        yield create_app(worker, ServerSettings(key, max_queue, 2**16))
