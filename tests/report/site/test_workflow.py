"""The workflow that `init` writes, as far as it can be run without GitHub, and links into a private repository."""

import json
import os
import shutil
import subprocess
import sysconfig
from pathlib import Path

import pytest
import yaml

from benchproof.report.pages import links
from benchproof.report.site.git import visibility
from tests.support.scripted import CLOSE, plain

ROOT = Path(__file__).parents[3]
WORKFLOWS = [ROOT / ".github/workflows/pages.yml", ROOT / "generator/benchproof/scaffold/files/pages.yml"]
FIRST_ON_NODE_24 = {"checkout": 5, "setup-python": 6, "upload-pages-artifact": 5, "github-script": 8}
# Takes the place of what actions/github-script gives a script. Pages answers with each of the statuses in turn.
GITHUB_SCRIPT = """
const statuses = process.env.STATUSES.split(" "), context = {repo: {owner: "o", repo: "r"}};
const core = {getIDToken: async () => "token", setOutput() {}}, setTimeout = resolve => resolve();
const github = {request: async (route, body) => {
  console.log(JSON.stringify(body));
  return {data: route.startsWith("POST") ? {id: "made"} : {status: statuses.shift()}};
}};
"""


def steps(workflow, job):
    return yaml.safe_load(workflow.read_text())["jobs"][job]["steps"]


@pytest.mark.parametrize("workflow", WORKFLOWS, ids=["ours", "shipped"])
def test_a_workflow_gets_the_whole_history_and_no_action_of_it_needs_node_20(workflow):
    assert steps(workflow, "site")[0]["with"]["fetch-depth"] == 0
    for step in (*steps(workflow, "site"), *steps(workflow, "deploy")):
        if "uses" in step:
            name, _, version = step["uses"].removeprefix("actions/").partition("@v")
            assert int(version.partition(".")[0]) >= FIRST_ON_NODE_24[name]
    assert steps(workflow, "deploy") == steps(WORKFLOWS[0], "deploy")


@pytest.mark.site
@pytest.mark.parametrize(("last", "code"), [("succeed", 0), ("deployment_failed", 1)])
def test_pages_is_told_the_branchs_commit_and_is_waited_for(last, code):
    checkout, _, deploy = steps(WORKFLOWS[0], "deploy")
    assert (checkout["with"]["ref"], deploy["env"]["COMMIT"]) == ("gh-pages", "${{ steps.branch.outputs.commit }}")
    env = os.environ | {"COMMIT": "abc", "ARTIFACT": "7", "STATUSES": f"deployment_queued {last}"}
    script = f"(async () => {{ {GITHUB_SCRIPT} {deploy['with']['script']} }})()"
    done = subprocess.run(["node", "--eval", script], env=env, capture_output=True, text=True, timeout=60)
    created, *asked = map(json.loads, done.stdout.splitlines())
    assert (created["pages_build_version"], created["artifact_id"]) == ("abc", 7)
    assert ([body["id"] for body in asked], done.returncode) == (["made", "made"], code)


@pytest.mark.slow
def test_a_job_can_be_run_again_and_a_second_tag_on_its_commit_moves_the_branch(repository, tmp_path):
    repository.git("push", "origin", "main")
    [publish] = (step["run"] for step in steps(WORKFLOWS[1], "site") if step.get("name") == "Publish")
    tips = []
    for attempt, tag in enumerate(("v1", "v1", "v2")):
        repository.git("clone", "--branch", "main", repository.origin, runner := tmp_path / f"runner-{attempt}")
        env = os.environ | {"GITHUB_REF_NAME": tag, "PATH": f"{sysconfig.get_path('scripts')}:{os.environ['PATH']}"}
        subprocess.run(["bash", "-ec", publish], cwd=runner, env=env, check=True, timeout=300)
        tips.append(repository.git("ls-remote", "origin", "gh-pages"))
    assert tips[0] == tips[1] != tips[2]


def test_verify_says_that_a_shallow_clone_hides_deleted_runs(lab, repository, tmp_path, monkeypatch):
    lost = lab.run()
    repository.commit()
    shutil.rmtree(lab.workspace.root / "runs/r" / lost)
    repository.commit()
    repository.git("clone", "--depth=1", repository.root.as_uri(), clone := tmp_path / "clone")
    monkeypatch.chdir(clone)
    assert "This clone is shallow" in lab.workspace.cli("verify").stdout
    repository.git("-C", clone, "fetch", "--unshallow")
    said = lab.workspace.cli("verify").stdout
    assert ("shallow" in said, lost in said) == (False, True)


@pytest.mark.parametrize(
    ("reply", "expected"), [(plain(200), False), (plain(404), True), (plain(429), None), ([CLOSE], None)]
)
def test_github_is_asked_as_a_reader_would_and_only_when_pushing(serve, monkeypatch, reply, expected):
    github = serve(reply)
    monkeypatch.setattr(visibility, "GITHUB", github.url)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    assert (visibility.is_private("owner/reports", may_ask=False), github.received) == (None, [])
    assert visibility.is_private("owner/reports", may_ask=True) is expected
    assert (github.received[0].path, "authorization" in github.received[0].headers) == ("/owner/reports", False)


@pytest.mark.slow
@pytest.mark.parametrize("told_by", ["the option", "the workflow"])
def test_a_private_repositorys_site_has_its_own_raw_files(lab, repository, tmp_path, monkeypatch, told_by):
    monkeypatch.setattr(links, "LARGE_FILE_BYTES", 10)
    repository.git("remote", "set-url", "origin", "git@github.com:owner/reports.git")
    if told_by == "the workflow":
        (event := tmp_path / "event").write_text('{"repository": {"full_name": "Owner/reports", "private": true}}')
        monkeypatch.setenv("GITHUB_EVENT_PATH", str(event))
    said = lab.workspace.cli("publish", "v1", *(["--private"] if told_by == "the option" else [])).stdout
    assert "owner/reports is private" in said
    assert "github.com/owner" not in repository.git("show", "gh-pages:v1/reports/r/rounds-w/index.html")
    assert ".jsonl.gz" in repository.git("ls-tree", "-r", "--name-only", "gh-pages")
