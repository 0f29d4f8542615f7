"""Lightning's hooks: how a bank of heads is trained, validated and tested."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import torch
from lightning import Callback, LightningModule
from lightning.pytorch.callbacks import EarlyStopping
from lightning.pytorch.loggers import TensorBoardLogger
from torch import Tensor

from halluscope.errors import HalluscopeError
from halluscope.features.data import FeatureBatch, FeatureData
from halluscope.features.names import is_per_token
from halluscope.probes.bank import HeadBank
from halluscope.probes.best_epochs import BestEpochs
from halluscope.probes.custom_heads import CustomBank, check_custom_head
from halluscope.probes.fallback import FallbackBank
from halluscope.probes.heads import HEADS
from halluscope.probes.loss import LOSSES
from halluscope.probes.metrics import EpochMetrics
from halluscope.probes.parts import CustomParts
from halluscope.probes.small_data import is_small, solve
from halluscope.probes.token_bank import TokenBank

# Where a unit has stopped firing, Adam's mean gradient shrinks by a tenth a step until it is a
# denormal number, on which many CPUs are ten times slower. So means that are too small to move a
# weight are set to zero, often enough that none falls from there to a denormal in between.
NEGLIGIBLE_GRADIENT = 1e-30
STEPS_BETWEEN_FLUSHES = 100
# For a token-level head: the decay of its wide first layer, and how much faster the rest learns.
TOKEN_DECAY, LATER_RATE = 0.5, 4


def bank_type(features: Iterable[str], head: str) -> type[HeadBank]:
    if head == "fallback":
        return FallbackBank
    if head == "custom":
        return CustomBank
    return TokenBank if any(map(is_per_token, features)) else HeadBank


class BankModule(LightningModule):
    """The base of `Probe`, whose arguments it reads from `hparams`."""

    bank: HeadBank
    parts = CustomParts()
    trained_with = (100, 128)
    """The most epochs and the batch size of its last fit in this process, which folds repeat."""

    def __init__(self) -> None:
        super().__init__()
        self.logged_facts: dict[str, Any] = {}
        """What TensorBoard lists beside the hyperparameters, such as the model and the data."""
        self._best: BestEpochs | None = None  # only while it trains
        self._train_losses: list[Tensor] = []
        self._outputs: list[tuple[Tensor, Tensor]] = []

    def setup(self, stage: str) -> None:
        if stage != "fit":
            self._check_features()
            return
        if is_new := not hasattr(self, "bank"):
            self.bank = self._new_bank()
        else:
            # A trained probe goes on from its weights, and is judged on the new rows alone.
            self.bank.val_auroc.fill_(-1)
        self.trained_with = self.trainer.max_epochs or -1, self._data.batch_size
        table, settings = self._data.table, self.hparams
        loss = LOSSES[type(self.bank)]
        self._loss = loss.for_table(table, self.bank.shape, settings["pos_weight"])
        is_linear = type(self.bank) is HeadBank and not self.bank.shape.widths
        if is_new and is_linear and settings["weight_decay"] is None and is_small(table):
            solve(self.bank, self._data, self._loss)
        self._best = BestEpochs(self.bank, settings["patience"])

    def configure_optimizers(self) -> Any:
        decay = self._weight_decay
        if isinstance(self.bank, TokenBank):
            return self._annealed(decay)
        # Lightning cannot clip the gradients of a fused optimiser in mixed precision.
        fused = not self.trainer.gradient_clip_val
        return torch.optim.Adam(
            self.parameters(), self.hparams["lr"], weight_decay=decay, fused=fused
        )

    @property
    def _weight_decay(self) -> float:
        if (given := self.hparams["weight_decay"]) is not None:
            return given
        return TOKEN_DECAY if isinstance(self.bank, TokenBank) else self._loss.weight_decay

    def _annealed(self, decay: float) -> dict[str, Any]:
        """Tokens are learned by heart in a few epochs, so the rate falls to zero by the last."""
        later = dict(self.named_parameters())
        first = [later.pop(name) for name in list(later) if name.endswith("hidden.0.weight")]
        rate, steps = self.hparams["lr"], int(self.trainer.estimated_stepping_batches)
        groups = [
            {"params": first, "weight_decay": decay},
            {"params": list(later.values()), "lr": LATER_RATE * rate},
        ]
        optimizer = torch.optim.AdamW(groups, rate)
        falling = torch.optim.lr_scheduler.LinearLR(optimizer, 1.0, 0.0, max(steps, 1))
        return {"optimizer": optimizer, "lr_scheduler": {"scheduler": falling, "interval": "step"}}

    def configure_callbacks(self) -> list[Callback]:
        # Lightning would drop the user's own for this one.
        if self.trainer.state.fn != "fit" or self.trainer.early_stopping_callbacks:
            return []
        patience = self.hparams["patience"]
        return [EarlyStopping("val_auroc_mean", mode="max", patience=patience, strict=False)]

    def training_step(self, batch: FeatureBatch) -> Tensor:
        losses = self._loss(self.bank, batch)
        # Logged once an epoch, because `log` costs a large part of a small head's step.
        self._train_losses.append(losses.detach().mean())
        # The sum gives each head the gradient that it would get alone.
        return losses.sum() * batch["share"]

    def on_before_optimizer_step(self, optimizer: torch.optim.Optimizer) -> None:
        if self.global_step % STEPS_BETWEEN_FLUSHES == 0:
            for state in optimizer.state.values():
                state["exp_avg"].copy_(state["exp_avg"].hardshrink(NEGLIGIBLE_GRADIENT))

    def on_train_epoch_end(self) -> None:
        losses, self._train_losses = self._train_losses, []
        if losses:
            self.log("train_loss", torch.stack(losses).mean().item())

    def validation_step(self, batch: FeatureBatch) -> None:
        self._outputs.append((self.bank(batch["columns"]), batch["labels"]))

    def test_step(self, batch: FeatureBatch) -> None:
        self.validation_step(batch)

    def predict_step(self, batch: FeatureBatch) -> Tensor:
        return self.bank.risks(batch["columns"])[:, self.bank.chosen]

    def on_validation_epoch_end(self) -> None:
        if self._best is None:
            self._log_finished("val")
            return
        metrics = self._epoch_metrics()
        head = int(metrics.aurocs.argmax())
        # No scaling is fitted until training ends, so each epoch gets the one that it would have.
        metrics.log(
            self, "val", head, metrics.scaling(head) if self.hparams["calibrate"] else (1, 0)
        )
        if not self.trainer.sanity_checking:
            self.bank.val_auroc.copy_(metrics.aurocs)
            self._best.update(self.bank)
            self.log("val_auroc_kept", self._best.bank.val_auroc.max().item())
            self.log("val_auroc_mean", self._best.mean_auroc, logger=False)

    def on_test_epoch_end(self) -> None:
        self._log_finished("test")

    def on_train_end(self) -> None:
        """Go back to each head's best epoch, and calibrate it."""
        if self._best is None:
            return
        bank, table, settings = self.bank, self._data.table, self.hparams
        bank.copy_heads(self._best.bank, bank.features)
        self._best, rows = None, table.scaling_rows
        batches = map(self._on_device, self._data.loader(rows))
        bank.calibrate(batches, table.labels[rows], settings["calibrate"], settings["threshold"])
        if isinstance(self.logger, TensorBoardLogger):
            best = {"val_auroc_best": bank.val_auroc.max().item()}
            self.logger.log_hyperparams(self._as_used, best, self.global_step)

    def on_fit_end(self) -> None:
        # Lightning skips the loop and its hooks for a snapshot of the last epoch.
        self.on_train_end()
        if (self.bank.val_auroc < 0).all():
            raise HalluscopeError(
                "No epoch was trained and validated, so there is no probe. Check the limits "
                "under `trainer`, such as max_epochs and limit_val_batches."
            )

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        if self._best:
            checkpoint["halluscope"] |= self._best.state_dict()

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        if self._best and "best" in checkpoint["halluscope"]:
            self._best.load_state_dict(checkpoint["halluscope"])

    @property
    def _data(self) -> FeatureData:
        if not isinstance(data := getattr(self.trainer, "datamodule", None), FeatureData):
            raise HalluscopeError("Give the trainer `datamodule=FeatureDataModule(features)`.")
        return data

    def _on_device(self, batch: FeatureBatch) -> dict[str, Tensor]:
        return {name: values.to(self.device) for name, values in batch["columns"].items()}

    def _new_bank(self) -> HeadBank:
        table, settings = self._data.table, self.hparams
        shape = HEADS[settings["head"]]
        if settings["widths"] is not None:
            shape = replace(shape, widths=tuple(settings["widths"]))
        if table.tokens and not shape.widths:
            shape = HEADS["token"]
        if settings["dropout"] is not None:
            shape = replace(shape, dropout=settings["dropout"])
        bank = bank_type(table.widths, settings["head"])(table.widths, shape)
        if isinstance(bank, CustomBank):
            check_custom_head(table.features)
            self.parts.require(())
            if self.parts.head is None:
                raise HalluscopeError("Give a head of your own as its class or function.")
            bank.build(self.parts.head)
        if settings["standardize"]:
            # On whole answers alone: prefixes vary more, and would shrink what matters most.
            bank.standardize(batch["columns"] for batch in self._data.loader(table.rows("train")))
        if isinstance(bank, TokenBank):
            rows = table.rows("train")
            bank.fit_means(
                (batch["columns"] for batch in self._data.loader(rows)), table.labels[rows]
            )
        return bank

    def _check_features(self) -> None:
        if not hasattr(self, "bank"):
            raise HalluscopeError(
                "This probe is untrained. Call `fit` first, or load a trained one."
            )
        for name, width in self._data.table.widths.items():
            self.bank.check_width(name, width)

    @property
    def _as_used(self) -> dict[str, Any]:
        """The hyperparameters, with the values that were computed for those left open."""
        bank = self.bank
        return {
            **self.logged_facts,
            **self.hparams,
            "feature": bank.features[bank.chosen],
            "widths": str(list(bank.shape.widths)),
            "dropout": bank.shape.dropout,
            "weight_decay": self._weight_decay,
            "pos_weight": float(self._loss.pos_weight),
            "batch_size": self._data.batch_size,
        }

    def _log_finished(self, split: str) -> None:
        bank, head = self.bank, self.bank.chosen
        scaling = bank.slope[head].item(), bank.intercept[head].item()
        self._epoch_metrics().log(self, split, head, scaling)

    def _epoch_metrics(self) -> EpochMetrics:
        outputs, self._outputs = self._outputs, []
        return EpochMetrics(outputs)
