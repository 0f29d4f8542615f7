"""Keeping other libraries' bars and notices out of a call from Python."""

import logging
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

from halluscope.calls import STAGE_PLACES, Arguments, Returned, current_call, public


@contextmanager
def quietly() -> Iterator[None]:
    """Silence other libraries during a call.

    Their warnings still show, and all is put back afterwards.
    """
    from transformers.utils.logging import set_tqdm_hook

    with ExitStack() as stack:
        if call := current_call():
            stack.enter_context(warnings.catch_warnings())
            # Lightning's own use of the parser.
            warnings.filterwarnings("ignore", module="lightning.pytorch.cli")
            for logger in map(logging.getLogger, ("lightning.pytorch", "lightning.fabric")):
                stack.callback(logger.setLevel, logger.level)
                logger.setLevel(max(logger.level, logging.WARNING))
        if call and not call.progress:
            hook = set_tqdm_hook(lambda bar, args, kwargs: bar(*args, **kwargs | {"disable": True}))
            stack.callback(set_tqdm_hook, hook)
        yield


def quiet_call(function: Callable[Arguments, Returned]) -> Callable[Arguments, Returned]:
    """Mark a public function of the stages, which is quiet and whose messages name arguments."""
    return public(STAGE_PLACES)(quietly()(function))
