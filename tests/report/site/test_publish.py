import shutil

import pytest

from benchproof.report.pages import links
from benchproof.report.site import publish
from tests.support.repository import Repository


@pytest.fixture
def repository(lab, monkeypatch):
    lab.spec(page={"charts": []}).run()
    repository = Repository(lab.workspace, monkeypatch)
    repository.commit()
    return repository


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


def test_large_raw_files_are_linked_at_the_commit_and_not_copied(lab, repository, monkeypatch):
    monkeypatch.setattr(links, "LARGE_FILE_BYTES", 10)
    repository.git("remote", "set-url", "origin", "git@github.com:owner/reports.git")
    lab.workspace.cli("publish", "v1")
    page = repository.git("show", "gh-pages:v1/reports/r/rounds-w/index.html")
    assert f"https://github.com/owner/reports/raw/{repository.git('rev-parse', 'HEAD')}/runs/r/" in page
    assert ".jsonl.gz" not in repository.git("ls-tree", "-r", "--name-only", "gh-pages")
    index = repository.git("show", "gh-pages:v1/reports/r/index.html")
    assert '<meta property="og:url" content="https://owner.github.io/reports/v1/reports/r/">' in index
    assert 'href="/reports/latest/"' in repository.git("show", "gh-pages:404.html")
