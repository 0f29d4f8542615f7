"""HALP's eleven features: halluscope against a loop over one question at a time.

python benchmarks/vision_extraction.py questions.jsonl --images 30
"""

import argparse
import time
from itertools import groupby, islice

import numpy as np
import torch

from halluscope.data.images import load_image
from halluscope.data.rows import read_rows
from halluscope.features.extractor import Extractor
from halluscope.features.halp_files import HALP_FEATURES
from halluscope.features.names import resolve_features, tap_of
from halluscope.models.loading import open_model
from halluscope.models.prompts import PromptEncoder, PromptFormat
from halluscope.models.settings import ModelSettings

OPTIONS = {"do_image_splitting": False}


@torch.inference_mode()
def one_at_a_time(model, rows, columns):
    """What the published scripts do, on SmolVLM's classes, with the last block read by a hook."""
    module, processor, seen = model.module, model.family.processor, {}
    hooks = [
        module.model.vision_model.register_forward_hook(lambda *a: seen.update(vision=a[2][0])),
        model.blocks[-1].register_forward_hook(lambda *a: seen.update(last=a[2])),
    ]
    features = {column: [] for column in columns}
    for row in rows:
        content = [{"type": "image"}, {"type": "text", "text": row.question}]
        turn = [{"role": "user", "content": content}]
        text = processor.apply_chat_template(turn, add_generation_prompt=True)
        inputs = processor(
            text=text, images=[load_image(row.image)], return_tensors="pt", **OPTIONS
        )
        output = module(**inputs.to(module.device), output_hidden_states=True, logits_to_keep=1)
        states = [*output.hidden_states[:-1], seen["last"]]
        last_image = (inputs.input_ids[0] == module.config.image_token_id).nonzero().max()
        for column in columns:
            tap = tap_of(column, model.depth)
            if tap.layers:
                vector = states[tap.layers[0]][0, last_image if tap.reads_image else -1]
            else:
                vector = seen["vision"].float().mean((0, 1))
            features[column].append(vector.float().cpu().numpy())
    for hook in hooks:
        hook.remove()
    return {column: np.stack(vectors) for column, vectors in features.items()}


def batched(model, rows, columns):
    model.tower.forget()
    extractor = Extractor(PromptEncoder(model, PromptFormat(processor=OPTIONS)), 8192)
    batches = list(extractor.read(rows, columns))
    ids = [row.id for batch in batches for row in batch.rows]
    order = [ids.index(row.id) for row in rows]
    return {c: np.concatenate([batch.columns[c] for batch in batches])[order] for c in columns}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data")
    parser.add_argument("--images", type=int, default=30, help="the first so many, with all rows")
    parser.add_argument("--model", default="HuggingFaceTB/SmolVLM-256M-Instruct")
    parser.add_argument("--dtype", default="auto")
    options = parser.parse_args()

    by_image = groupby(read_rows(options.data), key=lambda row: row.image)
    rows = [row for _, group in islice(by_image, options.images) for row in group]
    model = open_model(ModelSettings(options.model, dtype=options.dtype))
    columns = resolve_features(HALP_FEATURES, model.depth)
    seconds, results = {}, {}
    for extract in (one_at_a_time, batched):
        extract(model, rows[:2], columns)  # loads the weights and warms up
        began = time.perf_counter()
        results[extract] = extract(model, rows, columns)
        seconds[extract] = time.perf_counter() - began
        print(f"{extract.__name__:14} {seconds[extract]:7.1f} s")

    ours, theirs = results[batched], results[one_at_a_time]
    errors = [np.linalg.norm(ours[c] - theirs[c]) / np.linalg.norm(theirs[c]) for c in columns]
    print(f"{len(rows)} questions on {options.images} images, {model.module.dtype}")
    print(f"speed-up {seconds[one_at_a_time] / seconds[batched]:.2f}x")
    print(f"largest relative difference of a feature {max(errors):.1e}")
    if max(errors) > (1e-4 if model.module.dtype == torch.float32 else 0.1):
        raise SystemExit("The two ways disagree.")


if __name__ == "__main__":
    main()
