"""Finding and reading a checkpoint. It has only tensors and plain values, so it runs no code."""

import pickle
import re
from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from typing import Any

import torch
from huggingface_hub import hf_hub_download
from huggingface_hub.errors import EntryNotFoundError, HfHubHTTPError, HFValidationError

from halluscope.errors import HalluscopeError
from halluscope.migrations.checkpoint import CHECKPOINT_VERSION
from halluscope.storage import check_format_version, published, shipped_files

# A guard includes its probe.
FILE_NAMES = ("guard.ckpt", "probe.ckpt")
_ON_HUB = re.compile(
    r"(?P<scheme>hf://)?(?P<repository>\w[\w.-]*/\w[\w.-]*)(@(?P<revision>[^/]+))?(/(?P<file>.+))?"
)


def shipped_checkpoints() -> dict[str, Path]:
    return shipped_files("checkpoints", ".ckpt")


def find_checkpoint(source: str | Path) -> Path:
    """Resolve a file, a run folder, a shipped name, `OWNER/NAME` or `hf://OWNER/NAME/FILE`.

    The user's own file or run folder goes before a shipped checkpoint of the same name.
    """
    path, shipped = Path(source), shipped_checkpoints()
    for file in (path, *(path / name for name in FILE_NAMES)):
        if current := published(file):
            return current
    # A Path drops the `./` with which a user may have asked for a folder of that name.
    if isinstance(source, str) and source in shipped:
        return shipped[source]
    if path.is_dir():
        raise HalluscopeError(f"{path} holds no probe.ckpt or guard.ckpt. Name the file.")
    on_hub = _ON_HUB.fullmatch(source) if isinstance(source, str) else None
    missing = HalluscopeError(
        f"There is no checkpoint {source}. Give a probe.ckpt, a run folder or one of: "
        f"{', '.join(shipped)}."
    )
    if on_hub is None:
        raise missing
    # A mistyped path is not to be looked up on the hub.
    looks_local = on_hub["file"] or path.suffix == ".ckpt" or Path(path.parts[0]).is_dir()
    if looks_local and not on_hub["scheme"]:
        raise missing
    names = [on_hub["file"]] if on_hub["file"] else FILE_NAMES
    for name in names:
        with suppress(EntryNotFoundError, HfHubHTTPError, HFValidationError):
            return Path(hf_hub_download(on_hub["repository"], name, revision=on_hub["revision"]))
    raise HalluscopeError(
        f"There is no file {source}, and no {' or '.join(names)} could be had from the hub "
        f"repository {on_hub['repository']}. Check the name, the connection and `hf auth login`."
    )


def read_checkpoint(path: Path) -> dict[str, Any]:
    """Read a checkpoint of any released version, as it is stored."""
    if not path.is_file():
        raise HalluscopeError(
            f"There is no checkpoint {path}. Give a probe.ckpt, or make one with `halluscope run`."
        )
    try:
        checkpoint = torch.load(path, map_location="cpu", weights_only=True)
    except (pickle.UnpicklingError, RuntimeError, EOFError, OSError, LookupError) as error:
        raise HalluscopeError(
            f"{path} is damaged, or holds more than tensors and plain values, so it was not "
            "opened. Copy it again, or train the probe again."
        ) from error
    foreign = HalluscopeError(f"{path} is not a halluscope probe. Give a run's probe.ckpt.")
    try:
        stored = checkpoint["halluscope"]
        check_format_version(path, stored["format_version"], CHECKPOINT_VERSION)
        layers = ((width, *stored["shape"]["widths"], 1) for width in stored["widths"].values())
        weights = sum(abs(a * b) for widths in layers for a, b in pairwise(map(int, widths)))
    except (TypeError, ValueError, LookupError, AttributeError) as error:
        raise foreign from error
    # Heads are made to the stated sizes before their weights are copied in.
    if weights > path.stat().st_size:
        raise foreign
    return checkpoint
