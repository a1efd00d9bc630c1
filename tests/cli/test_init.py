from tests.support.workspace import Workspace


def test_a_new_project_plans_and_builds_and_holds_only_its_own_reports(workspace, monkeypatch):
    workspace.cli("init", "new folder")
    project = Workspace(workspace.root / "new folder")
    monkeypatch.chdir(project.root)
    assert "simulated" in project.cli("plan", "example").stdout
    project.cli("build")
    pages = {path.parent.relative_to(project.root).as_posix() for path in project.root.glob("site/**/index.html")}
    assert pages == {"site", "site/reports", "site/reports/example", "site/reports/example/runs"}


def test_files_that_exist_are_kept(workspace):
    config, ignored = workspace.write("mkdocs.yml", "site_name: Mine\n"), workspace.write(".gitignore", "*.tmp")
    workspace.cli("init")
    assert config.read_text() == "site_name: Mine\n"
    assert ignored.read_text().splitlines() == ["*.tmp", "/site/", "/docs/reports/", "/.venv/", "/.cache/"]
    assert workspace.cli("init").stdout == "Nothing was missing.\n"
