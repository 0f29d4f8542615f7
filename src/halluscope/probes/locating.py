"""From what a user calls a checkpoint to its file."""

import re
from contextlib import suppress
from pathlib import Path

from huggingface_hub import hf_hub_download
from huggingface_hub.errors import EntryNotFoundError, HfHubHTTPError, HFValidationError

from halluscope.errors import HalluscopeError
from halluscope.storage import published, shipped_files

# A guard includes its probe.
FILE_NAMES = ("guard.ckpt", "probe.ckpt")
_ON_HUB = re.compile(
    r"(?P<scheme>hf://)?(?P<repository>\w[\w.-]*/\w[\w.-]*)(@(?P<revision>[^/]+))?(/(?P<file>.+))?"
)


def shipped_checkpoints() -> dict[str, Path]:
    return shipped_files("checkpoints", ".ckpt")


def find_checkpoint(source: str | Path) -> Path:
    """A file, a folder that holds one, a shipped name, `OWNER/NAME` or `hf://OWNER/NAME/FILE`.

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
    found = _ON_HUB.fullmatch(source) if isinstance(source, str) else None
    missing = HalluscopeError(
        f"There is no checkpoint {source}. Give a probe.ckpt, a run folder or one of: "
        f"{', '.join(shipped)}."
    )
    if found is None:
        raise missing
    # A mistyped path is not to be looked up on the hub.
    looks_local = found["file"] or path.suffix == ".ckpt" or Path(path.parts[0]).is_dir()
    if looks_local and not found["scheme"]:
        raise missing
    names = [found["file"]] if found["file"] else FILE_NAMES
    for name in names:
        with suppress(EntryNotFoundError, HfHubHTTPError, HFValidationError):
            return Path(hf_hub_download(found["repository"], name, revision=found["revision"]))
    raise HalluscopeError(
        f"There is no file {source}, and no {' or '.join(names)} could be had from the hub "
        f"repository {found['repository']}. Check the name, the connection and `hf auth login`."
    )
