site_name: pyklr
site_description: Find and classify targets in synthetic-aperture-radar images on a CPU
site_dir: build/site
use_directory_urls: false # So that it also opens from a folder.
strict: true
exclude_docs: "tools/"
hooks: [docs/tools/outside_files.py]
validation:
  anchors: warn
  omitted_files: warn
theme:
  name: material
  font: false # It fetches nothing from elsewhere.
  palette: { primary: indigo }
  features: [navigation.sections, navigation.footer, content.code.copy]
extra_css: [site.css]
markdown_extensions:
  - tables
  - pymdownx.highlight
  - pymdownx.superfences
  - toc: { permalink: true }
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            docstring_style: numpy
            docstring_section_style: list
            docstring_options: { warn_unknown_params: false }
            heading_level: 3
            members: false
            separate_signature: true
            show_bases: false
            show_root_heading: true
            show_root_full_path: false
            show_source: false
            merge_init_into_class: true
nav:
  - Overview: index.md
  - tutorial.md
  - Guides:
      - Your own chips: own-chips.md
      - Few chips: few-chips.md
      - Scenes: scenes.md
      - Choosing a threshold: threshold.md
      - Large batches: large-batches.md
      - Dask clusters: clusters.md
      - C++: cpp.md
      - Embedding and ONNX: embedding.md
  - Reference:
      - Installing: installing.md
      - Command line: cli.md
      - Python: api.md
      - Data: data.md
      - Recognizer: recognizer.md
      - Compact model: compact.md
      - Features: features.md
      - Classifier: classifier.md
      - Changelog: repository/CHANGELOG.md
  - Evidence:
      - Performance: performance.md
      - Accuracy: accuracy.md
      - Reproducing the studies: reproduce.md
      - Baselines: baselines.md
  - Architecture: architecture.md
