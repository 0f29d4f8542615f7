"""Which model is loaded, and how. The command line reads this without waiting for torch."""

import os
from dataclasses import dataclass, field
from typing import Any, Literal

from halluscope.models.files import ModelFiles

Dtype = Literal["auto", "float32", "bfloat16", "float16"]
Quantization = Literal["int8", "4bit", "8bit", "none"]
BackendName = Literal["transformers", "vllm"]

PHI4 = "microsoft/Phi-4-multimodal-instruct"
# The main branch needs its own code. Transformers tests its native class on this one.
NATIVE_REVISIONS = {PHI4: "refs/pr/70"}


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
    """int8 runs on a CPU's integer instructions, and is the default there for a model of over a
    billion weights, unless `dtype` is set. 4bit and 8bit need the `quantize` extra."""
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
