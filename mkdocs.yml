site_name: neko-cfg
strict: true
validation: {anchors: warn, omitted_files: warn}
theme: {name: readthedocs, highlightjs: false}  # that would be fetched from another site
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options: {show_root_heading: true, show_source: false, heading_level: 3, merge_init_into_class: true, separate_signature: false}
nav:
  - index.md
  - Tutorial: [tutorial.md, tutorial.zh.md]
  - How-tos:
      - recipes/classification.md
      - recipes/pretrained.md
      - recipes/lora.md
      - recipes/segmentation.md
      - recipes/restoration.md
      - recipes/table.md
      - recipes/text_classification.md
      - recipes/language_model.md
      - recipes/gan.md
      - recipes/diffusion.md
      - recipes/contrastive.md
  - The engine: [language.md, groups.md, scripts.md, experiments.md, registry.md, moving.md]
  - Training: [training.md, hooks.md, runs.md, metrics.md, pretrained.md, prediction.md, speed.md]
  - Data: [data.md, loading.md, tables.md, text.md, streams.md]
  - Reference: [commands.md, api.md, errors.md, benchmarks.md, architecture.md]
