# A guard: `qa` with a probe that reads only the prompt, then steering, tuning and a paired test.
# Your own questions need a `reference` each: halluscope run guard --data questions.jsonl
examples:
  # The general mixture, asked as in a chat. --examples.public adds public question sets.
  source: mixture
  # For --data facts.
  cities_per_country: 20
llm:
  name: HuggingFaceTB/SmolLM2-360M-Instruct
generation:
  max_new_tokens: 32
  until: sentence
features:
  # A probe is trained on each of these, and validation data picks one.
  candidates:
    - prompt_last@L/2
    - prompt_last@5L/8
    - prompt_last@3L/4
    - prompt_last@L/2+prompt_last@5L/8+prompt_last@3L/4
split:
  val: 0.2
  test: 0.205
data:
  batch_size: 256
steering:
  enabled: true
  # By default the persona and abstention vectors are tried at two layers. See docs/using/guard.md.
