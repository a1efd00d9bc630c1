import os
import re
import shutil
import signal
import socket
import subprocess
import sys
import urllib.request
from contextlib import suppress
from pathlib import Path

import msgspec
import pytest

from tests.support.site import hashes
from tests.support.workspace import Workspace, wait_until


@pytest.fixture
def site(lab):
    lab.spec(page={"charts": []}).run()
    lab.workspace.cli("build")
    return lab.workspace.root / "site"


@pytest.mark.slow
def test_builds_in_other_folders_time_zones_locales_and_days_are_identical(lab, tmp_path):
    lab.spec({"concurrency": [1, 4]}, page={"charts": ["throughput", "changes"]}).run(b={"speed": [1, 1.1, 1.2]})
    lab.workspace.cli("build")
    other = Workspace(shutil.copytree(lab.workspace.root, tmp_path / "other", ignore=shutil.ignore_patterns("site")))
    other.write("matplotlibrc", "lines.linewidth: 9\n")
    for path in other.root.rglob("*"):
        os.utime(path, (1e9, 1e9))
    elsewhere = {"TZ": "Pacific/Kiritimati", "LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    elsewhere |= {"SOURCE_DATE_EPOCH": "2000000000", "PYTHONHASHSEED": "7", "XDG_CACHE_HOME": str(tmp_path / "cache")}
    build = other.spawn("build", env=os.environ | elsewhere)
    assert (build.communicate()[1], build.returncode) == ("", 0)
    assert hashes(other.root / "site") == hashes(lab.workspace.root / "site")


def test_altered_data_is_refused_and_the_last_good_site_stays(lab, site):
    before, path = hashes(site), next(lab.workspace.root.glob("runs/r/*/rounds/*"))
    path.write_bytes(b"version https://git-lfs.github.com/spec/v1\n")
    for command in ("verify", "build"):
        assert f"{path.name}: a Git LFS pointer" in lab.workspace.cli(command, expect=1).stderr
    assert hashes(site) == before


def test_a_broken_page_fails_the_build_and_the_last_good_site_stays(lab, site):
    before = hashes(site)
    lab.workspace.write("docs/notes.md", "[gone](gone.md)")
    assert "gone.md" in lab.workspace.cli("build", expect=2).stderr
    assert hashes(site) == before


@pytest.mark.slow
def test_verifying_a_site_tells_an_edit_from_other_tools_and_from_other_data(lab, site):
    def verify(expect=1):
        return lab.workspace.cli("verify", "--site", site, expect=expect).output

    assert "identical to a new build" in verify(expect=0)
    page = site / "reports/r/index.html"
    page.write_text(page.read_text().replace("100.00", "900.00"))
    said = verify()
    assert "reports/r/index.html differs" in said
    assert "the site was edited" in said

    stamp = msgspec.json.decode((site / "reports/build.json").read_bytes())
    stamp["tools"]["matplotlib"] = "0.1"
    (site / "reports/build.json").write_bytes(msgspec.json.encode(stamp))
    assert "was 0.1 for the site" in verify()

    run = lab.run()
    said = verify()
    assert "built from other data" in said
    assert f"runs/r/{run} is new" in said


@pytest.mark.parametrize(
    "config",
    [
        "hooks: [hook.py]",
        "extra: !!python/object/apply:os.mkdir [ran]",
        "markdown_extensions: [hook]",
        "markdown_extensions: [{pymdownx.snippets: {base_path: [..]}}]",
        "plugins: [macros]",
    ],
)
def test_a_strangers_project_runs_no_code_without_consent(lab, config):
    lab.workspace.write("hook.py", "import os; os.mkdir('ran')")
    lab.workspace.write("mkdocs.yml", f"site_name: x\n{config}\n")
    assert "--trust-config" in lab.workspace.cli("build", expect=2).stderr
    assert not (lab.workspace.root / "ran").exists()


@pytest.mark.parametrize("link", ["docs/leak.md", "docs/reports", "specs/leak.yml", "runs/r", "mkdocs.yml"])
def test_no_link_leads_a_build_out_of_the_project(lab, tmp_path, link):
    outside = tmp_path / "outside"
    outside.mkdir()
    (outside / "private").write_text("version: 1\ntitle: private\n")
    lab.workspace.cli("init")
    path = lab.workspace.root / link
    path.unlink(missing_ok=True)
    path.symlink_to(outside / "private" if path.suffix else outside)
    assert "outside the project" in lab.workspace.cli("build", expect=2).stderr
    assert [path.name for path in outside.iterdir()] == ["private"]


@pytest.mark.slow
def test_the_preview_follows_a_changed_spec(lab):
    def shows(text):
        with suppress(OSError), urllib.request.urlopen(f"http://127.0.0.1:{port}/reports/r/") as reply:
            return text in reply.read().decode()

    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    server = lab.workspace.spawn("serve", "--port", str(port))
    try:
        wait_until(lambda: shows("A test"))
        lab.spec(title="Another title")
        wait_until(lambda: shows("Another title"))
    finally:
        server.send_signal(signal.SIGINT)
    assert "Traceback" not in server.communicate(timeout=60)[1]
    assert server.returncode == 0


@pytest.mark.slow
def test_a_cached_build_a_new_one_and_plain_mkdocs_give_the_same_pages(lab, site, tmp_path):
    new = hashes(site)
    lab.workspace.cli("build")
    assert hashes(site) == new
    command = [sys.executable, "-m", "mkdocs", "build", "--strict", "--site-dir", tmp_path / "plain"]
    subprocess.run(command, check=True, capture_output=True)
    page = site / "reports/r/index.html"
    page.write_text(re.sub(r'<meta property="og:[^>]*>', "", page.read_text()))  # only `build` adds a link's preview
    new, plain = hashes(site), hashes(tmp_path / "plain")
    assert [name for name in new | plain if new.get(name) != plain.get(name) and "sitemap" not in name] == []


@pytest.mark.slow
def test_a_damaged_cache_is_an_empty_one(lab, site):
    before = hashes(site)
    for path in Path(os.environ["XDG_CACHE_HOME"], "benchproof/built").iterdir():
        path.write_bytes(path.read_bytes()[:20])
    lab.workspace.cli("build")
    assert hashes(site) == before
