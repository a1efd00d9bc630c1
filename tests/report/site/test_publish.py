import json
import os
import shutil
import signal
import subprocess
import sys
from types import SimpleNamespace

import pytest

from benchproof.report.pages import links
from benchproof.report.site import publish
from benchproof.report.site.git import repository as site_repository
from benchproof.report.site.git.versions import why_older
from tests.support.repository import Repository
from tests.support.workspace import Workspace


@pytest.mark.slow
def test_a_new_version_leaves_the_old_one_and_lists_the_runs_lost_since(lab, repository, tmp_path):
    lost = lab.run()
    first = repository.commit()
    lab.workspace.cli("publish", "v1")
    tree = repository.git("rev-parse", "gh-pages:v1")
    shutil.rmtree(lab.workspace.root / "runs/r" / lost)
    second = repository.commit()
    lab.workspace.cli("publish", "v2", "--push")

    pages = repository.pages(tmp_path / "pages")
    assert repository.git("rev-parse", "gh-pages:v1") == tree
    assert f"runs/r/{lost} was removed" in (pages / "v2/index.html").read_text()
    assert "../v2/" in (pages / "latest/index.html").read_text()
    assert (pages / "latest/reports/r/data/report.json").read_bytes() == (
        pages / "v2/reports/r/data/report.json"
    ).read_bytes()
    assert not (pages / "latest/reports/r/raw" / lost).exists()
    assert f"Version v2, commit {second}." in (pages / "v2/reports/r/index.html").read_text()
    for version, commit in (("v1", first), ("v2", second)):
        assert all(commit[:12] in page.read_text() for page in (pages / version).rglob("*.html"))
    assert "identical" in lab.workspace.cli("verify", "--site", pages / "v2").stdout
    assert f"Check out commit {first}" in lab.workspace.cli("verify", "--site", pages / "v1", expect=1).stderr


@pytest.mark.slow
def test_it_says_what_kinds_of_text_go_out(lab, repository):
    said = lab.workspace.cli("publish", "v1").stdout
    assert ("figures and hashes" in said, "It also holds" in said, "leaves out" in said) == (True, False, False)
    lab.spec(page={"charts": []}, disclose=["errors"]).run(b={"first": {"failure": "http", "error": "private"}})
    repository.commit()
    assert "errors in full, which can quote a prompt, as asked for in r." in lab.workspace.cli("publish", "v2").stdout
    lab.spec(page={"charts": []})
    repository.commit()
    assert "It leaves out some files of r" in lab.workspace.cli("publish", "v3").stdout


@pytest.mark.slow
def test_replacing_a_version_takes_force(lab, repository):
    lab.workspace.cli("publish", "v1")
    lab.spec(title="Mended", page={"charts": []})
    repository.commit()
    assert "--force" in lab.workspace.cli("publish", "v1", expect=2).stderr
    lab.workspace.cli("publish", "v1", "--force")
    assert "Mended" in repository.git("show", "gh-pages:v1/index.html")


def test_uncommitted_runs_are_refused_even_if_git_ignores_them(lab, repository):
    lab.workspace.write(".git/info/exclude", "runs/")
    run = lab.run()
    assert f"runs/r/{run}" in lab.workspace.cli("publish", "v1", expect=2).stderr
    assert repository.git("branch", "--list", "gh-pages") == ""


def test_a_committer_is_not_guessed_from_the_machines_name(lab, repository, monkeypatch):
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    monkeypatch.delenv("GIT_COMMITTER_EMAIL", raising=False)
    repository.git("config", "--unset", "user.email")
    assert "`user.email`" in lab.workspace.cli("publish", "v1", expect=2).stderr


def test_an_uncommitted_spec_is_refused(lab, repository):
    lab.spec(title="Changed")
    assert "specs/r.yml" in lab.workspace.cli("publish", "v1", expect=2).stderr


@pytest.mark.parametrize("version", ["latest", "../up", "-x", "a b"])
def test_a_version_must_be_a_plain_name(lab, version):
    assert "can't name a version" in lab.workspace.cli("publish", "--", version, expect=2).stderr


@pytest.mark.parametrize(
    ("limit", "said"), [("MAX_FILE_MB", "GitHub refuses files"), ("MAX_SITE_MB", "The site would")]
)
def test_githubs_limits_are_checked_first(lab, repository, monkeypatch, limit, said):
    monkeypatch.setattr(publish, limit, 0.5)
    assert said in lab.workspace.cli("publish", "v1", expect=1).stderr
    assert repository.git("branch", "--list", "gh-pages") == ""


