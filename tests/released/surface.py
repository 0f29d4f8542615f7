"""What releases d02f66f and 99f035e offered, and ways to look at the product as its users do.

The JSON files here were taken from those releases. They and the tests beside them change only with
an upgrade step in CHANGELOG.md, and use only `halluscope.__all__`, commands and stored files.
"""

import dataclasses
import inspect
import io
import json
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path

from halluscope.cli.main import main

STORED = Path(__file__).parents[1] / "stored" / "v1"
MODEL = STORED / "model"


def snapshot(name):
    return json.loads((Path(__file__).parent / f"{name}.json").read_bytes())


def json_lines(content):
    """Split as bytes, since a random model writes characters that `str` takes for line ends."""
    content = content.read_bytes() if isinstance(content, Path) else content.encode()
    return [json.loads(line) for line in content.splitlines()]


def call(*arguments):
    """The exit status, standard output and standard error of a command."""
    with redirect_stdout(io.StringIO()) as out, redirect_stderr(io.StringIO()) as error:
        try:
            status = main([str(argument) for argument in arguments])
        except SystemExit as exit_:
            status = exit_.code or 0
    return status, out.getvalue(), error.getvalue()


def output(*arguments):
    status, out, error = call(*arguments)
    assert status == 0, error
    return out


def assert_accepted(*arguments):
    """The command names a file called `nowhere`, and gets far enough to miss it."""
    status, _, error = call(*arguments)
    assert status == 1
    assert "nowhere" in error.rpartition("halluscope: ")[2]


def flags(settings):
    return [
        f"--{name}={value if isinstance(value, str) else json.dumps(value)}"
        for name, value in settings.items()
    ]


def leaves(settings, prefix=""):
    """Nested settings under their dotted names."""
    found = {}
    for name, value in settings.items():
        is_section = isinstance(value, dict) and value
        found |= leaves(value, f"{prefix}{name}.") if is_section else {f"{prefix}{name}": value}
    return found


def key_paths(value, depth):
    """Such as `tokens.risk`, for the keys of a list's items too."""
    if isinstance(value, list | tuple):
        return {path for item in value for path in key_paths(item, depth)}
    if not isinstance(value, dict) or not depth:
        return set()
    inner = {f"{key}.{path}" for key, item in value.items() for path in key_paths(item, depth - 1)}
    return {*value, *inner}


def lost_keys(name, value, depth=3):
    return set(snapshot("outputs")[name]) - key_paths(value, depth)


def parameters(function):
    """The kind of each parameter, and its default if it has one."""
    return {
        name: [found.kind.name, *([] if found.default is found.empty else [repr(found.default)])]
        for name, found in inspect.signature(function).parameters.items()
    }


def field_names(kind):
    return [field.name for field in dataclasses.fields(kind)]
