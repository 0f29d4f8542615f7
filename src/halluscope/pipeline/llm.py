"""The frozen model: `LLM` as a user describes it, and `LanguageModel` as the stages use it."""

from collections.abc import Iterator
from dataclasses import fields, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, get_args

from torch import nn

from halluscope.engine.sampling import GenerationSettings
from halluscope.errors import HalluscopeError
from halluscope.features.extractor import Extractor
from halluscope.features.names import FeatureSettings
from halluscope.features.provenance import Provenance
from halluscope.models.frozen import FrozenModel
from halluscope.models.identity import identify
from halluscope.models.loading import files_stamp, open_model
from halluscope.models.prompts import PromptEncoder, PromptFormat
from halluscope.models.quiet import quiet_call
from halluscope.models.settings import BackendName, Dtype, ModelSettings, Quantization
from halluscope.pipeline.config.settings import RunSettings
from halluscope.pipeline.keys import reading_key
from halluscope.storage import digest, settings_digest
from halluscope.support.verifier import Verifier


class LanguageModel:
    """Loads the weights only when they are needed, which they are not while a run has all rows.

    `record` is what `to_record` gave on an earlier run, or on another rank.
    """

    def __init__(
        self,
        settings: RunSettings,
        record: dict[str, Any] | None,
        loaded: FrozenModel | None = None,
    ):
        self.settings, self._loaded = settings, loaded
        self._verifier = [name] if (name := settings.features.verifier) else []
        self._key = settings_digest(
            settings.llm, settings.prompt, settings.generation, *self._verifier
        )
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
        loading = self.settings.llm
        if self._quantization and loading.quantization is None and loading.dtype == "auto":
            loading = replace(loading, quantization=self._quantization)
        return self._loaded or open_model(loading)

    @cached_property
    def encoder(self) -> PromptEncoder:
        return PromptEncoder(self.model, self.settings.prompt)

    @cached_property
    def provenance(self) -> Provenance:
        if self.record:
            return Provenance.from_dict(self.record["provenance"])
        settings = self.settings
        generation = settings.generation.for_prompts(self.encoder.chat)
        made = identify(self.model), settings.llm.revision, settings.prompt, generation
        return Provenance(*made, settings.features.verifier)

    @property
    def depth(self) -> int:
        return self.provenance.model.depth if self.record else self.model.depth

    @property
    def store_key(self) -> str:
        """Digests what the features of a given text depend on, the code of poolings included."""
        reading, poolings = reading_key(self.provenance), self.settings.features.poolings
        return digest(reading, poolings, *self._verifier) if poolings or self._verifier else reading

    def extractor(self, prompt: PromptFormat | None = None) -> Extractor:
        """Return the extractor for the run's prompt format, or for another."""
        if prompt is None:
            return self._extractor
        return Extractor(PromptEncoder(self.model, prompt), engine=self._extractor.engine)

    def unload(self) -> None:
        """Let go of the weights, which load again if they are needed."""
        self.record = self.to_record()
        for name in ("model", "encoder", "_extractor"):
            self.__dict__.pop(name, None)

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
        verifier = Verifier.beside(self.model, self.provenance.verifier_source)
        return Extractor(
            self.encoder, self.settings.batch_tokens, None, self.settings.poolings, verifier
        )


