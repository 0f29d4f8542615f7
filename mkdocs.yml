site_name: halluscope
site_description: Tell from a model's hidden states when it is making something up.
site_dir: build/site
strict: true
# With these two settings the built pages open from disk, and fetch nothing.
use_directory_urls: false
theme:
  name: material
  font: false
  features: [content.code.copy, navigation.footer, navigation.sections]
  palette:
    - {media: "(prefers-color-scheme: light)", scheme: default}
    - {media: "(prefers-color-scheme: dark)", scheme: slate}

extra_css: [extra.css]
hooks: [docs/hooks.py]
exclude_docs: |
  *.py
  __pycache__/
validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn
markdown_extensions:
  - pymdownx.superfences
  - toc: {permalink: true}
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            # Lightning's hooks and the pipeline's own helpers are not for users to call.
            filters: ["!^_", "!^(setup|teardown|on_.*|head_risks|untrained)$"]
            heading_level: 2
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_labels: false
            show_root_heading: true
            show_root_full_path: false
            show_signature_annotations: true
            show_source: false

nav:
  - Start: index.md
  - Walkthroughs:
      - walkthroughs/check-a-rag-log.md
      - walkthroughs/train-a-probe.md
      - walkthroughs/guard-a-server.md
      - walkthroughs/notebook.md
  - Training a probe:
      - training/runs.md
      - training/data.md
      - training/benchmarks.md
      - training/image-data.md
      - training/models.md
      - training/vision-models.md
      - training/labels.md
      - training/matching.md
      - training/probes.md
      - training/extending.md
      - training/general.md
      - training/report.md
      - training/many-gpus.md
  - Using a probe:
      - using/sharing.md
      - using/scoring.md
      - using/warnings.md
      - using/grounded.md
      - using/guard.md
      - using/actions.md
      - using/risk-bound.md
      - using/serving.md
      - using/gateway.md
      - using/evaluation-tools.md
      - using/demo.md
      - using/feedback.md
      - using/attach.md
      - using/vllm.md
  - Published methods:
      - methods/mind.md
      - methods/halp.md
      - methods/guardrail.md
  - Results:
      - results.md
      - guard-results.md
      - performance.md
      - limits.md
  - Reference:
      - reference/api.md
      - reference/settings.md
      - reference/formats.md
      - reference/terms.md
      - architecture.md
