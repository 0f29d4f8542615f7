"""Keeping other libraries' bars and notices out of a call from Python."""

import logging
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from halluscope.calls import current_call


@contextmanager
def quietly() -> Iterator[None]:
    """Their warnings still show, and all is put back afterwards."""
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
