"""Figures that a typical request, or a typical round, would hide."""

import numpy as np
import pytest
from msgspec import structs

from tests.support.traffic import traffic

ALONE = {"variants": {"a": {}}, "baseline": None, "varies": None}


def test_a_tail_that_no_round_is_long_enough_for_is_taken_over_all_requests(lab):
    def requests(number):
        first, *others = traffic(16, streams=1, tokens=5)
        return [structs.replace(first, ttft_us=2_000_000, e2e_us=2_040_000) if number % 3 == 0 else first, *others]

    claim = {"metric": "ttft_p99_ms", "at_most": 1000}
    lab.spec({"concurrency": [1]}, rounds=24, claims=[claim], **ALONE).run(a={"requests": requests})
    [estimate] = (row for row in lab.export()["estimates"] if row["metric"] == "ttft_p99_ms")
    assert estimate["value"] == pytest.approx(np.percentile([2000] * 8 + [50] * 376, 99))
    assert lab.workspace.cli("gate", "r", "--allow-not-shown", expect=3).stdout


def test_a_load_at_which_most_users_starve_is_not_usable(lab):
    lab.spec({"concurrency": [1, 2, 4]}, **ALONE).run()
    starved = [*traffic(200, streams=2), *traffic(18, streams=6, ttft=7000)]
    starved.sort(key=lambda request: request.start_us)
    lab.spec({"concurrency": [8]}, **ALONE).run(a={"requests": lambda _: starved})
    assert lab.export()["headline"]["usable_users"] == 4


def test_between_distant_loads_the_usable_users_are_only_a_floor(lab):
    lab.spec({"concurrency": [1, 2, 8]}, **ALONE).run(a={"speed": lambda cell: 0.1 if cell.concurrency == 8 else 1})
    assert "serves 2 users, but not 8, at a usable speed" in lab.export()["headline"]["text"]
    assert any("is 8 users, so the limit lies below that" in finding for finding in lab.findings())
