"""The probe: a LightningModule with a head for each candidate feature, and no language model."""

import logging
from collections.abc import Callable, Iterable, Mapping, Sequence
from copy import deepcopy
from dataclasses import asdict, replace
from functools import partial
from io import BytesIO
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, get_args

import lightning
import numpy as np
import torch
from lightning import Callback, LightningModule
from lightning.pytorch.callbacks import EarlyStopping
from lightning.pytorch.cli import LightningCLI, instantiate_class
from lightning.pytorch.loggers import TensorBoardLogger
from numpy.typing import ArrayLike
from torch import Tensor

from halluscope.calls import KEYWORD, flag, public
from halluscope.custom import Custom, Part, Parts, by_name
from halluscope.errors import HalluscopeError, briefly
from halluscope.evaluation.calibration import fit_platt
from halluscope.features.names import columns_of, is_per_token, reads_answer, resolved_in
from halluscope.guard.policy import Policy
from halluscope.migrations.checkpoint import CHECKPOINT_VERSION, upgrade_checkpoint
from halluscope.probes.bank import HEADS, HeadBank
from halluscope.probes.checkpoint import find_checkpoint, read_checkpoint
from halluscope.probes.data.module import FeatureDataModule
from halluscope.probes.data.splits import origin_after
from halluscope.probes.data.table import FeatureBatch, FeatureTable
from halluscope.probes.heads.base import Head, LossWeights, Shape, cross_entropy
from halluscope.probes.heads.custom import HEAD, POOLING, CustomHead, CustomParts
from halluscope.probes.heads.sentence import SentenceHead
from halluscope.probes.heads.token import TokenHead
from halluscope.probes.origin import Origin
from halluscope.probes.training import BestEpochs, EpochMetrics, is_small, log_curves, solve_linear
from halluscope.storage import replacing

logger = logging.getLogger(__name__)

PLACES = {"": f"Probe.load({KEYWORD})", "model.": KEYWORD}
# The names in `HEADS`, as a type for the parser of recipes.
if TYPE_CHECKING:
    HeadName = str
else:
    HeadName = Literal[tuple(name for name in HEADS if name != "custom")]
# The trainer's settings that a checkpoint keeps, so that its folds are trained in the same way.
KEPT_SETTINGS = (
    *("max_epochs", "min_epochs", "max_steps"),
    *("accumulate_grad_batches", "gradient_clip_val", "check_val_every_n_epoch"),
)
# Where a unit has stopped firing, Adam's mean gradient shrinks by a tenth a step until it is a
# denormal number, on which many CPUs are ten times slower. So means that are too small to move a
# weight are set to zero, often enough that none falls from there to a denormal in between.
NEGLIGIBLE_GRADIENT = 1e-30
STEPS_BETWEEN_FLUSHES = 100
USUAL_SHARE = 0.99
UNTRAINED = "This probe is untrained. Call `fit` first, or load a trained one."


