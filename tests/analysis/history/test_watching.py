"""A nightly: `run: previous`, its history and its shifts."""

from xml.etree import ElementTree

import pytest

CLAIM = {"metric": "output_tok_s", "no_worse_than_pct": 5}


@pytest.fixture
def nightly(lab):
    def spec(previous=(), **keys):
        variants = {"before": {"run": "previous", **dict(previous)}, "b": {}}
        lab.spec(**{"variants": variants, "baseline": "before", "varies": ["version"], "claims": [CLAIM]} | keys)

    def night(speed=1, version="1", **change):
        return lab.run(b={"speed": speed, "launch": {"engine_version": version}} | change)

    spec()
    night.spec = spec
    return night


def gate(lab, *options, expect):
    return lab.workspace.cli("gate", "r", *options, expect=expect).stdout


def baseline_runs(lab):
    return list(dict.fromkeys(row["run"] for row in lab.export()["rounds"] if row["variant"] == "before"))


def test_the_first_night_has_nothing_to_compare_with_and_can_be_forgiven(lab, nightly):
    nightly()
    assert "there is no earlier run to compare with" in gate(lab, expect=3)
    gate(lab, "--allow-not-shown", expect=0)


def test_each_night_is_judged_against_the_last_that_passed(lab, nightly):
    _, good, _ = nightly(), nightly(version="2"), nightly(0.8, "3")
    assert "-20.0%" in gate(lab, expect=1)
    assert baseline_runs(lab) == [good]
    gate(lab, "--run", good, expect=0)
    nightly(1, "4")
    assert baseline_runs(lab) == [good]
    statuses = [attempt["claims"][0]["status"] for attempt in lab.export()["attempts"]]
    assert statuses == ["not-shown", "holds", "fails", "holds"]


def test_a_run_that_is_unlike_broken_unfinished_or_excluded_is_passed_over(lab, nightly):
    good = nightly()
    nightly(launch={"model_revision": "abc", "settings": {"dtype": "float16"}})
    nightly(first={"failure": "http"})
    nightly(round={"fingerprint": "other"})
    lab.run(stop="it was interrupted")
    excluded = nightly()
    nightly.spec(runs={"exclude": [excluded]})
    nightly()
    assert baseline_runs(lab) == [good]


def test_changing_the_workload_does_not_slip_a_run_past_the_gate(lab, nightly):
    first = nightly()
    nightly.spec(workload={"output_tokens": 6})
    nightly(0.5)
    assert f"no earlier run is comparable: run {first} differs in output_tokens" in gate(
        lab, "--allow-not-shown", expect=3
    )
    assert "no earlier run is comparable" in lab.export()["attempts"][-1]["claims"][0]["evidence"]


def test_against_several_runs_the_noise_between_them_counts(lab, nightly):
    nightly.spec({"run_count": 3}, claims=[])
    runs = [nightly(speed, str(speed)) for speed in (2, 1.25, 1, 0.8, 0.8)]
    assert baseline_runs(lab) == runs[1:4]
    found = lab.comparison()
    # The logs of 1.25, 1 and 0.8 have a deviation of 0.2231, and t is 4.303 at two degrees of freedom.
    half = 4.303 * 0.2231 * (1 + 1 / 3) ** 0.5
    assert (found["method"], found["change_pct"]) == ("runs", pytest.approx(-20))
    assert found["high_pct"] == pytest.approx(100 * (0.8 * 2.71828**half - 1), rel=1e-3)
    assert "undeclared-difference" not in lab.limitations()


def test_unlike_nights_in_the_baseline_do_not_forgive_a_slow_one(lab, nightly):
    nightly.spec({"run_count": 3})
    for speed in (0.5, 1, 1, 0.7):
        nightly(speed, str(speed))
    text = gate(lab, "--allow-not-shown", expect=3)
    assert "the earlier runs differ too much to be sure. More rounds won't help" in text
    assert "| -11.8% (" in text  # 0.7 over the cube root of 0.5


