"""How an image changes the start of a prompt, found without reading its pixels."""

import hashlib
import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Any

from huggingface_hub.errors import StrictDataclassError
from PIL import Image

from halluscope.data.images import ImageSource, image_size
from halluscope.data.record import Message
from halluscope.errors import HalluscopeError
from halluscope.models.vision.families import Family, Inputs

REMEMBERED = 256
STAND_IN_QUESTION = "What is this?"


@dataclass(frozen=True)
class ImagePrefix:
    """The tokens that the processor puts in place of a prompt's first, up to its image's end."""

    tokens: tuple[int, ...]
    replaces: tuple[int, ...]
    last_image_token: int
    """Its position, or -1."""
    text: str
    """A prompt that opens so."""
    options: str
    """For the processor, in JSON."""


@dataclass(frozen=True)
class PromptImage:
    """All that decides what the vision tower gives. Rows that share one share its work."""

    source: ImageSource = field(compare=False, repr=False)
    version: tuple[Any, ...]
    """A file's path, time and size, so that one written anew is read anew. Else a digest."""
    prefix: ImagePrefix = field(repr=False)


class ImagePrefixes:
    """The image comes before the question, and only its size decides its tokens.

    So the processor runs once a size, on a blank image, and every question is only tokenised.
    """

    def __init__(
        self,
        family: Family,
        options: Inputs,
        render: Callable[[Sequence[Message]], str],
        tokenize: Callable[[str], list[int]],
    ):
        if unknown := sorted(set(options) - family.option_names):
            raise HalluscopeError(
                f"prompt.processor has no option {unknown[0]!r} for this model. "
                f"It takes {', '.join(sorted(family.option_names)) or 'none'}."
            )
        self._family = family
        self._options = json.dumps(options, sort_keys=True)
        self._render = render
        self._tokenize = tokenize
        self.of_size = lru_cache(REMEMBERED)(self._find)
        # Pillow has to decode a PNG to learn which way up it is.
        self._size = lru_cache(REMEMBERED)(lambda path, _version: image_size(path))

    def image(self, source: ImageSource, earlier: tuple[Message, ...]) -> PromptImage:
        """Return the prefix that holds an image. `earlier` are the turns before the image's."""
        if isinstance(source, bytes):
            prefix = self.of_size(image_size(source), earlier)
            return PromptImage(source, (hashlib.sha256(source).digest(),), prefix)
        try:
            status = Path(source).stat()
        except OSError as error:
            raise HalluscopeError(f"{source} cannot be read: {error.strerror}.") from None
        version = (source, status.st_mtime_ns, status.st_size)
        return PromptImage(source, version, self.of_size(self._size(source, version), earlier))

    def _find(self, size: tuple[int, int] | None, earlier: tuple[Message, ...] = ()) -> ImagePrefix:
        """Find the prefix of a row.

        `size` is None for rows without an image, to which a processor may add a BOS token.
        """
        text = self._render([*earlier, Message("user", STAND_IN_QUESTION, size and "blank")])
        plain = self._tokenize(text)
        processed = self._family.tokens(self._process(text, size))
        image_token = self._family.image_token
        last = max((i for i, token in enumerate(processed) if token == image_token), default=-1)
        if size and last < 0:
            raise HalluscopeError("The chat template has no place for an image.")
        while plain and len(processed) > last + 1 and plain[-1] == processed[-1]:
            del plain[-1], processed[-1]
        return ImagePrefix(tuple(processed), tuple(plain), last, text, self._options)

    def _process(self, text: str, size: tuple[int, int] | None) -> Any:
        if size is None:
            return self._family.process(text, None, {})
        try:
            return self._family.process(text, Image.new("RGB", size), json.loads(self._options))
        except (ValueError, TypeError, RuntimeError, StrictDataclassError) as error:
            cause = " ".join(str(error).split())
            raise HalluscopeError(
                f"The processor refused an image of {size[0]} by {size[1]} pixels ({cause:.200}). "
                "Check the image and prompt.processor."
            ) from error
