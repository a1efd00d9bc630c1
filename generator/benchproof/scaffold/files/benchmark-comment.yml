# Judges the run that benchmark.yml measured, sets the commit's status, and keeps one comment up to date.
# GitHub takes this file from the default branch, so a pull request can't change it. It runs none of the pull request's
# code. It takes only the run's records from it: the pull request's number comes from GitHub, the claims from the base
# branch, and the comment's text from benchproof.
name: Benchmark comment

on:
  workflow_run:
    workflows: [Benchmark]
    types: [completed]

permissions: {}

concurrency:
  group: benchmark-comment-${{ github.event.workflow_run.head_repository.id }}-${{ github.event.workflow_run.head_sha }}

jobs:
  # This job reads files that a fork made, so its token can write nothing.
  judge:
    if: github.event.workflow_run.event == 'pull_request'
    runs-on: ubuntu-24.04
    timeout-minutes: 20
    permissions:
      actions: read
      contents: read
      pull-requests: read
    outputs:
      number: ${{ steps.pull.outputs.number }}
      code: ${{ steps.gate.outputs.code }}
      comment: ${{ steps.gate.outputs.comment }}
    steps:
      # The event names no pull request if it is a fork's. One that has moved on to a later commit is not found.
      - name: Find the pull request
        id: pull
        uses: actions/github-script@v8.0.0
        with:
          retries: 3
          script: |
            const run = context.payload.workflow_run;
            const head = `${run.head_repository.owner.login}:${run.head_branch}`;
            const open = await github.paginate("GET /repos/{owner}/{repo}/pulls", {...context.repo, state: "open", head});
            const pulls = open.filter(pull => pull.head.sha === run.head_sha && pull.head.repo?.id === run.head_repository.id);
            const route = "GET /repos/{owner}/{repo}/actions/runs/{id}/artifacts";
            const artifacts = await github.paginate(route, {...context.repo, id: run.id});
            // One branch can have a pull request for each of several bases.
            const measured = pulls.find(pull => artifacts.some(artifact => artifact.name === `run-${pull.number}`));
            const pull = measured ?? (pulls.length === 1 ? pulls[0] : null);
            if (!pull) return core.info("No open pull request is at this commit.");
            core.setOutput("number", pull.number);
            if (measured) core.setOutput("base", `refs/heads/${pull.base.ref}`);
      - if: steps.pull.outputs.base
        uses: actions/checkout@v6.0.2
        with:
          ref: ${{ steps.pull.outputs.base }}
          persist-credentials: false
      - if: steps.pull.outputs.base
        uses: actions/setup-python@v6.2.0
        with:
          python-version: "3.12"
      - name: Install benchproof
        if: steps.pull.outputs.base
        run: |
          grep -q '^[^#]' .github/benchproof.txt || { echo "::error::Put benchproof's address in .github/benchproof.txt."; exit 1; }
          pip install --requirement .github/benchproof.txt
      - if: steps.pull.outputs.base
        uses: actions/download-artifact@v7.0.0
        with:
          name: run-${{ steps.pull.outputs.number }}
          path: ${{ runner.temp }}/measured
          run-id: ${{ github.event.workflow_run.id }}
          github-token: ${{ github.token }}
      - name: Judge the run by the base's claims
        id: gate
        if: steps.pull.outputs.base
        run: |
          rm -rf runs/pull-request
          mkdir -p runs
          mv "$RUNNER_TEMP/measured" runs/pull-request
          # An error can quote the run, which the runner must not take for a command.
          pause=$(od -An -N16 -tx1 /dev/urandom | tr -d ' \n')
          echo "::stop-commands::$pause"
          code=0
          { benchproof gate pull-request --allow-not-shown > "$RUNNER_TEMP/comment.md"; } 2>&1 || code=$?
          echo "::$pause::"
          cat "$RUNNER_TEMP/comment.md" >> "$GITHUB_STEP_SUMMARY"
          echo "code=$code" >> "$GITHUB_OUTPUT"
          echo "comment=$(base64 < "$RUNNER_TEMP/comment.md" | tr -d '\n')" >> "$GITHUB_OUTPUT"

  # This job can write, so it checks nothing out and opens no file. It runs even if there was nothing to judge, or the
  # comment on an earlier commit would stand.
  comment:
    needs: judge
    if: ${{ !cancelled() && needs.judge.outputs.number }}
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    permissions:
      pull-requests: write
      statuses: write
    steps:
      - name: Write the comment and the status
        uses: actions/github-script@v8.0.0
        env:
          NUMBER: ${{ needs.judge.outputs.number }}
          CODE: ${{ needs.judge.outputs.code }}
          COMMENT: ${{ needs.judge.outputs.comment }}
        with:
          script: |
            const run = context.payload.workflow_run, repo = "/repos/{owner}/{repo}";
            const here = {...context.repo, number: Number(process.env.NUMBER)};
            const {data: pull} = await github.request(`GET ${repo}/pulls/{number}`, here);
            if (pull.head.sha !== run.head_sha) return core.info("The pull request has moved on.");

            const judged = Buffer.from(process.env.COMMENT, "base64").toString();
            const own = `${context.serverUrl}/${context.repo.owner}/${context.repo.repo}/actions/runs/${context.runId}`;
            const marker = "<!-- benchproof: pull-request -->";
            const lines = [marker, judged || `### No result\n\nCommit ${run.head_sha} could not be measured or judged.`];
            const files = await github.paginate(`GET ${repo}/pulls/{number}/files`, here);
            const changed = files.flatMap(file => [file.filename, file.previous_filename]);
            if (changed.includes("specs/pull-request.yml"))
              lines.push("This pull request changes the spec. It was judged by the base's.");
            if (changed.includes(".github/workflows/benchmark.yml"))
              lines.push("**This pull request changes the workflow that measured it.**");
            lines.push(`[Measuring](${run.html_url}) · [Judging](${own})`);
            const body = lines.join("\n\n");

            const outcomes = {0: ["success", "No claim fails"], 1: ["failure", "A claim fails, or lacks its results"]};
            const [state, description] = (judged && outcomes[process.env.CODE]) || ["error", "The run can't say"];
            // A status belongs to a commit. With the base in its name, a pass against one branch counts for no other.
            await github.request(`POST ${repo}/statuses/{sha}`, {
              ...context.repo, sha: run.head_sha, context: `benchproof (${pull.base.ref})`, state, description, target_url: own,
            });

            const comments = await github.paginate(`GET ${repo}/issues/{number}/comments`, here);
            const earlier = comments.find(one => one.user?.login === "github-actions[bot]" && one.body.startsWith(marker));
            if (earlier) await github.request(`PATCH ${repo}/issues/comments/{id}`, {...context.repo, id: earlier.id, body});
            else await github.request(`POST ${repo}/issues/{number}/comments`, {...here, body});
