"""Child processes that start from a server which has imported everything, and so start at once."""

import multiprocessing
import os
import signal
import sys
from pathlib import Path

CONTEXT = multiprocessing.get_context("forkserver")
CONTEXT.set_forkserver_preload(
    [
        *("halluscope.cli.stages", "halluscope.cli.serving", "halluscope.serve.app"),
        *("halluscope.labels.rules.grading", "matplotlib.backends.backend_svg", "uvicorn"),
        *("transformers.models.qwen3.modeling_qwen3", "transformers.models.llama.modeling_llama"),
        *("tests.tiny", "tests.runs", "tests.forks"),
    ]
)


def command(arguments, log, environment):
    """Run the command line, with all that it prints going to the file `log`."""
    from halluscope.cli.main import main

    os.environ.update(environment)
    # A shell's background job ignores Ctrl-C, and so would its children.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    with Path(log).open("ab") as file:
        for stream in (sys.stdout, sys.stderr):
            os.dup2(file.fileno(), stream.fileno())
            stream.reconfigure(line_buffering=True)
    sys.exit(main(list(map(str, arguments))))
