"""Errors that a user can mend. The command line prints them without a traceback."""


class HalluscopeError(Exception):
    """A mistake in the input or the settings. The message names the cause and the remedy."""

    setting: str | None = None
    """The dotted name of the setting that the message is about, if it is about one."""

    status = 1
    """The command line's exit code."""

    def __init__(self, *message: object, setting: str | None = None):
        super().__init__(*message)
        self.setting = setting


class ModelMismatchError(HalluscopeError):
    """A probe was given another model than the one it was trained on."""


class TooLongError(HalluscopeError):
    """A prompt and its answer do not fit the model's context."""


class TooManyFlaggedError(HalluscopeError):
    """`score` has done its work, and more answers are flagged than --fail_above allows."""

    status = 3


def briefly(message: object) -> str:
    """Return the start of a library's long message, as one sentence."""
    lines = [line.strip() for line in str(message).strip().splitlines()]
    return " ".join(lines[:3]).rstrip(".") + "."
