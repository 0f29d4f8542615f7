"""Maps each verb to its function, and a user's mistake to a short message."""

import argparse
import errno
import gc
import io
import logging
import os
import re
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib import import_module
from importlib.metadata import version

from halluscope.calls import command_line
from halluscope.errors import HalluscopeError

# verb: (module, help). A module is imported only when one of its verbs is called.
VERBS = {
    "run": ("stages", "every stage of a recipe; resumes where it stopped"),
    "generate": ("stages", "the stages up to the answers"),
    "label": ("stages", "the stages up to the labels"),
    "extract": ("stages", "the stages up to the features"),
    "fit": ("stages", "train the probe, extracting what the store lacks (LightningCLI)"),
    "validate": ("stages", "AUROC and loss on the validation split (LightningCLI)"),
    "test": ("stages", "the result beside its baselines (LightningCLI)"),
    "predict": ("stages", "a risk for each row of a run (LightningCLI)"),
    "restore": ("stages", "bring back the result that a later command replaced"),
    "benchmark": ("studies", "methods by data sets, over seeds, in one table"),
    "layers": ("studies", "compare every layer and pooling"),
    "transfer": ("studies", "train on each data set or language, and test on each"),
    "report": ("studies", "finished runs side by side, in one report"),
    "judge": ("judging", "label the answers in a file"),
    "compare": ("judging", "the paired difference between two files of judged answers"),
    "calibrate": (
        "calibrating",
        "fit a checkpoint to new rows, and set a threshold with a promise",
    ),
    "score": ("scoring", "the risk of each answer in a file"),
    "ask": ("using", "answer a question, with a risk for each token"),
    "serve": ("serving", "an OpenAI-compatible server with risks"),
    "demo": ("serving", "a web page with guarded and unguarded answers"),
    "info": ("sharing", "what a checkpoint is and how it scored"),
    "card": ("sharing", "a checkpoint's model card"),
}
LIGHTNING_VERBS = ("fit", "validate", "test", "predict")
READING_ROWS = (
    "run",
    "generate",
    "label",
    "extract",
    "layers",
    "transfer",
    "judge",
    "score",
    "ask",
)
# What a terminal would obey: control characters besides tab and newline, and changes of direction.
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def main(arguments: Sequence[str] | None = None) -> int:
    arguments = list(sys.argv[1:] if arguments is None else arguments)
    parser = argparse.ArgumentParser(
        prog="halluscope",
        usage="halluscope VERB ...",
        description="Tell from a model's hidden states when it is making something up.\n\n"
        + "\n".join(f"  {verb:11}{text}" for verb, (_, text) in VERBS.items()),
        epilog="Start with `halluscope run quickstart`. Each verb has its own --help.",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("verb", choices=VERBS, metavar="VERB", help=argparse.SUPPRESS)
    parser.add_argument("--version", action="version", version=version("halluscope"))
    verb = parser.parse_args(arguments[:1] or ["--help"]).verb
    # These libraries read their settings when they are imported.
    os.environ.setdefault("TRANSFORMERS_VERBOSITY", "error")
    # Huge pages spare large tensors most of their page faults.
    os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")
    # oneDNN keeps a kernel for each of the last 1,024 shapes, which a server takes long to fill.
    for cache in ("LRU_CACHE_CAPACITY", "ONEDNN_PRIMITIVE_CACHE_CAPACITY"):
        os.environ.setdefault(cache, "64")
    if not sys.stderr.isatty():
        os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")
    try:
        with command_line(), _described_settings(not {"-h", "--help"}.isdisjoint(arguments)):
            _run_verb(verb, arguments[1:])
        sys.stdout.flush()
    except BrokenPipeError:
        # The reader, such as `head`, has had enough. Python would complain again as it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except (HalluscopeError, OSError, RecursionError) as error:
        print(f"halluscope: {_printable(_explained(error))}", file=sys.stderr)
        return error.status if isinstance(error, HalluscopeError) else 1
    except KeyboardInterrupt:
        print("\nhalluscope: stopped.", file=sys.stderr)
        return 130
    return 0


def _run_verb(verb: str, arguments: Sequence[str]) -> None:
    from halluscope.cli.options import parse

    home, text = VERBS[verb]
    description = f"{text[0].upper()}{text[1:]}."
    options = arguments if verb in LIGHTNING_VERBS else parse(verb, description, arguments)
    if verb in READING_ROWS:
        from halluscope.cli.preflight import check_columns_early

        check_columns_early(verb, arguments)
    with _without_collection():
        module = import_module(f"halluscope.cli.{home}")
    _set_up_output()
    if verb in LIGHTNING_VERBS:
        return module.lightning_verb(verb, options)
    return getattr(module, verb)(options)


@contextmanager
def _without_collection() -> Iterator[None]:
    """Pause the garbage collector during imports.

    Importing torch makes a million lasting objects, which the collector would search often.
    """
    if "torch" in sys.modules:
        yield
        return
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


@contextmanager
def _described_settings(wanted: bool) -> Iterator[None]:
    """Let the parser read the descriptions of settings, if wanted.

    Settings' descriptions are read from the source, which only help has to wait for.
    """
    from jsonargparse import set_parsing_settings

    set_parsing_settings(docstring_parse_attribute_docstrings=wanted)
    try:
        yield
    finally:
        set_parsing_settings(docstring_parse_attribute_docstrings=False)


def _printable(text: str) -> str:
    """Make a message safe to print.

    Messages quote users' files, so control characters are shown as escapes.
    """
    return _CONTROL.sub(lambda match: ascii(match[0])[1:-1], text)


class _PrintableFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return _printable(super().format(record))


def _explained(error: Exception) -> str:
    if isinstance(error, RecursionError):
        return "A JSON or YAML value in a file or an argument is nested too deeply. Flatten it."
    code = getattr(error, "errno", None)
    if code not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
        return str(error)
    return (
        f"A file could not be written: {os.strerror(code)}. Finished work is kept: make room, "
        "and run the command again."
    )


def _set_up_output() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")
    ours = logging.getLogger("halluscope")
    handler = logging.StreamHandler()
    handler.setFormatter(_PrintableFormatter())
    ours.handlers, ours.propagate = [handler], False
    ours.setLevel(logging.INFO)
    for name in ("lightning.pytorch", "lightning.fabric"):
        logging.getLogger(name).setLevel(logging.WARNING)
    # It tells which rank has died.
    logging.getLogger("lightning.fabric.strategies.launchers").setLevel(logging.INFO)