@pytest.mark.slow
def test_large_raw_files_are_linked_at_the_commit_and_not_copied(lab, repository, monkeypatch):
    monkeypatch.setattr(links, "LARGE_FILE_BYTES", 10)
    repository.git("remote", "set-url", "origin", "git@github.com:owner/reports.git")
    assert "If that is private, readers get 404" in lab.workspace.cli("publish", "v1").stdout
    page = repository.git("show", "gh-pages:v1/reports/r/rounds-w/index.html")
    assert f"https://github.com/owner/reports/raw/{repository.git('rev-parse', 'HEAD')}/runs/r/" in page
    assert ".jsonl.gz" not in repository.git("ls-tree", "-r", "--name-only", "gh-pages")
    index = repository.git("show", "gh-pages:v1/reports/r/index.html")
    assert '<meta property="og:url" content="https://owner.github.io/reports/v1/reports/r/">' in index
    assert 'href="/reports/latest/"' in repository.git("show", "gh-pages:404.html")


def aliases(repository):
    return {
        entry["version"]: entry["aliases"] for entry in json.loads(repository.git("show", "gh-pages:versions.json"))
    }


def start_branch(repository, tmp_path, files):
    """Gives gh-pages files of the user's own."""
    repository.git("worktree", "add", "--detach", folder := tmp_path / "own-pages")
    repository.git("-C", folder, "switch", "--orphan", "gh-pages")
    for name, text in files.items():
        Workspace(folder).write(name, text)
    repository.git("-C", folder, "add", "--all")
    repository.git("-C", folder, "commit", "--message", "Add my site")
    repository.git("worktree", "remove", folder)
    return repository.git("rev-parse", "gh-pages")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("command", "number", "status", "is_public"),
    [
        ("ls-remote", signal.SIGTERM, 130, False),
        ("fast-import", signal.SIGINT, 130, False),
        ("fast-import", signal.SIGKILL, -9, False),
        ("push", signal.SIGINT, 130, True),
        ("update-ref", signal.SIGKILL, -9, True),
    ],
)
def test_an_interrupted_publish_adds_all_or_nothing_and_can_be_run_again(
    lab, repository, tmp_path, command, number, status, is_public
):
    git = Workspace(tmp_path).write(
        "bin/git",
        f"""\
        #!/bin/sh
        {shutil.which("git")} "$@" || exit
        if [ "$1" = {command} ]; then kill -{number.value} $PPID; fi
        """,
    )
    git.chmod(0o755)
    environment = os.environ | {"PATH": f"{git.parent}:{os.environ['PATH']}", "TMPDIR": str(tmp_path)}
    process = lab.workspace.spawn("publish", "v1", "--push", env=environment)
    assert "Traceback" not in process.communicate(timeout=120)[1]
    assert process.returncode == status
    public = repository.git("ls-remote", "origin")
    assert bool(public) == is_public
    if not is_public:
        assert repository.git("for-each-ref", "--format=%(refname)") == "refs/heads/main"

    lab.workspace.cli("publish", "v1", "--push")
    assert repository.git("ls-remote", "origin").startswith(public)
    assert repository.git("rev-list", "--count", "gh-pages") == "1"
    pages = repository.pages(tmp_path / "pages")
    assert 'href="latest/"' in (pages / "index.html").read_text()
    assert 'href="../../../v1/reports/r/"' in (pages / "latest/reports/r/index.html").read_text()
    assert all((pages / name).is_file() for name in ("404.html", ".nojekyll", "latest/reports/r/data/report.json"))


@pytest.mark.slow
def test_a_push_that_is_refused_changes_nothing_here(lab, repository):
    hook = Workspace(repository.origin).write("hooks/pre-receive", "#!/bin/sh\necho closed >&2\nexit 1\n")
    hook.chmod(0o755)
    assert "closed" in lab.workspace.cli("publish", "v1", "--push", expect=1).stderr
    assert repository.git("branch", "--list", "gh-pages") == ""


