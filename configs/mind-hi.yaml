# Label-free training in Hindi: the model completes Wikipedia sentences, and each completion is
# labelled by how close it comes to the real one. For Marathi or Gujarati, add
# --examples.language mr or gu.
examples:
  source: wikimedia/wikipedia # or your own text or JSONL files, with --data
  format: completions
  language: hi
  limit: 4000
llm:
  name: HuggingFaceTB/SmolLM3-3B
check_language: true
prompt:
  # The model simply goes on with the text, so nothing asks it to be right or wrong.
  chat: false
  template: "{question}"
generation:
  max_new_tokens: 96 # Indic scripts take several tokens a word
  until: sentence
labels:
  labeller: similarity
  similarity:
    encoder: sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2
    # Whole sentences share their prefix, whose length would then predict the label.
    compare: continuation
    # Few continuations reach a fixed 0.85, so the outer 30% at each end are kept.
    quantile: 0.3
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
