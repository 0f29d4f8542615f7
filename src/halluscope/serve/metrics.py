"""What Prometheus scrapes."""

from typing import get_args

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

from halluscope.inference.events import Action, Reply, Score
from halluscope.inference.scope import CODES
from halluscope.serve.jobs import Done
from halluscope.serve.worker import Worker


class ServerMetrics:
    def __init__(self, worker: Worker):
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)

        def counter(name: str, text: str, *labels: str) -> Counter:
            return Counter(f"halluscope_{name}", text, labels, registry=registry)

        def histogram(name: str, text: str, buckets: list[float]) -> Histogram:
            return Histogram(f"halluscope_{name}", text, buckets=buckets, registry=registry)

        self.responses = counter("responses", "Responses of the API.", "status")
        self.gateway = counter("gateway_checks", "Checks for LiteLLM, by their end.", "outcome")
        self._answers = counter("answers", "Finished answers, by their path.", "action")
        self._flagged = counter("flagged", "Answers with a risk over the threshold.")
        self._warnings = counter("warnings", "Answers outside the probe's training.", "code")
        self._tokens = counter("completion_tokens", "Tokens of finished answers.")
        self._steps = counter("steps", "Actions taken, and those that failed.", "action", "failed")
        self._risk = histogram("risk", "Risks of answers.", [n / 10 for n in range(1, 11)])
        self.seconds = histogram(
            "request_seconds", "Time to the last byte.", [2.0**n for n in range(-4, 9)]
        )
        worker.on_step = histogram(
            "batch_rows", "Rows in each forward pass.", [2**n for n in range(9)]
        ).observe
        for name, read in {
            "waiting": lambda: worker.waiting,
            "running": lambda: worker.running,
        }.items():
            Gauge(f"halluscope_{name}", f"Answers {name}.", registry=registry).set_function(read)
        # A series that starts at zero gives a rate from its first event on.
        for action in get_args(Action):
            self._answers.labels(action)
        for outcome in ("passed", "annotated", "blocked", "unchecked"):
            self.gateway.labels(outcome)
        for code in CODES:
            self._warnings.labels(code)

    def record(self, done: Done) -> Done:
        self._answers.labels(done.reply.action).inc()
        self._tokens.inc(done.generated_tokens)
        self.record_risk(done.reply)
        for step in done.reply.steps or ():
            self._steps.labels(step.action, str(bool(step.failure)).lower()).inc()
        return done

    def record_risk(self, result: Reply | Score) -> None:
        self._flagged.inc(result.flagged)
        self._risk.observe(result.risk)
        for warning in result.warnings:
            self._warnings.labels(warning.code).inc()
