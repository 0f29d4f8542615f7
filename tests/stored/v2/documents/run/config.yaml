# lightning.pytorch==2.6.6
seed_everything: 0
trainer:
  accelerator: auto
  strategy: auto
  devices: 1
  num_nodes: 1
  precision: null
  logger: null
  callbacks: null
  fast_dev_run: false
  max_epochs: 1
  min_epochs: null
  max_steps: -1
  min_steps: null
  max_time: null
  limit_train_batches: null
  limit_val_batches: null
  limit_test_batches: null
  limit_predict_batches: null
  overfit_batches: 0.0
  val_check_interval: null
  check_val_every_n_epoch: 1
  num_sanity_val_steps: 0
  log_every_n_steps: 1
  enable_checkpointing: false
  enable_progress_bar: false
  enable_model_summary: false
  accumulate_grad_batches: 1
  gradient_clip_val: null
  gradient_clip_algorithm: null
  deterministic: null
  benchmark: null
  inference_mode: true
  use_distributed_sampler: true
  profiler: null
  detect_anomaly: false
  barebones: false
  plugins: null
  sync_batchnorm: false
  reload_dataloaders_every_n_epochs: 0
  default_root_dir: null
  enable_autolog_hparams: true
  model_registry: null
model:
  head: token
  widths:
  - 4
  dropout: null
  lr: 0.0015
  weight_decay: null
  pos_weight: null
  patience: 10
  standardize: true
  calibrate: true
  threshold: balanced
data:
  batch_size: 16
  memory_mb: 512
out: null
batch_tokens: null
check_language: false
allow_other_model: false
relabel: false
examples:
  source: documents/texts
  format: documents
  limit: 18
  columns: {}
  hub_config: null
  hub_split: null
  language: null
  completions:
    cut_from: 0.4
    cut_to: 0.6
    min_words: 8
    max_words: 50
    per_article: 5
  cities_per_country: 10
  images: null
  skip_bad_images: false
  train_on_mathvista: false
  requests: null
  public: null
  reader: null
llm:
  name: model
  revision: null
  device: auto
  dtype: auto
  device_map: null
  quantization: null
  trust_remote_code: false
  backend: transformers
  vllm: {}
prompt:
  system: null
  template: null
  chat: null
  processor: {}
  thinking: false
generation:
  max_new_tokens: 256
  temperature: 0.0
  top_p: 1.0
  until: null
labels:
  labeller: match
  balance: false
  abstained_is_correct: false
  corrections: null
  similarity:
    encoder: sentence-transformers/all-MiniLM-L6-v2
    compare: continuation
    factual: 0.85
    hallucinated: 0.5
    quantile: null
    screen: true
  entailment:
    model: MoritzLaurer/DeBERTa-v3-base-mnli-fever-anli
  judge:
    model: null
    url: null
    hallucinated_above: 50.0
    min_coherence: 50.0
    max_failed: 0.1
    concurrency: 8
    retries: 4
    timeout: 60.0
    cache: null
    max_wait: 900.0
features:
  candidates:
  - token_overlap
  prefixes: []
  file: null
  poolings: []
split:
  val: 0.3
  calibration: 0.0
  test: 0.3
  grouped: true
evaluation:
  folds: null
  seeds: 1
  baselines: []
  samples: 5
  leave_out_categories: false
start:
  checkpoint: null
  mode: recalibrate
risk_bound:
  tolerance: null
  confidence: 0.9
steering:
  enabled: false
  gate: probe
  vectors:
    sources:
    - persona
    - abstentions
    layers:
    - 3L/4
    - L/2
    shift: 0
    answer_tokens: 5
    rows: 100
    elicitation: null
    file: null
    file_layer: null
  tuning:
    method: search
    alphas:
    - -0.25
    - -0.5
    - -1.0
    passes:
    - 5
    - 1
    curves:
    - constant
    whole_prompt: false
    max_share: 0.5
    screen_rows: 32
    finalists: 2
    keep: 0.95
    keep_with_refusals: 0.85
  arms: []
  latency_rows: 8
actions:
  use: []
  budget: null
  escalate_to: null
  escalate_url: null
  retrieve_from: null
  timeout: 30.0
  samples: 4
  temperature: 0.7
  passages: 3
  max_rewrites: 3
  features:
  - answer_surprise+answer_mean+prompt_last@5L/8+answer_confidence
  rows: 1000
  price: 5.0
  layers:
  - L/2
  - L/4..3L/4
  alphas:
  - -1.0
  - -3.0
  - -9.0
