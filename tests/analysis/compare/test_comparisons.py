import pytest

from benchproof.record.types import Cell, Check, Figure

FAILED = {"failure": "http", "status": 500, "error": "boom"}


def test_a_cell_is_the_median_of_its_rounds(lab):
    lab.run(b={"speed": [1, 2.5, 1.25]})
    cell = lab.export()["cells"][1]
    assert (cell["variant"], cell["rounds"], cell["requests"], cell["completed"]) == ("b", 3, 24, 24)
    assert (cell["output_tok_s"], cell["ttft_p50_ms"], cell["user_tok_s"]) == pytest.approx((125, 80, 50))
    assert cell["power_w"] is None


def test_a_round_in_which_everything_failed_stays_in_the_median(lab):
    lab.run(b={"request": FAILED})
    cell = lab.export()["cells"][1]
    assert (cell["requests"], cell["completed"], cell["output_tok_s"], cell["ttft_p50_ms"]) == (24, 0, 0, None)


def test_more_throughput_and_less_latency_are_both_better(lab):
    lab.run(b={"speed": 1.25})
    found = [(row["change_pct"], row["verdict"]) for row in map(lab.comparison, ("output_tok_s", "ttft_p50_ms"))]
    assert found == [(pytest.approx(25), "better"), (pytest.approx(-20), "better")]


@pytest.mark.parametrize(
    ("interleaved", "method", "verdict"), [(True, "paired", "better"), (None, "welch", "inconclusive")]
)
def test_only_interleaved_rounds_cancel_a_drift(lab, interleaved, method, verdict):
    lab.run(a={"speed": [0.5, 1, 2]}, b={"speed": [0.625, 1.25, 2.5]}, manifest={"interleaved": interleaved})
    found = lab.comparison()
    assert (found["method"], found["verdict"], found["change_pct"]) == (method, verdict, pytest.approx(25))


def test_two_rounds_are_only_indicative(lab):
    lab.spec(rounds=2).run(b={"speed": 2})
    found = lab.comparison()
    assert (found["verdict"], found["change_pct"], found["low_pct"]) == ("indicative", pytest.approx(100), None)


def test_a_median_with_no_rounds_is_only_indicative(lab):
    median = Figure(metric="output_tok_s", value=150, cell=Cell(variant="b", workload="w", concurrency=4))
    lab.run("imported", b={"skip": lambda *_: True}, findings={"figures": [median]})
    found = lab.comparison()
    assert (found["verdict"], found["change_pct"]) == ("indicative", pytest.approx(50))


def test_the_noise_band_is_the_specs(lab):
    lab.spec(noise_band_pct=30).run(b={"speed": 1.25})
    assert lab.comparison()["verdict"] == "equivalent"
    assert "The noise band is set to 30%" in lab.alerts()


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"b": {"first": FAILED}}, "b has 3 failed requests"),
        ({"a": {"first": {"forced_tokens": 6}}}, "a has 3 short requests"),
        ({"b": {"round": {"fingerprint": "f" * 64}}}, "the prompts differ"),
        (
            {"b": {"summary": {}, "round": {"figures": [Figure(metric="output_tok_s", value=9, definition="peak")]}}},
            "the metric is defined differently",
        ),
    ],
)
def test_a_change_that_would_mislead_is_withheld_with_its_reason(lab, changes, reason):
    lab.run(**changes)
    found = lab.comparison()
    assert (found["verdict"], found["change_pct"], found["reason"]) == ("withheld", None, reason)


@pytest.mark.parametrize(("tolerance", "verdict"), [(12, "withheld"), (12.5, "worse")])
def test_a_declared_tolerance_allows_that_share_of_failures(lab, tolerance, verdict):
    lab.spec(tolerance_pct=tolerance).run(b={"first": FAILED})
    assert lab.comparison()["verdict"] == verdict
    assert "failed-requests" in lab.limitations()


def test_the_answer_gives_losses_beside_gains(lab):
    lab.run(b={"speed": 1.25, "request": {"ttft_us": 150_000}})
    main = lab.findings()[0]
    assert "25% more throughput" in main
    assert "But its median time to the first token rises from 100 to 150 ms." in main


def test_the_answer_names_failed_checks_beside_the_speed(lab):
    checks = [
        Check(name="json", variant="b", passed=24, total=24),
        Check(name="tools", variant="b", passed=1, total=8),
        Check(name="tools", variant="a", unsupported="no parser"),
    ]
    lab.run(findings={"checks": checks, "figures": [Figure(metric="kl", value=0.25, variant="b")]})
    assert lab.findings()[1:3] == [
        "Quality: in the tools check, b passed 1 of 8. Every case passed in the json check. "
        "Not checked: tools (variant a).",
        "Fidelity: the largest KL divergence is 0.250 nats for b.",
    ]


def test_under_an_slo_the_answer_does_not_praise_an_overload(lab):
    lab.spec({"concurrency": [1, 4], "slo": {"ttft_ms": 150}}, variants={"a": {}}, varies=None)
    lab.run(a={"speed": lambda cell: 1 if cell.concurrency == 1 else 0.5})
    assert lab.findings()[0].startswith("Goodput peaks at 5 req/s for one user")


def test_the_number_of_workers_does_not_withhold_a_change(lab):
    earlier = lab.run()
    variants = {"a": {"run": earlier}, "b": {"max_num_seqs": 64}}
    lab.spec({"workers": 2}, variants=variants).run(b={"speed": 1.25})
    assert (lab.comparison()["verdict"], lab.comparison()["change_pct"]) == ("better", pytest.approx(25))
    assert "undeclared-difference" not in lab.limitations()


@pytest.mark.parametrize(
    ("kind", "own", "withheld"), [("measured", 13, False), ("measured", 12, True), ("imported", 13, True)]
)
def test_a_workloads_own_tolerance_holds_for_what_was_measured_with_it(lab, kind, own, withheld):
    """One request in eight fails."""
    lab.spec(workload={"tolerance_pct": own}).run(kind, b={"first": {"failure": "empty"}})
    assert (lab.comparison()["verdict"] == "withheld") == withheld
