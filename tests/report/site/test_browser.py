"""Published sites, in a real browser."""

import shutil
import subprocess
import sys
from pathlib import Path
from urllib.parse import urldefrag

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support.repository import Repository
from tests.support.site import article, served

pytestmark = pytest.mark.site

ROOT = Path(__file__).parents[3]


@pytest.fixture(scope="module")
def browser():
    program = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    assert program, "these tests need Chromium on PATH"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def page(browser):
    """Fails the test on a request that leaves loopback, which is blocked, or on a dialog or a script's error."""
    faults = []

    def guard(route):
        if route.request.url.startswith("http://127.0.0.1:"):
            return route.continue_()
        faults.append(route.request.url)
        return route.abort()

    page = browser.new_page()
    page.route("**/*", guard)
    page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
    page.on("pageerror", lambda error: faults.append(error))
    yield page
    page.context.close()
    assert faults == []


@pytest.fixture(scope="module")
def own_project(tmp_path_factory):
    """A copy of this repository's reports and manual, built."""
    folder = tmp_path_factory.mktemp("own")
    for name in ("specs", "runs", "docs"):
        shutil.copytree(ROOT / name, folder / name, ignore=shutil.ignore_patterns("reports"))
    shutil.copy(ROOT / "mkdocs.yml", folder)
    subprocess.run([sys.executable, "-m", "benchproof", "build"], cwd=folder, check=True)
    return folder


def test_two_versions_under_a_sub_path(lab, monkeypatch, tmp_path, page):
    lab.spec({"concurrency": [2, 16], "requests": 32}, title="First").run(b={"speed": 0.5})
    repository = Repository(lab.workspace, monkeypatch)
    repository.commit()
    lab.workspace.cli("publish", "v1", "--push")
    lab.spec({"concurrency": [2, 16], "requests": 32}, title="Second").run(b={"speed": 4})
    repository.commit()
    lab.workspace.cli("publish", "v2", "--push")
    repository.pages(tmp_path / "www/owner/project")

    with served(tmp_path / "www") as host:
        site = f"{host}/owner/project"
        page.goto(f"{site}/")
        page.wait_for_url(f"{site}/v2/")
        page.locator("article").get_by_role("link", name="Second").first.click()

        table = page.locator("table", has_text="Valid").first
        for expected in (["50.00", "200.00", "400.00", "1600.00"], ["1600.00", "400.00", "200.00", "50.00"]):
            table.locator("th", has_text="Throughput").click()
            assert [text.split()[0] for text in table.locator("td:nth-child(3)").all_inner_texts()] == expected

        page.locator(".md-version").hover()
        page.locator(".md-version__link", has_text="v1").click()
        page.wait_for_url(f"{site}/v1/**")
        expect(page.locator("article")).to_contain_text("First")

        fetched = crawl(page, f"{site}/v1/")
        assert {"csv", "json", "gz", "svg"} <= {url.rpartition(".")[2] for url in fetched}
        assert all(url.startswith(f"{site}/v1/") for url in fetched)


def crawl(page, start):
    """Follows every link and image in the articles, each of which must resolve, with its anchor."""
    seen, waiting, anchors = set(), [start], {}
    links = set()
    while waiting:
        if (url := waiting.pop()) in seen:
            continue
        seen.add(url)
        assert url.startswith(start), url
        assert page.request.get(url).ok, url
        if url.endswith("/"):
            page.goto(url)
            anchors[url] = page.evaluate("[...document.querySelectorAll('[id]')].map(one => one.id)")
            found = page.evaluate("[...document.querySelectorAll('article :is(a, img)')].map(a => a.href || a.src)")
            links |= set(map(urldefrag, found))
            waiting += [urldefrag(link).url for link in found]
    assert [link for link in links if link.fragment and link.fragment not in anchors.get(link.url, link)] == []
    return seen


def test_markup_in_a_title_is_text_in_the_header_and_in_search(lab, page):
    title = "Quokka <img src=x onerror=alert(1)> <script>alert(2)</script>"
    lab.spec(title=title, question=title, workloads={title: {"input_tokens": 100, "requests": 8}}).run()
    lab.workspace.cli("build")
    with served(lab.workspace.root / "site") as site:
        page.goto(f"{site}/reports/r/")
        assert page.title().startswith(title)
        page.get_by_placeholder("Search").press_sequentially("quokka", delay=50)
        expect(page.locator(".md-search-result__list")).to_contain_text(title)
        assert page.locator("img[src=x]").count() == 0


def test_no_committed_report_is_wider_than_a_phone(own_project, page):
    page.set_viewport_size({"width": 390, "height": 800})
    with served(own_project / "site") as site:
        widths = {}
        for spec in own_project.glob("specs/*.yml"):
            page.goto(f"{site}/reports/{spec.stem}/")
            widths[spec.stem] = page.evaluate("document.documentElement.scrollWidth")
    assert set(widths.values()) == {390}, widths


def test_zensical_builds_the_same_pages(own_project, tmp_path):
    other = shutil.copytree(own_project, tmp_path / "other", ignore=shutil.ignore_patterns("site"))
    subprocess.run([sys.executable, "-m", "zensical", "build"], cwd=other, check=True)
    built = [path.relative_to(own_project) for path in own_project.glob("site/reports/**/*") if path.is_file()]
    assert [str(path) for path in built if not (other / path).is_file()] == []
    for path in (Path("site/index.html"), *(path for path in built if path.suffix == ".html")):
        assert article(other / path).get_text().split() == article(own_project / path).get_text().split(), path


def test_both_workflows_pass_actionlint(workspace):
    workspace.cli("init")
    workflows = [folder / ".github/workflows/pages.yml" for folder in (ROOT, workspace.root)]
    done = subprocess.run(["actionlint", *workflows], capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (0, "")
