"""A parser that reports a mistake in one line, without the usage text."""

import argparse
from typing import NoReturn

from halluscope.errors import HalluscopeError, briefly


class VerbParser(argparse.ArgumentParser):
    """For verbs that pass the arguments that they do not know on to LightningCLI."""

    def __init__(self, verb: str, description: str | None, epilog: str | None = None):
        super().__init__(f"halluscope {verb}", None, description, epilog, allow_abbrev=False)

    def error(self, message: str) -> NoReturn:
        raise HalluscopeError(f"{briefly(message)} See `{self.prog} --help`.")


CHECKPOINT = "a shipped name, a checkpoint file, a run folder or a hub repository"
