# Verifies and builds on every push. A tag such as v1 also publishes that version to the gh-pages branch.
name: Pages

on:
  push:
    branches: [main]
    tags: ["v*"]
  pull_request:

permissions:
  contents: write

concurrency:
  group: pages-${{ github.ref_type == 'tag' && 'publish' || github.ref }}

jobs:
  site:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4.2.2
      - uses: actions/setup-python@v5.6.0
        with:
          python-version: "3.11"
      - run: pip install --constraint constraints.txt .
      - run: benchproof verify
      - run: benchproof build
      - name: Publish
        if: github.ref_type == 'tag'
        run: |
          git config user.name "github-actions[bot]"
          git config user.email "41898282+github-actions[bot]@users.noreply.github.com"
          benchproof publish "$GITHUB_REF_NAME" --push
