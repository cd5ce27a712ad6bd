site_name: augfit
site_description: Learned data augmentation
theme: readthedocs
validation:
  anchors: warn
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            show_root_heading: true
            show_source: false
            heading_level: 3
            members_order: source
            separate_signature: false
            docstring_options:
              warnings: false
nav:
  - index.md
  - Tutorials:
      - tutorials/photos.md
      - tutorials/imbalanced-table.md
  - Data:
      - datasets.md
      - images.md
      - text.md
      - signals.md
      - tables.md
      - tasks.md
  - Using a policy:
      - training.md
      - evaluation.md
      - policies.md
      - transforms.md
      - stacks.md
      - pitfalls.md
  - Background:
      - how-it-works.md
      - figures/search.md
      - figures/training.md
      - figures/tables.md
      - figures/text.md
      - figures/signals.md
      - figures/speed.md
  - Reference:
      - api.md
      - policy-file.md
      - contributing.md
