"""The frozen model of a run. It is not loaded while the run folder has all that is needed."""

from dataclasses import replace
from functools import cached_property
from typing import Any

from halluscope.features.extractor import Extractor
from halluscope.features.provenance import Provenance
from halluscope.models.frozen import FrozenModel
from halluscope.models.identity import identify
from halluscope.models.loading import files_stamp, open_model
from halluscope.models.prompts import PromptEncoder, PromptFormat
from halluscope.models.settings import Quantization
from halluscope.pipeline.config.settings import RunSettings
from halluscope.pipeline.keys import reading_key
from halluscope.storage import digest, settings_digest


class LanguageModel:
    """`record` is what `to_record` gave on an earlier run, or on another rank."""

    def __init__(
        self,
        settings: RunSettings,
        record: dict[str, Any] | None,
        loaded: FrozenModel | None = None,
    ):
        self.settings, self._loaded = settings, loaded
        self._key = settings_digest(settings.llm, settings.prompt, settings.generation)
        # Files that are not on this machine are taken to be unchanged.
        is_known = (
            record is not None
            and loaded is None
            and record["settings"] == self._key
            and files_stamp(settings.llm) in (record["files"], None)
        )
        self.record = record if is_known else None
        # A folder keeps the precision that it has, whatever the default is here and now.
        made = record["provenance"]["model"] if record else {}
        is_same = made.get("name") == settings.llm.source and settings.llm.backend != "vllm"
        is_int8 = made.get("quantization") == "int8" and settings.llm.device in ("auto", "cpu")
        self._quantization: Quantization | None = None
        if is_same:
            self._quantization = "int8" if is_int8 and not settings.llm.device_map else "none"

    @cached_property
    def model(self) -> FrozenModel:
        own = self.settings.llm
        if self._quantization and own.quantization is None and own.dtype == "auto":
            own = replace(own, quantization=self._quantization)
        return self._loaded or open_model(own)

    @cached_property
    def encoder(self) -> PromptEncoder:
        return PromptEncoder(self.model, self.settings.prompt)

    @cached_property
    def provenance(self) -> Provenance:
        if self.record:
            return Provenance.from_dict(self.record["provenance"])
        settings = self.settings
        generation = settings.generation.for_prompts(self.encoder.chat)
        return Provenance(identify(self.model), settings.llm.revision, settings.prompt, generation)

    @property
    def depth(self) -> int:
        return self.provenance.model.depth if self.record else self.model.depth

    @property
    def store_key(self) -> str:
        """Digests what the features of a given text depend on, the code of poolings included."""
        reading, own = reading_key(self.provenance), self.settings.features.poolings
        return digest(reading, own) if own else reading

    def extractor(self, prompt: PromptFormat | None = None) -> Extractor:
        """With the run's own prompt format, or another."""
        if prompt is None:
            return self._extractor
        return Extractor(PromptEncoder(self.model, prompt), engine=self._extractor.engine)

    def to_record(self) -> dict[str, Any]:
        return self.record or {
            "settings": self._key,
            "provenance": self.provenance.to_dict(),
            # Weights in memory may have been changed since they were read from their files.
            "files": "in memory" if self._loaded else files_stamp(self.settings.llm),
        }

    @cached_property
    def _extractor(self) -> Extractor:
        """Loads the weights, which must be those on record."""
        self.provenance.check_model(identify(self.model))
        return Extractor(self.encoder, self.settings.batch_tokens, poolings=self.settings.poolings)
