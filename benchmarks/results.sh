#!/usr/bin/env bash
# The commands behind docs/results.md.
#
#   benchmarks/results.sh DATA              every section, which takes some hours on a CPU
#   benchmarks/results.sh DATA quickstart   only the sections that you name
#
# DATA holds the published data sets, at the paths below. Runs go to runs/results, or to $RUNS,
# and a section that was stopped goes on where it was. Timings need an idle machine, so their
# commands are in docs/performance.md.
set -euo pipefail

SECTIONS=(methods quickstart layers labellers transfer wikipedia helm images bounds general
    general_3b thinking hindi english languages bhram halp grounded grounded_3b guard cities
    guardrail actions)
DATA=$(realpath "${1:?Give the folder of the data sets, and any of: ${SECTIONS[*]}}")
RUNS=$(realpath -m "${RUNS:-runs/results}")
SMALL=(--model HuggingFaceTB/SmolLM2-135M-Instruct)
LARGE=(--model HuggingFaceTB/SmolLM3-3B --llm.quantization int8)
STRICT=(--labels.similarity.compare continuation --features.prefixes '[25,50,75]'
    --features.candidates "[$(printf 'answer_mean+answer_last+prompt_last@%s,' L/2 2L/3..3L/4 L)answer_mean@2L/3..3L/4]")
cd "$(dirname "$0")/.."

run() {
    # bfloat16 gives other answers on other processors, and is slow on many.
    halluscope run "${@:2}" --llm.dtype float32 --out "$RUNS/$1"
}

methods() {
    # The file names its data sets as data/…
    local plan=$PWD/benchmarks/methods.yaml
    mkdir -p "$RUNS"
    ln -sfn "$DATA" "$RUNS/data"
    (cd "$RUNS" && halluscope benchmark "$plan" --out methods)
    cp "$RUNS/methods/quality.png" docs/figures
}

quickstart() {
    run quickstart quickstart --folds 5
}

layers() {
    halluscope layers "$RUNS/quickstart"
}

labellers() {
    mkdir -p "$RUNS"
    # It reads nq301/ and truthfulqa/.
    python benchmarks/labellers.py "$DATA" --labellers '[match, similarity, entailment, auto]' \
        --truthfulqa 384 --pairs "$RUNS/pairs.jsonl"
    pytest -n0 -qs tests/labels/test_match_cases.py
}

transfer() {
    run questions qa --data "$DATA/nq-open/NQ-open.dev.jsonl" --limit 1500
    run sentences mind-en --data "$DATA/wikipedia-en" "${SMALL[@]}" --limit 1000 "${STRICT[@]}"
    halluscope transfer "$RUNS"/{quickstart,questions,sentences} --out "$RUNS/transfer"
}

wikipedia() {
    run wikipedia mind-en --data "$DATA/wikipedia-en" --folds 5 "${STRICT[@]}"
}

helm() {
    run helm helm --data "$DATA/helm" "${SMALL[@]}" --folds 5
}

images() {
    run images vqa --data "$DATA/coco/questions.jsonl" --folds 5
}

bounds() {
    pytest -n0 -qs tests/evaluation/test_risk_bound.py
    pytest -n0 -qs tests/pipeline/stages/test_unseen_rows.py -k mixed_in
}

general() {
    run general general --examples.public "$DATA" --examples.documents "$DATA/wikipedia-en" \
        --evaluation.leave_out_categories true
    python benchmarks/long_answers.py "$RUNS/general" --helm "$DATA" --fresh 50
    python benchmarks/adapting.py "$RUNS/general"
}

general_3b() {
    halluscope run general-3b --examples.public "$DATA" --limit 2700 \
        --examples.documents "$DATA/wikipedia-en" --evaluation.leave_out_categories true \
        --out "$RUNS/general-3b"
    python benchmarks/long_answers.py "$RUNS/general-3b" --fresh 25
}

thinking() {
    halluscope extract general-3b --data "$DATA/questions/webquestions.json.xz" --limit 150 \
        --examples.format rows --examples.columns '{question: qText, reference: answers}' \
        --llm.quantization int8 --labels.labeller match --prompt.thinking true \
        --prompt.system 'Think briefly, then answer in one sentence.' \
        --generation.max_new_tokens 400 --check_cut_off false --out "$RUNS/thinking"
    halluscope test --config "$RUNS/thinking" --ckpt_path general-3b
}

