"""What a guard costs on passed and on steered rows, against plain `generate`.

python benchmarks/guard.py runs/guard/guard.ckpt
"""

import argparse
from dataclasses import replace

import numpy as np
from scipy.stats import bootstrap
from streaming import BARE, PLAIN, RISK, arms_of, timed

from halluscope import Probe
from halluscope.engine.steering import NEVER
from halluscope.inference.detector import provenance_of
from halluscope.models.loading import open_model
from halluscope.models.settings import ModelSettings

SHORT, LONG = 2, 16
PASSED, STEERED = "passed", "steered"


def arms_for(guard, model):
    """The same guard with its thresholds moved, so that the one prompt takes either path."""
    # Every token is steered, so that no cheaper step hides in the mean.
    vector = replace(guard.policy.vector, passes=None)
    arms = {}
    for name, threshold in ((PASSED, NEVER), (STEERED, 0.0)):
        probe = guard.select()
        probe.policy = replace(guard.policy, vector=vector).with_thresholds(threshold, NEVER)
        found = arms_of(probe, model)
        arms |= {PLAIN: found[PLAIN], BARE: found[BARE], name: found[RISK]}
    return arms


def measure(model, arms, tokens, repeats):
    for arm in arms.values():
        arm(tokens)
    timings = {name: [] for name in arms}
    for repeat in range(repeats):
        for name in np.roll(list(arms), repeat):
            timings[name].append(timed(model, lambda name=name: arms[name](tokens)))
    if len({run.text for name in (PLAIN, BARE, PASSED) for run in timings[name]}) > 1:
        raise SystemExit("A passed row differs from the unguarded answer.")
    return timings


def show(title, timings, arm, seconds):
    ours = np.array([seconds(run) for run in timings[arm]])
    print(f"{title}: {1000 * np.median(ours):.0f} ms")
    for other in (PLAIN, BARE):
        ratios = ours / [seconds(run) for run in timings[other]]
        low, high = bootstrap((ratios,), np.median, method="percentile").confidence_interval
        print(f"  over {other}: {np.median(ratios):.3f} [{low:.3f}, {high:.3f}]")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkpoint")
    parser.add_argument("--repeats", type=int, default=12, help="thrice as many for 2 tokens")
    parser.add_argument("--device", default="auto")
    options = parser.parse_args()
    guard = Probe.load(options.checkpoint)
    if not (guard.policy and guard.policy.vector):
        parser.error("give a guard.ckpt that holds a vector")
    made = provenance_of(guard)
    model = open_model(ModelSettings(made.model.name, made.revision, options.device, "float32"))
    arms = arms_for(guard, model)
    unsteered = {name: arm for name, arm in arms.items() if name != STEERED}
    short = measure(model, unsteered, SHORT, 3 * options.repeats)
    long = measure(model, arms, LONG, options.repeats)

    print(f"{made.model.name}, gate {guard.feature}, layers {sorted(guard.policy.vector.vectors)}")
    print("Medians of paired ratios of times, with 95% intervals")
    show(f"Passed, {SHORT} tokens", short, PASSED, lambda run: run.total)
    show(f"Passed, {LONG} tokens", long, PASSED, lambda run: run.total)
    show("Steered, a token", long, STEERED, lambda run: run.steps[2 - LONG :].mean())
    show(f"Steered, {LONG} tokens", long, STEERED, lambda run: run.total)


if __name__ == "__main__":
    main()
