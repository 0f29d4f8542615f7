"""The engine against transformers' own continuous batching, which has a paged cache.

python benchmarks/paged_attention.py --rows 64
"""

from transformers import ContinuousBatchingConfig, GenerationConfig
from workload import clocked, parser_for, setting

from halluscope.data.sources import ExampleSettings, load_examples
from halluscope.engine.engine import Engine
from halluscope.engine.request import Request
from halluscope.engine.sampling import GenerationSettings
from halluscope.models.loading import open_model
from halluscope.models.prompts import PromptEncoder, PromptFormat
from halluscope.models.settings import ModelSettings

# Pages this small let rows share their system prompt.
PAGE_TOKENS = 16


def main():
    options = parser_for(__doc__, rows=64).parse_args()
    model = open_model(ModelSettings(options.model, dtype=options.dtype))
    encoder, engine = PromptEncoder(model, PromptFormat()), Engine.of(model)
    rows = list(map(encoder.encode, load_examples(ExampleSettings("facts", limit=options.rows), 0)))

    def ours():
        requests = [Request(row, GenerationSettings(options.tokens)) for row in rows]
        last = {output.id: output.tokens for output in engine.run(requests)}
        return [model.decode(last[request.id]) for request in requests]

    def theirs():
        pages = sum((len(row.prompt) + options.tokens) // PAGE_TOKENS + 2 for row in rows)
        found = model.module.generate_batch(
            [list(row.prompt) for row in rows],
            GenerationConfig(max_new_tokens=options.tokens, eos_token_id=list(model.end_tokens)),
            ContinuousBatchingConfig(
                page_size=PAGE_TOKENS, num_blocks=pages, max_batch_tokens=1024
            ),
        )
        return [model.decode(output.generated_tokens) for output in found.values()]

    (fast, answers), (slow, expected) = clocked(ours), clocked(theirs)
    print(f"{setting(model)}: {len(rows)} rows")
    print(f"Engine {fast:.1f} s, generate_batch {slow:.1f} s, {slow / fast:.1f}x")
    if sorted(answers) != sorted(expected):
        raise SystemExit("The two ways disagree.")


if __name__ == "__main__":
    main()
