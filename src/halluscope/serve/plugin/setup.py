"""Opening the checkpoint for vLLM's model, before vLLM loads any weights."""

import logging
from collections.abc import Callable
from dataclasses import replace
from typing import Any, cast

from halluscope.engine.backends.vllm.config import complete, prepare
from halluscope.engine.backends.vllm.messages import KEY
from halluscope.errors import HalluscopeError
from halluscope.inference.detector import Detector, layers_of, monitor_of
from halluscope.inference.monitor import Monitor
from halluscope.models.loading import open_model
from halluscope.models.settings import Dtype, ModelSettings
from halluscope.probes.probe import Probe

logger = logging.getLogger(__name__)

# What `halluscope.load` takes under these names may be given in vLLM's --additional-config.
OPTIONS: dict[str, Any] = {
    "feature": str,
    "threshold": (int, float),
    "allow_other_model": bool,
    "refuse_unreliable": bool,
    "on_risk": str,
}

monitor: Monitor
"""Each of vLLM's HTTP processes makes its config, and so this, before its middleware."""


def server_config(checkpoint: str, arguments: Any, create: Callable[[], Any]) -> Any:
    global monitor
    try:
        options = _options(arguments.additional_config.get(KEY, {}))
        probe = Probe.load(checkpoint).select(options.pop("feature", None))
        if (on_risk := options.pop("on_risk", None)) not in (None, "flag", "withhold"):
            raise HalluscopeError(f"In vLLM, on_risk is flag or withhold, not {on_risk!r:.40}.")
        prepare(arguments)
        config = create()
        detector = Detector(probe, open_model(_settings(config.model_config)), **options)
        complete(config, layers_of(detector))
        monitor = monitor_of(detector).without_actions()
        monitor = replace(monitor, on_risk=on_risk or monitor.on_risk)
    except HalluscopeError as error:
        raise SystemExit(f"halluscope: {error}") from None
    if (made := probe.origin.provenance) and made.prompt.template not in (None, "{question}"):
        logger.warning(
            "vLLM does not reword questions, and this probe was trained on the wording %r.",
            made.prompt.template,
        )
    return config


def _options(given: Any) -> dict[str, Any]:
    if isinstance(given, dict) and all(isinstance(given[n], OPTIONS.get(n, ())) for n in given):
        return dict(given)
    raise HalluscopeError(
        f"`{KEY}` in --additional-config takes a feature's name, a threshold, on_risk, and true "
        f"or false for allow_other_model and refuse_unreliable, not {given!r:.200}."
    )


def _settings(model: Any) -> ModelSettings:
    return ModelSettings(
        name=model.model,
        revision=model.revision,
        dtype=cast(Dtype, str(model.dtype).removeprefix("torch.")),
        trust_remote_code=model.trust_remote_code,
        backend="vllm",
        vllm={"quantization": model.quantization},
    )
