"""Prompt reading and batched generation in int8, against llama.cpp at Q8_0 on the same threads.

python benchmarks/against_llama_cpp.py BIN --model HuggingFaceTB/SmolLM2-360M-Instruct

BIN holds llama-batched-bench, and the `gguf` package must be installed. Both sides get random
tokens that share no prefix, so the GGUF file has the model's weights and no tokenizer.
"""

import argparse
import json
import subprocess
import tempfile
from pathlib import Path

import gguf
import numpy as np
import torch
from transformers import AutoModelForCausalLM
from workload import clocked, setting

from halluscope.engine.engine import Engine
from halluscope.engine.request import Request
from halluscope.engine.sampling import GenerationSettings
from halluscope.models.loading import open_model
from halluscope.models.prompts import Encoded
from halluscope.models.settings import ModelSettings

BLOCK = 32


def q8_0(weight):
    """Blocks of 32 weights, each a float16 scale followed by its integers."""
    blocks = weight.float().view(-1, BLOCK)
    scales = blocks.abs().amax(1, keepdim=True).clamp(min=1e-12) / 127
    integers = (blocks / scales).round().to(torch.int8)
    packed = torch.cat([scales.half().view(torch.uint8), integers.view(torch.uint8)], 1)
    return packed.view(len(weight), -1).numpy()


def write_gguf(name, path):
    module = AutoModelForCausalLM.from_pretrained(name).requires_grad_(False)
    config, writer = module.config, gguf.GGUFWriter(path, module.config.model_type)
    writer.add_block_count(config.num_hidden_layers)
    writer.add_context_length(config.max_position_embeddings)
    writer.add_embedding_length(config.hidden_size)
    writer.add_feed_forward_length(config.intermediate_size)
    writer.add_head_count(config.num_attention_heads)
    writer.add_head_count_kv(config.num_key_value_heads)
    writer.add_layer_norm_rms_eps(config.rms_norm_eps)
    writer.add_vocab_size(config.vocab_size)
    writer.add_tokenizer_model("none")
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config.num_hidden_layers)
    for own, weight in module.named_parameters():
        theirs = names.get_name(own, try_suffixes=[".weight"])
        if weight.ndim == 1:
            writer.add_tensor(theirs, weight.float().numpy())
        else:
            writer.add_tensor(theirs, q8_0(weight), raw_dtype=gguf.GGMLQuantizationType.Q8_0)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def theirs(program, path, rows, prompt, answer):
    sizes = {"-npl": rows, "-npp": prompt, "-ntg": answer, "-c": rows * 256 + prompt}
    sizes |= {"-t": torch.get_num_threads(), "-m": path, "--output-format": "jsonl"}
    command = [program, *(str(part) for pair in sizes.items() for part in pair)]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    found = json.loads(next(line for line in done.stdout.splitlines() if line.startswith("{")))
    return found["speed_pp"], found["speed_tg"]


def ours(engine, rows, prompt, answer):
    prompts = np.random.default_rng().integers(100, 10_000, (rows, prompt)).tolist()
    written = []
    for own in prompts:
        request = Request(Encoded("", tuple(own)), GenerationSettings(answer + 1))
        engine.add(request, written.append)
    reading, writing = 0, 0
    while len(written) < rows:
        reading += clocked(engine.step)[0]
    while sum(bool(output.finish_reason) for output in written) < rows:
        writing += clocked(engine.step)[0]
    return rows * prompt / reading, rows * answer / writing


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("bin", type=Path)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-360M-Instruct")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        write_gguf(options.model, path := Path(folder, "model.gguf"))
        model = open_model(ModelSettings(options.model, quantization="int8"))
        model.end_tokens = frozenset()
        ours(engine := Engine.of(model), 1, 64, 1)
        print(f"{setting(model)}. Tokens a second:")
        for sizes in ((1, 512, 8), (32, 16, 12)):
            found = ours(engine, *sizes), theirs(options.bin / "llama-batched-bench", path, *sizes)
            for work, (one, other) in zip(
                ("read", "written"), zip(*found, strict=True), strict=True
            ):
                print(f"{sizes[0]} x {sizes[1]} tokens, {work}: {one:.1f}, llama.cpp {other:.1f}")


if __name__ == "__main__":
    main()
