"""The probe as users see it: its settings, its risks and its file. It never holds the model."""

import logging
from collections.abc import Iterable, Mapping
from dataclasses import asdict, replace
from io import BytesIO
from pathlib import Path
from typing import Any, Literal

import lightning
import numpy as np
import torch
from numpy.typing import ArrayLike

from halluscope.calls import KEYWORD, public
from halluscope.custom import Custom, Part, Parts, by_name
from halluscope.errors import HalluscopeError
from halluscope.features.data import FeatureBatch
from halluscope.features.names import columns_of, is_per_token, reads_answer, resolved_in
from halluscope.probes.checkpoint import FORMAT_VERSION, PLAIN_VERSION, Origin, read_checkpoint
from halluscope.probes.custom_heads import CustomBank
from halluscope.probes.heads import HEADS, Shape
from halluscope.probes.locating import find_checkpoint
from halluscope.probes.parts import HEAD, CustomParts
from halluscope.probes.training import BankModule, bank_type
from halluscope.steering.policy import Policy
from halluscope.storage import replacing

logger = logging.getLogger(__name__)

PLACES = {"": f"Probe.load({KEYWORD})", "model.": KEYWORD}


class Probe(BankModule):
    """Tells from hidden states how likely an answer is to be hallucinated.

    Args:
        head: linear, mind (256, 64) or halp (512, 256, 128 with batch norm). Per-token features
            need a hidden layer, and take token (64) instead of linear. fallback is linear, passes
            harmless talk, and goes by answer_confidence alone far from its training rows. Or your
            own: a class or function that takes a feature's width, and gives a `torch.nn.Module`
            from [rows, width] to one logit a row.
        widths: Hidden widths instead of the head's.
        dropout: Dropout instead of the head's.
        lr: Adam's learning rate.
        weight_decay: Adam's L2 penalty. By default it falls as the training rows grow.
        pos_weight: The loss weight of hallucinated rows. By default the classes weigh the same.
        patience: A head stops after this many epochs without a better validation AUROC.
        standardize: Scale each input to zero mean and unit variance on the training rows.
        calibrate: Fit Platt scaling on the calibration split or, without one, on validation.
        threshold: Flag risks above this. `balanced` takes the best mean recall on those rows.
    """

    @public({"": KEYWORD, "model.": KEYWORD})
    def __init__(
        self,
        head: Literal["linear", "mind", "halp", "token", "fallback"] | Part = "linear",
        widths: list[int] | None = None,
        dropout: float | None = None,
        lr: float = 3e-4,
        weight_decay: float | None = None,
        pos_weight: float | None = None,
        patience: int = 10,
        standardize: bool = True,
        calibrate: bool = True,
        threshold: float | Literal["balanced"] = 0.5,
    ):
        super().__init__()
        if not isinstance(head, str):
            self.parts = self.parts.trained_with(HEAD, [Custom.of(head)])
            head = "custom"  # type: ignore[assignment]
            if widths is not None or dropout is not None:
                raise HalluscopeError("A head of your own takes no --model.widths or dropout.")
        self.save_hyperparameters(logger=False)
        for name, allowed, valid in [
            ("head", "linear, mind, halp, token, fallback or your own", head in HEADS),
            ("widths", "at least 1", all(width > 0 for width in widths or ())),
            ("dropout", "from 0 to below 1", 0 <= (dropout or 0) < 1),
            ("lr", "above 0", lr > 0),
            ("weight_decay", "at least 0", (weight_decay or 0) >= 0),
            ("pos_weight", "above 0", pos_weight is None or pos_weight > 0),
            ("patience", "at least 1", patience > 0),
            ("threshold", "from 0 to 1", isinstance(threshold, str) or 0 <= threshold <= 1),
        ]:
            if not valid:
                raise HalluscopeError(
                    f"--model.{name} must be {allowed}, not {self.hparams[name]}."
                )
        self.origin = Origin()
        self.policy: Policy | None = None

    @property
    def features(self) -> list[str]:
        """The features that have a head."""
        return self.bank.features

    @property
    def feature(self) -> str:
        """The one whose head did best on validation data, and gives the risk."""
        return self.features[self.chosen]

    @property
    def chosen(self) -> int:
        return self.bank.chosen

    @property
    def threshold(self) -> float:
        return float(self.bank.threshold[self.chosen])

    @property
    def prompt_only(self) -> bool:
        """Whether the risk is known before the first token is generated."""
        return not any(map(reads_answer, columns_of(self.feature)))

    def select(self, feature: str | None = None) -> "Probe":
        """A probe with one head: that of `feature`, or by default the best."""
        if feature and feature not in self.features and (made := self.origin.provenance):
            feature = resolved_in(self.features, feature, made.model.depth)
        if feature is not None and feature not in self.features:
            raise HalluscopeError(
                f"This probe has no head for {feature!r}. It has: {', '.join(self.features)}."
            )
        single = self.untrained()
        single.parts = self.parts
        single.bank, single.origin = self.bank.only([feature or self.feature]), self.origin
        single.policy, single.trained_with = self.policy, self.trained_with
        if feature not in (None, self.feature):
            single.origin = replace(self.origin, promise=None, usual_distance=None, scores=None)
        return single.eval()

    def untrained(self) -> "Probe":
        """A new probe with the same settings."""
        return type(self)(**{**self.hparams, "head": self.parts.head or self.hparams["head"]})

    @public(PLACES)
    @torch.inference_mode()
    def risk(self, features: ArrayLike | Mapping[str, ArrayLike]) -> np.ndarray:
        """The risk of each row, from [rows, width] or from such an array for each column."""
        if is_per_token(self.feature):
            raise HalluscopeError("This probe reads an answer's tokens. Use `Detector.score`.")
        bank, names = self.select().bank, columns_of(self.feature)
        parts = [features[name] for name in names] if isinstance(features, Mapping) else [features]
        joined = torch.cat([torch.as_tensor(part).float().cpu() for part in parts], dim=-1)
        if joined.ndim != 2 or joined.shape[1] != bank.widths[self.feature]:
            raise HalluscopeError(
                f"{self.feature} has the shape [rows, {bank.widths[self.feature]}], "
                f"not {list(joined.shape)}."
            )
        columns = dict.fromkeys(names, joined[:, :0]) | {names[0]: joined}
        return bank.risks(columns)[:, 0].numpy()

    @torch.inference_mode()
    def head_risks(self, batches: Iterable[FeatureBatch]) -> np.ndarray:
        """[rows, heads] for batches from the data module."""
        self.eval()
        risks = [self.bank.risks(self._on_device(batch)).cpu() for batch in batches]
        return torch.cat([torch.empty(0, len(self.features)), *risks]).numpy()

    @classmethod
    @public(PLACES)
    def load(cls, path: str | Path, custom: Parts | None = None) -> "Probe":
        """Open a checkpoint, or that of a run folder or hub repository. Nothing in it is run.

        Args:
            path: The checkpoint.
            custom: The head and poolings of your own that it was trained with, if any. Without
                them it opens, and names the part that it lacks when it is asked for a risk.
        """
        checkpoint = read_checkpoint(file := find_checkpoint(path))
        try:
            settings = checkpoint["hyper_parameters"]
            # Anything but a text would be taken for a part to import.
            probe = cls(**{**settings, "head": str(settings.get("head", "linear"))})
            probe.on_load_checkpoint(checkpoint)
            probe.load_state_dict(checkpoint["state_dict"])
        except (TypeError, KeyError, AttributeError, RuntimeError) as error:
            raise HalluscopeError(f"{path} is not a whole probe. Train it again.") from error
        if made := probe.origin.provenance:
            made.find_model_in(file.parent)
        return with_parts(probe, custom).eval()

    @classmethod
    def load_from_checkpoint(cls, checkpoint_path: Any, *_: Any, **options: Any) -> "Probe":
        """As `load`. Lightning's own would import a function that the file names."""
        if ignored := options.keys() - {"custom", "map_location", "weights_only", "strict"}:
            logger.warning("A probe keeps its own settings, so %s is not used.", min(ignored))
        return cls.load(checkpoint_path, options.get("custom"))

    def save(self, path: str | Path) -> None:
        """Write a checkpoint of tensors and plain values."""
        checkpoint = {
            "pytorch-lightning_version": lightning.__version__,
            "hyper_parameters": dict(self.hparams),
            "state_dict": {name: tensor.cpu() for name, tensor in self.state_dict().items()},
        }
        self.on_save_checkpoint(checkpoint)
        # Through memory, because torch reports a full disk as a fault of its own.
        torch.save(checkpoint, content := BytesIO())
        with replacing(Path(path)) as draft:
            draft.write_bytes(content.getvalue())

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        has_actions, parts = self.policy and self.policy.tried, self.parts.to_list(self.features)
        shape = asdict(self.bank.shape)
        is_plain = not (has_actions or parts or self.bank.shape.adjacent)
        if is_plain:
            del shape["adjacent"]
        checkpoint["halluscope"] = {
            "format_version": PLAIN_VERSION if is_plain else FORMAT_VERSION,
            "widths": self.bank.widths,
            "shape": shape,
            "origin": self.origin.to_dict(),
        }
        if parts:
            checkpoint["halluscope"]["custom"] = parts
        if self.policy:
            checkpoint["halluscope"]["policy"] = self.policy.to_dict()
        super().on_save_checkpoint(checkpoint)

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        stored = checkpoint["halluscope"]
        kind = bank_type(stored["widths"], self.hparams["head"])
        self.bank = kind.blank(stored["widths"], Shape(**stored["shape"]))
        needed = CustomParts.from_list(stored.get("custom", ()))
        self.parts = replace(needed, present=self.parts.present)
        if isinstance(self.bank, CustomBank) and self.parts.head:
            self.bank.build(self.parts.head)
        elif isinstance(self.bank, CustomBank):
            self.bank.hold(checkpoint["state_dict"], self.parts)
        self.origin = Origin.from_dict(stored["origin"])
        self.policy = Policy.from_dict(stored["policy"]) if "policy" in stored else None
        super().on_load_checkpoint(checkpoint)


def with_parts(probe: Probe, custom: Parts | None) -> Probe:
    """Give it the head and the poolings that it was trained with, from among these."""
    before, probe.parts = probe.parts.head, probe.parts.supplied(by_name(custom))
    if (head := probe.parts.head) and head is not before and isinstance(probe.bank, CustomBank):
        probe.bank = probe.bank.rebuilt(head)
    return probe
