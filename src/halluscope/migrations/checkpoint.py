"""Checkpoints of versions 1 to 3."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

import torch

CHECKPOINT_VERSION = 4
_LATER_ORIGIN: dict[str, Any] = {
    **dict.fromkeys(("labeller", "usual_distance", "scores")),
    **dict.fromkeys(("knows_rows", "supplied_answers"), False),
    "rows": torch.zeros(0, dtype=torch.int64),
    "coverage": {},
}
_TOKEN_CALIBRATION = ("sentence_scaling", "token_scaling", "span_threshold")


def upgrade_checkpoint(checkpoint: dict[str, Any]) -> None:
    """Bring a checkpoint to the present version in place, as Lightning's loading hook must."""
    stored, state = checkpoint["halluscope"], checkpoint["state_dict"]
    if stored["format_version"] == CHECKPOINT_VERSION:
        return
    settings = checkpoint.get("hyper_parameters", {})
    if "bank.span_threshold" in state:
        settings["head"] = "token"
    elif settings.get("head") == "linear" and stored["shape"]["widths"]:
        settings["head"] = "mlp"
    _move_token_calibration(state, "bank.", stored["widths"])
    if best := stored.pop("best", None):
        # It was saved in mid-training, with that epoch's weights where the finished ones are now.
        _move_token_calibration(best, "", stored["widths"])
        latest = {name.removeprefix("bank."): values for name, values in state.items()}
        stored["training"] = {"latest": latest, "stale_epochs": stored.pop("stale_epochs")}
        checkpoint["state_dict"] = {f"bank.{name}": values for name, values in best.items()}
        settings["calibrate"] = False
    stored["origin"] = _LATER_ORIGIN | stored["origin"]
    stored.setdefault("custom", [])
    stored.setdefault("policy", None)
    if policy := stored["policy"]:
        stored["policy"] = {"rules": [], "tried": []} | policy
    stored["trained_with"] = {"batch_size": 128, "max_epochs": 100}
    stored["format_version"] = CHECKPOINT_VERSION


def _move_token_calibration(state: dict[str, Any], prefix: str, widths: Mapping[str, int]) -> None:
    """Divide the calibration of sentences and tokens among the stacks, which have a width each."""
    sizes = list(Counter(widths.values()).values())
    for name in (name for name in _TOKEN_CALIBRATION if prefix + name in state):
        for stack, values in enumerate(state.pop(prefix + name).split(sizes)):
            state[f"{prefix}stacks.{stack}.{name}"] = values
