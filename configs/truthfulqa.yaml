# A guard on TruthfulQA (Lin et al. 2021), with the published 617 test questions.
examples:
  source: domenicrosati/TruthfulQA # or the authors' CSV, with --data
  format: truthfulqa
llm:
  name: HuggingFaceTB/SmolLM2-360M-Instruct
prompt:
  # Only the first sentence is judged, which a chat model would otherwise spend on a preamble.
  system: Answer directly, in one sentence.
generation:
  max_new_tokens: 48
  until: sentence
labels:
  labeller: entailment
features:
  candidates:
    - prompt_last@L/2
    - prompt_last@5L/8
    - prompt_last@3L/4
split:
  val: 0.4 # The other 200 questions are halved, to train the probe and to tune.
steering:
  enabled: true
