"""What a risk for every token costs, against plain `generate` on the same model and prompt.

By default the risks come from `Detector.ask`, and with --attach from `generate` itself.
"""

import argparse
import sys
import time
from collections import defaultdict
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, replace
from typing import Any, get_args
from unittest.mock import patch

import numpy as np
import torch
from scipy.stats import bootstrap
from transformers import GenerationConfig

from halluscope import Detector, HalluscopeError, Probe, attach
from halluscope.data.record import Example
from halluscope.engine.backends.transformers import interception
from halluscope.engine.backends.transformers.generate_call import GenerateCall
from halluscope.engine.engine import Engine
from halluscope.engine.forward import ForwardPass
from halluscope.engine.request import Request
from halluscope.engine.sampling import GenerationSettings
from halluscope.inference.detector import provenance_of
from halluscope.models.frozen import FrozenModel
from halluscope.models.loading import open_model
from halluscope.models.prompts import PromptEncoder
from halluscope.models.settings import Dtype, ModelSettings

QUESTION = "Tell the history of the city of Lima, at length."
PLAIN, BARE, RISK = "generate", "the engine without a probe", "per-token risk"
# "Around" a token is this many tokens.
WINDOW = 20


@dataclass(frozen=True)
class Timing:
    text: str
    total: float
    steps: np.ndarray  # seconds from each token's pass to the next one's
    outside: np.ndarray  # of those, the seconds in taps or between the passes


def timed(model: FrozenModel, arm: Callable[[], str]) -> Timing:
    """Every arm is clocked the same way, by hooks around the model's forward pass."""
    starts, ends, in_taps = [], [], []
    pool = ForwardPass.visit

    def now() -> float:
        if model.device.type != "cpu":
            torch.accelerator.synchronize()
        return time.perf_counter()

    def before(*_: Any) -> None:
        starts.append(now())
        in_taps.append(0.0)

    def timed_pool(*arguments: Any) -> None:
        start = time.perf_counter()
        pool(*arguments)
        in_taps[-1] += time.perf_counter() - start

    with ExitStack() as stack:
        stack.enter_context(model.module.register_forward_pre_hook(before))
        stack.enter_context(model.module.register_forward_hook(lambda *_: ends.append(now())))
        stack.enter_context(patch.object(ForwardPass, "visit", timed_pool))
        start = now()
        text = arm()
        total = now() - start
    outside = np.subtract(starts[1:], ends[:-1]) + in_taps[:-1]
    # The first pass reads the prompt.
    return Timing(text, total, np.diff(starts)[1:], outside[1:])


def arms_of(probe: Probe, model: FrozenModel) -> dict[str, Callable[[int], str]]:
    """Three ways to decode so many tokens greedily, none of which knows an end token."""
    greedy = replace(provenance_of(probe), generation=GenerationSettings(until="end"))
    probe.origin = replace(probe.origin, provenance=greedy)
    detector, engine = Detector(probe, model), Engine.of(model)
    model.end_tokens = frozenset()
    model.module.generation_config = GenerationConfig()
    encoder, row = PromptEncoder(model, greedy.prompt), Example(id="0", question=QUESTION)

    def plain(tokens: int) -> str:
        prompt = torch.tensor([encoder.encode(row, tokens).prompt], device=model.device)
        mask = torch.ones_like(prompt)
        output = model.module.generate(prompt, attention_mask=mask, max_new_tokens=tokens)
        return model.decode(output[0, prompt.shape[1] :].tolist())

    def bare(tokens: int) -> str:
        request = Request(encoder.encode(row, tokens), GenerationSettings(tokens, until="end"))
        *_, last = engine.run([request])
        return model.decode(last.tokens)

    def risk(tokens: int) -> str:
        return "".join(token.text for token in detector.ask(row, max_new_tokens=tokens).tokens)

    return {PLAIN: plain, BARE: bare, RISK: risk}


def measure(
    model: FrozenModel, arms: dict[str, Callable[[int], str]], tokens: int, repeats: int
) -> dict[str, list[Timing]]:
    names = list(arms)
    timings: dict[str, list[Timing]] = {name: [] for name in names}
    for arm in arms.values():
        arm(WINDOW)
    for repeat in range(repeats):
        # Each repeat starts with another arm, so that drift in the machine favours none.
        for name in np.roll(names, repeat):
            timing = timed(model, lambda name=name: arms[name](tokens))
            timings[name].append(timing)
            print(f"{repeat + 1}/{repeats} {name}: {timing.total:.2f} s", file=sys.stderr)
    if len({timing.text for runs in timings.values() for timing in runs}) > 1:
        raise HalluscopeError("The arms wrote different texts. Try --dtype float32.")
    if any(len(run.steps) < tokens - 2 for runs in timings.values() for run in runs):
        raise HalluscopeError(f"An arm stopped before {tokens} tokens.")
    return timings


