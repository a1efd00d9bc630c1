"""A project in git, a real browser, and this repository's own site."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from playwright.sync_api import sync_playwright

from tests.support.repository import Repository

ROOT = Path(__file__).parents[3]


@pytest.fixture
def repository(lab, monkeypatch):
    lab.spec(page={"charts": []}).run()
    repository = Repository(lab.workspace, monkeypatch)
    repository.commit()
    return repository


@pytest.fixture(scope="session")
def browser():
    program = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    assert program, "these tests need Chromium on PATH"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def open_page(browser):
    """Fails the test on a request that leaves loopback, which is blocked, or on a dialog or a script's error."""
    faults, pages = [], []

    def guard(route):
        if route.request.url.startswith(("http://127.0.0.1:", "file:")):
            return route.continue_()
        faults.append(route.request.url)
        return route.abort()

    def open_page(width=1280, height=720, **options):
        pages.append(page := browser.new_page(viewport={"width": width, "height": height}, **options))
        page.route("**/*", guard)
        page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
        page.on("pageerror", lambda error: faults.append(error))
        return page

    yield open_page
    for page in pages:
        page.context.close()
    assert faults == []


@pytest.fixture
def page(open_page):
    return open_page()


@pytest.fixture(scope="session")
def own_project(tmp_path_factory):
    """A copy of this repository's reports and manual, built."""
    folder = tmp_path_factory.mktemp("own")
    for name in ("specs", "runs", "docs"):
        shutil.copytree(ROOT / name, folder / name, ignore=shutil.ignore_patterns("reports"))
    shutil.copy(ROOT / "mkdocs.yml", folder)
    subprocess.run([sys.executable, "-m", "benchproof", "build"], cwd=folder, check=True)
    return folder
