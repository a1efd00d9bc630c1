"""A reader's way through the committed reports, in a real browser: tabs, marks, labels, search, slider and saving."""

import json
import re
from xml.etree import ElementTree

import pytest
from playwright.sync_api import expect

from benchproof.project import Project
from benchproof.spec.load import load_spec
from tests.support.chart_geometry import ask_crowded_marks, collisions, show_every_chart
from tests.support.site import article, served

pytestmark = pytest.mark.site


@pytest.fixture(scope="module")
def site(own_project):
    with served(own_project / "site") as address:
        yield address


@pytest.fixture(scope="module")
def titles(own_project):
    project = Project(own_project)
    return {name: load_spec(project, name).spec.title for name in project.reports()}


def test_the_chosen_tabs_outlast_reload_back_forward_and_a_shared_link(site, open_page):
    def expect_chosen(page):
        for name in ("random prompts", "First token"):
            expect(page.get_by_role("tab", name=name)).to_have_attribute("aria-selected", "true")
        expect(page.locator("#panel-results-random table", has_text="Valid")).to_be_visible()
        expect(page.locator("#panel-results-chat")).to_be_hidden()

    page = open_page()
    page.goto(f"{site}/reports/h200-layouts/")
    page.get_by_role("tab", name="random prompts").click()
    assert page.url.endswith("/#results-random")
    page.get_by_role("tab", name="First token").click()
    shared = page.url
    page.locator("#panel-results-random td a[href*='rounds-random']:visible").first.click()
    page.wait_for_url("**/rounds-random/#*")
    page.go_back()
    expect_chosen(page)

    page.locator(".bp-nav").get_by_role("link", name="Sources").click()
    page.reload()
    expect_chosen(page)
    page.get_by_role("tab", name="chat", exact=True).click()
    page.go_back()
    expect_chosen(page)
    page.go_forward()
    expect(page.locator("#panel-results-chat")).to_be_visible()

    other = open_page()
    other.goto(shared)
    expect_chosen(other)
    expect(other.get_by_role("tab", name="First token")).to_be_in_viewport()


def test_every_mark_answers_for_itself_and_no_label_is_in_the_way(site, titles, page):
    total, faults = 0, []
    for name in titles:
        page.set_viewport_size({"width": 1280, "height": 720})
        page.goto(f"{site}/reports/{name}/")
        show_every_chart(page)
        count, unanswered = ask_crowded_marks(page)
        total += count
        faults += [(name, fault) for fault in (*unanswered, *collisions(page))]
        page.set_viewport_size({"width": 390, "height": 720})
        faults += [(name, "on a phone", fault) for fault in collisions(page)]
    assert total > 50
    assert faults == []


def test_each_mark_that_the_opening_speaks_of_is_named(site, page):
    page.goto(f"{site}/reports/mi350p-sweep/")
    plot = page.locator(".bp-plot").first
    for words in ("one user", "usable:", "peak:"):
        expect(plot).to_contain_text(words)


def test_a_report_is_the_first_hit_for_its_name_and_for_its_title(site, titles, page):
    page.goto(site)
    search, first = page.get_by_placeholder("Search"), page.locator(".md-search-result__item").first
    for name, title in titles.items():
        for words in (name, title):
            search.fill("")
            search.press("End")  # the theme reads the field when a key is released
            expect(first).to_be_hidden()
            search.fill(words)
            search.press("End")
            expect(first.locator("a").first).to_have_attribute("href", re.compile(f"/reports/{name}/$"))
            expect(first.locator("p:visible").first).to_contain_text(re.compile(r"\w+ \w+ \w+.*[.?]"))


def test_search_previews_have_no_chart_and_no_table(own_project, titles):
    entries = json.loads((own_project / "site/search/search_index.json").read_text())["docs"]
    for name in ("", *titles):
        place = f"reports/{name}/" if name else ""
        indexed = " ".join(entry["text"] for entry in entries if entry["location"].partition("#")[0] == place)
        content = article(own_project / "site" / place / "index.html")
        parts = [" ".join(part.get_text().split()) for part in content.select("svg, figcaption, tr")]
        assert parts
        assert [text for text in parts if len(text) > 30 and text in indexed] == []
    assert not any(
        title in entry["title"] for title in titles.values() for entry in entries if "/" not in entry["location"]
    )


def test_the_slider_starts_at_the_speed_that_the_page_calls_usable(site, page):
    page.goto(f"{site}/reports/mi350p-sweep/")
    show_every_chart(page)
    sliders = page.get_by_role("slider").all()
    assert len(sliders) == 3
    for slider in sliders:
        expect(slider).to_have_attribute("aria-valuetext", "10 tokens a second, the usable speed")
        slider.press("ArrowRight")
        expect(slider).to_have_attribute("aria-valuetext", re.compile(r"^1[12] tokens a second$"))


def test_no_slider_is_empty_and_every_chart_saves_under_a_name_of_its_own(site, titles, page):
    counts = []
    for name in titles:
        page.goto(f"{site}/reports/{name}/")
        counts += page.locator("[type=range]").evaluate_all("all => all.map(one => one.max - one.min + 1)")
        files = page.locator(".bp-saving a").evaluate_all("all => all.map(one => one.download)")
        assert files
        assert [file for file in files if not file.startswith(f"{name}-") or "answer_" in file] == []
    assert min(counts) > 1


@pytest.mark.parametrize("width", [1280, 390])
def test_the_article_fits_the_screen_and_leads_to_its_evidence(site, open_page, width):
    page = open_page(width)
    page.goto(site)
    page.locator(".bp-feature h2 a").first.click()
    expect(page.locator(".bp-byline")).to_be_in_viewport()
    assert (page.evaluate("document.documentElement.scrollWidth"), collisions(page)) == (width, [])
    page.locator(".bp-claim + .bp-badge a").first.click()
    expect(page.locator(":target")).to_contain_text(page.locator(".bp-claim").first.inner_text())
    for evidence in (".bp-figure a", ".bp-lines .bp-spot >> nth=-1"):
        page.locator(evidence).first.click()
        page.wait_for_url("**/rounds-*/#*")
        expect(page.locator(":target")).to_be_in_viewport()
        page.go_back()


def test_a_saved_chart_says_what_it_shows_without_its_page(site, page):
    page.goto(f"{site}/reports/h200-layouts/")
    figure = page.locator("#panel-results-chat .bp-chart[data-tab='Throughput']")
    with page.expect_download() as saving:
        figure.get_by_role("link", name="SVG").click()
    assert saving.value.suggested_filename == "h200-layouts-throughput-chat.svg"
    title, *others = ElementTree.parse(saving.value.path()).getroot().itertext()
    assert title == "Throughput: chat"
    assert re.match(r"DeepSeek-V4\.1-Flash .*on NVIDIA H200\. Measured 2026-10-11\.", " ".join(others))
