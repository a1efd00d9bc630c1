"""The workflows that `init --pull-requests` writes, run against a local repository and a stand-in for GitHub."""

import subprocess

import pytest
import yaml

from benchproof import scaffold
from tests.support.github import BOT, Runner
from tests.support.repository import Repository

WORKFLOWS = ("benchmark.yml", "benchmark-comment.yml")
BRANCH = "faster;echo$(id)"  # a legal name, which must stay a name
FORK = {"id": 2, "owner": {"login": "ada"}}
NUMBER = 7


def workflow(workspace, name):
    return yaml.safe_load((workspace.root / ".github/workflows" / name).read_text())


class PullRequest:
    """A fork's, whose server answers after a set time."""

    def __init__(self, workspace, repository, runner):
        self.workspace, self.repository, self.runner, self.github = workspace, repository, runner, runner.github
        workspace.cli("init", "--pull-requests")
        workspace.write(".github/benchproof.txt", "the-source\n")
        # A request is one long wait, and the builds differ many times over, so that a busy machine changes no outcome.
        self.spec(
            workloads={"w": {"input_tokens": 8, "output_tokens": 2, "concurrency": 1, "requests": 1, "warmup": 0}},
            claims=[{"variant": "head", "metric": "output_tok_s", "no_worse_than_pct": 5}],
            max_rounds=5,
            restart="once",
        )
        self.serve(150)
        self.base = repository.commit()
        repository.git("push", "origin", "main")
        repository.git("switch", "--create", BRANCH)

    def spec(self, **keys):
        path = self.workspace.root / "specs/pull-request.yml"
        path.write_text(yaml.safe_dump(yaml.safe_load(path.read_text()) | keys))

    def serve(self, ms):
        """The script reads a file beside it, so it must be run in its own checkout."""
        self.workspace.write("serve.sh", 'exec python -m benchproof.sim_server --port "$1" --ttft-ms "$(cat wait)"')
        self.workspace.write("wait", str(ms))

    def push(self):
        """Commits, and has the pull request measured. Returns the event that this ends with."""
        git, sha = self.repository.git, self.repository.commit()
        merged = git("commit-tree", f"{sha}^{{tree}}", "-p", self.base, "-p", sha, "-m", "Merge")
        git("push", "--force", "origin", f"{merged}:refs/pull/{NUMBER}/merge")
        head = {"label": f"ada:{BRANCH}", "sha": sha, "repo": FORK}
        other = {"number": 3, "head": head | {"repo": {"id": 9}}, "base": {"ref": "main"}}
        self.github.pulls = [other, {"number": NUMBER, "head": head, "base": {"ref": "main"}}]
        self.github.files[NUMBER] = git("diff", "--name-only", self.base, sha).splitlines()
        run, _ = self.runner.run(WORKFLOWS[0], f"refs/pull/{NUMBER}/merge", {"number": NUMBER})
        fields = {"event": "pull_request", "head_sha": sha, "head_branch": BRANCH, "head_repository": FORK}
        return {"workflow_run": fields | {"id": run, "html_url": "https://github.invalid/run", "pull_requests": []}}

    def judge(self, event):
        """Returns the bot's one comment, and the latest status."""
        _, is_sound = self.runner.run(WORKFLOWS[1], "main", event)
        assert is_sound, self.runner.log
        [comment] = (one for one in self.github.comments if one["user"]["login"] == BOT)
        assert comment["number"] == NUMBER
        return comment["body"], self.github.statuses[-1]


@pytest.fixture
def pull(workspace, monkeypatch, tmp_path):
    repository = Repository(workspace, monkeypatch)
    runner = Runner(tmp_path / "runner", repository.origin)
    yield PullRequest(workspace, repository, runner)
    runner.stop()


def test_init_writes_only_the_check_and_keeps_what_is_there(workspace):
    said = workspace.cli("init", "--pull-requests").stdout
    assert ("serve.sh" in said, "address in .github/benchproof.txt" in said) == (True, True)
    written = {path.name for path in workspace.root.rglob("*") if path.is_file()}
    assert written == {".gitignore", "schema.json", "pull-request.yml", "benchproof.txt", *WORKFLOWS}
    assert workspace.cli("init", "--pull-requests").stdout == "Nothing was missing.\n"


