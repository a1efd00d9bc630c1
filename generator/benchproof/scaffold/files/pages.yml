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
      - uses: actions/checkout@v6.0.2
        with:
          fetch-depth: 0  # `verify` looks for deleted runs in the history
          lfs: true
      - uses: actions/setup-python@v6.2.0
        with:
          python-version: "3.12"
      - name: Install benchproof
        env:
          # Where pip finds benchproof, as git+https://...@COMMIT. A repository variable overrides it.
          # A fork's pull request gets no variable, so for those the address must stand here.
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

  # A push that a workflow makes with its own token starts no Pages build, so the branch is deployed from here.
  deploy:
    if: github.ref_type == 'tag'
    needs: site
    runs-on: ubuntu-24.04
    timeout-minutes: 20
    permissions:
      contents: read
      pages: write
      id-token: write
    environment:
      name: github-pages
      url: ${{ steps.deployment.outputs.url }}
    steps:
      - id: branch
        uses: actions/checkout@v6.0.2
        with:
          ref: gh-pages
          persist-credentials: false
      - id: upload
        uses: actions/upload-pages-artifact@v5.0.0
        with:
          # A job that is run again can't reuse an artifact's name.
          name: github-pages-${{ github.run_attempt }}
          path: .
          include-hidden-files: true
      # Pages deploys once for a commit. actions/deploy-pages names the tag's, so a second tag on that commit would
      # not be served. This names the commit of gh-pages, which is new for each version.
      - id: deployment
        uses: actions/github-script@v8.0.0
        env:
          ARTIFACT: ${{ steps.upload.outputs.artifact_id }}
          COMMIT: ${{ steps.branch.outputs.commit }}
        with:
          script: |
            const route = "/repos/{owner}/{repo}/pages/deployments";
            const {data: deployment} = await github.request(`POST ${route}`, {
              ...context.repo,
              artifact_id: Number(process.env.ARTIFACT),
              pages_build_version: process.env.COMMIT,
              oidc_token: await core.getIDToken(),
            });
            core.setOutput("url", deployment.page_url);
            const failures = ["deployment_failed", "deployment_content_failed", "deployment_cancelled", "deployment_lost"];
            for (;;) {
              await new Promise(resolve => setTimeout(resolve, 5000));
              const id = deployment.id || process.env.COMMIT;
              const {data: {status}} = await github.request(`GET ${route}/{id}`, {...context.repo, id});
              if (status === "succeed") return;
              if (failures.includes(status)) throw new Error(`Pages answered ${status}.`);
            }
          retries: 3
