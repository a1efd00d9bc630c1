"""Published sites, in a real browser."""

import shutil
import subprocess
import sys
from pathlib import Path
from urllib.parse import urldefrag

import pytest
from playwright.sync_api import expect

from tests.support.repository import Repository
from tests.support.site import article, served

pytestmark = pytest.mark.site

ROOT = Path(__file__).parents[3]
ARTICLE = "reports/articles/measure-at-your-load/"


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
        for expected in (["50.0", "200", "400", "1,600"], ["1,600", "400", "200", "50.0"]):
            table.locator("th", has_text="Throughput").click()
            assert [text.split()[0] for text in table.locator("td:nth-child(3)").all_inner_texts()] == expected

        page.locator(".md-version").hover()
        page.locator(".md-version__link", has_text="v1").click()
        page.wait_for_url(f"{site}/v1/reports/r/")
        expect(page.locator("h1")).to_contain_text("First")
        page.get_by_role("link", name="Read version v2").click()
        page.wait_for_url(f"{site}/v2/reports/r/")
        expect(page.locator(".md-version")).to_be_visible()
        assert page.locator(".bp-outdated").count() == 0

        missing = (tmp_path / "www/owner/project/404.html").read_text()
        page.route("**/v0/reports/r/", lambda route: route.fulfill(status=404, body=missing, content_type="text/html"))
        page.goto(f"{site}/v0/reports/r/")
        page.get_by_role("link", name="Read this page in the latest version").click()
        page.wait_for_url(f"{site}/v2/reports/r/")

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
            found = [link for link in found if link and "/v2/" not in link]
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


@pytest.mark.parametrize(("width", "height"), [(1280, 720), (390, 750)])
def test_each_committed_report_answers_on_its_first_screen(own_project, open_page, width, height):
    page = open_page(width, height)
    with served(own_project / "site") as site:
        for spec in own_project.glob("specs/*.yml"):
            page.goto(f"{site}/reports/{spec.stem}/")
            # The author's answer, if there is one, and the generated one.
            for part in (*page.locator(".bp-answer").all(), page.locator(".bp-status")):
                expect(part, spec.stem).to_be_in_viewport(ratio=1)
            expect(page.locator(".bp-plot:visible").first, spec.stem).to_be_in_viewport(
                ratio=0.95 if width > 400 else 0.6
            )
            expect(page.locator(".bp-nav").get_by_role("link", name="Findings")).to_be_in_viewport()
            assert page.evaluate("document.documentElement.scrollWidth") == width, spec.stem


@pytest.mark.parametrize("report", ["h200-layouts", "h20-032-vs-033", "mi350p-sweep"])
def test_a_reference_report_is_short(own_project, page, report):
    with served(own_project / "site") as site:
        page.goto(f"{site}/reports/{report}/")
        assert page.evaluate("document.documentElement.scrollHeight") < 6000


def test_a_setting_that_heads_a_column_is_not_broken(own_project, page):
    with served(own_project / "site") as site:
        page.goto(f"{site}/reports/llama-cpp-tuning/")
        lines = page.locator("th > code:visible").evaluate_all("all => all.map(one => one.getClientRects().length)")
    assert set(lines) == {1}


@pytest.mark.parametrize(("width", "scheme"), [(1280, "light"), (1280, "dark"), (390, "light")])
def test_axe_finds_nothing_serious(own_project, open_page, width, scheme):
    page = open_page(width, color_scheme=scheme)
    reports = [f"reports/{spec.stem}/" for spec in own_project.glob("specs/*.yml")]
    found = {}
    with served(own_project / "site") as site:
        for place in ("", *reports, ARTICLE, "reports/demo/rounds-chat/", "reports/demo/runs/"):
            page.goto(f"{site}/{place}")
            page.evaluate("document.querySelectorAll('details').forEach(fold => fold.open = true)")
            page.add_script_tag(path=ROOT / ".cache/axe/node_modules/axe-core/axe.min.js")
            for fault in page.evaluate("axe.run({resultTypes: ['violations']})")["violations"]:
                if fault["impact"] in ("serious", "critical"):
                    found.setdefault(
                        fault["id"], (place, fault["nodes"][0]["html"], fault["nodes"][0]["failureSummary"])
                    )
    assert found == {}


def test_zensical_builds_the_same_pages(own_project, tmp_path):
    other = shutil.copytree(own_project, tmp_path / "other", ignore=shutil.ignore_patterns("site"))
    subprocess.run([sys.executable, "-m", "zensical", "build"], cwd=other, check=True)
    built = [path.relative_to(own_project) for path in own_project.glob("site/reports/**/*") if path.is_file()]
    assert [str(path) for path in built if not (other / path).is_file()] == []
    for path in (Path("site/index.html"), *(path for path in built if path.suffix == ".html")):
        theirs, ours = (article(folder / path).get_text(" ").split() for folder in (other, own_project))
        assert theirs == ours, path


def test_both_workflows_pass_actionlint(workspace):
    workspace.cli("init")
    workflows = [folder / ".github/workflows/pages.yml" for folder in (ROOT, workspace.root)]
    done = subprocess.run(["actionlint", *workflows], capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (0, "")
