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
  - Manual:
      - A quick look: quick.md
      - A first report: first-report.md
      - Comparing engine versions: versions.md
      - Writing a spec: specs.md
      - Converting a command line: converting.md
      - Workloads: workloads.md
      - Reasoning, agents and other APIs: traffic.md
      - Quality checks: checks.md
      - Task accuracy: accuracy.md
      - Engines: engines.md
      - Routers, clusters and Kubernetes: clusters.md
      - Running: running.md
      - Importing results: importing.md
      - Other tools' files: tools.md
      - Maps: maps.md
      - The method: method.md
      - The hardware's ceiling: ceiling.md
      - Conclusions and certainty: conclusions.md
      - Finding out why: diagnosis.md
      - Claims and the CI gate: claims.md
      - Stopping early and tuning: deciding.md
      - Calibration: calibration.md
      - The site: site.md
      - What becomes public: privacy.md
      - Publishing and verifying: publishing.md
      - The load client: client.md
      - From Python: python.md
  - Reference:
      - Commands: reference/commands.md
      - Spec keys: reference/spec.md
      - Metrics: reference/metrics.md
      - Limitation codes: reference/limitations.md
      - Runs and exports: formats.md
      - Size limits: limits.md
      - Writing a driver: drivers.md
      - Writing a check: own-checks.md
      - Architecture: architecture.md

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