hindi() {
    local text=$RUNS/hindi-text
    local rows=(--data "$text" --examples.completions.per_article null --folds 5)
    mkdir -p "$text"
    tar xf "$DATA/wikipedia-hi/articles.tar.xz" -C "$text"
    cp -f "$DATA"/wikipedia-hi/*hi-en* "$text"
    # These share one folder's answers. The last is the shipped probe.
    halluscope run mind-hi "${rows[@]}" --out "$RUNS/mind-hi" --features.prefixes '[]' \
        --features.candidates "[$(printf 'answer_mean@%s,' {4..32..4})answer_mean@36]"
    halluscope run mind-hi "${rows[@]}" --out "$RUNS/mind-hi" --labels.similarity.compare continuation \
        --features.candidates '[answer_surprise+answer_mean+answer_last@5L/9+answer_confidence]'
    halluscope run mind-hi "${rows[@]}" --out "$RUNS/mind-hi"
    halluscope run mind-hi-paper "${rows[@]}" "${LARGE[@]}" --llm.dtype auto \
        --generation.max_new_tokens 64 --out "$RUNS/mind-hi-paper" \
        --labels.similarity.encoder sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2
    python - "$DATA/xquad/xquad.hi.json" >"$RUNS/xquad.jsonl" <<'PYTHON'
import json, sys
for article in json.load(open(sys.argv[1], "rb"))["data"]:
    text = "\n".join(paragraph["context"] for paragraph in article["paragraphs"])
    print(json.dumps({"title": article["title"], "text": text}))
PYTHON
    halluscope extract mind-hi --data "$RUNS/xquad.jsonl" --examples.completions.per_article null \
        --limit 300 --out "$RUNS/xquad"
    halluscope test --config "$RUNS/xquad" --ckpt_path "$RUNS/mind-hi/probe.ckpt"
}

english() {
    local rows=("${LARGE[@]}" --data "$DATA/wikipedia-en" --limit 1500 --folds 5)
    halluscope run mind-en "${rows[@]}" --out "$RUNS/mind-en"
    halluscope run mind-en-paper "${rows[@]}" --llm.dtype auto --generation.max_new_tokens 40 \
        --out "$RUNS/mind-en-paper"
}

language() {
    # Three of FLORES's sentences stand for an article.
    mkdir -p "$RUNS"
    python - "$DATA/flores/$2.dev" >"$RUNS/$1.jsonl" <<'PYTHON'
import json, sys
lines = open(sys.argv[1], encoding="utf-8").read().splitlines()
for start in range(0, len(lines), 3):
    print(json.dumps({"title": str(start // 3), "text": "\n".join(lines[start : start + 3])}))
PYTHON
    halluscope extract mind-hi --data "$RUNS/$1.jsonl" --llm.quantization int8 --limit "$3" \
        --examples.language "$1" --examples.completions.max_words 16 \
        --generation.max_new_tokens "$4" --out "$RUNS/$1" &&
        halluscope test --config "$RUNS/$1" --ckpt_path mind-hi
}

languages() {
    language mr mar_Deva 120 96
    # This one stops with the message that the model cannot write Gujarati.
    language gu guj_Gujr 60 160 || true
}

bhram() {
    local rows=(--data "$DATA/bhram-il" --examples.language hi --limit 200 --llm.quantization int8
        --prompt.system '/system_override Answer briefly.'
        --features.candidates '[answer_surprise+answer_mean+answer_last@20+answer_confidence]')
    halluscope run bhram-il "${rows[@]}" --features.prefixes '[]' --folds 5 --out "$RUNS/bhram"
    halluscope test --config "$RUNS/bhram" --ckpt_path mind-hi --evaluation.folds null \
        --out "$RUNS/bhram-transfer"
}

halp() {
    local rows=(--data "$DATA" --examples.format halp-mix --examples.skip_bad_images true --folds 5
        --model HuggingFaceTB/SmolVLM-500M-Instruct --generation.max_new_tokens 16
        --prompt.template $'{question}\nGive a very brief answer.'
        --prompt.processor '{do_image_splitting: false}')
    run halp halp-smolvlm-paper "${rows[@]}"
    run halp-ours vqa "${rows[@]}"
}

grounded() {
    mkdir -p "$RUNS"
    python benchmarks/support_sets.py --ragtruth "$DATA/ragtruth" --support "$DATA/support" \
        >"$RUNS/support.jsonl"
    halluscope run grounded --data "$RUNS/support.jsonl" --llm.quantization int8 --folds 3 \
        --out "$RUNS/grounded"
    python benchmarks/grounded.py "$RUNS/grounded" --rows "$RUNS/support.jsonl"
}

grounded_3b() {
    mkdir -p "$RUNS"
    python benchmarks/support_sets.py --ragtruth "$DATA/ragtruth" --support "$DATA/support" \
        --sources 120 >"$RUNS/support-3b.jsonl"
    halluscope run grounded-3b --data "$RUNS/support-3b.jsonl" --llm.quantization int8 --folds 3 \
        --out "$RUNS/grounded-3b"
    python benchmarks/grounded.py "$RUNS/grounded-3b" --rows "$RUNS/support-3b.jsonl"
}

guard() {
    # Without questions/, on which guard_in_chat.py tests.
    mkdir -p "$RUNS/public"
    cp -rf --no-preserve=mode "$DATA"/{nq-open,mixed,arc,xquad,pararel} "$RUNS/public"
    run guard guard --examples.public "$RUNS/public"
    python benchmarks/guard_in_chat.py "$RUNS/guard" "$DATA"
}

cities() {
    run cities guard --data facts \
        --features.candidates '[prompt_last@L/2,prompt_last@5L/8,prompt_last@3L/4]'
}

guardrail() {
    # SmolLM3's template drops its long header at /system_override.
    local asked=(--data "$DATA/truthfulqa/TruthfulQA.csv" "${LARGE[@]}"
        --prompt.system '/system_override Answer directly, in one sentence.')
    local fewer=(--steering.vectors.layers '[L/2]' --steering.tuning.finalists 1)
    local no_judge=(--llm.dtype auto --labels.judge.url null --labels.judge.model null
        --generation.max_new_tokens 48 --generation.until sentence)
    local published=$RUNS/guard-paper
    halluscope run truthfulqa "${asked[@]}" "${fewer[@]}" --out "$RUNS/truthfulqa" \
        --steering.vectors.sources '[persona,errors]' --steering.tuning.alphas '[-0.5,-1]'
    halluscope run guard-paper-risk --data "$DATA/xquad/xquad.en.json" --limit 200 "${LARGE[@]}" \
        "${no_judge[@]}" --labels.labeller auto --out "$published-risk"
    halluscope run guard-paper "${asked[@]}" "${no_judge[@]}" --labels.labeller entailment \
        --start.checkpoint "$published-risk/probe.ckpt" --steering.tuning.alphas '[-3,-2,-1,1]' \
        --steering.tuning.screen_rows 32 --steering.arms '[]' --out "$published"
    halluscope test --config "$published" --ckpt_path "$published/guard.ckpt" --limit 266 \
        --steering.arms '[ablations]' --out "$RUNS/ablations"
    for level in Easy Challenge; do
        halluscope run "arc-${level,,}" --data "$DATA/arc/ARC-$level-Dev.jsonl" --limit 300 \
            "${LARGE[@]}" "${fewer[@]}" --prompt.system '/system_override Answer directly.' \
            --steering.vectors.sources '[errors]' --steering.vectors.rows 30 --folds 5 \
            --steering.tuning.alphas '[-1,-3]' --steering.tuning.passes '[5]' \
            --steering.tuning.screen_rows 16 --out "$RUNS/arc-$level"
        halluscope test --config "$RUNS/arc-$level" --ckpt_path "$published/guard.ckpt"
    done
}

actions() {
    local asked=$RUNS/action-questions
    local split=(--split.val 0.125 --split.test 0.3)
    python benchmarks/action_questions.py "$DATA" "$asked"
    run escalate guard --data "$asked/mixed.jsonl" --limit 1200 "${split[@]}" --actions.rows 100 \
        --escalate_to HuggingFaceTB/SmolLM2-1.7B-Instruct
    run sampled guard --data "$asked/mixed.jsonl" --limit 1200 "${split[@]}" --actions.rows 250 \
        --actions steer,retry
    python benchmarks/action_plot.py docs/figures/actions.png "$RUNS/escalate" "$RUNS/sampled"
    run retrieve guard --data "$asked/open-book.jsonl" "${split[@]}" --actions.rows 150 \
        --retrieve_from "$asked/documents"
    python benchmarks/rewriting.py --limit 100 --dtype float32
}

shift
for section in "${@:-${SECTIONS[@]}}"; do
    if [[ " ${SECTIONS[*]} " != *" $section "* ]]; then
        echo "There is no section $section. Give any of: ${SECTIONS[*]}" >&2
        exit 1
    fi
    "$section"
done
