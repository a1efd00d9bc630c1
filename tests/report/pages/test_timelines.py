import pytest
from msgspec import structs

from benchproof.analysis.reduce.course import course
from benchproof.record.types import Cell, Round
from benchproof.report.pages.sections import timelines
from tests.support.site import article
from tests.support.traffic import traffic

LOAD = {"requests": 40, "output_tokens": 20}


def test_a_rounds_course_adds_up_to_its_records():
    """Two streams each send ten requests of 300 ms, so the round takes 3 s and a slice 50 ms."""
    requests = traffic(20, streams=2, ttft=110)
    requests[-1] = structs.replace(requests[-1], failure="http")
    samples = {"power_w": [(10_000, 100), (20_000, 200), (9_000_000, 999)]}
    found = course(Round(cell=Cell(variant="a", workload="w"), number=1, requests=requests, samples=samples))
    assert found.seconds == 3
    assert sum(found.tok_s) * 0.05 == pytest.approx(19 * 20)
    assert found.tok_s[:2] == [0, 0]
    assert found.open_requests == pytest.approx([2] * 60)
    assert found.ttft_ms[:7] == [110, *[None] * 5, 110]
    assert found.failures == [*[None] * 59, 1]
    assert found.power_w == [150, *[None] * 59]


def drawn(lab):
    lab.workspace.cli("build")
    page = article(lab.workspace.root / "site/reports/r/rounds-w/index.html")
    return page, {figure.strong.get_text(): figure.get_text(" ") for figure in page.find_all("figure")}


def stalling(number):
    return traffic(40, streams=4, tpot=(10, 11, 9)[number - 1], **({"stall": (900, 1500)} if number == 3 else {}))


@pytest.mark.slow
def test_a_round_that_a_limitation_names_is_drawn_beside_the_typical_one(lab):
    samples = {"queue_depth": [(100_000, 3)], "power_w": [(100_000, 250)]}
    lab.spec(LOAD, page={"charts": ["timeline"]}).run(b={"requests": stalling, "round": {"samples": samples}})
    _, figures = drawn(lab)
    assert list(figures) == ["Round 1 of a at 4 users", "Round 3 of b at 4 users", "Round 2 of b at 4 users"]
    stalled = figures["Round 3 of b at 4 users"]
    assert all(words in stalled for words in ("The server stalled.", " stall ", "engine's queue", "Power, W"))
    assert "stall" not in figures["Round 2 of b at 4 users"]


def test_the_budget_goes_first_to_named_rounds_and_is_stated(lab, monkeypatch):
    monkeypatch.setattr(timelines, "MOST_TIMELINES", 1)
    lab.spec(LOAD, page={"charts": ["timeline"]}).run(b={"requests": stalling})
    page, figures = drawn(lab)
    assert list(figures) == ["Round 3 of b at 4 users"]
    assert "which leaves out 2 rounds" in page.get_text()
