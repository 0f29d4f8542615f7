"""Progress bars, on standard error. A call from Python has them only if it asks."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from lightning import Callback, LightningModule, Trainer
from tqdm import tqdm

from halluscope.calls import current_call

if TYPE_CHECKING:
    from halluscope.pipeline.llm import LanguageModel

# Its percentage counts the work on unfinished rows too, and so stands apart from the rows done.
MODEL_BAR = "{desc}: {percentage:3.0f}%|{bar}| [{elapsed}<{remaining}{postfix}]"


def progress(
    description: str, total: int | None, done: int = 0, unit: str = "row", **options: Any
) -> Any:
    call = current_call()
    # In a log file, a line now and then serves better than a redrawn bar. A notebook redraws it.
    seconds = 0.1 if call or sys.stderr.isatty() else 5
    options |= {"mininterval": seconds, "disable": bool(call and not call.progress)}
    return tqdm(desc=description, total=total, initial=done, unit=unit, **options)


@contextmanager
def model_progress(
    description: str, llm: "LanguageModel | None", total: int, done: int = 0
) -> Iterator[Callable[[int], None]]:
    """Yield a function to call with the size of each batch of rows that is handed over.

    Hundreds of rows run together and end late, so the bar also moves after each forward pass of
    `llm`. Without one, as when several ranks share the rows, it moves only with the batches.
    """
    extractor = llm and llm.extractor()
    before, stored, due = extractor.finished if extractor else 0, 0, 0.0

    def draw() -> None:
        nonlocal due
        finished = done + max(stored, extractor.finished - before if extractor else 0)
        running = extractor.engine.in_progress if extractor else 0
        # A long row takes several requests, which could add up to more than the rows.
        bar.n = max(bar.n, min(finished + running, total))
        bar.set_postfix_str(f"{finished:,}/{total:,} rows done")
        due = time.monotonic() + bar.mininterval

    def watch() -> None:
        if not bar.disable and time.monotonic() >= due:
            draw()

    def count(rows: int) -> None:
        nonlocal stored
        stored += rows
        watch()

    with progress(description, total, done, bar_format=MODEL_BAR) as bar:
        if extractor:
            extractor.engine.watch(watch)
        try:
            yield count
            if not bar.disable:
                draw()
        finally:
            if extractor:
                extractor.engine.watch(None)


class EpochProgress(Callback):
    """Shows epochs on standard error. Lightning's own bars write to standard output."""

    _bar: Any

    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._bar = progress("Training", trainer.max_epochs, trainer.current_epoch, "epoch")

    def on_train_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if (auroc := trainer.callback_metrics.get("val_auroc")) is not None:
            self._bar.set_postfix(val_auroc=f"{auroc:.3f}", refresh=False)
        self._bar.update()

    def on_train_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._bar.close()