class Probe(LightningModule):
    """Tells from hidden states how likely an answer is to be hallucinated.

    Any checkpoint of it is the whole, calibrated probe that stopping at that moment would give.

    Args:
        head: linear, mlp (256), mind (256, 64) or halp (512, 256, 128 with batch norm).
            mass_mean is the difference of the two classes' means. Per-token features take token
            (64) or sentence, where an answer has its riskiest sentence's risk. fallback is linear,
            passes small talk, and goes by answer_confidence alone far from its training rows. Or
            your own: a class or function
            that takes a feature's width, and gives a `torch.nn.Module` from [rows, width] to one
            logit a row.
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

    bank: HeadBank
    """The heads. An untrained probe has none, since their widths come from the data."""

    @public({"": KEYWORD, "model.": KEYWORD})
    def __init__(
        self,
        head: HeadName | Part = "linear",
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
        self.parts = CustomParts()
        if not isinstance(head, str):
            self.parts = self.parts.trained_with(HEAD, [Custom.of(head)])
            head = "custom"
            if widths is not None or dropout is not None:
                raise HalluscopeError(
                    f"A head of your own takes no {flag('model.widths')} or dropout.",
                    setting="model.widths",
                )
        head = "mlp" if head == "linear" and widths else head
        self.save_hyperparameters(logger=False)
        for name, allowed, valid in [
            ("head", f"one of {', '.join(get_args(HeadName))} or your own", head in HEADS),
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
                    f"{flag('model.' + name)} must be {allowed}, not {self.hparams[name]}.",
                    setting="model." + name,
                )
        self.origin = Origin()
        self.policy: Policy | None = None
        self.trained_with: dict[str, Any] = {}
        """The batch size and the trainer's settings of its last fit."""
        self.optimizers_from: dict[str, Any] = {}
        """LightningCLI's `optimizer` and `lr_scheduler`, where they replace the head's own."""
        self.logged_facts: dict[str, Any] = {}
        """What loggers list beside the hyperparameters, such as the model and the data."""
        self._best: BestEpochs | None = None  # only while it trains
        self._metrics: EpochMetrics | None = None
        self._losses: list[Tensor] = []

    @property
    def is_trained(self) -> bool:
        return hasattr(self, "bank")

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

    def forward(self, columns: Tensor | Mapping[str, Tensor]) -> Tensor:
        """Return the risks [rows], from [rows, width] or from such a tensor for each column."""
        if not self.is_trained:
            raise HalluscopeError(UNTRAINED)
        names, width = columns_of(self.feature), self.bank.widths[self.feature]
        if isinstance(columns, Tensor):
            if columns.ndim != 2 or columns.shape[1] != width:
                raise HalluscopeError(
                    f"{self.feature} has the shape [rows, {width}], not {list(columns.shape)}."
                )
            columns = dict.fromkeys(names, columns[:, :0]) | {names[0]: columns}
        bank = self.bank if len(self.features) == 1 else self.bank.only(self.feature)
        return bank.to(self.device).risks(columns)[:, 0]

    @public(PLACES)
    @torch.inference_mode()
    def risk(self, features: ArrayLike | Mapping[str, ArrayLike]) -> np.ndarray:
        """Return the risk of each row, from [rows, width] or from such an array for each column."""
        if is_per_token(self.feature):
            raise HalluscopeError("This probe reads an answer's tokens. Use `Detector.score`.")
        names = columns_of(self.feature)
        parts = [features[name] for name in names] if isinstance(features, Mapping) else [features]
        joined = torch.cat([torch.as_tensor(part).float().cpu() for part in parts], dim=-1)
        return self.select()(joined).numpy()

    @torch.inference_mode()
    def head_risks(self, batches: Iterable[FeatureBatch]) -> np.ndarray:
        """Return every head's risks, as [rows, heads]."""
        bank = self.cpu().eval().bank
        risks = (bank.risks({n: v.cpu() for n, v in batch["columns"].items()}) for batch in batches)
        return torch.cat([torch.empty(0, len(self.features)), *risks]).numpy()

    def risks_in(self, table: FeatureTable, rows: np.ndarray | None = None) -> np.ndarray:
        """Return the risks of these rows of a table, or of all."""
        rows = np.arange(len(table.labels)) if rows is None else rows
        return self.head_risks(table.loader(rows))[:, self.chosen].astype(float)

    def select(self, feature: str | None = None) -> "Probe":
        """Return a probe with one head: that of `feature`, or by default the best."""
        if feature and feature not in self.features and (made := self.origin.provenance):
            feature = resolved_in(self.features, feature, made.model.depth)
        if feature is not None and feature not in self.features:
            raise HalluscopeError(
                f"This probe has no head for {feature!r}. It has: {', '.join(self.features)}."
            )
        single = self.untrained()
        single.bank, single.parts = self.bank.only(feature or self.feature), self.parts
        single.origin, single.policy = self.origin, self.policy
        single.trained_with = self.trained_with
        if feature not in (None, self.feature):
            single.origin = replace(self.origin, promise=None, usual_distance=None, scores=None)
        return single.eval()

    def untrained(self) -> "Probe":
        """Return a new probe with the same settings."""
        probe = type(self)(**{**self.hparams, "head": self.parts.head or self.hparams["head"]})
        probe.optimizers_from = self.optimizers_from
        return probe

    def with_parts(self, custom: Parts | None) -> "Probe":
        """Take the code of the head and poolings that it was trained with from among these."""
        before, self.parts = self.parts.head, self.parts.supplied(by_name(custom))
        if (head := self.parts.head) and head is not before:
            bank = self._blank_bank(self.bank.widths, self.bank.head.shape)
            try:
                bank.load_state_dict(self.bank.state_dict())
            except RuntimeError as error:
                raise HalluscopeError(
                    f"The head {head.name} has other weights than the one that the probe was "
                    f"trained with. {briefly(error):.300}"
                ) from error
            self.bank = bank.train(self.training)
        return self

    def head_for(self, features: Sequence[str]) -> tuple[str, Shape]:
        """Return the name and shape of the head for these features, or refuse them."""
        name, settings = self.hparams["head"], self.hparams
        changes = {"widths": settings["widths"], "dropout": settings["dropout"]}
        shape = replace(HEADS[name][1], **{k: v for k, v in changes.items() if v is not None})
        if HEADS[name][0] in (Head, TokenHead, SentenceHead):
            is_token = any(map(is_per_token, features))
            if is_token and not shape.widths:
                shape = replace(
                    HEADS["token"][1], dropout=shape.dropout or HEADS["token"][1].dropout
                )
            if is_token != issubclass(HEADS[name][0], TokenHead):
                name = "token" if is_token else "mlp"
        HEADS[name][0].check(features, shape)
        return name, replace(shape, widths=tuple(shape.widths))

    def record_rows(self, table: FeatureTable, before: Origin | None, trains: bool = True) -> None:
        """Record that it is fitted on a table, from nothing or from where it was `before`."""
        self.origin, self.policy = origin_after(before, table, trains), None
        self.parts = self.parts.trained_with(POOLING, table.poolings.values())

    def record_distance(self, table: FeatureTable) -> None:
        """Record how far from the training rows a held-out row usually lies."""
        self.origin = replace(self.origin, usual_distance=_usual_distance(self.bank, table))

    def setup(self, stage: str) -> None:
        if stage == "fit":
            self._start_training()
        elif self.is_trained:
            for name, width in self._table.widths.items():
                self.bank.check_width(name, width)

    def configure_optimizers(self) -> Any:
        parameters, given = dict(self.named_parameters()), self.optimizers_from
        usual = self.bank.head.optimizer(parameters, self.hparams["lr"], self._decay, self.trainer)
        if not given:
            return usual
        optimizer = usual["optimizer"] if isinstance(usual, dict) else usual
        if "optimizer" in given:
            optimizer = instantiate_class(self.parameters(), given["optimizer"])
        scheduler = "lr_scheduler" in given and instantiate_class(optimizer, given["lr_scheduler"])
        return LightningCLI.configure_optimizers(self, optimizer, scheduler or None)

    def configure_callbacks(self) -> list[Callback]:
        # Lightning would drop the user's own for this one.
        if self.trainer.state.fn != "fit" or self.trainer.early_stopping_callbacks:
            return []
        patience = self.hparams["patience"]
        return [EarlyStopping("val_auroc_mean", mode="max", patience=patience, strict=False)]

    def training_step(self, batch: FeatureBatch) -> Tensor:
        losses = self.bank.loss(batch, self._weights)
        # Logged once an epoch, because `log` costs a large part of a small head's step.
        self._losses.append(losses.detach().mean())
        # The sum gives each head the gradient that it would get alone.
        return losses.sum() * batch["share"]

    def on_before_optimizer_step(self, optimizer: torch.optim.Optimizer) -> None:
        if self.global_step % STEPS_BETWEEN_FLUSHES == 0:
            for mean in (
                state["exp_avg"] for state in optimizer.state.values() if "exp_avg" in state
            ):
                mean.copy_(mean.hardshrink(NEGLIGIBLE_GRADIENT))

    def on_train_epoch_end(self) -> None:
        losses, self._losses = self._losses, []
        if losses:
            self.log("train_loss", torch.stack(losses).mean().item())

    def validation_step(self, batch: FeatureBatch) -> None:
        if not self.is_trained:
            raise HalluscopeError(UNTRAINED)
        self._metrics = self._metrics or EpochMetrics(len(self.features))
        self._metrics.update(self.bank(batch["columns"]), batch["labels"])

    def test_step(self, batch: FeatureBatch) -> None:
        self.validation_step(batch)

    def predict_step(self, batch: FeatureBatch) -> Tensor:
        return self(batch["columns"])

    def on_validation_epoch_end(self) -> None:
        aurocs = self._log_epoch("val")
        if self._best and not self.trainer.sanity_checking:
            self.bank.val_auroc.copy_(aurocs)
            self._best.update(self.bank)
            kept = self._best.bank.val_auroc
            self.log("val_auroc_kept", kept.max().item())
            # It stops rising only when every head has.
            self.log("val_auroc_mean", kept.double().mean().item(), logger=False)

    def on_test_epoch_end(self) -> None:
        self._log_epoch("test")

    def on_train_end(self) -> None:
        """Go back to each head's best epoch, calibrate it, and log the hyperparameters."""
        if self._best is None:
            return
        finished, self.origin = self._finished()
        self.bank.load_state_dict(finished.state_dict())
        self._best, best = None, {"val_auroc_best": self.bank.val_auroc.max().item()}
        for sink in self.loggers:
            is_board = isinstance(sink, TensorBoardLogger)
            sink.log_hyperparams(self._as_used, *((best, self.global_step) if is_board else ()))
            sink.save()

    def on_fit_end(self) -> None:
        # Lightning skips the loop and its hooks for a snapshot of the last epoch.
        self.on_train_end()
        if (self.bank.val_auroc < 0).all():
            raise HalluscopeError(
                "No epoch was trained and validated, so there is no probe. Check the limits "
                "under `trainer`, such as max_epochs and limit_val_batches."
            )

    def teardown(self, stage: str) -> None:
        self._metrics = None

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
            upgrade_checkpoint(checkpoint)
            settings = checkpoint["hyper_parameters"]
            # Anything but a text would be taken for a part to import.
            probe = cls(**{**settings, "head": str(settings.get("head", "linear"))})
            probe.on_load_checkpoint(checkpoint)
            probe.load_state_dict(checkpoint["state_dict"])
        except (TypeError, KeyError, AttributeError, RuntimeError, ValueError) as error:
            raise HalluscopeError(f"{path} is not a whole probe. Train it again.") from error
        if made := probe.origin.provenance:
            made.find_model_in(file.parent)
        return probe.with_parts(custom).eval()

    @classmethod
    def load_from_checkpoint(cls, checkpoint_path: Any, *_: Any, **options: Any) -> "Probe":
        """Open it as `load` does. Lightning's own would import a function that the file names."""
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
        bank, origin = self._finished() if self._best else (self.bank, self.origin)
        checkpoint["halluscope"] = {
            "format_version": CHECKPOINT_VERSION,
            "widths": bank.widths,
            "shape": asdict(bank.head.shape),
            "origin": origin.to_dict(),
            "trained_with": self.trained_with,
            "custom": self.parts.to_list(self.features),
            "policy": self.policy and self.policy.to_dict(),
        }
        if self._best:
            checkpoint["state_dict"] = bank.state_dict(prefix="bank.")
            training = {"latest": self.bank.state_dict(), "stale_epochs": self._best.stale_epochs}
            checkpoint["halluscope"]["training"] = training

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        upgrade_checkpoint(checkpoint)
        stored = checkpoint["halluscope"]
        if self._is_fitting:
            return self._resume(checkpoint)
        self._best = self._metrics = None
        self.hparams["head"] = str(checkpoint["hyper_parameters"]["head"])
        self.parts = replace(CustomParts.from_list(stored["custom"]), present=self.parts.present)
        self.bank = self._blank_bank(stored["widths"], Shape(**stored["shape"]))
        self.origin, self.trained_with = Origin.from_dict(stored["origin"]), stored["trained_with"]
        self.policy = stored["policy"] and Policy.from_dict(stored["policy"])
        return None

    @property
    def _is_fitting(self) -> bool:
        return self._trainer is not None and self._trainer.state.fn == "fit" and bool(self._best)

    @property
    def _table(self) -> FeatureTable:
        data: Any = getattr(self.trainer, "datamodule", None)
        if not isinstance(data, FeatureDataModule):
            raise HalluscopeError("Give the trainer `datamodule=FeatureDataModule(features)`.")
        return data.table

    @property
    def _decay(self) -> float:
        given = self.hparams["weight_decay"]
        return self.bank.head.weight_decay(self._weights) if given is None else given

    @property
    def _as_used(self) -> dict[str, Any]:
        """The hyperparameters, with the values that were computed for those left open."""
        return {
            **self.logged_facts,
            **self.hparams,
            "feature": self.feature,
            "widths": str(list(self.bank.head.shape.widths)),
            "dropout": self.bank.head.shape.dropout,
            "weight_decay": self._decay,
            "pos_weight": self._weights.hallucinated,
            "batch_size": self.trained_with["batch_size"],
        }

    def _start_training(self) -> None:
        table, data = self._table, self.trainer.datamodule  # type: ignore[attr-defined]
        self.trained_with = {name: getattr(self.trainer, name) for name in KEPT_SETTINGS}
        self.trained_with["batch_size"] = data.batch_size
        self._weights = LossWeights.for_table(table, self.hparams["pos_weight"])
        if table.dataset:
            self.record_rows(table, self.origin if self.is_trained else None)
        if self.is_trained:
            # It goes on from its weights, and is judged on the new rows alone.
            self.bank.val_auroc.fill_(-1)
        else:
            self.bank = self._new_bank(table)
        self._best = BestEpochs(self.bank, self.hparams["patience"])

    @torch.no_grad()
    def _new_bank(self, table: FeatureTable) -> HeadBank:
        self.hparams["head"], shape = self.head_for(table.features)
        bank = HeadBank.of(table.widths, shape, self._head_kind)
        # On whole answers alone: prefixes vary more, and would shrink what matters most.
        loader = table.loader(table.rows("train"))
        if self.hparams["standardize"]:
            bank.standardize(loader)
        for stack in bank.eval().stacks:
            stack.prepare(map(bank.samples, loader))
        is_linear = type(bank.head) is Head and not shape.widths
        if is_linear and self.hparams["weight_decay"] is None and is_small(table):
            solve_linear(bank, table, self._weights)
        return bank.train()

    def _blank_bank(self, widths: Mapping[str, int], shape: Shape) -> HeadBank:
        """Make heads to be overwritten, and leave the caller's random numbers as they were."""
        with torch.random.fork_rng(devices=[]):
            return HeadBank.of(widths, shape, self._head_kind)

    @property
    def _head_kind(self) -> Callable[..., Head]:
        kind = HEADS[self.hparams["head"]][0]
        return partial(CustomHead, parts=self.parts) if kind is CustomHead else kind

    def _finished(self) -> tuple[HeadBank, Origin]:
        """Return the calibrated heads and the origin that stopping now would leave."""
        assert self._best is not None
        table, is_validated = self._table, (self._best.bank.val_auroc >= 0).any()
        bank = deepcopy(self._best.bank if is_validated else self.bank).cpu()
        # A loader draws a random number, and saving must not change the training that follows.
        with torch.random.fork_rng(devices=[]):
            loader = table.loader(table.scaling_rows)
            bank.calibrate(loader, self.hparams["calibrate"], self.hparams["threshold"])
            return bank, replace(self.origin, usual_distance=_usual_distance(bank, table))

    def _resume(self, checkpoint: dict[str, Any]) -> None:
        """Go on from the latest weights of a checkpoint, and keep its best ones aside."""
        assert self._best is not None
        stored, state = checkpoint["halluscope"], checkpoint["state_dict"]
        best = {name.removeprefix("bank."): values for name, values in state.items()}
        shapes = {name: values.shape for name, values in self.bank.state_dict().items()}
        if stored["widths"] != self.bank.widths or shapes != {n: v.shape for n, v in best.items()}:
            raise HalluscopeError(
                "That checkpoint has other features or another head, so training cannot go on "
                "from it. Use the settings that it was trained with, or leave out --ckpt_path."
            )
        self._best.bank.load_state_dict(best)
        if training := stored.get("training"):
            self._best.stale_epochs = training["stale_epochs"]
            checkpoint["state_dict"] = {f"bank.{n}": v for n, v in training["latest"].items()}
        # Its weights have seen the rows of its own training too.
        seen = Origin.from_dict(stored["origin"])
        groups, rows = self.origin.groups | seen.groups, self.origin.rows | seen.rows
        self.origin = replace(self.origin, groups=groups, rows=rows)

    def _log_epoch(self, split: str) -> Tensor:
        """Log the best head's unweighted loss and AUROC, and return every head's AUROC."""
        assert self._metrics is not None
        aurocs, logits, labels = self._metrics.compute()
        head = int(aurocs.argmax()) if self._is_fitting else self.chosen
        slope, intercept = self.bank.slope[head].item(), self.bank.intercept[head].item()
        if self._is_fitting and self.hparams["calibrate"]:
            # No scaling is fitted until training ends, so each epoch gets the one it would have.
            slope, intercept = fit_platt(logits[:, head], labels)
        scaled = logits[:, head] * slope + intercept
        self.log(f"{split}_loss", cross_entropy(scaled, labels, 1).mean().item())
        if labels.any() and not labels.all():
            self.log(f"{split}_auroc", aurocs[head].item())
        for sink in self.loggers if self.trainer.is_global_zero else ():
            if isinstance(sink, TensorBoardLogger):
                log_curves(sink, split, scaled.sigmoid(), labels, self.global_step)
        return aurocs


@torch.inference_mode()
def _usual_distance(bank: HeadBank, table: FeatureTable) -> float:
    """Measure on validation rows, whose groups the head's scaling has not seen."""
    loader = table.loader(np.flatnonzero(table.splits == "val"))
    distances = torch.cat([bank.distances(batch["columns"]) for batch in loader])
    return distances[:, bank.chosen].quantile(USUAL_SHARE, interpolation="higher").item()
