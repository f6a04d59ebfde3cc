site_name: daskweak
use_directory_urls: false
strict: true
hooks: [docs/site/hooks.py]
exclude_docs: site/
theme:
  name: readthedocs
  highlightjs: false
markdown_extensions: [tables, {toc: {permalink: true}}]
validation:
  omitted_files: warn
  anchors: warn
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            docstring_style: numpy
            docstring_options: {warnings: false}
            docstring_section_style: list
            filters: ["!^_"]
            heading_level: 1
            inherited_members: true
            merge_init_into_class: true
            show_bases: false
            show_root_heading: true
            show_source: false
nav:
  - index.md
  - Start:
      - switching.md
      - command-line.md
      - report.md
  - Clustering:
      - choosing-clustering.md
      - kmeans.md
      - constrained-kmeans.md
      - mixtures.md
      - hierarchies.md
      - taxonomy.md
      - distances.md
      - choosing-k.md
      - judging.md
      - plots.md
  - Few labels:
      - choosing.md
      - graphs.md
      - pseudo-labels.md
      - transductive-svm.md
      - linear-models.md
      - validation.md
  - Bags:
      - choosing-bag-methods.md
      - bags.md
      - bag-methods.md
      - multilabel.md
  - Your files:
      - formats.md
      - tables.md
      - results.md
      - storage.md
  - At scale:
      - large-data.md
      - scale.md
      - kubernetes.md
  - The project:
      - benchmarks.md
      - architecture.md
