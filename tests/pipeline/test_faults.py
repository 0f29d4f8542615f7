"""A run on an unlucky machine."""

import random
import shutil
import signal

from halluscope import Probe
from halluscope.cli.main import main
from tests.forks import CONTEXT
from tests.runs import SMALL_BATCHES, arguments, assert_same

KILLS = 20


def started(script, command, **values):
    process = CONTEXT.Process(target=exec, args=(script, {"command": command, **values}))
    process.start()
    return process


KILLED = """
import os, sys, threading
from halluscope.cli.main import main
from halluscope.pipeline import training
import halluscope.report.page
from halluscope.features import extractor
training.SECONDS_BETWEEN_SNAPSHOTS, extractor.BUFFER_ROWS = 0, 16
halluscope.report.page.inline_svg = lambda _figure, name: name
sync, synced = os.fsync, []

def counted(descriptor):
    synced.append(sync(descriptor))
    if len(synced) == writes:
        threading.Timer(delay, os.kill, (os.getpid(), 9)).start()

os.fsync = counted
sys.exit(main(command))
"""


def test_a_run_killed_at_twenty_random_moments_ends_as_if_it_never_was(
    uninterrupted, tiny_folder, tmp_path
):
    """A moment is some milliseconds after a random write, so that no machine is too fast."""
    (data, expected), chance, kills, finished = uninterrupted, random.Random(0), 0, 0
    while kills < KILLS:
        out = tmp_path / str(finished)
        command = arguments("run", data, tiny_folder, out, *SMALL_BATCHES)
        moment = {"writes": chance.randint(1, 24), "delay": chance.uniform(0, 0.05)}
        (process := started(KILLED, command, **moment)).join()
        assert process.exitcode in (0, -signal.SIGKILL)
        kills += process.exitcode != 0
        if process.exitcode == 0 or kills == KILLS:
            assert main(command) == 0
            assert_same(out, expected)
            finished += 1


FULL = """
import io, resource, signal, sys
from halluscope.cli.main import main
signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
sys.stderr = io.StringIO()
resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))
status = main(command)
said.send(sys.stderr.getvalue())
sys.exit(status)
"""


def test_a_disk_that_fills_at_any_file_loses_nothing(uninterrupted, tiny_folder, tmp_path):
    """A limit on the size of files fails their writes half-way, as a full disk does."""
    data, expected = uninterrupted
    command = arguments("run", data, tiny_folder, tmp_path / "run", *SMALL_BATCHES)
    for size in (10, 5_000, 13_000, 20_000, 35_000, 70_000):
        heard, said = CONTEXT.Pipe()
        (process := started(FULL, command, size=size, said=said)).join()
        assert process.exitcode == 1
        output = heard.recv()
        assert "Traceback" not in output
        assert "Finished work is kept" in output.splitlines()[-1]
    assert main(command) == 0
    assert_same(tmp_path / "run", expected)


def test_the_checkpoint_of_a_slurm_requeue_is_neither_loaded_nor_deleted(
    uninterrupted, tmp_path, monkeypatch
):
    out = shutil.copytree(uninterrupted[1], tmp_path / "run")
    stale = Probe.load(out / "candidates.ckpt")
    stale.bank.slope.zero_()
    (logs,) = (out / "cache").rglob("logs")
    for folder in (out, logs):
        stale.save(folder / "hpc_ckpt_1.ckpt")
    for name, value in {"NTASKS": "1", "JOB_NAME": "run", "PROCID": "0", "LOCALID": "0"}.items():
        monkeypatch.setenv(f"SLURM_{name}", value)
    (out / "metrics.json").unlink()
    for verb in ("fit", "test"):
        assert main([verb, f"--config={out}"]) == 0
    assert_same(out, uninterrupted[1])
    assert (out / "hpc_ckpt_1.ckpt").exists()
