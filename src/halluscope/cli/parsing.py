"""Parsers that report a mistake in one line, without the usage text."""

import argparse
from typing import Any, NoReturn

import jsonargparse

from halluscope.data.sources import ExampleSettings
from halluscope.errors import HalluscopeError, briefly


class VerbParser(argparse.ArgumentParser):
    """For verbs that pass the arguments that they do not know on to LightningCLI."""

    def __init__(self, verb: str, description: str | None, epilog: str | None = None):
        super().__init__(f"halluscope {verb}", None, description, epilog, allow_abbrev=False)

    def error(self, message: str) -> NoReturn:
        raise HalluscopeError(f"{briefly(message)} See `{self.prog} --help`.")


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
            "`withhold` under a risk bound and after a failed action",
        )

    def add_switch(self, name: str, help_text: str, default: bool = False) -> None:
        """Takes `--name` and, as the settings of a recipe do, `--name true`."""
        self.add_argument(
            name, action=jsonargparse.ActionYesNo, nargs="?", default=default, help=help_text
        )
