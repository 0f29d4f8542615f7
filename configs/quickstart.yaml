# Which country is a city in? The questions are built in, so only the model is downloaded.
examples:
  source: facts
llm:
  name: HuggingFaceTB/SmolLM2-135M-Instruct
prompt:
  # Left to itself, the model often names a region and no country, which cannot be graded.
  # This wording suits only this model. For another, use `halluscope run qa --data facts`.
  template: "{question} Reply in one word."
generation:
  max_new_tokens: 32
  # The first sentence names the country, and what follows would only cost time.
  until: sentence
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
