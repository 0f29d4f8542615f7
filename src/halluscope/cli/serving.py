"""The verbs that keep a probe running."""

import logging
import os
import socket
from importlib.util import find_spec
from ipaddress import ip_address
from pathlib import Path
from typing import Any

from halluscope.cli.typed_options import KEY_VARIABLE
from halluscope.cli.using import detector_from
from halluscope.data.sources import ExampleSettings, load_examples
from halluscope.errors import HalluscopeError
from halluscope.features.feedback import FeedbackStore
from halluscope.inference.detector import provenance_of
from halluscope.probes.probe import Probe
from halluscope.serve.worker import Worker

logger = logging.getLogger(__name__)

EXAMPLES = 5
EXTRAS = {"serve": ("fastapi", "uvicorn", "prometheus_client"), "demo": ("gradio",)}


def serve(options: Any) -> None:
    """Serve the model with its probe or guard, at OpenAI's /v1/chat/completions."""
    _require_extra("serve")
    import uvicorn

    from halluscope.serve.app import ServerSettings, create_app

    with _bound(options.host, options.port) as listener:
        host, port = listener.getsockname()[:2]
        key = _key(options.api_key, host)
        probe, feedback = Probe.load(options.checkpoint).select(options.feature), None
        if options.feedback:
            source = provenance_of(probe), probe.feature
            feedback = FeedbackStore(Path(options.feedback), *source, options.feedback_rows)
        detector = detector_from(options, probe)
        worker = Worker(detector, options.max_context, 4 * options.batch_tokens, options.on_risk)
        limits = options.max_queue, int(options.max_request_mb * 2**20)
        app = create_app(worker, ServerSettings(key, *limits, feedback))
        config = uvicorn.Config(
            app, log_level="warning", timeout_graceful_shutdown=options.grace_seconds
        )
        listener.listen(config.backlog)
        address = f"[{host}]" if ":" in host else host
        logger.info("Serving %s at http://%s:%d/v1", worker.model.name, address, port)
        try:
            uvicorn.Server(config).run([listener])
        finally:
            worker.close()


def demo(options: Any) -> None:
    """Open a page that shows the guarded and the unguarded answer, and explains their risk."""
    _require_extra("demo")
    os.environ["GRADIO_ANALYTICS_ENABLED"] = "False"
    from halluscope.serve.demo import launch_demo

    sample = ExampleSettings(options.data, limit=EXAMPLES)
    examples = list(load_examples(sample, seed=0)) if options.data else []
    with _bound(options.host, options.port) as listener:
        host, port = listener.getsockname()[:2]
    key = _key(options.api_key, host)
    worker = Worker(detector_from(options), options.max_context)
    try:
        launch_demo(worker, options.host, port, key, examples)
    finally:
        worker.close()


def _key(given: str | None, host: str) -> str | None:
    """Return the key that clients must give. Only a server on a loopback address may have none."""
    key = os.environ.get(KEY_VARIABLE) if given is None else given
    if key == "":
        raise HalluscopeError(f"The API key is empty. Give one, or unset {KEY_VARIABLE}.")
    if key is None and not ip_address(host).is_loopback:
        raise HalluscopeError(
            f"On {host}, anyone who reaches this machine could use the model. Set {KEY_VARIABLE} "
            "or --api_key, or leave out --host."
        )
    return key


def _bound(host: str, port: int) -> socket.socket:
    """Open the server's socket.

    Taken before the model loads, so that a port in use shows at once.
    """
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    # asyncio turns off Nagle's delay only on sockets that name their protocol.
    listener = socket.socket(family, socket.SOCK_STREAM, socket.IPPROTO_TCP)
    listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, os.name == "posix")
    try:
        listener.bind((host, port))
    except (OSError, OverflowError) as error:
        listener.close()
        raise HalluscopeError(
            f"Cannot listen on {host} port {port} ({error}). Give another --host or --port."
        ) from error
    return listener


def _require_extra(extra: str) -> None:
    if not all(map(find_spec, EXTRAS[extra])):
        raise HalluscopeError(
            f'`{extra}` needs an extra: run `pip install ".[{extra}]"` in a clone of halluscope.'
        )
