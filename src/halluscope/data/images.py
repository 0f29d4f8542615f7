"""Image files, read as a person sees them and checked before any model loads."""

import base64
import hashlib
import logging
import os
import struct
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache
from io import BytesIO
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image, ImageCms, ImageOps, UnidentifiedImageError
from tqdm import tqdm

from halluscope.calls import current_call, flag
from halluscope.data.record import Example
from halluscope.errors import HalluscopeError
from halluscope.storage import replacing

logger = logging.getLogger(__name__)

# A file's path, or its content.
ImageSource = str | bytes

MAX_PIXELS = 100_000_000
# Bytes come from strangers, who get no say among Pillow's rarer decoders.
SENT_FORMATS = ("JPEG", "PNG", "WEBP", "GIF")
_LISTED_ROWS = 10
_TOO_LARGE = f"is over the limit of {MAX_PIXELS // 10**6} megapixels. Scale it down"


def load_image(source: ImageSource) -> Image.Image:
    """Return the picture in RGB, upright, with white behind anything transparent."""
    with _opened(source) as stored:
        image = ImageOps.exif_transpose(stored)
        if image.mode == "F" or image.mode.startswith("I"):
            image = _to_eight_bits(image)
        if image.mode == "CMYK" and (profile := image.info.get("icc_profile")):
            with suppress(ImageCms.PyCMSError):
                screen = ImageCms.createProfile("sRGB")
                shown = ImageCms.profileToProfile(image, BytesIO(profile), screen, outputMode="RGB")
                image = shown or image
        if image.has_transparency_data:
            white = Image.new("RGBA", image.size, "white")
            image = Image.alpha_composite(white, image.convert("RGBA"))
        return image.convert("RGB")


def image_size(source: ImageSource) -> tuple[int, int]:
    """Return the width and height that `load_image` gives, from the file's header."""
    with _opened(source) as image:
        turn = image.getexif().get(ExifTags.Base.Orientation)
        # Pillow reports the size of a TIFF upright already.
        sideways = turn in (5, 6, 7, 8) and image.format != "TIFF"
        return (image.height, image.width) if sideways else image.size


def image_fault(source: ImageSource) -> str | None:
    """Return why `load_image` would refuse the file, if it would."""
    try:
        with _opened(source) as image:
            # A JPEG is still read to its end, but at an eighth of its size.
            image.draft(None, (1, 1))
            image.load()
    except HalluscopeError as error:
        return str(error)
    return None


def check_images(examples: Iterable[Example], *, skip_bad: bool) -> Iterator[Example]:
    """Pass on the rows whose image can be read. At the end, refuse or report the others."""
    fault_of = cache(image_fault)
    bad: list[tuple[str, str]] = []
    kept = 0
    quiet = True if (call := current_call()) and not call.progress else None
    with tqdm(desc="Checking images", unit="row", delay=2, disable=quiet, leave=False) as progress:
        for example in examples:
            if example.image and (fault := fault_of(example.image)):
                bad.append((example.id, fault))
            else:
                kept += 1
                yield example
            if example.image:
                progress.update()
    if bad and not (skip_bad and kept):
        raise HalluscopeError(_listing(bad, kept))
    if bad:
        logger.warning("Left out %d row(s) with a missing or broken image.", len(bad))


def _listing(bad: Sequence[tuple[str, str]], kept: int) -> str:
    lines = [f"  row {row_id!r:.60}: {fault}" for row_id, fault in bad[:_LISTED_ROWS]]
    if len(bad) > _LISTED_ROWS:
        lines.append(f"  and {len(bad) - _LISTED_ROWS:,} more")
    folder, skip = flag("examples.images"), flag("examples.skip_bad_images", "true")
    remedy = (
        f"Check their folder (for a benchmark, {folder} names it). "
        f"With {skip}, no row would be left."
    )
    if kept:
        remedy = (
            f"Mend them (for a benchmark, {folder} names their folder), or go on with the "
            f"{kept:,} other rows by adding {skip}."
        )
    title = f"{len(bad):,} of {len(bad) + kept:,} rows have a missing or broken image:"
    return "\n".join([title, *lines, remedy])


@contextmanager
def _opened(source: ImageSource) -> Iterator[Image.Image]:
    """Yield the image with only its header read.

    Failures in the block become HalluscopeError too.
    """
    file, formats = (source, None) if isinstance(source, str) else (BytesIO(source), SENT_FORMATS)
    path = source if isinstance(source, str) else "The image"
    try:
        with warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning):
            image = Image.open(file, formats=formats)
        with image:
            if image.width * image.height > MAX_PIXELS:
                raise Image.DecompressionBombError
            yield image
    except FileNotFoundError:
        raise HalluscopeError(f"{path} does not exist.") from None
    except Image.DecompressionBombError:
        raise HalluscopeError(f"{path} {_TOO_LARGE}.") from None
    except UnidentifiedImageError:
        raise HalluscopeError(f"{path} is not a known kind of image. Use JPEG or PNG.") from None
    except (OSError, SyntaxError, ValueError, EOFError, struct.error) as error:
        cause = getattr(error, "strerror", None) or error
        raise HalluscopeError(f"{path} cannot be read: {cause}.") from error


def _to_eight_bits(image: Image.Image) -> Image.Image:
    """Scale a picture to eight bits.

    Pillow's own conversion clips at 255, which turns a 16-bit picture white.
    """
    values = np.nan_to_num(np.asarray(image, dtype=np.float32))
    # Only 16-bit files say which value is white. For the others it is the least that fits.
    ranges = (65535,) if image.mode.startswith("I;16") else (1, 255, 65535)
    white = next((top for top in ranges if values.max() <= top), values.max())
    gray = values.clip(0) * (255 / white)
    if "transparency" in image.info:
        gray[values == image.info["transparency"]] = 255
    return Image.fromarray(gray.round().astype(np.uint8))


def cached_image(given: str | Image.Image) -> str:
    """Save an image that came without a path.

    Later stages take a path, so a `data:` URL or an image in memory is saved by its digest.
    """
    if isinstance(given, str):
        try:
            content = base64.b64decode(given.partition(";base64,")[2])
        except ValueError:
            raise HalluscopeError("holds an image that is not valid base64.") from None
    else:
        upright, png = ImageOps.exif_transpose(given), BytesIO()
        upright.convert("RGBA" if given.has_transparency_data else "RGB").save(png, "PNG")
        content = png.getvalue()
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache").absolute()
    path = cache / "halluscope" / "images" / hashlib.sha256(content).hexdigest()
    if not path.exists():
        if fault := image_fault(content):
            raise HalluscopeError(f"holds a broken image. {fault}")
        with replacing(path) as draft:
            draft.write_bytes(content)
    return str(path)
