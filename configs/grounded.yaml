# Which parts of an answer do its passages not support? halluscope run grounded --data rag.jsonl
# Each row needs `context` and a `response`, with `spans` or a `hallucinated` label.
llm:
  name: HuggingFaceTB/SmolLM2-360M-Instruct # the observer, which need not have written the answers
generation:
  max_new_tokens: 256
features:
  candidates:
    - token_state@5L/8+token_lookback@1..5L/8+token_overlap+token_support+token_verifier
model:
  head: sentence
  lr: 0.0015
  threshold: balanced
split:
  val: 0.12
  test: 0.1
data:
  batch_size: 16
trainer:
  # The learning rate falls to zero over these epochs.
  max_epochs: 4
