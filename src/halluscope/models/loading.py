"""Loading a model by hub id or folder, on a device and in a dtype that suit the machine."""

import importlib.util
import logging
from collections.abc import Sequence
from functools import partial
from typing import Any, get_args

import torch

from halluscope.calls import flag
from halluscope.errors import HalluscopeError
from halluscope.models import int8
from halluscope.models.adapters import SET_BASE, Adapter, attach, base_of
from halluscope.models.exact_attention import use_exact_attention
from halluscope.models.files import ADAPTER_CONFIG, ModelFiles, explaining_failures
from halluscope.models.frozen import VISION_FAMILIES, FrozenModel
from halluscope.models.identity import ModelIdentity
from halluscope.models.kernels import speed_up
from halluscope.models.memory import capacity
from halluscope.models.settings import (
    NATIVE_REVISIONS,
    PHI4,
    BackendName,
    Dtype,
    ModelSettings,
    Quantization,
)
from halluscope.models.skeleton import load_skeleton, shape_of
from halluscope.models.tokenizer import read_tokenizer
from halluscope.models.vision.families import NATIVE
from halluscope.storage import digest

logger = logging.getLogger(__name__)

BITSANDBYTES = ("4bit", "8bit")
# Above so many weights, int8 is the default on a CPU if it takes this share of the blocks' weights.
INT8_WEIGHTS, INT8_SHARE = 10**9, 0.99
# Python with its libraries, and the least that a batch needs.
OVERHEAD_BYTES = 2**30
REPLACEMENTS = {
    "molmo": "its successor, allenai/Molmo2-O-7B",
    "phi4mm": f"the revision {NATIVE_REVISIONS[PHI4]} of {PHI4}, which needs none",
}


def open_model(settings: ModelSettings) -> FrozenModel:
    """Read the config and tokenizer now, and the weights when they are first needed."""
    files = settings.files
    if files.is_missing_folder:
        raise HalluscopeError(
            f"There is no model folder {files.name}. Give another with {flag('model')}.",
            setting="model",
        )
    _check_backend(settings)
    if settings.quantization in BITSANDBYTES and not _can_quantize():
        raise HalluscopeError(
            f"{settings.quantization} loading needs bitsandbytes: "
            'run `pip install ".[quantize]"` in a clone of halluscope.'
        )
    # Asking for a GPU starts CUDA in this process, and vLLM has processes of its own for that.
    is_elsewhere = settings.backend == "vllm" and settings.dtype != "auto"
    is_int8 = settings.quantization == "int8"
    if is_int8 and (settings.device_map or settings.device not in ("auto", "cpu")):
        raise HalluscopeError("int8 runs on a CPU alone. On a GPU, use quantization 8bit or 4bit.")
    if is_int8 and settings.dtype not in ("auto", "float32"):
        raise HalluscopeError(f"Beside int8 all is in float32. Leave out dtype {settings.dtype}.")
    device = choose_device("cpu" if is_elsewhere or is_int8 else settings.device)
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
                f"weights, or use {flag('backend', 'transformers')}.",
                setting="backend",
            )
        dtype = str(choose_dtype(settings.dtype, device)).removeprefix("torch.")
        vllm = settings.vllm | base.options | {"model": base.name, "dtype": dtype}
        load = partial(load_skeleton, base, config, _auto_class(config), vllm.get("quantization"))
        return FrozenModel(files.name, config, tokenizer, load, vllm)
    load = partial(_load_weights, settings, device, base, config, adapters)
    return FrozenModel(files.name, config, tokenizer, load)


def precision_as_trained(
    trained: ModelIdentity,
    dtype: Dtype | None = None,
    quantization: Quantization | None = None,
    on_cpu: bool | None = None,
) -> dict[str, Any]:
    """Return `dtype` and `quantization` for a probe's model: as in training, unless asked for."""
    if "int8" in (trained.quantization, quantization):
        # Its float32 was no choice of precision, so elsewhere the device's own dtype is taken.
        on_cpu = choose_device("auto").type == "cpu" if on_cpu is None else on_cpu
        usual = "int8" if on_cpu and dtype in (None, "auto") else "none"
        return {"dtype": dtype or "auto", "quantization": quantization or usual}
    # Other methods are stored in the model's own files, and need no asking.
    method = trained.quantization if trained.quantization in BITSANDBYTES else None
    quantization = quantization or (method if _can_quantize() else None)  # type: ignore[assignment]
    return {"dtype": dtype or trained.dtype, "quantization": quantization}


