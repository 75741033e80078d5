site_name: sepset
site_description: Fast, exact probabilistic graphical models
strict: true
exclude_docs: "*.py"
validation:
  anchors: warn
  omitted_files: warn

theme:
  name: readthedocs
  highlightjs: false
  navigation_depth: 2

markdown_extensions:
  - pymdownx.highlight:
      noclasses: true
  - pymdownx.superfences

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            filters: ["!^_"]
            inherited_members: true
            merge_init_into_class: true
            show_bases: false
            show_root_heading: true
            show_root_full_path: false
            show_source: false
            extensions: [docs/reference.py]

nav:
  - index.md
  - tutorial.md
  - methods.md
  - migrating.md
  - Tasks:
      - models.md
      - independence.md
      - approximate.md
      - images.md
      - continuous.md
      - tables.md
      - analysis.md
      - pictures.md
      - files.md
  - Reference:
      - reference.md
      - performance.md
      - limits.md
      - architecture.md
