"""Several devices or machines, started by Lightning's own strategy.

Rank 0 leads: it alone runs the pipeline and changes the run folder's files. The others wait for
calls from it, and write only shards of their own, so nothing stored depends on their number.
A call is a module's function, which travels by name, with settings, paths and rows as arguments.
"""

import atexit
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, NoReturn

from lightning import Trainer
from lightning.pytorch.plugins.environments import TorchElasticEnvironment
from lightning.pytorch.strategies import DDPStrategy
from torch import distributed

from halluscope.calls import flag
from halluscope.engine.engine import LOOKAHEAD
from halluscope.engine.forward import grouped
from halluscope.errors import HalluscopeError
from halluscope.features.extractor import windows
from halluscope.pipeline.config.settings import RunSettings
from halluscope.pipeline.llm import LanguageModel

# Anything with a `row`, which is an `Example`.
Item = Any
# Takes the model, some items and further arguments, stores results, and yields each batch's size.
RankJob = Callable[..., Iterator[int]]
Call = tuple[Callable[..., None], tuple[Any, ...]]

# More rows than this on the same passages are divided, so that one document keeps all ranks busy.
ROWS_TOGETHER = 16
# The others wait through all that the leader does alone, such as a day of judging.
PATIENCE = timedelta(days=30)
LOST = (
    "Another rank has stopped, and its own message says why. Finished work is kept: run the "
    "command again, with any number of ranks."
)


@dataclass
class Ranks:
    size: int = 1
    _group: Any = None
    _is_idle: bool = True

    def spread(
        self, job: RankJob, llm: Any, items: Sequence[Item], *arguments: Any
    ) -> Iterator[int]:
        """Give each item to one rank."""
        for dealt in windows(_sharing_prefixes(items), LOOKAHEAD * self.size):
            ours, *others = (
                [item for group in dealt[rank :: self.size] for item in group]
                for rank in range(self.size)
            )
            model = llm.settings, llm.to_record()
            with self.helping([(_do_share, (job, *model, share, *arguments)) for share in others]):
                yield from job(llm, ours, *arguments)
            yield sum(map(len, others))

    @contextmanager
    def helping(self, calls: Sequence[Call]) -> Iterator[None]:
        """Let the other ranks help.

        Each other rank makes its call during the block, which ends when all are done.
        """
        if not calls:
            yield
            return
        if not self._is_idle:
            raise HalluscopeError("The other ranks were left in mid-work. Start the program again.")
        self._is_idle = False
        self._scatter([None, *calls])
        yield
        self._meet()
        self._is_idle = True

    def serve(self) -> NoReturn:
        while call := self._scatter(None):
            function, arguments = call
            function(*arguments)
            self._meet()
        self._leave()
        sys.exit(0)

    def dismiss(self) -> None:
        if self._is_idle:
            self._scatter([None] * self.size)
            self._leave()

    def _leave(self) -> None:
        """Leave the process group.

        A thread of gloo's that outlives the interpreter would abort the process.
        """
        self._group = None
        if distributed.is_initialized():
            distributed.destroy_process_group()

    def _scatter(self, calls: list[Call | None] | None) -> Call | None:
        received = [None]
        with _noticing_loss():
            distributed.scatter_object_list(received, calls, src=0, group=self._group)
        return received[0]

    def _meet(self) -> None:
        with _noticing_loss():
            distributed.barrier(self._group)


# A process can join only once, so later runs of the same program find their ranks here.
_joined: list[Ranks] = []
# A rank that follows keeps its model from one call to the next.
_loaded: list[LanguageModel] = []


def join_ranks(trainer: Trainer) -> Ranks:
    """Start or join the trainer's processes. Only the leader returns."""
    strategy, size = trainer.strategy, trainer.world_size
    if size == 1:
        if TorchElasticEnvironment.detect() and TorchElasticEnvironment().world_size() > 1:
            raise HalluscopeError(
                f"torchrun has started several processes. Set {flag('trainer.devices')} to its "
                f"--nproc-per-node, and {flag('trainer.num_nodes')} to its --nnodes.",
                setting="trainer.devices",
            )
        if strategy.root_device.index:
            # The frozen model then goes where --trainer.devices says.
            trainer.accelerator.setup_device(strategy.root_device)
        return Ranks()
    launcher = strategy.launcher
    # Those that fork or spawn know no cluster, and end their processes after one function.
    restarts_script = hasattr(launcher, "cluster_environment")
    if not (isinstance(strategy, DDPStrategy) and launcher and restarts_script):
        raise HalluscopeError(
            f"Several ranks need {flag('trainer.strategy')} ddp, and no notebook.",
            setting="trainer.strategy",
        )
    if not _joined:
        try:
            launcher.launch(strategy.setup_environment, trainer=trainer)
        except ValueError as error:
            raise HalluscopeError(str(error)) from error
        # Not NCCL, which would keep the waiting ranks' GPUs spinning.
        _joined.append(Ranks(size, distributed.new_group(timeout=PATIENCE, backend="gloo")))
        if not trainer.is_global_zero:
            _joined[0].serve()
        atexit.register(_joined[0].dismiss)
    if _joined[0].size != size:
        raise HalluscopeError(f"This program has {_joined[0].size} ranks, and cannot have {size}.")
    return _joined[0]


def _sharing_prefixes(items: Sequence[Item]) -> Iterator[list[Item]]:
    """Yield groups for one rank each, which then computes their image or their passages once."""
    for group in grouped(items, lambda item: item.row.image or item.row.passages or id(item)):
        size = len(group) if group[0].row.image else ROWS_TOGETHER
        yield from (group[start : start + size] for start in range(0, len(group), size))


def _do_share(
    job: RankJob, settings: RunSettings, record: dict[str, Any], items: list[Any], *arguments: Any
) -> None:
    """Run this rank's share of a job.

    This rank loads its own weights, and checks them against the leader's `record`.
    """
    if not _loaded or (_loaded[0].settings, _loaded[0].record) != (settings, record):
        _loaded[:] = [LanguageModel(settings, record)]
        _loaded[0].record = record
    for _ in job(_loaded[0], items, *arguments):
        pass


@contextmanager
def _noticing_loss() -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:
        raise HalluscopeError(LOST) from error
