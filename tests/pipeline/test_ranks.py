"""Two CPU processes on loopback give what one does."""

import json
import os
import socket
import subprocess
import sys
from contextlib import nullcontext
from pathlib import Path
from unittest.mock import Mock

import pytest

from halluscope.cli.main import main
from halluscope.data.record import Example
from halluscope.pipeline.cache import Pending
from halluscope.pipeline.ranks import Ranks
from tests.runs import (
    arguments,
    assert_same,
    judged_rows,
    open_rows,
    read_lines,
    refusal,
    run,
    write_lines,
)

ROOT = Path(__file__).parents[2]
CPU = ["--trainer.accelerator=cpu", "--llm.device=cpu", "--batch_tokens=400"]
# Neither the rows, nor a batch, nor a split divides by two.
UNEVEN = [*CPU, "--features.prefixes=[50]", "--data.batch_size=15", "--folds=2"]
ENTRY = """
import os, sys
from halluscope.cli.main import main
from halluscope.pipeline import cache

append, batches = cache.append_rows, []
rank = os.environ.get("RANK") or os.environ.get("SLURM_PROCID") or os.environ.get("LOCAL_RANK", "0")

def noted(shard, rows):
    rows = list(rows)
    append(shard, rows)
    if rank != "0":
        print(f"rank {rank} wrote {len(rows)} to {shard.parent.name}.shards", flush=True)
        batches.append(rows)
        if len(batches) == int(os.environ.get("DIE_AFTER", 0)):
            os.kill(os.getpid(), 9)

cache.append_rows = noted
from halluscope.pipeline import training
from halluscope.features import extractor
training.SECONDS_BETWEEN_SNAPSHOTS, extractor.BUFFER_ROWS = 0, 8
sys.exit(main())
"""


@pytest.fixture
def start(tmp_path):
    (entry := tmp_path / "entry.py").write_text(ENTRY)
    processes = []

    def started(command, launcher=(), **variables):
        environment = os.environ | {"OMP_NUM_THREADS": "1", "MASTER_ADDR": "127.0.0.1"} | variables
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        command = [sys.executable, *launcher, entry, *command]
        processes.append(subprocess.Popen(command, env=environment, **options))
        return processes[-1]

    yield started
    for process in processes:
        process.kill()


def output_of(process, succeeds=True):
    output = process.communicate(timeout=300)[0]
    assert (process.returncode == 0) == succeeds, output
    return output


def written(output, shards):
    return sum(
        int(line.split(" wrote ")[1].split()[0]) for line in output.splitlines() if shards in line
    )


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return str(listener.getsockname()[1])


@pytest.fixture(scope="module")
def alone(tmp_path_factory, tiny_folder):
    folder = tmp_path_factory.mktemp("alone")
    data = write_lines(folder / "rows.jsonl", open_rows(43) + judged_rows(40))
    return data, run(data, tiny_folder, folder / "run", *UNEVEN)


def aurocs(folder):
    metrics = json.loads((folder / "metrics.json").read_text())
    validated = [candidate["val_auroc"] for candidate in metrics["candidates"].values()]
    return [*validated, metrics["auroc"]["value"], metrics["cross_validated"]["auroc"]["value"]]


def test_two_devices_give_the_rows_and_the_probe_of_one(start, alone, tiny_folder, tmp_path):
    data, expected = alone
    command = arguments("run", data, tiny_folder, tmp_path / "run", *UNEVEN, "--trainer.devices=2")
    strategy = {"class_path": "DDPStrategy", "init_args": {"process_group_backend": "gloo"}}
    output = output_of(start([*command, f"--trainer.strategy={json.dumps(strategy)}"]))
    assert (written(output, "answers.shards"), output.count("Next:")) == (41, 1)
    assert_same(tmp_path / "run", expected)
    assert aurocs(tmp_path / "run") == pytest.approx(aurocs(expected), abs=1e-6)


@pytest.mark.parametrize(
    ("passages", "ours", "theirs"),
    [("aabbccab", "aaacc", "bbb"), ("a" * 40, "a" * 24, "a" * 16)],
)
def test_a_rank_gets_the_rows_of_one_passage_unless_they_are_many(passages, ours, theirs):
    rows = [
        Pending(str(n), Example(id=str(n), question="Why?", passages=(text,)))
        for n, text in enumerate(passages)
    ]
    ranks, job = Ranks(size=2), Mock(return_value=[])
    ranks.helping = Mock(return_value=nullcontext())
    list(ranks.spread(job, Mock(), rows))
    ((_, (*_, sent)),) = ranks.helping.call_args.args[0]
    shares = job.call_args.args[1], sent
    assert ["".join(item.row.context for item in share) for share in shares] == [ours, theirs]


def test_a_run_that_lost_a_node_goes_on_with_one(start, alone, tiny_folder, tmp_path, work):
    """The two nodes are SLURM's, as far as its variables go."""
    data, expected = alone
    command = arguments("run", data, tiny_folder, tmp_path / "run", *UNEVEN)
    job = {"SLURM_NTASKS": "2", "SLURM_NTASKS_PER_NODE": "1", "SLURM_NNODES": "2"}
    job |= {"SLURM_JOB_NAME": "run", "SLURM_LOCALID": "0", "MASTER_PORT": free_port()}
    first, second = (
        start(
            [*command, "--trainer.num_nodes=2"],
            SLURM_PROCID=n,
            SLURM_NODEID=n,
            DIE_AFTER="2",
            **job,
        )
        for n in "01"
    )
    assert "Another rank has stopped" in output_of(first, succeeds=False)
    theirs = written(output_of(second, succeeds=False), "answers.shards")
    shards = (tmp_path / "run/cache/halluscope/answers").iterdir()
    finished = sum(len(read_lines(shard)) for shard in shards)
    assert 0 < theirs < finished
    assert main(command) == 0
    assert 0 < work["read"] + work["generate"] == 83 - finished
    assert_same(tmp_path / "run", expected)


def test_steering_is_shared_under_torchrun(start, tiny_folder, tmp_path):
    guard = ROOT / "tests/stored/v1"
    data = write_lines(tmp_path / "rows.jsonl", read_lines(guard / "rows.jsonl")[:41])

    def command(out):
        given = [f"--data={data}", f"--model={guard / 'model'}", f"--out={tmp_path / out}"]
        checkpoint = f"--ckpt_path={guard / 'run/guard.ckpt'}"
        return ["test", f"--config={guard / 'run'}", *given, checkpoint, *CPU]

    torchrun = ["-m", "torch.distributed.run", "--nproc-per-node=2", f"--master-port={free_port()}"]
    together = start([*command("two"), "--trainer.devices=2"], torchrun)
    assert main(command("one")) == 0
    assert written(output_of(together), "steered.shards") > 0
    ours, theirs = (read_lines(tmp_path / out / "guarded.jsonl") for out in ("two", "one"))
    assert ours == [row | {"risk": pytest.approx(row["risk"], abs=1e-4)} for row in theirs]


@pytest.mark.parametrize(
    ("setting", "said"),
    [("--llm.device_map=auto", "one or the other"), ("--trainer.strategy=ddp_spawn", "ddp")],
)
def test_what_cannot_be_shared_is_refused(open_file, tiny_folder, tmp_path, capsys, setting, said):
    command = arguments("run", open_file, tiny_folder, tmp_path, *CPU, "--trainer.devices=2")
    assert said in refusal(capsys, [*command, setting])
