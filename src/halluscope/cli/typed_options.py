"""The flags of the verbs that take typed settings, which jsonargparse reads without torch."""

from collections.abc import Sequence
from typing import Any, NoReturn

import jsonargparse
from jsonargparse.typing import PositiveFloat, PositiveInt

from halluscope.cli.parsing import CHECKPOINT
from halluscope.custom import Custom
from halluscope.data.sources import ExampleSettings
from halluscope.errors import HalluscopeError, briefly
from halluscope.labels.settings import LABELLERS, LabelSettings
from halluscope.models.settings import BackendName, Dtype, Quantization
from halluscope.storage import FEEDBACK_ROWS

KEY_VARIABLE = "HALLUSCOPE_API_KEY"
OUTPUT = "write here, and resume if killed: a .jsonl, .csv or .parquet file"
# The arguments of `load`, each with its type and default. It also takes lists and functions for
# some of these, but the parser would build any class that is named.
LOADING: dict[str, tuple[Any, Any, str]] = {
    "model": (None, None, "a hub id or folder, instead of the one in the checkpoint"),
    "feature": (str | None, None, "which of several heads to use; by default the best"),
    "threshold": (float | None, None, "flag risks above this instead of the probe's own threshold"),
    "device": (str, "auto", "such as cpu or cuda:1; by default the machine's accelerator"),
    "dtype": (Dtype | None, None, "by default that of training"),
    "device_map": (str | dict[str, Any] | None, None, "spread the model over devices, as in auto"),
    "quantization": (Quantization | None, None, "by default that of training; int8 is for CPUs"),
    "backend": (BackendName, "transformers", "what runs the model; vllm needs the `vllm` extra"),
    "vllm": (dict[str, Any] | None, None, "further engine arguments for vLLM"),
}
ACTING: dict[str, tuple[Any, Any, str]] = {
    "actions": (None, None, "some of steer,retry,rewrite,retrieve,escalate,refuse, in their order"),
    "escalate_to": (None, None, "a hub id, a folder, FILE.py:FUNCTION, or a model's name at a URL"),
    "escalate_url": (str | None, None, "an endpoint; its key is read from HALLUSCOPE_ESCALATE_KEY"),
    "retrieve_from": (None, None, "a folder or file of documents, or FILE.py:FUNCTION"),
    "samples": (int | None, None, "how many answers `retry` draws; by default 4"),
    "max_rewrites": (int | None, None, "the most sentences that `rewrite` drops; by default 3"),
    "action_timeout": (float, 30.0, "seconds after which an endpoint or a function has failed"),
}
SWITCHES = {
    "trust_remote_code": (False, "run Python code from the model's repository"),
    "allow_other_model": (False, "accept other weights of the same shape"),
    "refuse_unreliable": (True, "false lets a flagged answer through where its risk has a warning"),
}


class SettingsParser(jsonargparse.ArgumentParser):
    """For verbs that take some of a recipe's settings, under the same dotted names."""

    def __init__(self, verb: str = "", description: str | None = None, **options: Any):
        super().__init__(**{"prog": f"halluscope {verb}", "description": description, **options})

    def error(self, message: str, *_: Any) -> NoReturn:
        raise HalluscopeError(f"{briefly(message)} See `{self.prog} --help`.")

    def add_data(self) -> None:
        self.add_argument("--data", required=True, help="a file of input rows, or a hub data set")
        self.add_class_arguments(ExampleSettings, "examples")
        self.link_arguments("data", "examples.source")

    def add_on_risk(self) -> None:
        self.add_argument(
            "--on_risk",
            choices=["flag", "stop", "withhold"],
            help="what a risk over the threshold does to the answer; by default `flag`, but "
            "`withhold` under a risk bound, after a failed action and at a gateway",
        )

    def add_switch(self, name: str, help_text: str, default: bool = False) -> None:
        """Add a flag that takes `--name` and, as a recipe's settings do, `--name true`."""
        self.add_argument(
            name, action=jsonargparse.ActionYesNo, nargs="?", default=default, help=help_text
        )


def parse_typed(verb: str, description: str, arguments: Sequence[str]) -> Any:
    """Return the options of `judge`, or of a verb that uses a checkpoint."""
    parser = SettingsParser(verb, description)
    if verb == "judge":
        _judge(parser)
        parsed = parser.parse_args(arguments)
        parsed.labels.labeller = parsed.labeller or parsed.labels.labeller
        return parser.instantiate(parsed)
    _checkpoint(parser, LOADING if verb == "score" else LOADING | ACTING)
    if verb == "score":
        parser.add_data()
        parser.add_argument("--output", help=f"{OUTPUT}, or a .html page")
        parser.add_argument(
            "--fail_above", type=float | None, help="exit with 3 if a greater share is flagged"
        )
    elif verb == "ask":
        _ask(parser, any(argument.partition("=")[0] == "--data" for argument in arguments))
    else:
        (_serve if verb == "serve" else _demo)(parser)
    return parser.instantiate(parser.parse_args(arguments))


def _judge(parser: SettingsParser) -> None:
    parser.add_data()
    parser.add_argument(
        "--labeller", type=Custom | str, help=f"{', '.join(LABELLERS)} or a class path"
    )
    parser.add_argument("--output", help=OUTPUT)
    parser.add_argument("--device", default="auto", help="for a labeller's model, such as cpu")
    parser.add_class_arguments(LabelSettings, "labels")


def _checkpoint(parser: SettingsParser, flags: dict[str, tuple[Any, Any, str]]) -> None:
    parser.add_argument("checkpoint", help=CHECKPOINT)
    for name, (kind, default, text) in flags.items():
        parser.add_argument(
            f"--{name}", default=default, help=text, **{"type": kind} if kind else {}
        )
    parser.add_argument(
        "--custom",
        type=Custom,
        nargs="+",
        metavar="CLASS_PATH",
        help="the head and poolings of your own that the probe was trained with",
    )
    for name, (default, text) in SWITCHES.items():
        parser.add_switch(f"--{name}", text, default)


def _ask(parser: SettingsParser, has_data: bool) -> None:
    # An optional positional argument could not come after a flag, so there are two forms.
    if has_data:
        parser.add_data()
    else:
        parser.add_argument("question", help="what to ask; or give --data FILE instead")
        parser.add_argument("--context", action="append", help="a passage; may be repeated")
        parser.add_argument("--image", help="an image that the question is about")
    parser.add_on_risk()
    parser.add_argument("--max_new_tokens", type=int, help="instead of the probe's own limit")
    parser.add_argument("--json", action="store_true", help="print one JSON object an answer")


def _serve(parser: SettingsParser) -> None:
    _listening(parser, port=8000)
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
        "--feedback_rows",
        type=PositiveInt,
        default=FEEDBACK_ROWS,
        help="answers kept, and verdicts",
    )


def _demo(parser: SettingsParser) -> None:
    _listening(parser, port=7860)
    parser.add_argument("--data", help="a file of input rows, a few of which become the examples")


def _listening(parser: SettingsParser, port: int) -> None:
    parser.add_argument("--host", default="127.0.0.1", help="any other address needs a key")
    parser.add_argument("--api_key", help=f"require this key; or set {KEY_VARIABLE}")
    parser.add_argument("--port", type=int, default=port, help="0 takes a free one")
    parser.add_argument(
        "--max_context", type=PositiveInt, default=8192, help="tokens of prompt and answer together"
    )
