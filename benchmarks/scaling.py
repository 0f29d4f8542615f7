"""Each stage's time and memory as the rows grow, or those of training on a very large store.

python benchmarks/scaling.py stages SCRATCH --rows 5000 50000
python benchmarks/scaling.py store SCRATCH --rows 100000
The model is tiny and the features random, so that halluscope's own work is what shows.
"""

import argparse
import json
import os
import subprocess
import sys
import time
from pathlib import Path

import h5py
import numpy as np

ROOT = Path(__file__).parents[1]
WIDTH, BLOCK = 6144, 4096


def measured(*arguments):
    """The seconds and the peak resident megabytes of one command."""
    began = time.perf_counter()
    command = [sys.executable, ROOT / "cli.py", *arguments]
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"Failed: {arguments}")
    return f"{time.perf_counter() - began:7.1f} s {usage.ru_maxrss / 1024:6.0f} MB"


def write_rows(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows), encoding="utf-8")
    return path


def stages(scratch, count):
    """Half the rows are answered by the model, and half bring an answer to be labelled."""
    rows = (
        {"question": f"Who wrote book {n}?", "group": n // 10, "reference": "Lima"}
        | (
            {"hallucinated": n // 2 % 2}
            if n % 2
            else {"response": f"In {'Lima' if n % 4 else 'Paris'} {n}."}
        )
        for n in range(count)
    )
    common = [
        f"--data={write_rows(scratch / f'{count}.jsonl', rows)}",
        f"--model={ROOT / 'tests/stored/v1/model'}",
        f"--out={scratch / str(count)}",
        "--llm.dtype=float32",
        "--generation.max_new_tokens=8",
        "--trainer.max_epochs=3",
    ]
    other = "--features.candidates=[answer_last@1,prompt_last@1]"
    for verb, *more in (["generate"], ["label"], ["extract", other], ["fit"], ["test"]):
        recipe = "--config=qa" if verb in ("fit", "test") else "qa"
        print(f"{count:7} rows {verb:9}{measured(verb, recipe, *common, *more)}", flush=True)


def store(scratch, count):
    """The classes lie in two halves of the file, which only a full shuffle trains on well."""
    random, labels = np.random.default_rng(0), np.arange(count) >= count // 2
    with h5py.File(scratch / "features.h5", "w") as file:
        column = file.create_dataset("states", (count, WIDTH), "float16")
        for start in range(0, count, BLOCK):
            own = labels[start : start + BLOCK]
            values = random.random((len(own), WIDTH), np.float32)
            values[:, :16] += 0.1 * own[:, None]
            column[start : start + BLOCK] = values.astype(np.float16)
    rows = ({"question": f"{n}?", "hallucinated": int(label)} for n, label in enumerate(labels))
    result = measured(
        "fit",
        "--config=qa",
        f"--data={write_rows(scratch / 'rows.jsonl', rows)}",
        f"--features.file={scratch / 'features.h5'}",
        f"--out={scratch / f'store-{count}'}",
        "--trainer.max_epochs=2",
    )
    print(f"{count} rows of {WIDTH} features, imported and trained for two epochs: {result}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["stages", "store"])
    parser.add_argument("scratch", type=Path, help="a new folder; 500,000 rows need 31 GB")
    parser.add_argument("--rows", type=int, nargs="+", required=True)
    options = parser.parse_args()
    options.scratch.mkdir(parents=True)
    for count in options.rows:
        {"stages": stages, "store": store}[options.what](options.scratch, count)


if __name__ == "__main__":
    main()
