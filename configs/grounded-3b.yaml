# The grounded recipe with SmolLM3-3B as the observer, which is slower and more accurate.
llm:
  name: HuggingFaceTB/SmolLM3-3B
generation:
  max_new_tokens: 256
features:
  candidates:
    - token_state@5L/9+token_lookback@1..5L/9+token_overlap+token_support+token_verifier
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
