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
      - start/install.md
      - start/quick.md
      - start/first-spec.md
      - start/read-a-page.md
  - Guides:
      - guides/compare-set-ups.md
      - guides/find-out-why.md
      - guides/check-a-pull-request.md
      - guides/watch-every-night.md
      - guides/tune-for-a-goal.md
      - guides/check-quality.md
      - guides/replay-traffic.md
      - guides/import-results.md
      - guides/run-on-a-cluster.md
      - guides/write-an-article.md
      - guides/publish.md
      - guides/replicate.md
  - Concepts:
      - concepts/measuring.md
      - concepts/changes.md
      - concepts/privacy.md
      - concepts/glossary.md
  - Reference:
      - reference/commands.md
      - reference/spec.md
      - reference/metrics.md
      - reference/limitations.md
      - reference/running.md
      - reference/workloads.md
      - reference/requests.md
      - reference/engines.md
      - reference/deployments.md
      - reference/client.md
      - reference/claims.md
      - reference/statistics.md
      - reference/diagnosis.md
      - reference/checks.md
      - reference/importers.md
      - reference/importing.md
      - reference/maps.md
      - reference/convert.md
      - reference/references.md
      - reference/site.md
      - reference/publishing.md
      - reference/private-text.md
      - reference/formats.md
      - reference/python.md
      - reference/limits.md
  - Validation:
      - validation/real-engines.md
      - validation/client.md
      - validation/calibration.md
      - validation/speed.md
  - Extending:
      - extending/drivers.md
      - extending/importers.md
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