def test_the_workflows_install_the_benchproof_that_wrote_them(workspace, monkeypatch):
    source = "git+https://git.example/benchproof@abc123"
    monkeypatch.setattr(scaffold, "installed_from", lambda: source)
    assert "address" not in workspace.cli("init", "--pull-requests").stdout
    assert (workspace.root / ".github/benchproof.txt").read_text().splitlines()[1:] == [source]


def test_no_job_has_both_what_a_fork_made_and_a_secret_or_the_right_to_write(workspace):
    workspace.cli("init", "--pull-requests")
    for name in WORKFLOWS:
        found = workflow(workspace, name)
        assert "secrets" not in str(found)
        assert "vars." not in str(found)  # it would be empty for a fork
        assert "pull_request_target" not in str(found)
        for job in found["jobs"].values():
            actions = {step.get("uses", "a shell").partition("@")[0] for step in job["steps"]}
            if "write" in job.get("permissions", found["permissions"]).values():
                assert actions == {"actions/github-script"}
            for step in job["steps"]:
                given = step.get("with", {})
                assert "${{" not in step.get("run", "") + given.get("script", "")
                assert "checkout" not in step.get("uses", "") or given["persist-credentials"] is False


@pytest.mark.site
def test_the_workflows_pass_actionlint(workspace):
    workspace.cli("init", "--pull-requests")
    done = subprocess.run(["actionlint", *workspace.root.glob(".github/workflows/*")], capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (0, "")


@pytest.mark.site
def test_a_regression_is_judged_by_the_bases_claims_and_a_second_push_updates_the_comment(pull):
    marker = "<!-- benchproof: pull-request -->"
    for text in ("Thanks.", "Why?", f"{marker} I paste the bot's comment."):
        pull.github.comment(NUMBER, "ada", text)
    pull.serve(700)
    pull.spec(claims=[{"variant": "head", "metric": "output_tok_s", "no_worse_than_pct": 99}])
    first = pull.push()
    sha = first["workflow_run"]["head_sha"]
    body, status = pull.judge(first)
    assert body.startswith(f"{marker}\n\n### Speed of this pull request: regressed\n")
    assert f"**head ({sha[:7]})** fails the claim, compared with **base ({pull.base[:7]})**." in body
    assert ("**fails** (limit -5%)" in body, "changes the spec" in body) == (True, True)
    assert (status["sha"], status["state"], status["context"]) == (sha, "failure", "benchproof (main)")

    pull.serve(1)
    second = pull.push()
    sha = second["workflow_run"]["head_sha"]
    body, status = pull.judge(second)
    assert (": passed" in body, f"head ({sha[:7]})" in body, "regressed" in body) == (True, True, False)
    assert (status["sha"], status["state"]) == (sha, "success")
    assert [one["user"]["login"] for one in pull.github.comments] == ["ada", "ada", "ada", BOT]
    assert pull.github.comments[2]["body"].endswith("I paste the bot's comment.")

    assert pull.judge(first) == (body, status)  # the first push's workflow is run again, too late

    [run] = pull.github.artifacts[second["workflow_run"]["id"]][f"run-{NUMBER}"].glob("2*")
    (run / "spec.yml").write_text("version: 1")
    body, status = pull.judge(second)
    assert ("### No result" in body, status["state"]) == (True, "error")
    assert "spec.yml: changed since it was sealed" in pull.runner.log.rpartition("::stop-commands::")[2]


@pytest.mark.site
def test_a_build_that_fails_and_a_server_that_wont_start_do_not_pass(pull):
    pull.workspace.write("serve.sh", "exit 1")
    body, status = pull.judge(pull.push())
    assert (": incomplete" in body, status["state"]) == (True, "failure")

    path = pull.workspace.root / ".github/workflows/benchmark.yml"
    path.write_text(path.read_text().replace('BUILD: ""', 'BUILD: "false"'))
    body, status = pull.judge(pull.push())
    assert ("### No result" in body, "changes the workflow" in body, status["state"]) == (True, True, "error")
