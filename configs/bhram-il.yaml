# BHRAM-IL (Terdalkar et al. 2025), from the hub or, with --data, from its files. Add
# --examples.language hi for one language. The hub data set is gated: accept its terms and
# run `hf auth login` first.
examples:
  source: sambhashana/BHRAM-IL
  format: bhram-il
llm:
  name: HuggingFaceTB/SmolLM3-3B
generation:
  max_new_tokens: 128 # a chronology lists five events
features:
  # A probe is trained on each of these, and validation data picks one.
  candidates:
    - answer_mean+answer_last+prompt_last@L/2
    - answer_mean+answer_last+prompt_last@2L/3..3L/4
    - answer_mean+answer_last+prompt_last@L
    - answer_mean@2L/3..3L/4
  # Also train on unfinished answers, so that the risk means something while they are written.
  prefixes: [25, 50, 75]
data:
  batch_size: 256
