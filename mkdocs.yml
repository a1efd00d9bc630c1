site_name: benchproof

# Pages make no outside request. That is why `font` is off, and why there is no `repo_url`.
theme:
  name: material
  font: false
  features: [content.code.copy, navigation.tabs, navigation.sections]
  palette:
    - media: "(prefers-color-scheme: light)"
      scheme: default
      primary: blue grey
      toggle: {icon: material/weather-night, name: Switch to dark}
    - media: "(prefers-color-scheme: dark)"
      scheme: slate
      primary: blue grey
      toggle: {icon: material/weather-sunny, name: Switch to light}

nav:
  - Reports: index.md
  - Start:
      - start/quick.md
      - start/first-spec.md
  - Guides:
      - guides/compare-set-ups.md
      - guides/watch-every-night.md
      - guides/check-quality.md
      - guides/run-on-a-cluster.md
      - guides/import-results.md
      - guides/find-out-why.md
      - guides/tune-for-a-goal.md
      - guides/publish.md
  - Concepts:
      - concepts/measuring.md
      - concepts/changes.md
      - concepts/privacy.md
  - Reference:
      - reference/convert.md
      - reference/workloads.md
      - reference/requests.md
      - reference/checks.md
      - reference/engines.md
      - reference/running.md
      - reference/importers.md
      - reference/maps.md
      - reference/diagnosis.md
      - reference/claims.md
      - reference/site.md
      - reference/python.md
      - reference/formats.md
      - reference/limits.md
      - reference/commands.md
      - reference/spec.md
      - reference/metrics.md
      - reference/limitations.md
  - Validation:
      - validation/calibration.md
      - validation/client.md
  - Extending:
      - extending/drivers.md
      - extending/checks.md
      - extending/architecture.md

extra_css: [reports/benchproof.css]
extra_javascript: [reports/benchproof.js]

markdown_extensions:
  - admonition
  - attr_list
  - md_in_html
  - tables
  - toc: {permalink: true}
  - pymdownx.details
  - pymdownx.superfences
  - pymdownx.snippets: {base_path: [docs], check_paths: true}

validation:
  anchors: warn
