import pytest


@pytest.mark.parametrize("folder", ["specs", "docs", "results/old"])
def test_a_command_in_a_subfolder_names_the_project_above(workspace, monkeypatch, folder):
    workspace.cli("init")
    inside = workspace.write(f"{folder}/a.csv", "variant,output_tok_s\na,1\n").parent
    monkeypatch.chdir(inside)
    for command in (["plan", "chat"], ["build"], ["import", "a.csv", "--report", "r"]):
        assert f"inside the project {workspace.root.resolve()}." in workspace.cli(*command, expect=2).stderr
    assert not (inside / "specs").exists()


def test_another_programs_specs_folder_is_no_project(workspace, monkeypatch):
    workspace.write("specs/openapi.yml", "openapi: 3.1.0\n")
    monkeypatch.chdir(workspace.write("perf/notes.txt", "").parent)
    assert "benchproof init" in workspace.cli("plan", "chat", expect=2).stderr
