import os
import re
import signal
import time
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import NamedTemporaryFile

import httpx
from openai import OpenAI
from prometheus_client.parser import text_string_to_metric_families

from tests.forks import CONTEXT, command

KEY, QUEUE = "a-test-key", 36
CROWD = [f"{'Is Lima in Peru ' * (n % 3)}Who wrote book {n}?" for n in range(32)]


def until(condition, seconds=240):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return found


def user(content):
    return [{"role": "user", "content": content}]


@dataclass
class Running:
    url: str
    process: CONTEXT.Process

    def __post_init__(self):
        self.client = OpenAI(base_url=f"{self.url}/v1", api_key=KEY, max_retries=0)
        headers = {"Authorization": f"Bearer {KEY}"}
        self.http = httpx.Client(base_url=self.url, headers=headers, timeout=60)

    def chat(self, messages, **options):
        messages = user(messages) if isinstance(messages, str) else messages
        return self.client.chat.completions.create(model="any", messages=messages, **options)

    def metric(self, name, **labels):
        families = text_string_to_metric_families(self.http.get("/metrics").text)
        samples = (sample for family in families for sample in family.samples)
        return next(
            s.value for s in samples if (s.name, s.labels) == (f"halluscope_{name}", labels)
        )


@contextmanager
def started(verb, *arguments):
    with NamedTemporaryFile() as log:
        given = [verb, *arguments, "--port=0"], log.name, dict(os.environ)
        (process := CONTEXT.Process(target=command, args=given)).start()

        def address():
            text = Path(log.name).read_text()
            assert process.is_alive(), text
            return re.search(r"http://127\.0\.0\.1:\d+", text)

        try:
            yield Running(until(address)[0], process)
        finally:
            if process.is_alive():
                os.kill(process.pid, signal.SIGINT)
            process.join(60)
            has_ended = not process.is_alive()
            process.kill()
        assert has_ended
        assert "Traceback" not in Path(log.name).read_text()
