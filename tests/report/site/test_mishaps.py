"""What befalls a project on its way: a damaged cache, a killed build, a copy from a Mac, a merge."""

import os
import struct
import subprocess
from pathlib import Path

import pytest

from benchproof.report import cache
from tests.support.repository import Repository
from tests.support.scripted import plain
from tests.support.workspace import wait_until

CONFLICT = "<<<<<<< HEAD\n{0}\n=======\n{0}\n>>>>>>> other\n"


@pytest.fixture
def measured(lab, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    lab.spec(page={"charts": []}).run(b={"speed": 1.25})
    return lab


def forge(before, after):
    """Changes a figure wherever the cache has it, and returns the entries that had it."""
    old, new = struct.pack(">d", before), struct.pack(">d", after)
    found = [path for path in Path(os.environ["XDG_CACHE_HOME"]).glob("*/built/*") if old in path.read_bytes()]
    for path in found:
        path.write_bytes(path.read_bytes().replace(old, new))
    return found


def test_a_flipped_bit_in_the_cache_changes_no_result(measured):
    assert measured.comparison()["change_pct"] == pytest.approx(25)
    assert forge(125, 250)
    assert measured.comparison()["change_pct"] == pytest.approx(25)


@pytest.mark.slow
def test_a_site_is_verified_without_the_cache(measured, monkeypatch):
    monkeypatch.setattr(cache.Cached, "_seal", lambda *_: bytes(32))  # as if a forger had sealed the entry again
    measured.export()
    assert forge(125, 250)
    measured.workspace.cli("build")
    assert "reports/r/index.html differs" in measured.workspace.cli("verify", "--site", "site", expect=1).output


@pytest.mark.slow
def test_a_site_matches_although_the_tools_differ(measured):
    measured.workspace.cli("build")
    stamp = measured.workspace.root / "site/reports/build.json"
    stamp.write_text(stamp.read_text().replace('"numpy": "', '"numpy": "0.'))
    measured.workspace.write("site/._index.html", b"\0\5\26\7")
    said = measured.workspace.cli("verify", "--site", "site").stdout
    assert ("it matches" in said, "and was 0." in said) == (True, True)
    stamp.write_text(stamp.read_text().replace('"tools"', '"note": "smuggled",\n "tools"'))
    assert "build.json differs" in measured.workspace.cli("verify", "--site", "site", expect=1).output


@pytest.mark.slow
def test_a_killed_build_leaves_nothing_for_git_to_add(measured, monkeypatch):
    workspace = measured.workspace
    repository = Repository(workspace, monkeypatch)
    repository.commit()
    building = workspace.spawn("build", stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    wait_until(lambda: any(workspace.root.glob(".site-*/new/*")))
    building.kill()
    building.wait()
    assert repository.git("status", "--porcelain") == ""
    workspace.cli("build")
    assert list(workspace.root.glob(".site-*")) == []


@pytest.mark.parametrize("option", [[], ["--trust-config"]])
@pytest.mark.parametrize(
    ("link", "target", "said"),
    [
        ("docs/gone.md", "nowhere.md", "leads nowhere"),
        ("docs/notes/loop.md", "loop.md", "leads nowhere"),
        ("docs/notes/up", "..", "a folder that holds it"),
    ],
)
def test_a_link_in_docs_that_cannot_be_followed_is_named(workspace, link, target, said, option):
    workspace.cli("init")
    (workspace.root / "specs/example.yml").unlink()
    (workspace.root / link).parent.mkdir(exist_ok=True)
    (workspace.root / link).symlink_to(target)
    message = workspace.cli("build", *option, expect=2).stderr
    assert (message.startswith(link), said in message) == (True, True)


def test_an_editors_lock_in_docs_is_passed_over(measured):
    measured.workspace.cli("init")
    (measured.workspace.root / "docs/.#index.md").symlink_to("someone@host.1234")
    assert "Built site/reports/r/index.html" in measured.workspace.cli("build").stdout


def test_what_a_mac_adds_to_a_copy_is_passed_over(measured):
    workspace, run = measured.workspace, measured.workspace.runs()[0].id
    places = (f"runs/r/{run}/._manifest.json", f"runs/r/{run}/rounds/._0001", "runs/r/__MACOSX/._x", "specs/._r.yml")
    for place in (*places, "runs/__MACOSX/r/._x", "specs/templates/._about.md.j2"):
        workspace.write(place, b"\0\5\26\7\xff")
    assert "all match their hashes" in workspace.cli("verify").stdout
    workspace.cli("render")


@pytest.mark.parametrize("name", ["specs/r.yml", "runs/r/*/SHA256SUMS", "runs/r/*/manifest.json"])
def test_conflict_markers_are_named(measured, name):
    [path] = measured.workspace.root.glob(name)
    first, second, rest = path.read_text().split("\n", 2)
    path.write_text(f"{first}\n{CONFLICT.format(second)}{rest}")
    said = measured.workspace.cli("verify", expect=2 if name.startswith("specs") else 1).stderr
    assert f"{path.name}:2: a conflict marker" in said


@pytest.mark.slow
def test_a_servers_escape_codes_do_not_reach_the_terminal(workspace, serve):
    server = serve(plain(500, "\x1b]0;title\x07\x1b[2J\x1bcno \x9b31mroom\x08".encode()))
    engine = {"driver": "openai", "url": server.url}
    workspace.spec(engine=engine, workloads={"w": {"dataset": "builtin:chat", "requests": 1}}, rounds=1)
    said = "".join(workspace.spawn("run", "r").communicate())
    assert "HTTP 500: no room" in said
    assert not set(said) & set("\x1b\x07\x08\x9b")
