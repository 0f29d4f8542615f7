"""Loading a model by hub id or folder, on a device and in a dtype that suit the machine."""

import importlib.util
import logging
import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Literal, cast, get_args

import torch

from halluscope.errors import HalluscopeError
from halluscope.models.adapters import SET_BASE, Adapter, attach, base_of
from halluscope.models.files import ADAPTER_CONFIG, ModelFiles, explaining_failures
from halluscope.models.frozen import VISION_FAMILIES, FrozenModel
from halluscope.models.identity import ModelIdentity
from halluscope.models.kernels import speed_up
from halluscope.models.skeleton import load_skeleton
from halluscope.models.tokenizer import read_tokenizer
from halluscope.models.vision.families import NATIVE
from halluscope.storage import digest

logger = logging.getLogger(__name__)

Dtype = Literal["auto", "float32", "bfloat16", "float16"]
Quantization = Literal["4bit", "8bit"]
BackendName = Literal["transformers", "vllm"]

PHI4 = "microsoft/Phi-4-multimodal-instruct"
# The main branch needs its own code. Transformers tests its native class on this one.
NATIVE_REVISIONS = {PHI4: "refs/pr/70"}
REPLACEMENTS = {
    "molmo": "its successor, allenai/Molmo2-O-7B",
    "phi4mm": f"the revision {NATIVE_REVISIONS[PHI4]} of {PHI4}, which needs none",
}


@dataclass(frozen=True)
class ModelSettings:
    """The frozen model whose hidden states are read."""

    name: str = "HuggingFaceTB/SmolLM2-135M-Instruct"
    """A Hugging Face id or a folder, of a model or of a LoRA adapter. Also set by --model."""
    revision: str | None = None
    """A branch, tag or commit on the hub."""
    device: str = "auto"
    """Such as cpu, cuda:1 or mps. By default the machine's accelerator, if it has one."""
    dtype: Dtype = "auto"
    """By default bfloat16 where the hardware has it, else float32 on a CPU and float16 off it."""
    device_map: str | dict[str, Any] | None = None
    """Spread the model over devices with accelerate, for example `auto`."""
    quantization: Quantization | None = None
    """Load with bitsandbytes. Needs the `quantize` extra."""
    trust_remote_code: bool = False
    """Run Python code from the model's repository."""
    backend: BackendName = "transformers"
    """What runs the model. vllm needs the `vllm` extra. Also set by --backend."""
    vllm: dict[str, Any] = field(default_factory=dict, hash=False)
    """Further engine arguments for vLLM, such as tensor_parallel_size."""

    @property
    def source(self) -> str:
        """`name` with ~ expanded, which no shell does in a YAML file or after `--model=`."""
        return os.path.expanduser(self.name)  # noqa: PTH111 (Path would rewrite a hub id)

    @property
    def files(self) -> ModelFiles:
        revision = self.revision or NATIVE_REVISIONS.get(self.name)
        return ModelFiles(self.source, revision, self.trust_remote_code)


def open_model(settings: ModelSettings) -> FrozenModel:
    """Read the config and tokenizer now, and the weights when they are first needed."""
    files = settings.files
    if files.is_missing_folder:
        raise HalluscopeError(f"There is no model folder {files.name}. Give another with --model.")
    _check_backend(settings)
    if settings.quantization and not _can_quantize():
        raise HalluscopeError(
            f"{settings.quantization} loading needs bitsandbytes: "
            'run `pip install ".[quantize]"` in a clone of halluscope.'
        )
    # Asking for a GPU starts CUDA in this process, and vLLM has processes of its own for that.
    is_elsewhere = settings.backend == "vllm" and settings.dtype != "auto"
    device = choose_device("cpu" if is_elsewhere else settings.device)
    named_base = base_of(files)
    base = named_base or files
    if base.is_missing_folder:
        raise HalluscopeError(
            f"The adapter {files.name} is for the folder {base.name}, which is not here. {SET_BASE}"
        )
    with explaining_failures(base):
        config = _read_config(base)
        family = VISION_FAMILIES.get(config.model_type)
        # Fine-tuning may add tokens or a chat template, and then saves them beside the adapter.
        sources = (files, base) if named_base else (files,)
        tokenizer = read_tokenizer(sources, sees=bool(family and family.has_processor))
    with explaining_failures(files):
        adapters = [Adapter(files)] if named_base else []
        if family and family.adapter_folder:
            adapters = _bundled_adapter(base, family.adapter_folder) + adapters
    text_config = config.get_text_config(decoder=True)
    for adapter in adapters:
        text_config.vocab_size = adapter.vocabulary_size or text_config.vocab_size
    if settings.backend == "vllm":
        if adapters:
            raise HalluscopeError(
                f"The vLLM back end takes no adapter, and {files.name} has one. Merge it into the "
                "weights, or use --backend transformers."
            )
        dtype = str(choose_dtype(settings.dtype, device)).removeprefix("torch.")
        vllm = settings.vllm | base.options | {"model": base.name, "dtype": dtype}
        load = partial(load_skeleton, base, config, _auto_class(config), vllm.get("quantization"))
        return FrozenModel(files.name, config, tokenizer, load, vllm)
    load = partial(_load_weights, settings, device, base, _auto_class(config), adapters)
    return FrozenModel(files.name, config, tokenizer, load)


def quantization_as_trained(
    trained: ModelIdentity, asked: Quantization | Literal["none"] | None = None
) -> Quantization | None:
    """How to quantise a probe's model: as in training, unless something else is asked for."""
    if asked:
        return None if asked == "none" else asked
    # Other methods are stored in the model's own files, and need no asking.
    if trained.quantization in get_args(Quantization) and _can_quantize():
        return cast(Quantization, trained.quantization)
    return None


