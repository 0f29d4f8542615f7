"""Opening a checkpoint together with its model."""

import logging
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from halluscope.calls import KEYWORD, public
from halluscope.custom import Parts, by_name
from halluscope.errors import HalluscopeError
from halluscope.inference.actions import Helpers, policy_to_serve
from halluscope.inference.detector import Detector, engine_of, provenance_of
from halluscope.inference.stronger import LocalModel
from halluscope.models.frozen import FrozenModel
from halluscope.models.loading import choose_device, open_model, precision_as_trained
from halluscope.models.quiet import quietly
from halluscope.models.settings import BackendName, Dtype, ModelSettings, Quantization
from halluscope.probes.probe import Probe

logger = logging.getLogger(__name__)


@public({"": KEYWORD, "llm.": KEYWORD})
@quietly()
def load(
    checkpoint: str | Path | Probe,
    *,
    model: Any = None,
    tokenizer: Any = None,
    feature: str | None = None,
    threshold: float | None = None,
    device: str = "auto",
    dtype: Dtype | None = None,
    device_map: str | dict[str, Any] | None = None,
    quantization: Quantization | None = None,
    trust_remote_code: bool = False,
    allow_other_model: bool = False,
    refuse_unreliable: bool = True,
    backend: BackendName = "transformers",
    vllm: dict[str, Any] | None = None,
    custom: Parts | None = None,
    actions: str | list[str] | None = None,
    escalate_to: str | Path | Callable[[list[dict[str, Any]]], str] | None = None,
    escalate_url: str | None = None,
    retrieve_from: str | Path | Callable[[str], Iterable[str]] | None = None,
    samples: int | None = None,
    max_rewrites: int | None = None,
    action_timeout: float = 30.0,
) -> Detector:
    """Attach a probe to the model that it was trained on.

    Args:
        checkpoint: A shipped name such as `general`, a checkpoint file, a run folder, a hub
            repository or a probe already opened.
        model: A hub id, a folder, a loaded model or an `LLM`. By default the probe's own.
        tokenizer: The tokenizer, or the processor, of a loaded model. By default the one from
            where the model was loaded.
        feature: Which of several heads to use. By default the best on validation data.
        threshold: Flag risks above this instead of the probe's own threshold.
        device: Such as cpu or cuda:1. By default the machine's accelerator, if it has one.
        dtype: By default that of training.
        device_map: Spread the model over devices with accelerate, for example `auto`.
        quantization: int8, 4bit, 8bit or none. By default that of training.
        trust_remote_code: Run Python code from the model's repository. A checkpoint cannot ask.
        allow_other_model: Accept other weights of the same shape, such as a fine-tune.
        refuse_unreliable: False lets a flagged answer through where its risk has a warning.
        backend: What runs the model. vllm needs the `vllm` extra.
        vllm: Further engine arguments for vLLM, such as tensor_parallel_size.
        custom: The head and poolings of your own that the probe was trained with, as a list or
            as a dict by name. A checkpoint holds only their names.
        actions: What a high risk leads to, in order, of steer, retry, rewrite, retrieve, escalate
            and refuse. By default the guard's own, and any that the next three arguments serve.
            A guard keeps its refusals either way.
        escalate_to: The stronger model: a hub id, a folder, its name at `escalate_url`, or a
            function (or FILE.py:FUNCTION) from OpenAI-style messages to an answer.
        escalate_url: An OpenAI-compatible endpoint. Any key is read from HALLUSCOPE_ESCALATE_KEY.
        retrieve_from: A folder or file of documents for BM25, or a function (or FILE.py:FUNCTION)
            from a question to a list of passages.
        samples: How many answers `retry` draws. By default 4.
        max_rewrites: The most risky sentences that `rewrite` drops, by default 3. The next one
            ends the answer.
        action_timeout: Seconds after which an endpoint or a function has failed, queueing included.
    """
    opened = checkpoint if isinstance(checkpoint, Probe) else Probe.load(checkpoint)
    probe = opened.select(feature).with_parts(custom)
    probe.parts.require([probe.feature])
    for name in by_name(custom).keys() - {name for _, name in opened.parts.needed}:
        logger.warning(
            "This checkpoint needs no head or pooling called %s, so it is not used.", name
        )
    trained_on = provenance_of(probe)
    like = ModelSettings(device=device, device_map=device_map, trust_remote_code=trust_remote_code)
    helpers = Helpers.of(escalate_to, escalate_url, retrieve_from, action_timeout, like)
    policy = policy_to_serve(
        probe,
        probe.threshold if threshold is None else threshold,
        helpers,
        actions,
        samples=samples,
        max_rewrites=max_rewrites,
    )
    if backend == "vllm":
        quantization = quantization or "none"
    if model is None or isinstance(model, str | Path):
        if tokenizer is not None:
            raise HalluscopeError("`tokenizer` goes with a loaded `model`. Give both, or neither.")
        on_cpu = backend != "vllm" and not device_map and choose_device(device).type == "cpu"
        settings = ModelSettings(
            name=str(model or trained_on.model_source),
            revision=None if model else trained_on.revision,
            device=device,
            device_map=device_map,
            **precision_as_trained(trained_on.model, dtype, quantization, on_cpu),
            trust_remote_code=trust_remote_code,
            backend=backend,
            vllm=vllm or {},
        )
        frozen = open_model(settings)
    elif backend != "transformers" or vllm:
        raise HalluscopeError("vLLM loads a model itself. Give its id or its folder as `model`.")
    elif device != "auto" or dtype or device_map or quantization:
        raise HalluscopeError(
            "A loaded model is used as it is. Leave out device, dtype, device_map and quantization."
        )
    else:
        frozen = FrozenModel.wrap(model, tokenizer)
    detector = Detector(
        probe,
        frozen,
        threshold,
        allow_other_model,
        refuse_unreliable=refuse_unreliable,
        policy=policy,
        helpers=helpers,
    )
    engine_of(detector)  # Starts the engine, so that a failure shows now.
    if isinstance(helpers.stronger, LocalModel):
        helpers.stronger.start()
    return detector
