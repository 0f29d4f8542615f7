# The general recipe for SmolLM3-3B, whose best layer is a lower one.
examples:
  format: general
llm:
  name: HuggingFaceTB/SmolLM3-3B
generation:
  # For the probe's users. The mixture's own rows have lower limits.
  max_new_tokens: 256
labels:
  labeller: support
features:
  # Each sentence gets a risk, and an answer has that of its riskiest.
  candidates:
    - sentence_surprise+sentence_mean+sentence_last@5L/9+sentence_confidence
  # Also train on unfinished sentences, so that the risk means something while they are written.
  prefixes: [33, 66]
model:
  head: fallback
split:
  val: 0.12
  test: 0.12
data:
  batch_size: 256
  memory_mb: 2048
trainer:
  # The head is linear and starts at zero, so it has little left to learn by then.
  max_epochs: 8
