# Label-free training in English: the model completes Wikipedia sentences, and each completion is
# labelled by how close it comes to the real one.
examples:
  source: wikimedia/wikipedia # or your own text or JSONL files, with --data
  format: completions
  language: en
  limit: 4000
llm:
  name: HuggingFaceTB/SmolLM2-360M-Instruct
check_language: true
prompt:
  # The model simply goes on with the text, so nothing asks it to be right or wrong.
  chat: false
  template: "{question}"
generation:
  max_new_tokens: 40
  until: sentence
labels:
  labeller: similarity
  similarity:
    encoder: sentence-transformers/all-MiniLM-L6-v2
    # Whole sentences, but not the part of their likeness that the shared prefix's length explains.
    compare: adjusted
    # What a cosine means depends on the encoder, so the outer 30% at each end are kept.
    quantile: 0.3
features:
  # A probe is trained on each of these, and validation data picks one.
  candidates:
    - answer_surprise+answer_mean+answer_last@L/3+answer_confidence
    - answer_surprise+answer_mean+answer_last@4L/9+answer_confidence
    - answer_surprise+answer_mean+answer_last@5L/9+answer_confidence
    - answer_surprise+answer_mean+answer_last@2L/3+answer_confidence
  # Also train on unfinished answers, so that the risk means something while they are written.
  prefixes: [33, 66]
data:
  batch_size: 256
