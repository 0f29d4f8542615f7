"""A model's files, in a folder or on the hub, and what to say when they cannot be read."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from huggingface_hub import errors as hub_errors
from huggingface_hub import try_to_load_from_cache

from halluscope.calls import flag
from halluscope.errors import HalluscopeError, briefly
from halluscope.storage import stamp

ADAPTER_CONFIG = "adapter_config.json"


@dataclass(frozen=True)
class ModelFiles:
    name: str
    """A folder, or an id on the hub."""
    revision: str | None = None
    trust_remote_code: bool = False

    @property
    def options(self) -> dict[str, Any]:
        """For `from_pretrained`. An explicit False also keeps it from asking at the terminal."""
        return {"revision": self.revision, "trust_remote_code": self.trust_remote_code}

    @property
    def is_local(self) -> bool:
        return Path(self.name).is_dir()

    @property
    def is_missing_folder(self) -> bool:
        return self.name.startswith(("/", ".", "~")) and not self.is_local

    @property
    def folder(self) -> Path | None:
        """Where the files are on this machine, if they are. It does not ask the hub."""
        if self.is_local:
            return Path(self.name)
        cached = map(self._cached, ("config.json", ADAPTER_CONFIG))
        return next((Path(path).parent for path in cached if isinstance(path, str)), None)

    @property
    def stamp(self) -> str | None:
        if self.is_local:
            return stamp(Path(self.name))
        # The hub's cache names a snapshot's folder after its commit.
        return folder.name if (folder := self.folder) else None

    def find(self, file: str) -> Path | None:
        """Return an optional file, downloaded if need be.

        A hub failure shows when a needed one fails.
        """
        from transformers.utils import cached_file

        if self.is_local:
            return path if (path := Path(self.name, file)).is_file() else None
        # The cache also records absent files, and asking again is slow without a connection.
        if not isinstance(self._cached(file), str | None):
            return None
        try:
            return Path(str(cached_file(self.name, file, revision=self.revision)))
        except (OSError, hub_errors.HFValidationError):
            return None

    def _cached(self, file: str) -> Any:
        try:
            return try_to_load_from_cache(self.name, file, revision=self.revision)
        except hub_errors.HFValidationError:
            return None


@contextmanager
def explaining_failures(files: ModelFiles) -> Iterator[None]:
    from safetensors import SafetensorError

    name = files.name
    try:
        yield
    except (OSError, ValueError, ImportError, SafetensorError) as error:
        raise HalluscopeError(_explain(name, error)) from error
    except (AttributeError, TypeError) as error:
        if not files.trust_remote_code:
            raise
        raise HalluscopeError(
            f"The code that comes with {name} failed ({briefly(error)}) It may have been written "
            "for another version of transformers. Use a copy converted to a native class."
        ) from error


def _explain(name: str, error: Exception) -> str:
    cause = error.__cause__ or error
    if isinstance(cause, hub_errors.GatedRepoError):
        return (
            f"{name} is gated. Accept its terms at https://huggingface.co/{name}, "
            "then sign in with `hf auth login`."
        )
    if isinstance(cause, hub_errors.RevisionNotFoundError):
        return f"{name} has no such revision. Check {flag('llm.revision')}."
    if isinstance(
        cause,
        hub_errors.HfHubHTTPError
        | hub_errors.LocalEntryNotFoundError
        | hub_errors.HFValidationError,
    ):
        return (
            f"The model {name} is not a folder here and could not be fetched from the Hugging Face "
            "hub. Check the name and the connection; if private or gated, run `hf auth login`."
        )
    if "trust_remote_code" in str(error):
        return (
            f"{name} needs Python code from its own repository. If you trust it, allow that with "
            f"{flag('llm.trust_remote_code', 'true')} ({flag('trust_remote_code', 'true')} for "
            "`score` and `ask`)."
        )
    first_line = str(error).strip().partition("\n")[0]
    return f"{name} could not be loaded as a causal language model: {first_line}"