class LLM:
    """A model with its prompt and its way of decoding. Its weights load once, when first needed.

    Give the same one to `answer` and `extract`, so that states are read under the prompt that the
    answers were written under. A probe remembers both the prompt and the decoding.

    Args:
        model: A hub id, a folder, a loaded model or a text-generation pipeline. A loaded model is
            put in evaluation mode, and otherwise used as it is.
        tokenizer: The tokenizer, or the processor, of a loaded model. By default the one from
            where the model was loaded.
        system: The system prompt. By default whatever the chat template supplies.
        template: Text around `{question}` and, if wanted, `{context}`.
        chat: Use the chat template. By default wherever the tokenizer has one.
        thinking: Let a reasoning model think before it answers.
        processor: Options of a vision-language model's image processor.
        max_new_tokens: The most tokens of an answer.
        temperature: 0 is greedy. Sampling is seeded by each row's `id`.
        top_p: Sample from the likeliest tokens that hold this much probability.
        until: Stop after the first `line` or `sentence`. By default `end` for a chat model.
        batch_tokens: The most tokens that the model runs at once.
        revision: A branch, tag or commit on the hub.
        device: Such as cpu or cuda:1. By default the machine's accelerator, if it has one.
        dtype: By default bfloat16 where the hardware has it.
        device_map: Spread the model over devices with accelerate, for example `auto`.
        quantization: int8, 4bit, 8bit or none. By default int8 for a large model on a CPU.
        trust_remote_code: Run Python code from the model's repository.
        backend: What runs the model. vllm needs the `vllm` extra.
        vllm: Further engine arguments for vLLM.
    """

    @quiet_call
    def __init__(
        self,
        model: str | Path | nn.Module,
        tokenizer: Any = None,
        *,
        system: str | None = None,
        template: str | None = None,
        chat: bool | None = None,
        thinking: bool = False,
        processor: dict[str, Any] | None = None,
        max_new_tokens: int = 48,
        temperature: float = 0.0,
        top_p: float = 1.0,
        until: Literal["end", "line", "sentence"] | None = None,
        batch_tokens: int | None = None,
        revision: str | None = None,
        device: str = "auto",
        dtype: Dtype = "auto",
        device_map: str | dict[str, Any] | None = None,
        quantization: Quantization | None = None,
        trust_remote_code: bool = False,
        backend: BackendName = "transformers",
        vllm: dict[str, Any] | None = None,
    ):
        loading = ModelSettings(
            revision=revision,
            device=device,
            dtype=dtype,
            device_map=device_map,
            quantization=quantization,
            trust_remote_code=trust_remote_code,
            backend=backend,
            vllm=vllm or {},
        )
        _check_choices(dtype=(dtype, Dtype), quantization=(quantization, Quantization))
        _check_choices(until=(until, Literal["end", "line", "sentence"]))
        if isinstance(model, str | Path):
            if tokenizer is not None:
                raise HalluscopeError("`tokenizer` goes with a loaded `model`. Leave it out.")
            self._frozen = open_model(loading := replace(loading, name=str(model)))
        elif changed := next(_changes(loading), None):
            raise HalluscopeError(f"A loaded model is used as it is. Leave out `{changed[0]}`.")
        else:
            self._frozen = FrozenModel.wrap(model, tokenizer)
            # A later command in a run's folder then loads the same.
            loaded_in: Any = self._frozen.dtype if self._frozen.dtype in get_args(Dtype) else "auto"
            loading = ModelSettings(self._frozen.name, dtype=loaded_in)
        self._settings = RunSettings(
            batch_tokens=batch_tokens,
            llm=loading,
            prompt=PromptFormat(system, template, chat, processor or {}, thinking),
            generation=GenerationSettings(max_new_tokens, temperature, top_p, until),
        )
        self._on_vllm = LanguageModel(self._settings, None, self._frozen)

    @property
    def model(self) -> Any:
        """The transformers model."""
        if self._frozen.vllm:
            raise HalluscopeError("vLLM holds this model's weights. Give its id or folder instead.")
        return self._frozen.module

    @property
    def tokenizer(self) -> Any:
        """Its tokenizer or, for a vision-language model, its processor."""
        family = self._frozen.family
        return (family and family.processor) or self._frozen.tokenizer

    def __repr__(self) -> str:
        settings = self._settings
        changes = (*_changes(settings.prompt), *_changes(settings.generation))
        return f"LLM({', '.join([repr(self._frozen.name), *(f'{n}={v!r}' for n, v in changes)])})"


Model = LLM | str | Path | nn.Module


def opened(model: Model, features: FeatureSettings | None = None) -> LanguageModel:
    """Open it anew for each call, since the caller may have trained the weights in between."""
    llm = model if isinstance(model, LLM) else LLM(model)
    if llm._frozen.vllm and not (features and features.poolings):
        return llm._on_vllm  # Its engine takes long to start.
    settings = replace(llm._settings, features=features or FeatureSettings())
    return LanguageModel(settings, None, llm._frozen)


def for_run(llm: LLM) -> tuple[FrozenModel | None, dict[str, Any]]:
    """Return its weights, and the settings that it changes. A recipe supplies the others."""
    settings = llm._settings
    changes = {
        f"{section}.{name}": value
        for section in ("llm", "prompt", "generation")
        for name, value in _changes(getattr(settings, section))
    }
    changes |= {"batch_tokens": settings.batch_tokens} if settings.batch_tokens else {}
    return None if llm._frozen.vllm else llm._frozen, changes | {"llm.name": settings.llm.name}


def _check_choices(**arguments: tuple[str | None, Any]) -> None:
    for name, (value, choices) in arguments.items():
        if value is not None and value not in get_args(choices):
            raise HalluscopeError(f"`{name}` is {' or '.join(get_args(choices))}, not {value!r}.")


def _changes(settings: Any) -> Iterator[tuple[str, Any]]:
    defaults = type(settings)()
    for name in (item.name for item in fields(settings)):
        if getattr(settings, name) != getattr(defaults, name):
            yield name, getattr(settings, name)
