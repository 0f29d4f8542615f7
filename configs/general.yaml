# A probe for short and long answers, with no data from you: halluscope run general --model MODEL
# --data mixes in rows of your own, --examples.public adds public sets from `hub` or a folder, and
# --examples.documents adds subjects to write about.
examples:
  format: general
llm:
  name: HuggingFaceTB/SmolLM2-360M-Instruct
generation:
  # For the probe's users. The mixture's own rows have lower limits.
  max_new_tokens: 256
labels:
  labeller: support
features:
  # Each sentence gets a risk, and an answer has that of its riskiest.
  candidates:
    - sentence_surprise+sentence_mean+sentence_last@3L/4-1+sentence_confidence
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