def test_one_earlier_run_supports_no_faster_and_no_slower(lab, nightly):
    nightly.spec(claims=[{"metric": "output_tok_s", "better_by_pct": 1}])
    nightly(), nightly(1.1, "2")
    report = lab.export()
    assert (lab.comparison()["verdict"], report["claims"][0]["status"]) == ("inconclusive", "not-shown")
    assert report["headline"]["kind"] == "claim"
    assert not {"better", "worse"} & {one.get("direction") for one in report["conclusions"]}


def test_a_loss_is_accepted_by_one_night_with_a_wider_margin(lab, nightly):
    nightly(), nightly(0.8, "2")
    nightly.spec(claims=[CLAIM | {"no_worse_than_pct": 25}])
    accepted = nightly(0.8, "2")
    nightly.spec()
    nightly(0.8, "3")
    gate(lab, expect=0)
    assert baseline_runs(lab) == [accepted]


def test_a_night_in_doubt_is_passed_over_by_the_next_night_alone(lab, nightly):
    lucky, doubtful = nightly(1.06), nightly([0.95, 1, 1.05])
    nightly([0.95, 1, 1.05])
    assert baseline_runs(lab) == [lucky]
    nightly([0.95, 1, 1.05])
    assert baseline_runs(lab) == [doubtful]


def test_a_gain_over_one_earlier_run_is_out_of_reach(lab, nightly):
    nightly.spec(claims=[{"metric": "output_tok_s", "better_by_pct": 1}])
    nightly()
    assert "needs 3 of them, and `run_count` is 1" in lab.limitations()["claim-out-of-reach"]["text"]


def test_a_night_on_which_the_pinned_version_is_as_slow_is_no_shift(lab):
    for machine, engine in [*[(1, 1)] * 5, *[(0.8, 1)] * 5, *[(0.8, 0.9)] * 3]:
        lab.run(a={"speed": machine}, b={"speed": machine * engine})
    [shift] = lab.export()["shifts"]
    assert (shift["variant"], shift["change_pct"]) == ("b", pytest.approx(-10, abs=0.01))


def test_a_mistyped_previous_is_corrected(lab, nightly):
    nightly()
    nightly.spec({"run": "previos"})
    assert "Did you mean 'previous'?" in lab.workspace.cli("gate", "r", expect=2).stderr


def test_a_bound_on_every_variant_leaves_out_last_nights_failure(lab, nightly):
    nightly.spec(claims=[{"metric": "output_tok_s", "at_least": 90}])
    nightly(0.5)
    nightly(1, "2")
    gate(lab, expect=0)


def test_a_finding_names_a_shifts_first_run_its_size_and_what_changed(lab, nightly):
    runs = [
        nightly(speed, version) for speed, version in zip((1, 1.004, 0.996, 1, 0.8, 0.8, 0.8), "1123445", strict=True)
    ]
    report = lab.export()
    [shift] = report["shifts"]
    assert (shift["run"], shift["metric"], shift["change_pct"]) == (
        runs[4],
        "output_tok_s",
        pytest.approx(-20, abs=0.01),
    )
    [told] = (one for one in report["conclusions"] if one["kind"] == "shift")
    assert told["text"].startswith(f"Throughput fell 20% in run {runs[4]}: from 100 to 80 tokens/s")
    assert ("What changed there: version (3 to 4)." in told["text"], told["certainty"]) == (True, "moderate")
    assert report["headline"]["kind"] == "claim"  # one that fails comes first
    assert [(row["run"], row["joined"]) for row in report["history"]] == [(run, True) for run in runs]
    assert not {"selected-runs", "other-setups"} & set(lab.limitations())
    lab.workspace.cli("render")
    page = (lab.workspace.root / "docs/reports/r/index.md").read_text()
    assert all(run in page.partition("## History")[2].partition("## Limitations")[0] for run in runs)


