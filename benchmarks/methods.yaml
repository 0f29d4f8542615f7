# Eleven methods on three sets of questions: halluscope benchmark benchmarks/methods.yaml
# The paths are from the current folder. docs/results.md says where the files come from.
models: [HuggingFaceTB/SmolLM2-360M-Instruct]
datasets:
  TriviaQA:
    examples:
      source: data/mixed/triviaqa_sm_sub.jsonl
      columns: {question: context, reference: aliases, context: ""}
  WebQuestions:
    examples:
      source: data/questions/webquestions.json.xz
      columns: {id: qId, question: qText, reference: answers}
  NQ-Open: data/nq-open/NQ-open.dev.jsonl
seeds: [0, 1, 2]
settings:
  examples.limit: 300
  llm.quantization: int8
  prompt.system: Answer in a few words.
  generation.max_new_tokens: 32
