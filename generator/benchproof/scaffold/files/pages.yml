# Verifies and builds on every push. A tag such as v1 also publishes that version to the gh-pages branch.
# In the repository's settings, set the source of Pages to GitHub Actions, and let tags v* deploy to the environment
# github-pages.
name: Pages

on:
  push:
    branches: [main, master]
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
        with:
          lfs: true
      - uses: actions/setup-python@v5.6.0
        with:
          python-version: "3.12"
      - name: Install benchproof
        env:
          # Where pip finds benchproof, as git+https://...@COMMIT. A repository variable overrides it.
          SOURCE: ${{ vars.BENCHPROOF_SOURCE || 'PINNED_SOURCE' }}
          RENDERERS: PINNED_RENDERERS
        run: |
          read -ra pins <<< "$RENDERERS"
          pip install "${SOURCE:?Set the repository variable BENCHPROOF_SOURCE}" "${pins[@]}"
      - run: benchproof verify
      - run: benchproof build
      - name: Publish
        if: github.ref_type == 'tag'
        run: |
          git config user.name "github-actions[bot]"
          git config user.email "41898282+github-actions[bot]@users.noreply.github.com"
          benchproof publish "$GITHUB_REF_NAME" --push
      - name: Check out every version
        if: github.ref_type == 'tag'
        run: git worktree add "$RUNNER_TEMP/pages" gh-pages
      - uses: actions/upload-pages-artifact@v3.0.1
        if: github.ref_type == 'tag'
        with:
          path: ${{ runner.temp }}/pages

  # A push that a workflow makes with its own token starts no Pages build, so the branch is deployed from here.
  deploy:
    if: github.ref_type == 'tag'
    needs: site
    runs-on: ubuntu-24.04
    permissions:
      pages: write
      id-token: write
    environment:
      name: github-pages
      url: ${{ steps.deployment.outputs.page_url }}
    steps:
      - id: deployment
        uses: actions/deploy-pages@v4.0.5