def files_stamp(settings: ModelSettings) -> str | None:
    """Changes when the model's files on this machine do. None if they are not here."""
    own = settings.files.stamp
    base = own and base_of(ModelFiles(str(settings.files.folder)))
    return base.stamp and digest(own, base.stamp) if base else own


def choose_device(name: str) -> torch.device:
    accelerator = torch.accelerator.current_accelerator(check_available=True)
    try:
        device = (accelerator or torch.device("cpu")) if name == "auto" else torch.device(name)
    except RuntimeError:
        raise HalluscopeError(f"{name!r} is not a device. Use cpu, cuda, cuda:1 or mps.") from None
    if device.type != "cpu" and (accelerator is None or accelerator.type != device.type):
        raise HalluscopeError(f"This machine has no {name} device. Use cpu or auto.")
    if device.type == "cuda" and device.index is None:
        # Each rank has its own current GPU, which the threads that load weights would not know.
        return torch.device("cuda", torch.cuda.current_device())
    return device


def choose_dtype(name: Dtype, device: torch.device) -> torch.dtype:
    if name != "auto":
        return getattr(torch, name)
    if device.type == "cpu":
        # Emulated bfloat16 is several times slower than float32.
        capabilities = torch.cpu.get_capabilities()
        native = capabilities.get("avx512_bf16") or capabilities.get("amx_bf16")
        return torch.bfloat16 if native else torch.float32
    if device.type == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False):
        return torch.bfloat16
    if device.type == "mps" and torch.backends.mps.is_macos_or_newer(14, 0):
        return torch.bfloat16
    return torch.float16


def _check_backend(settings: ModelSettings) -> None:
    if settings.backend not in get_args(BackendName):
        raise HalluscopeError(f"The back end is transformers or vllm, not {settings.backend!r}.")
    if settings.backend == "transformers":
        if settings.vllm:
            raise HalluscopeError("Engine arguments for vLLM need --backend vllm.")
        return
    if settings.device_map or settings.quantization or settings.device != "auto":
        raise HalluscopeError(
            "vLLM places and quantises a model itself. Leave out device, device_map and "
            "quantization, and give its own arguments, such as vllm.tensor_parallel_size."
        )
    if ours := sorted(
        settings.vllm.keys() & {"model", "dtype", "tokenizer", *settings.files.options}
    ):
        raise HalluscopeError(f"Leave out vllm.{ours[0]}, which follows from the model's settings.")
    if importlib.util.find_spec("vllm") is None:
        raise HalluscopeError(
            'This back end needs an extra: run `pip install ".[vllm]"` in a clone of halluscope.'
        )


def _can_quantize() -> bool:
    return importlib.util.find_spec("bitsandbytes") is not None


def _read_config(files: ModelFiles) -> Any:
    from transformers import CONFIG_MAPPING, AutoConfig, PreTrainedConfig

    stored, _ = PreTrainedConfig.get_config_dict(files.name, revision=files.revision)
    kind = stored.get("model_type")
    if kind in REPLACEMENTS:
        raise HalluscopeError(
            f"The code that comes with {files.name} does not run under transformers 5. "
            f"Use {REPLACEMENTS[kind]}."
        )
    if kind in NATIVE and kind not in CONFIG_MAPPING:
        raise HalluscopeError(
            f"{files.name} is a {kind} model, which this version of transformers lacks. "
            "Run `pip install --upgrade transformers`."
        )
    return AutoConfig.from_pretrained(files.name, **files.options)


def _bundled_adapter(base: ModelFiles, folder: str) -> list[Adapter]:
    if base.find(f"{folder}/{ADAPTER_CONFIG}"):
        return [Adapter(base, folder)]
    logger.warning(
        "%s has no %s adapter. Unless that is merged into its weights, it reads images poorly.",
        base.name,
        folder,
    )
    return []


def _auto_class(config: Any) -> Any:
    """Transformers lists most vision-language models, and mistral4, only as image-text-to-text."""
    from transformers.models.auto import modeling_auto as auto

    kind, own_classes = config.model_type, getattr(config, "auto_map", {})
    sees = kind in auto.MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING_NAMES and not config.is_encoder_decoder
    is_causal = (
        kind in auto.MODEL_FOR_CAUSAL_LM_MAPPING_NAMES or "AutoModelForCausalLM" in own_classes
    )
    # Where a model has both classes, the causal one may leave the vision tower out.
    if sees and (kind in NATIVE or not is_causal):
        return auto.AutoModelForImageTextToText
    return auto.AutoModelForCausalLM


def _load_weights(
    settings: ModelSettings,
    device: torch.device,
    base: ModelFiles,
    auto_class: Any,
    adapters: Sequence[Adapter],
) -> torch.nn.Module:
    from transformers import BitsAndBytesConfig

    dtype = choose_dtype(settings.dtype, device)
    options = base.options | {"dtype": dtype, "device_map": settings.device_map or device}
    if settings.quantization == "4bit":
        options["quantization_config"] = BitsAndBytesConfig(
            load_in_4bit=True, bnb_4bit_quant_type="nf4", bnb_4bit_compute_dtype=dtype
        )
    elif settings.quantization == "8bit":
        options["quantization_config"] = BitsAndBytesConfig(load_in_8bit=True)
    precision = settings.quantization or str(dtype).removeprefix("torch.")
    logger.info("Loading %s in %s on %s", settings.name, precision, options["device_map"])
    with explaining_failures(base):
        module, report = auto_class.from_pretrained(base.name, output_loading_info=True, **options)
    if missing := sorted(report["missing_keys"]):
        raise HalluscopeError(
            f"{base.name} lacks weights that would be left random, such as {missing[0]}. "
            "Use a complete causal language model."
        )
    with explaining_failures(settings.files):
        attach(adapters, module)
    speed_up(module)
    return module