def files_stamp(settings: ModelSettings) -> str | None:
    """Return a stamp that changes when the model's files on this machine do.

    None if they are not here.
    """
    adapter_stamp = settings.files.stamp
    base = adapter_stamp and base_of(ModelFiles(str(settings.files.folder)))
    return base.stamp and digest(adapter_stamp, base.stamp) if base else adapter_stamp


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
            raise HalluscopeError(
                f"Engine arguments for vLLM need {flag('backend', 'vllm')}.", setting="backend"
            )
        return
    is_quantized = settings.quantization not in (None, "none")
    if settings.device_map or is_quantized or settings.device != "auto":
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
    """Return the class that loads this model.

    Transformers lists most vision-language models, and mistral4, only as image-text-to-text.
    """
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
    config: Any,
    adapters: Sequence[Adapter],
) -> torch.nn.Module:
    from transformers import BitsAndBytesConfig

    auto_class, dtype = _auto_class(config), choose_dtype(settings.dtype, device)
    is_packed = getattr(config, "quantization_config", None) is not None
    shape = None if is_packed or base.trust_remote_code else shape_of(base, config, auto_class)
    is_text = not adapters and config.model_type not in VISION_FAMILIES
    levels = _int8_levels(settings, device, shape if is_text else None)
    if levels and is_packed:
        raise HalluscopeError(f"{base.name} is quantised already. Leave out quantization int8.")
    if shape and not (settings.device_map or settings.quantization in BITSANDBYTES):
        _check_fit(settings.name, shape, device, None if levels else dtype)
    # In the files' own dtype, weights are views of the files, and take no memory until converted.
    options = base.options | {
        "dtype": "auto" if levels else dtype,
        "device_map": settings.device_map or device,
    }
    if settings.quantization == "4bit":
        options["quantization_config"] = BitsAndBytesConfig(
            load_in_4bit=True, bnb_4bit_quant_type="nf4", bnb_4bit_compute_dtype=dtype
        )
    elif settings.quantization == "8bit":
        options["quantization_config"] = BitsAndBytesConfig(load_in_8bit=True)
    precision = "int8" if levels else str(dtype).removeprefix("torch.")
    precision = settings.quantization if settings.quantization in BITSANDBYTES else precision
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
    if levels:
        int8.convert(module, levels)
        use_exact_attention(module)
    speed_up(module)
    return module


def _int8_levels(
    settings: ModelSettings, device: torch.device, shape: torch.nn.Module | None
) -> int | None:
    """Return the range of the weights' integers, or None if the model does not run in int8."""
    levels = int8.weight_levels()
    if settings.quantization == "int8":
        if levels is None:
            logger.warning("This processor has no fast int8 kernels, so nothing is quantised.")
        return levels
    is_free = settings.quantization is None and settings.dtype == "auto" and not settings.device_map
    if not (is_free and device.type == "cpu" and shape):
        return None
    weights = sum(weight.numel() for weight in shape.parameters())
    # Experts are no linear layers, and would take twice the memory of bfloat16.
    pays = weights > INT8_WEIGHTS and int8.converted_share(shape) > INT8_SHARE
    return levels if pays else None


def _check_fit(
    name: str, shape: torch.nn.Module, device: torch.device, dtype: torch.dtype | None
) -> None:
    """Refuse weights that the device cannot hold in `dtype`, or without one in int8."""
    weights = sum(weight.numel() for weight in shape.parameters())
    needed = OVERHEAD_BYTES + (weights * dtype.itemsize if dtype else int8.converted_bytes(shape))
    if needed <= (held := capacity(device)):
        return
    smaller = "int8" if device.type == "cpu" and dtype else "4bit"
    raise HalluscopeError(
        f"{name} needs {needed / 1000000000.0:.1f} GB in "
        f"{str(dtype or 'int8').removeprefix('torch.')}, and the {device.type} has "
        f"{held / 1000000000.0:.1f} GB. Use {flag('llm.quantization', smaller)}, "
        f"{flag('llm.device_map', 'auto')} or a smaller model.",
        setting="llm.quantization",
    )
