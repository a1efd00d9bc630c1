# Measures a pull request and its base in turns, on one runner, by specs/pull-request.yml.
# This runs the pull request's code, so it has no secret and can write nothing. benchmark-comment.yml judges the run.
# GitHub gives a fork's pull request no repository variable either, so use none here.
name: Benchmark

on:
  pull_request:

permissions:
  contents: read

concurrency:
  group: benchmark-${{ github.event.number }}
  cancel-in-progress: true

jobs:
  measure:
    # For a GPU, put your runner's label here. A fork's code can take it over, so use one that is made anew for each job.
    runs-on: ubuntu-24.04
    timeout-minutes: 120
    steps:
      - uses: actions/checkout@v6.0.2
        with:
          fetch-depth: 2
          persist-credentials: false
      # The head is the pull request as it would be merged. Its own tip may lack what the base has gained since.
      - name: Check out both builds, and the base's spec
        id: commits
        run: |
          merged=$(git rev-parse HEAD)
          echo "base=$(git rev-parse --short "$merged^1")" >> "$GITHUB_OUTPUT"
          echo "head=$(git rev-parse --short "$merged^2")" >> "$GITHUB_OUTPUT"
          git checkout --quiet --detach "$merged^1"
          rm -rf runs/pull-request .cache/base .cache/head
          git worktree prune
          git worktree add --quiet --detach .cache/base "$merged^1"
          git worktree add --quiet --detach .cache/head "$merged"
      - uses: actions/setup-python@v6.2.0
        with:
          python-version: "3.12"
      - name: Install benchproof
        run: |
          grep -q '^[^#]' .github/benchproof.txt || { echo "::error::Put benchproof's address in .github/benchproof.txt."; exit 1; }
          pip install --requirement .github/benchproof.txt
      - name: Build both
        env:
          BUILD: ""  # the command that builds a checkout, if yours needs one
        run: |
          (cd .cache/base && bash -ec "$BUILD")
          (cd .cache/head && bash -ec "$BUILD")
      - name: Measure
        env:
          BASE: ${{ steps.commits.outputs.base }}
          HEAD: ${{ steps.commits.outputs.head }}
        run: benchproof run pull-request --set "variants.base.version='$BASE'" --set "variants.head.version='$HEAD'"
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v6.0.0
        with:
          name: run-${{ github.event.number }}
          path: runs/pull-request
          overwrite: true
