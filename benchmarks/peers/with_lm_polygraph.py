"""Runs in lm-polygraph's environment. Reads a task from standard input, and prints its result."""

import json
import sys
import time
from collections import defaultdict
from types import SimpleNamespace

import torch
from lm_polygraph import WhiteboxModel, estimators
from lm_polygraph import stat_calculators as calculators
from transformers import AutoModelForCausalLM, AutoModelForSequenceClassification, AutoTokenizer

# It reads the attention of a batch's first row alone, so only the other steps run in batches.
BATCH = 16


class Chat(WhiteboxModel):
    """Adds the system prompt, for which it has no setting."""

    system = None

    def tokenize(self, texts):
        system = {"role": "system", "content": self.system}
        return super().tokenize([[system, {"role": "user", "content": text}] for text in texts])


def classifier(name):
    """Its own class loads only the first DeBERTa, so this stands in with the same attributes."""
    model = AutoModelForSequenceClassification.from_pretrained(name, dtype=torch.float32)
    model.config.label2id = {label.upper(): n for label, n in model.config.label2id.items()}
    tokenizer = AutoTokenizer.from_pretrained(name)
    options = {"batch_size": 10, "device": "cpu", "seconds": 0}
    return SimpleNamespace(deberta=model, deberta_tokenizer=tokenizer, **options)


def entropies(samples, nli):
    """Return each question's semantic entropy, and add the time taken to `nli.seconds`."""
    stats, began = {"sample_texts": samples}, time.perf_counter()
    stats |= calculators.SemanticMatrixCalculator(nli)(stats, None, None)
    stats |= calculators.SemanticClassesCalculator()(stats, None, None)
    nli.seconds += time.perf_counter() - began
    return estimators.SemanticEntropy(class_probability_estimation="frequency")(stats).tolist()


def on_its_own(task, model, nli):
    """Answer, sample and score as it does by itself. Return the scores, and the answers."""
    scores, answers, limit = defaultdict(list), [], task["max_new_tokens"]
    model.model.set_attn_implementation("eager")
    for question in task["questions"]:
        greedy = calculators.GreedyProbsCalculator()({}, [question], model, limit) | {
            "model": model
        }
        answers += greedy["greedy_texts"]
        count = len(greedy["greedy_tokens"][0])
        count -= greedy["greedy_tokens"][0][-1] == model.tokenizer.eos_token_id
        without_end = greedy | {
            "greedy_log_likelihoods": [greedy["greedy_log_likelihoods"][0][:count]],
            "attention_all": [greedy["attention_all"][0][:, :count, :count]],
        }
        for note, stats in {"": greedy, ", without the end token": without_end}.items():
            scores["Perplexity" + note] += estimators.Perplexity()(stats).tolist()
            scores["RAUQ" + note] += estimators.RAUQ()(stats).tolist()
    model.model.set_attn_implementation("sdpa")
    for start in range(0, len(answers), BATCH):
        texts = task["questions"][start : start + BATCH]
        stats = {"input_texts": texts, "greedy_texts": answers[start : start + BATCH]}
        stats |= calculators.PromptCalculator()(stats, texts, model)
        stats |= calculators.SamplingGenerationCalculator(task["count"])(stats, texts, model, limit)
        scores["P(True)"] += estimators.PTrue()(stats).tolist()
        scores["EigenScore, on its own samples"] += estimators.EigenScore()(stats).tolist()
        scores["Semantic entropy, on its own samples"] += entropies(stats["sample_texts"], nli)
    return scores, answers


def on_ours(task, model, nli):
    """Score halluscope's samples, and ask with its prompt."""
    pairs, states = list(zip(task["questions"], task["samples"], strict=True)), []
    for question, samples in pairs:
        prompt, last = model.tokenize([question])["input_ids"][0].tolist(), {}
        for text in set(samples):
            tokens = torch.tensor([prompt + model.tokenizer.encode(text)])
            layers = model.model.base_model(tokens, output_hidden_states=True).hidden_states
            last[text] = layers[(len(layers) - 1) // 2][0, -1].numpy()
        states.append([last[text] for text in samples])
    stats = {"input_texts": task["questions"], "greedy_texts": task["answers"]}
    asking, logprobs = calculators.PromptCalculator(), []
    asking.prompt = task["p_true"]
    for asking.expected in ("False", "True"):
        logprobs.append(asking(stats, task["questions"], model)["p_true"])
    return {
        "EigenScore": estimators.EigenScore()({"sample_embeddings": states}).tolist(),
        "Semantic entropy": entropies([[f"{q} {s.strip()}" for s in ss] for q, ss in pairs], nli),
        "P(True), as odds under our prompt": (logprobs[0] - logprobs[1]).tolist(),
    }


if __name__ == "__main__":
    given = json.load(sys.stdin)
    torch.manual_seed(0)
    torch.set_grad_enabled(False)
    began = time.perf_counter()
    weights = AutoModelForCausalLM.from_pretrained(given["model"], dtype=torch.float32)
    padded = AutoTokenizer.from_pretrained(given["model"], padding_side="left")
    chat, entailment = Chat(weights, padded, instruct=True), classifier(given["classifier"])
    chat.system = given["system"]
    own, responses = on_its_own(given, chat, entailment)
    result = {"seconds": time.perf_counter() - began, "answers": responses}
    # The paper, and halluscope, put the question before each text. It does not, which is faster.
    entailment.seconds *= -1
    result["scores"] = own | on_ours(given, chat, entailment)
    print(json.dumps(result | {"with_questions": result["seconds"] + entailment.seconds}))
