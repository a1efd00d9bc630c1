site_name: Benchmark reports
# Citations and link previews use this address. `publish` works it out for a GitHub remote.
# site_url: https://OWNER.github.io/REPOSITORY/

# Pages make no outside request. That is why `font` is off, and why there is no `repo_url`.
theme:
  name: material
  font: false
  features: [content.code.copy]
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
