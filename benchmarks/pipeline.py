"""Generating, labelling and extracting: a run against the plain loop, on the same rows.

python benchmarks/pipeline.py --rows 512
"""

from dataclasses import replace

import numpy as np
import torch
from loop import Loop
from workload import MIND_FEATURE, clocked, parser_for, scratch_run, setting

from halluscope.features.names import columns_of
from halluscope.pipeline import stored


def worst_difference(ours, theirs):
    return (np.linalg.norm(ours - theirs, axis=1) / np.linalg.norm(theirs, axis=1)).max()


def matrix_rate(model):
    """Operations a second in a large product, through the model's own kind of linear layer."""
    layers = (part for part in model.blocks[0].modules() if isinstance(part, torch.nn.Linear))
    size = 8192 if model.device.type == "cuda" else 2048
    layer = type(next(layers))(size, size, False, model.device, model.module.dtype)
    inputs = torch.randn_like(layer.weight)
    with torch.inference_mode():
        return 2 * size**3 / min(clocked(lambda: layer(inputs))[0] for _ in range(10))


def main():
    parser = parser_for(__doc__, rows=256)
    parser.add_argument("--every", type=int, default=1, help="time the loop on every n-th row")
    options = parser.parse_args()
    with scratch_run(options, MIND_FEATURE) as run:
        model, rows, columns = run.llm.model, run.examples, columns_of(run.features[0])
        loop = Loop(options.model, model.module.dtype, model.device)
        sample = slice(None, None, options.every)

        def one_by_one(row):
            tokens = loop.answer(row.question, options.tokens)
            text = loop.tokenizer.decode(tokens, skip_special_tokens=True)
            ending = "length" if len(tokens) == options.tokens else "stop"
            (found,) = run.labeller.measure([replace(row, response=text, finish_reason=ending)])
            return tuple(tokens), found, loop.features(row.question, tokens)

        def stages():
            answered = stored.answers(run)
            labels, store = stored.labels(run, answered), stored.store(run, answered, run.features)
            vectors = store.read(columns, np.arange(len(answered))).values()
            return answered, labels, np.hstack(list(vectors))

        def read():
            vectors = np.empty_like(features)
            for done in run.llm.extractor().read(answered, columns):
                vectors[done.places] = np.hstack(list(done.columns.values()))
            return vectors

        one_by_one(rows[0])
        list(run.llm.extractor().generate(rows[:8], [], run.provenance.generation))
        loop_all, looped = clocked(lambda: [one_by_one(row) for row in rows[sample]])
        our_all, (answered, labels, features) = clocked(stages)
        loop_read, theirs = clocked(
            lambda: np.stack([loop.features(r.question, r.token_ids) for r in answered[sample]])
        )
        fed = []
        with model.blocks[0].register_forward_pre_hook(lambda _, a: fed.append(a[0].shape[:2])):
            our_read, reread = clocked(read)

    tokens, their_labels, _ = zip(*looped, strict=True)
    pairs = list(zip(answered[sample], labels[sample], tokens, their_labels, strict=True))
    same = np.mean([row.token_ids == own for row, _, own, _ in pairs])
    agreed = np.mean([ours.outcome == other.outcome for _, ours, _, other in pairs])
    difference = max(worst_difference(ours[sample], theirs) for ours in (features, reread))
    # The loop's time follows the tokens that it writes, and its reading follows the rows.
    written = sum(len(row.token_ids) + 1 for row in answered)
    loop_all *= written / sum(len(own) + 1 for own in tokens)
    loop_read *= len(rows) / len(tokens)
    print(f"{setting(model)}: {len(rows)} rows, {written / len(rows) - 1:.1f} tokens each")
    for name, slow, fast in (("All three", loop_all, our_all), ("Extraction", loop_read, our_read)):
        print(f"{name}: loop {slow:.1f} s, halluscope {fast:.2f} s, {slow / fast:.1f}x")
    if not options.quantization:
        weights = sum(weight.numel() for block in model.blocks for weight in block.parameters())
        rate, peak = 2 * weights * sum(map(torch.Size.numel, fed)) / our_read, matrix_rate(model)
        print(
            f"Extraction runs at {rate / peak:.0%} of the matrix rate of {peak / 1e9:,.0f} GFLOP/s"
        )
    print(f"Same answers {same:.1%}, same labels {agreed:.1%}, features within {difference:.1e}")
    # In lower precision another batch shape can change a token, and the rest of its answer.
    exact = model.module.dtype == torch.float32 and not options.quantization
    if difference > (1e-3 if exact else 0.1) or (exact and same < 1):
        raise SystemExit("The two ways disagree.")


if __name__ == "__main__":
    main()