def test_one_night_back_at_the_old_level_does_not_hide_a_shift(lab, nightly):
    runs = [nightly(speed) for speed in (1, 1.004, 0.996, 1, 0.7, 0.7, 1)]
    assert {shift["run"] for shift in lab.export()["shifts"]} == {runs[4]}
    assert any("and stayed there for 2 runs" in finding for finding in lab.findings())


def test_a_simulated_first_night_has_very_low_certainty(lab, nightly):
    lab.run(b={"launch": {"simulated": True}})
    assert "Very low certainty" in gate(lab, "--allow-not-shown", "--certainty", "low", expect=3)


def test_runs_that_differ_outside_what_varies_are_not_joined(lab, nightly):
    for dtype, speed in (("float32", 2), ("float32", 2), *[("float16", 1)] * 4):
        nightly(speed, launch={"settings": {"dtype": dtype}})
    report = lab.export()
    assert ([row["joined"] for row in report["history"]], report["shifts"]) == ([False] * 2 + [True] * 4, [])
    assert "leaves out 2 runs that differed in dtype" in lab.limitations()["unpaired-history"]["text"]
    assert any(one["text"].startswith("No shift was found in 4 runs") for one in report["conclusions"])


def test_a_failed_night_fails_again_when_it_is_rerun(lab, nightly):
    _, good, _, _ = nightly(), nightly(1.04), nightly(0.8, "2"), nightly(0.8, "2")
    assert "-23.1%" in gate(lab, expect=1)
    assert baseline_runs(lab) == [good]


@pytest.mark.parametrize(("version", "earned"), [("2", True), ("3", False)])
def test_only_a_rerun_that_replaces_a_failed_claim_is_selection(lab, nightly, version, earned):
    nightly(), nightly(1.04), nightly(0.8, "2"), nightly(1.04, version)
    assert ("selected-runs" in lab.limitations()) == earned
    assert ("selected-runs" in gate(lab, expect=0)) == earned


def test_a_history_that_the_page_hides_is_said_to_be_left_out(lab, nightly):
    nightly.spec(page={"sections": ["results"]})
    nightly(0.9), nightly(1)
    assert "and History; the analysis in JSON has it all" in lab.alerts()


@pytest.mark.parametrize(
    ("variants", "message"),
    [
        ({"before": {"run": "previous"}}, "add the variant that is measured"),
        ({"before": {"run": "previous"}, "a": {}, "b": {}}, "Say whose earlier results with `run_variant`"),
        ({"before": {"run": "previous", "run_variant": "c"}, "b": {}}, "there is no measured variant 'c'"),
        ({"before": {"run_count": 2}, "b": {}}, "it needs `run: previous`"),
    ],
)
def test_a_binding_that_names_nothing_is_refused(lab, variants, message):
    lab.spec(variants=variants, baseline="before")
    assert message in lab.workspace.cli("plan", "r", expect=2).stderr


@pytest.mark.parametrize(
    ("speed", "options", "code", "tag"),
    [
        (1, (), 0, None),
        (0.8, (), 1, "failure"),
        ([0.8, 1, 1.2], (), 3, "error"),
        ([0.8, 1, 1.2], ("--allow-not-shown",), 0, "skipped"),
        (1, ("--certainty", "high"), 3, "error"),
    ],
)
def test_junit_fails_exactly_when_the_gate_does(lab, speed, options, code, tag):
    lab.spec(claims=[CLAIM], variants={"a": {}, "b": {"title": "<b> & \x01", "dtype": "float16"}}).run(
        b={"speed": speed}
    )
    root = ElementTree.fromstring(gate(lab, "--format", "junit", *options, expect=code))
    [case] = root.iter("testcase")
    assert [child.tag for child in case] == [*filter(None, [tag]), "system-out"]
    counts = {key: int(root[0].get(key)) for key in ("tests", "failures", "errors", "skipped")}
    assert counts == {"tests": 1, "failures": tag == "failure", "errors": tag == "error", "skipped": tag == "skipped"}
