"""Draw the actions of several runs on the same test rows in one plot.

python benchmarks/action_plot.py PICTURE.png RUN [RUN ...]
"""

import json
import sys
from pathlib import Path

from halluscope.report.plots.figures import save_plot
from halluscope.report.plots.results import cost_plot


def main(picture: Path, *runs: Path) -> None:
    """The guard that is marked is the first run's."""
    first, *others = (json.loads((run / "metrics.json").read_bytes())["actions"] for run in runs)
    for other in others:
        if other["never"] != first["never"]:
            sys.exit("The runs differ in their test rows or first answers. Plot them apart.")
        first["tried"] |= other["tried"]
    save_plot(cost_plot(first), picture)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
