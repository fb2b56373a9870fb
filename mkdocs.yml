# `make docs` builds the manual. Its menu comes from the README's tables, through scripts/manual_site.py.
site_name: TensorGraft
site_description: Run, edit, quantise, check and serve ONNX and Hugging Face models
site_dir: build/site
strict: true
hooks: [scripts/manual_site.py]
watch: [README.md, CONTRIBUTING.md, CHANGELOG.md]

validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn
not_in_nav: /source/

theme:
  name: material
  # The theme's own fonts would be fetched from another host.
  font: false
  icon:
    logo: material/graph-outline
  features: [content.code.copy, navigation.footer, navigation.sections, search.highlight, toc.follow]
  palette:
    - {media: "(prefers-color-scheme: light)", scheme: default, primary: teal}
    - {media: "(prefers-color-scheme: dark)", scheme: slate, primary: teal}
extra_css: [manual.css]

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc:
      permalink: true
      toc_depth: 3
      # The anchors that GitHub gives, so that a link works in both places.
      slugify: !!python/object/apply:pymdownx.slugs.slugify {kwds: {case: lower}}

plugins:
  - search:
      separator: '[\s\-_.,:/()=`"]+'
  - mkdocstrings:
      handlers:
        python:
          paths: [python]
          options:
            # The compiled module is described by its stubs, which have the types.
            allow_inspection: false
            filters: ["!^_"]
            merge_init_into_class: true
            separate_signature: true
            show_signature_annotations: true
            show_if_no_docstring: true
            show_root_heading: true
            show_source: false
            show_labels: false
            line_length: 90
            show_attribute_values: false
