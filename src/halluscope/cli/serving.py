"""The verbs that keep a probe running."""

import logging
import os
import socket
from collections.abc import Sequence
from importlib.util import find_spec
from ipaddress import ip_address
from pathlib import Path

from jsonargparse.typing import PositiveFloat, PositiveInt

from halluscope.cli.parsing import SettingsParser
from halluscope.cli.using import detector_from, probe_parser
from halluscope.data.sources import ExampleSettings, load_examples
from halluscope.errors import HalluscopeError
from halluscope.features.feedback import MAX_ROWS, FeedbackStore
from halluscope.live.detector import provenance_of
from halluscope.probes.probe import Probe
from halluscope.serve.worker import Worker

logger = logging.getLogger(__name__)

KEY_VARIABLE = "HALLUSCOPE_API_KEY"
EXAMPLES = 5
EXTRAS = {"serve": ("fastapi", "uvicorn", "prometheus_client"), "demo": ("gradio",)}


def serve(arguments: Sequence[str]) -> None:
    """Serve the model with its probe or guard, at OpenAI's /v1/chat/completions."""
    parser = _parser("serve", serve.__doc__, port=8000)
    parser.add_on_risk()
    parser.add_argument("--max_queue", type=PositiveInt, default=256, help="requests held at once")
    parser.add_argument("--max_request_mb", type=PositiveFloat, default=20, help="a body's size")
    parser.add_argument(
        "--batch_tokens",
        type=PositiveInt,
        default=16384,
        help="a quarter of the tokens run at once",
    )
    parser.add_argument(
        "--grace_seconds", type=PositiveInt, default=10, help="for requests to finish at shutdown"
    )
    parser.add_argument("--feedback", help="a folder in which to keep answers for /v1/feedback")
    parser.add_argument(
        "--feedback_rows", type=PositiveInt, default=MAX_ROWS, help="answers kept, and verdicts"
    )
    options = parser.parse_args(arguments)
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


def demo(arguments: Sequence[str]) -> None:
    """Open a page that shows the guarded and the unguarded answer, and explains their risk."""
    parser = _parser("demo", demo.__doc__, port=7860)
    parser.add_argument("--data", help="a file of input rows, a few of which become the examples")
    options = parser.parse_args(arguments)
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


def _parser(verb: str, description: str | None, port: int) -> SettingsParser:
    parser = probe_parser(verb, description)
    parser.add_argument("--host", default="127.0.0.1", help="any other address needs a key")
    parser.add_argument("--api_key", help=f"require this key; or set {KEY_VARIABLE}")
    parser.add_argument("--port", type=int, default=port, help="0 takes a free one")
    parser.add_argument(
        "--max_context", type=PositiveInt, default=8192, help="tokens of prompt and answer together"
    )
    return parser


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
    """Taken before the model loads, so that a port in use shows at once."""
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