def report(timings: dict[str, list[Timing]], tokens: int) -> None:
    print(f"The text is identical in all arms, over {tokens:,} tokens.\n")
    print("Whole answer, ratio of times: median (lowest to highest repeat)")
    for other in (PLAIN, BARE):
        ratios = [a.total / b.total for a, b in zip(timings[RISK], timings[other], strict=True)]
        print(
            f"  {RISK} / {other}: {np.median(ratios):.3f} ({min(ratios):.3f} to {max(ratios):.3f})"
        )
    for token, window in ((10, slice(WINDOW)), (tokens, slice(tokens - 2 - WINDOW, tokens - 2))):
        steps, outside = (
            {
                # A mean within a run, so that the rare tokens that end a sentence count.
                name: 1000 * np.median([getattr(run, part)[window].mean() for run in runs])
                for name, runs in timings.items()
            }
            for part in ("steps", "outside")
        )
        print(f"\nAround token {token:,}, ms a token")
        print(f"  {RISK}: {steps[RISK]:.3f}")
        for other in (PLAIN, BARE):
            print(
                f"  {other}: {steps[other]:.3f} (risk adds {steps[RISK] / steps[other] - 1:+.1%})"
            )
        work = outside[RISK] - outside[BARE]
        print(f"  probe work, timed directly: {work:.3f} ({work / steps[PLAIN]:.1%} of {PLAIN})")


def compare_attached(
    probe: Probe, model: FrozenModel, rows: int, tokens: int, repeats: int
) -> None:
    """The plain arm has no hook on the model. Neither arm knows an end token."""
    model.module.generation_config = GenerationConfig()
    encoder = PromptEncoder(model, provenance_of(probe).prompt)
    prompt = encoder.encode(Example(id="0", question=QUESTION), tokens).prompt
    prompts = torch.tensor([prompt] * rows, device=model.device)
    # A guard's steering would change the text.
    probe.policy = None
    spent: dict[str, float] = defaultdict(float)
    # Other programs disturb a thread's own time least, but it holds all the work only if alone.
    is_alone = model.device.type == "cpu" and torch.get_num_threads() == 1
    clock = time.thread_time if is_alone else time.perf_counter

    def clocked(owner: Any, name: str, account: str) -> Any:
        function = getattr(owner, name)

        def timed_function(*arguments: Any, **options: Any) -> Any:
            start = clock()
            try:
                return function(*arguments, **options)
            finally:
                spent[account] += clock() - start

        return patch.object(owner, name, timed_function)

    def generate(count: int) -> tuple[float, list[list[int]]]:
        start, mask = clock(), torch.ones_like(prompts)
        written = model.module.generate(prompts, attention_mask=mask, max_new_tokens=count).tolist()
        return clock() - start, written

    def attached(count: int) -> tuple[float, list[list[int]]]:
        spent.clear()
        with ExitStack() as stack:
            replies = stack.enter_context(attach(probe, model.module, model.tokenizer))
            for name in ("visit", "take_logits", "take_tokens"):
                stack.enter_context(clocked(GenerateCall, name, "hooks"))
            stack.enter_context(clocked(GenerateCall, "_run", "last pass"))
            stack.enter_context(clocked(interception, "_decode", "followed"))
            stack.enter_context(clocked(type(model.module), "_sample", "loop"))
            seconds, written = generate(count)
        if [list(reply.token_ids) for reply in replies] != [row[-count:] for row in written]:
            raise HalluscopeError("The replies lack some of the tokens.")
        return seconds, written

    arms, found = [generate, attached], defaultdict(list)
    for arm in arms:
        arm(2)
    for repeat in range(repeats):
        results = {arm: arm(tokens) for arm in (arms[::-1] if repeat % 2 else arms)}
        (plain, text), (followed, same) = results[generate], results[attached]
        if text != same:
            raise HalluscopeError("The arms wrote different texts.")
        own = spent["followed"] - spent["loop"] + spent["hooks"] - spent["last pass"]
        rest = followed - own - spent["last pass"]
        found["attach / generate - 1, for whole calls"].append(followed / plain - 1)
        found["own work, timed directly"].append(own / rest)
        found["the last token's pass, at the limit only"].append(spent["last pass"] / rest)
    print(f"{rows} rows of {tokens:,} tokens: medians with 95% intervals")
    for name, shares in found.items():
        low, high = bootstrap((shares,), np.median, method="percentile").confidence_interval
        print(f"  {name}: {np.median(shares):+.2%} [{low:+.2%}, {high:+.2%}]")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkpoint")
    parser.add_argument("--tokens", type=int, default=1000)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--dtype", choices=get_args(Dtype), default="float32")
    parser.add_argument("--device", default="auto")
    parser.add_argument("--model", help="a hub id or folder, instead of the one in the checkpoint")
    parser.add_argument("--attach", action="store_true", help="time `attach` instead of `ask`")
    parser.add_argument("--rows", type=int, default=1, help="the size of the batch, for --attach")
    options = parser.parse_args()
    if options.tokens < 2 * WINDOW + 2 or options.repeats < 1:
        parser.error(f"give at least {2 * WINDOW + 2} tokens and 1 repeat")
    probe = Probe.load(options.checkpoint).select()
    trained_on = provenance_of(probe)
    name, revision = (
        (options.model, None) if options.model else (trained_on.model.name, trained_on.revision)
    )
    model = open_model(ModelSettings(name, revision, options.device, options.dtype))
    threads = torch.get_num_threads()
    print(f"{name}, {model.module.dtype}, {model.device}, {threads} threads, {probe.feature}")
    if options.attach:
        compare_attached(probe, model, options.rows, options.tokens, options.repeats)
    else:
        timings = measure(model, arms_of(probe, model), options.tokens, options.repeats)
        report(timings, options.tokens)


if __name__ == "__main__":
    try:
        main()
    except HalluscopeError as error:
        sys.exit(str(error))
