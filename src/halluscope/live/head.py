"""A probe's chosen head, as the engine calls it."""

from collections.abc import Mapping

import torch
from torch import Tensor

from halluscope.engine.taps import Tap
from halluscope.features.names import columns_of, tap_of
from halluscope.models.frozen import FrozenModel
from halluscope.probes.probe import Probe


class LiveHead:
    def __init__(self, probe: Probe, model: FrozenModel):
        self._columns = {
            name: tap_of(name, model.depth, probe.parts.poolings)
            for name in columns_of(probe.feature)
        }
        self.taps = tuple(self._columns.values())
        self.reads_answer = not probe.prompt_only
        self._device = model.device
        self._on_device = probe.select().bank.to(self._device)
        # Sentences and warnings use features that are on the host already, and stall no device.
        self._on_host = probe.select().bank

    def __call__(self, features: Mapping[Tap, Tensor]) -> Tensor:
        """Risks [rows] from [rows, width] for each tap, on the model's device."""
        columns = {name: features[tap] for name, tap in self._columns.items()}
        # vLLM's workers each get a copy, on a device that only they know.
        if (device := features[self.taps[0]].device) != self._device:
            self._device, self._on_device = device, self._on_device.to(device)
        return self._on_device.risks(columns)[:, 0]

    @torch.inference_mode()
    def risk(self, features: Mapping[Tap, Tensor]) -> float:
        """Of one row, from [width] for each tap."""
        return self._on_host.risks(self._one_row(features)).item()

    @torch.inference_mode()
    def distance(self, features: Mapping[Tap, Tensor]) -> float:
        """How unlike the training rows one row's states are."""
        return self._on_host.distances(self._one_row(features)).item()

    def _one_row(self, features: Mapping[Tap, Tensor]) -> dict[str, Tensor]:
        return {name: features[tap][None] for name, tap in self._columns.items()}
