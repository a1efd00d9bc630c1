"""What is compared where requests failed."""

import pytest

from tests.importers.results import imported, save

FAILED = {"failure": "http", "status": 400, "prompt_sha256": "a" * 64}


def test_where_the_same_prompts_failed_the_rest_are_compared(lab):
    lab.run(a={"first": FAILED}, b={"first": FAILED, "speed": 1.25})
    found = lab.comparison()
    assert (found["verdict"], found["change_pct"]) == ("better", pytest.approx(25))
    headline = lab.export()["headline"]
    assert "the same 3 of 24 prompts, which failed on both" in headline["text"] and headline["certainty"] != "high"
    assert "failed-requests" in lab.limitations()


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        ({"first": FAILED | {"prompt_sha256": "b" * 64}}, {"first": FAILED}),
        ({"first": FAILED, "only_in_round": 2}, {"first": FAILED}),
        ({"first": FAILED | {"failure": "timeout"}},) * 2,
        ({"request": FAILED},) * 2,
    ],
    ids=["other-prompts", "other-rounds", "timeouts", "all"],
)
@pytest.mark.slow
def test_other_failures_withhold_the_change(lab, ours, theirs):
    lab.run(a=theirs, b=ours)
    assert lab.comparison()["verdict"] == "withheld"


def test_a_withheld_change_has_the_range_that_any_counting_gives(lab):
    lab.run(b={"first": FAILED, "speed": 2})
    found = {metric: lab.comparison(metric) for metric in ("output_tok_s", "ttft_p50_ms", "ttft_mean_ms")}
    ranges = {metric: (row["least_pct"], row["most_pct"]) for metric, row in found.items()}
    # Seven of eight requests at twice the speed, or all eight. One slow request can't move a median, and can a mean.
    assert ranges["output_tok_s"] == pytest.approx((75, 100))
    assert ranges["ttft_p50_ms"] == pytest.approx((-50, -50))
    assert ranges["ttft_mean_ms"] == (None, None)
    assert {row["verdict"] for row in found.values()} == {"withheld"}
    assert "the change in throughput is 1.8× to 2.0×" in lab.export()["headline"]["text"]


def test_there_is_no_range_where_more_than_failures_is_wrong(lab):
    lab.run(b={"first": FAILED, "round": {"fingerprint": "f" * 64}})
    assert lab.comparison()["least_pct"] is None


def detailed(gap_s, empty=range(4)):
    """Ten requests, of which some got no token."""
    lengths = [0 if index in empty else 50 for index in range(10)]
    duration = 2 + 294 * gap_s
    return {
        "num_prompts": 10,
        "completed": 10,
        "request_rate": 16.0,
        "duration": duration,
        "request_throughput": 10 / duration,
        "output_throughput": 300 / duration,
        "input_lens": [100] * 10,
        "output_lens": lengths,
        "ttfts": [0.1] * 10,
        "itls": [[gap_s] * max(0, length - 1) for length in lengths],
    }


@pytest.mark.parametrize(
    ("empty", "change_pct"), [(range(4), pytest.approx((13.76 / 7.88 - 1) * 100)), (range(1, 5), None)]
)
def test_an_import_knows_its_prompts_by_their_places(workspace, empty, change_pct):
    export = imported(
        workspace, save(workspace, "b.json", detailed(0.04)), save(workspace, "a.json", detailed(0.02, empty))
    )
    (found,) = (row for row in export["comparisons"] if row["metric"] == "output_tok_s")
    assert (found["variant"], found["change_pct"]) == ("a", change_pct)


def test_variants_that_failed_alike_are_ranked(workspace):
    files = [
        save(workspace, f"{name}.json", detailed(gap_s)) for name, gap_s in (("a", 0.04), ("b", 0.02), ("c", 0.03))
    ]
    assert imported(workspace, *files)["headline"]["best"] == "b"
