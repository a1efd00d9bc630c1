"""A limit on the size of files stands in for a full disk: a write past it fails in the same way."""

import os
import resource

import pytest

from benchproof.record.writer import exclusive
from tests.support.site import hashes


def fail_on_a_full_disk(workspace, *args, room=0):
    process = workspace.spawn(
        *args,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (room, room)),
        env=os.environ | {"PYTHONDONTWRITEBYTECODE": "1"},
    )
    said = process.communicate(timeout=120)[1]
    assert (process.returncode, "Traceback" in said) == (1, False), said


def started_afresh(workspace):
    workspace.cli("init", folder := workspace.root.parent / "afresh")
    return hashes(folder)


@pytest.mark.parametrize("room", [0, 500])
def test_init_writes_each_file_whole_and_the_next_init_adds_the_rest(workspace, room):
    fail_on_a_full_disk(workspace, "init", room=room)
    whole = started_afresh(workspace)
    assert hashes(workspace.root).items() < whole.items()
    workspace.cli("init")
    assert hashes(workspace.root) == whole


def test_the_users_gitignore_survives(workspace):
    workspace.cli("init")
    ignored = workspace.write(".gitignore", ".env\n")
    fail_on_a_full_disk(workspace, "init")
    assert ignored.read_text() == ".env\n"


def test_init_mends_the_empty_files_that_an_earlier_release_left(workspace):
    whole = started_afresh(workspace)
    for name in whole:
        workspace.write(name, "")
    workspace.cli("init")
    assert hashes(workspace.root) == whole


def test_so_does_rendering(lab):
    for name in ("mkdocs.yml", "docs/index.md", "docs/reports/build.json", "docs/reports/r/index.md"):
        lab.workspace.write(name, "")
    lab.workspace.cli("render")
    assert [path for path in lab.workspace.root.rglob("*") if path.is_file() and not path.stat().st_size] == []


def test_so_does_any_command_that_writes_runs(workspace):
    attributes, ignored = workspace.write("runs/.gitattributes", ""), workspace.write("runs/.gitignore", "mine\n")
    with exclusive(workspace.project.runs):
        assert (attributes.read_text(), ignored.read_text()) == ("* -text\n", "mine\n")


@pytest.mark.slow
def test_a_build_leaves_the_last_site_and_the_next_one_is_whole(lab):
    lab.spec(page={"charts": []}).run()
    lab.workspace.cli("build")
    before = hashes(lab.workspace.root / "site")
    lab.run()
    fail_on_a_full_disk(lab.workspace, "build", room=5000)
    assert hashes(lab.workspace.root / "site") == before
    lab.workspace.cli("build")
    assert "identical" in lab.workspace.cli("verify", "--site", "site").stdout
