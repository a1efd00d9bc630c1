"""What a reader can do with a report's page, in a real browser."""

import signal
import socket
from pathlib import Path

import pytest
from matplotlib.image import imread
from playwright.sync_api import expect

from tests.support.chart_geometry import collisions
from tests.support.lab import WORKLOAD
from tests.support.site import served
from tests.support.workspace import wait_until

pytestmark = pytest.mark.site


@pytest.fixture
def stored(lab):
    """b is four times as fast as a for one user, and twice for four."""
    workloads = {"first": WORKLOAD | {"concurrency": [1, 4]}, "second": WORKLOAD | {"concurrency": [1, 4]}}
    claims = [{"variant": "b", "metric": "ttft_p99_ms", "at_most": 500}]  # which earns a limitation on both workloads
    lab.spec(workloads=workloads, claims=claims).run(b={"speed": lambda cell: 4 if cell.concurrency == 1 else 2})
    return lab


@pytest.fixture
def address(stored):
    stored.workspace.cli("build")
    with served(stored.workspace.root / "site") as site:
        yield f"{site}/reports/r/"


def chart(page, tab):
    return page.locator(f".bp-chart[data-tab='{tab}']:visible").last


def point(page):
    return chart(page, "Throughput").get_by_label("b at 4 users on first")


@pytest.mark.parametrize("ask", ["hover", "focus"])
def test_a_point_tells_its_figures_and_leads_to_its_rounds(address, page, ask):
    page.goto(address)
    getattr(point(page), ask)()
    expect(page.locator(".bp-tip")).to_contain_text("Throughput: 200 tokens/s")
    point(page).click() if ask == "hover" else page.keyboard.press("Enter")
    page.wait_for_url("**/rounds-first/#*")
    expect(page.locator(":target")).to_contain_text("b, 4 users")


def test_a_first_tap_asks_and_a_second_follows(address, open_page):
    page = open_page(390, has_touch=True)
    page.goto(address)
    point(page).tap()
    expect(page.locator(".bp-tip")).to_contain_text("200 tokens/s")
    assert page.url == address
    point(page).tap()
    page.wait_for_url("**/rounds-first/#*")


def test_the_legend_hides_a_series(address, page):
    page.goto(address)
    figure = chart(page, "Throughput")
    figure.get_by_role("button", name="b", exact=True).click()
    assert figure.locator("[data-series='1']:visible").count() == 0
    assert figure.locator(".bp-spot:visible").count() == 2


def test_tabs_switch_the_metric_and_the_workload_and_a_link_opens_its_tab(address, page):
    page.goto(address)
    page.get_by_role("tab", name="Throughput").press("ArrowRight")
    expect(page.locator("[role=tabpanel] .bp-chart:visible")).to_contain_text("Change in throughput")
    page.get_by_role("link", name="Tail percentiles rest on few requests").first.click()
    page.locator("#few-samples").get_by_role("link", name="second", exact=True).click()
    expect(page.get_by_role("tab", name="second")).to_have_attribute("aria-selected", "true")


def test_the_speed_control_shows_only_what_was_spanned(address, page):
    page.goto(address)
    page.get_by_role("tab", name="Trade-off").click()
    page.get_by_role("slider").press("End")
    figure = chart(page, "Trade-off")
    expect(figure.locator("output")).to_have_text("160")
    expect(figure.locator("tbody tr")).to_contain_text(
        ["not measured here", "100 to 200as measured at 1 user and 4 users"]
    )


def test_a_chart_saves_as_svg_and_png(address, page):
    page.goto(address)
    for role, form in (("link", "SVG"), ("button", "PNG")):
        with page.expect_download() as saving:
            chart(page, "Throughput").get_by_role(role, name=form).click()
        assert saving.value.suggested_filename == f"r-throughput-first.{form.lower()}"
    with Path(saving.value.path()).open("rb") as file:
        pixels = imread(file)
    assert pixels.shape[1] > 1000
    assert pixels[..., :3].min() < 0.3 < pixels[..., :3].mean()


def test_one_drawing_serves_light_dark_and_print(address, open_page):
    page = open_page(color_scheme="dark")
    page.goto(address)
    words = chart(page, "Change").locator("text:visible").first
    expect(words).to_have_css("fill", "rgb(223, 226, 231)")
    page.emulate_media(media="print")
    expect(words).to_have_css("fill", "rgb(35, 39, 46)")
    assert page.locator(".bp-workload:visible").count() == 2
    assert page.locator(":is(.bp-tabs, .bp-nav):visible").count() == 0


def test_without_script_everything_is_shown(address, open_page):
    page = open_page(java_script_enabled=False)
    page.goto(address)
    assert page.locator(".bp-chart:visible").count() == page.locator(".bp-chart").count() > 10
    assert page.locator(".bp-speed table:visible").count() == 2
    assert page.locator(".bp-save a:visible").count() == page.locator(".bp-chart").count()


def test_valid_sorts_by_share(lab, page):
    def of(completed, sent):
        return {"summary": {"output_tok_s": 5, "requests": sent, "completed": completed}}

    lab.spec(rounds=1, page={"charts": []}).run("imported", a=of(8, 8), b=of(99, 100))
    lab.workspace.cli("build")
    with served(lab.workspace.root / "site") as site:
        page.goto(f"{site}/reports/r/")
        table = page.locator("table", has_text="Valid").first
        table.locator("th", has_text="Valid").click()
        assert table.locator("td:nth-last-child(2)").all_inner_texts() == ["99/100", "8/8"]


