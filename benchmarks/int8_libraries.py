"""One block's feed-forward layers in our int8 and in torchao's, eager and compiled.

python benchmarks/int8_libraries.py

It needs the `torchao` package and a C++ compiler.
"""

import argparse
from copy import deepcopy

import torch
from torchao.quantization import Int8DynamicActivationInt8WeightConfig, quantize_
from transformers import AutoModelForCausalLM, AutoTokenizer
from workload import clocked

from halluscope.models import int8
from halluscope.models.memory import reuse_freed_memory


@torch.no_grad()
def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-360M-Instruct")
    name = parser.parse_args().model
    reuse_freed_memory()
    module = AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32)
    plain, inputs = module.model.layers[len(module.model.layers) // 2].mlp, []
    with plain.register_forward_pre_hook(lambda _, given: inputs.append(given[0])):
        module.model(
            AutoTokenizer.from_pretrained(name)(__doc__ * 20, return_tensors="pt").input_ids[
                :, :512
            ]
        )
    states, ours, theirs = inputs[0], deepcopy(plain), deepcopy(plain)
    int8.convert(ours, int8.weight_levels())
    quantize_(theirs, Int8DynamicActivationInt8WeightConfig())
    ways = {"float32": plain, "ours": ours, "torchao": theirs}
    ways["torchao, compiled"] = torch.compile(theirs, dynamic=True)
    true = plain(states)
    for way, layers in ways.items():
        first, found = clocked(lambda own=layers: own(states.clone()))
        best = min(clocked(lambda own=layers: own(states.clone()))[0] for _ in range(15))
        error = ((found - true).norm(dim=-1) / true.norm(dim=-1)).mean()
        print(f"{way}: {1000 * best:.1f} ms, error {error:.1%}, first call {first:.1f} s")


if __name__ == "__main__":
    main()