@pytest.mark.slow
def test_a_fix_to_an_old_version_does_not_become_the_latest(lab, repository):
    first = repository.git("rev-parse", "HEAD")
    lab.workspace.cli("publish", "v1")
    lab.run()
    repository.commit()
    lab.workspace.cli("publish", "v2")
    latest = repository.git("rev-parse", "gh-pages:latest")
    repository.git("switch", "--create", "fix", first)
    lab.spec(title="Mended", page={"charts": []})
    repository.commit()

    assert "It is not the latest" in lab.workspace.cli("publish", "v1.1").stdout
    assert aliases(repository) == {"v2": ["latest"], "v1.1": [], "v1": []}
    assert repository.git("rev-parse", "gh-pages:latest") == latest
    assert "was removed" not in repository.git("show", "gh-pages:v1.1/index.html")  # it follows v1, not v2
    lab.workspace.cli("publish", "v1.1", "--latest")
    assert aliases(repository) == {"v2": [], "v1.1": ["latest"], "v1": []}


@pytest.mark.parametrize(
    ("version", "commit", "other", "is_older"),
    [
        ("v1.0.1", "ahead", "v2", True),
        ("1.9", "ahead", "v1.10", True),
        ("v1-fix", "ahead", "v2", True),
        ("2026.12.1", "same", "2027.01", True),
        ("v3", "behind", "v2", True),
        ("spring-fix", "beside", "summer", True),
        ("v1.10", "ahead", "v1.9", False),
        ("v3", "beside", "v2", False),
        ("v2", "ahead", "v2-rc1", False),
        ("autumn", "ahead", "summer", False),
        ("3fa9c1e", "ahead", "8bb20d4", False),
    ],
)
def test_numbers_and_commits_tell_which_version_is_older(history, version, commit, other, is_older):
    repository, commits = history
    branch = SimpleNamespace(edition=lambda _: SimpleNamespace(commit=commits["same"]))
    assert bool(why_older(repository, branch, version, commits[commit], other)) == is_older


@pytest.fixture
def history(workspace, monkeypatch):
    """Commits by how they stand to the one called `same`."""
    git = Repository(workspace, monkeypatch).git
    commits = {}
    for name, parent in {"behind": None, "same": "behind", "ahead": "same", "beside": "behind"}.items():
        parents = ["-p", commits[parent]] if parent else []
        commits[name] = git("commit-tree", *parents, "-m", name, git("write-tree"))
    return site_repository.Repository(workspace.root), commits


@pytest.mark.slow
def test_the_users_own_files_on_the_branch_stay(lab, repository, tmp_path):
    own = {"index.html": "My front page", "404.html": "My apology", "CNAME": "example.invalid", "blog/a.html": "A post"}
    start_branch(repository, tmp_path, own)
    lab.workspace.write('docs/a "quoted" \\ næme.txt', "one\r\n")
    repository.commit()
    lab.workspace.cli("publish", "v1")
    assert {name: repository.git("show", f"gh-pages:{name}") for name in own} == own
    assert repository.git("cat-file", "-s", 'gh-pages:v1/a "quoted" \\ næme.txt') == "5"
    subprocess.run([sys.executable, "-c", "from mike.driver import main; main()", "delete", "v1"], check=True)
    assert aliases(repository) == {}


@pytest.mark.parametrize("name", ["v1/index.html", "latest/index.html", "versions.json", "_config.yml"])
def test_what_publishing_would_replace_or_break_on_the_branch_is_refused(lab, repository, tmp_path, name):
    before = start_branch(repository, tmp_path, {name: "Mine"})
    said = lab.workspace.cli("publish", "v1", "--force", expect=2).stderr
    assert f"has {name.partition('/')[0]}, which benchproof didn't publish" in said
    assert repository.git("rev-parse", "gh-pages") == before


@pytest.mark.slow
def test_a_project_beside_other_docs_and_below_the_repositorys_top_publishes(lab, tmp_path, monkeypatch):
    lab.spec(page={"charts": []}).run()
    lab.workspace.write("docs/plans.md", "# Private plans")
    repository = Repository(lab.workspace, monkeypatch)
    (lab.workspace.root / ".git").rename(tmp_path / ".git")
    repository.git("add", ".")
    repository.git("commit", "--message", "Add results")
    lab.workspace.cli("publish", "v1", "--push")
    pages = repository.pages(tmp_path / "pages")
    assert (pages / "v1/reports/r/index.html").is_file()
    assert "Private plans" not in Workspace(pages).stored_text("v1")