def test_enter_on_a_marker_in_a_heading_sorts_nothing(lab, page):
    simulated = {"launch": {"simulated": True}}
    lab.spec(page={"charts": []}).run(a=simulated, b=simulated)
    lab.workspace.cli("build")
    with served(lab.workspace.root / "site") as site:
        page.goto(f"{site}/reports/r/")
        page.locator("th sup a").first.press("Enter")
        expect(page.locator("#simulated")).to_have_attribute("open", "")
        assert page.locator("[aria-sort]").count() == 0


def test_on_a_phone_the_pinned_column_keeps_the_load_and_covers_what_scrolls_under_it(address, open_page):
    page = open_page(390)
    page.goto(address)
    table = page.locator("table", has_text="Valid").first
    pinned = table.locator("tbody tr").last.locator("td").first
    pinned.scroll_into_view_if_needed()
    for distance in range(100, 400, 25):
        table.evaluate("(table, x) => table.closest('.md-typeset__scrollwrap').scrollLeft = x", distance)
        assert pinned.evaluate(
            """(cell) => {
              const box = cell.getBoundingClientRect();
              return cell.contains(document.elementFromPoint(box.x + box.width / 2, box.y + box.height / 2));
            }"""
        )
    expect(pinned.get_by_text("4 users")).to_be_in_viewport()


def test_one_file_works_offline(stored, page, tmp_path):
    path = tmp_path / "alone.html"
    path.write_bytes(stored.workspace.cli("export", "r", "--format", "html").stdout_bytes)
    page.goto(path.as_uri())
    expect(page.locator(".bp-answer")).to_contain_text("b is faster than a")
    links = page.evaluate("[...document.querySelectorAll('a[href]')].map(link => link.getAttribute('href'))")
    anchors = page.evaluate("[...document.querySelectorAll('[id]')].map(one => `#${one.id}`)")
    assert [link for link in links if not link.startswith("data:") and link not in ("#", *anchors)] == []
    with page.expect_download():
        chart(page, "Throughput").get_by_role("button", name="PNG").click()
    point(page).click()
    expect(page.locator(":target")).to_be_in_viewport()
    with page.expect_download() as saving:
        page.locator("a[download$='.gz']:visible").first.click()
    raw = next(stored.workspace.root.glob(f"runs/r/*/rounds/{saving.value.suggested_filename}"))
    assert Path(saving.value.path()).read_bytes() == raw.read_bytes()


@pytest.mark.parametrize("has_touch", [False, True])
def test_of_two_close_marks_the_nearer_answers_and_is_followed(lab, open_page, has_touch):
    lab.spec({"concurrency": [1, 4]}, page={"charts": ["throughput"]}).run(b={"speed": 1.03})
    lab.workspace.cli("build")
    page = open_page(has_touch=has_touch)
    with served(lab.workspace.root / "site") as site:
        page.goto(f"{site}/reports/r/")
        mark = chart(page, "Throughput").get_by_label("a at 4 users")  # b is drawn later, and its spot covers this
        mark.scroll_into_view_if_needed()
        box = mark.bounding_box()
        centre = (box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)
        (page.touchscreen.tap if has_touch else page.mouse.move)(*centre)
        expect(page.locator(".bp-tip strong")).to_have_text("a at 4 users")
        (page.touchscreen.tap if has_touch else page.mouse.click)(*centre)
        expect(page.locator(":target")).to_contain_text("a, 4 users")


def test_a_history_has_a_mark_for_each_run_and_leads_to_the_runs_figures(lab, page):
    variants = {"before": {"run": "previous"}, "b": {}}
    lab.spec(variants=variants, baseline="before", varies=["version"], page={"charts": ["history"]})
    nights = zip((1, 1.004, 0.996, 1, 0.8, 0.8, 0.8), "1111222", strict=True)
    runs = [lab.run(b={"speed": speed, "launch": {"engine_version": version}}) for speed, version in nights]
    lab.workspace.cli("build")
    with served(lab.workspace.root / "site") as site:
        page.goto(f"{site}/reports/r/")
        figure = page.locator(".bp-chart[data-name$=history]").first
        assert figure.locator(".bp-plot use[style*='fill:var(--bp-paper)']").count() == len(runs)
        assert collisions(page) == []
        figure.locator(".bp-spot").nth(3).click()
        expect(page.locator(":target + p + * table")).to_contain_text("100 tokens/s")
        page.go_back()
        page.get_by_role("link", name="80 tokens/s").first.click()
        expect(page.locator(":target")).to_contain_text(runs[4])
        figures = page.locator(":target + p + * table")
        expect(figures).to_contain_text("80 tokens/s")
        expect(figures).to_contain_text("version (1 to 2)")


def test_serve_shows_a_mistake_as_text_and_recovers(lab, page):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    address, key = f"http://127.0.0.1:{port}", "<b>roudns</b>"
    lab.spec(**{key: 3})
    server = lab.workspace.spawn("serve", "--port", str(port))
    try:
        next(line for line in server.stderr if line.startswith("Serving on"))
        wait_until(lambda: is_listening(port))
        page.goto(f"{address}/reports/r/")
        expect(page.get_by_role("alert")).to_contain_text(key)
        lab.spec(title="Mended")
        page.locator("article").get_by_role("link", name="Mended").click()
        page.wait_for_url(f"{address}/reports/r/")
        lab.spec(**{key: 3})
        expect(page.get_by_role("alert")).to_contain_text("specs/r.yml", timeout=60_000)
        lab.spec(title="Mended again")
        expect(page.locator("h1")).to_contain_text("Mended again", timeout=60_000)
        assert page.url == f"{address}/reports/r/"
    finally:
        server.send_signal(signal.SIGINT)
    assert "Traceback" not in server.communicate(timeout=60)[1]


def is_listening(port):
    with socket.socket() as client:
        return client.connect_ex(("127.0.0.1", port)) == 0
