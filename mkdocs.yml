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

nav:
  - Start: index.md
  - Walkthroughs:
      - walkthroughs/check-a-rag-log.md
      - walkthroughs/train-a-probe.md
      - walkthroughs/guard-a-server.md
      - walkthroughs/notebook.md
  - Training a probe:
      - training/runs.md
      - training/lightning.md
      - training/data.md
      - training/datasets.md
      - training/models.md
      - training/labels.md
      - training/probes.md
      - training/extending.md
      - training/report.md
  - Using a probe:
      - using/scoring.md
      - using/grounded.md
      - using/guard.md
      - using/risk-bound.md
      - using/serving.md
      - using/integrations.md
      - using/vllm.md
  - Research:
      - benchmark.md
      - methods.md
      - results.md
      - performance.md
  - Reference:
      - reference/api.md
      - reference/settings.md
      - reference/formats.md
      - architecture.md
