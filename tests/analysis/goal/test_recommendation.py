"""At speed 1, a made-up variant serves 100 tokens and 20 requests a second to four users, with a TTFT of 100 ms."""

import pytest

from benchproof.record.types import Check
from tests.support.lab import DESIGN, WORKLOAD

GOAL = {"metric": "output_tok_s"}
WITHIN = {"slo": {"ttft_ms": 150}, "requests": 40}
NO_SLO = {"slo": None}  # so that a replica serves the rate that was measured
LATE = {"ttft_us": 151_000, "e2e_us": 160_000}


def advise(lab, goal=(), workload=(), spec=(), findings=None, **changes):
    variants = {name: {"max_num_seqs": 32 + index} for index, name in enumerate(changes)}
    lab.spec(
        WITHIN | dict(workload), **{"goal": GOAL | dict(goal), "variants": variants, "baseline": None} | dict(spec)
    )
    lab.run(findings=findings, **changes)
    return lab.export()["recommendation"]


def priced(gpus, **settings):
    return {"launch": {"gpu_count": gpus, "settings": DESIGN["engine"] | settings}}


def test_the_fastest_within_the_slo_is_shipped_with_its_ties(lab):
    found = advise(lab, a={}, b={"speed": 1.25}, c={"speed": 1.24}, d={"speed": 2, "first": LATE})
    assert (found["variant"], found["ties"], found["value"], found["replicas"]) == (
        "b",
        ["c"],
        pytest.approx(125),
        None,
    )
    assert [row["outcome"] for row in found["settings"]] == ["best", "tied", "beaten", "slo"]
    report = lab.export()
    assert report["headline"]["text"] == (
        "Use b: it serves 125 tokens/s at 4 users within the SLO (TTFT 150 ms). c may be as good. 100% of the best "
        "setting's requests met the SLO, but with so few requests the true share could be as low as 98%."
    )
    [ranking] = [one["text"] for one in report["conclusions"] if one["kind"] == "ranking"]
    assert "d at 4 users gave 200 tokens/s, but had 98% of its requests within the SLO" in ranking


@pytest.mark.parametrize(
    ("launch", "fleet", "words"),
    [
        (
            priced(2, usd_per_gpu_hour=2.5),
            (3, 6, 15),
            "take 3 replicas on 6 GPUs, at $15.00 an hour in total",
        ),
        (priced(4, usd_per_gpu_hour=2.5, replicas=2), (5, 10, 25), "each replica adds 10 req/s"),
        (priced(0, usd_per_hour=0.5, replicas=2), (6, 0, 1.5), "take 3 copies of this set-up, at $1.50 an hour"),
        (priced(0, usd_per_gpu_hour=2.5), (3, 0, None), "no cost, as its price is for each GPU, and it has none"),
        (priced(1), (3, 1 * 3, None), "no cost, as no price is given"),
    ],
)
def test_a_rate_gives_replicas_gpus_and_dollars(lab, launch, fleet, words):
    found = advise(lab, {"rate": 50}, NO_SLO, a=launch)
    assert (found["replicas"], found["gpus"], found["usd_per_hour"]) == fleet
    assert words in found["text"]
    assert "linear-scaling" in lab.limitations()


def test_a_rate_that_divides_evenly_needs_no_further_replica(lab):
    assert advise(lab, {"rate": 60}, NO_SLO, a={})["replicas"] == 3


def test_a_cheaper_way_to_the_rate_is_named(lab):
    found = advise(
        lab, {"rate": 80}, NO_SLO, a=priced(1, usd_per_gpu_hour=1), b=priced(4, usd_per_gpu_hour=1) | {"speed": 2}
    )
    assert (found["variant"], found["usd_per_hour"]) == ("b", 8)
    assert "a seems to serve that rate with less: 4 replicas on 4 GPUs, at $4.00 an hour" in found["text"]


def test_a_rival_is_not_called_cheaper_for_a_load_that_the_winner_serves_as_cheaply(lab):
    goal, sweep = {"metric": "ttft_p50_ms", "rate": 40}, NO_SLO | {"concurrency": [1, 8]}
    slower_when_busy = {"speed": lambda cell: 2 if cell.concurrency == 1 else 1.25}
    price = priced(1, usd_per_gpu_hour=2)
    found = advise(lab, goal, sweep, a=price, b=price | slower_when_busy)
    assert (found["variant"], found["replicas"]) == ("b", 4)
    assert found["text"].endswith(
        "b at 8 users seems to serve that rate with less: 1 replica on 1 GPU, at $2.00 an hour in total."
    )


def test_a_doubt_about_the_winner_comes_before_a_cheaper_setting_is_named(lab):
    dear = priced(4, usd_per_gpu_hour=1) | {"speed": 2}
    text = advise(lab, {"rate": 80}, {"requests": 8}, a=priced(1, usd_per_gpu_hour=1), b=dear)["text"]
    assert text.index("the true share could be as low as") < text.index("a seems to serve")


def test_a_run_that_was_cut_short_says_so_in_the_sentence(lab):
    lab.spec(WITHIN, goal=GOAL, baseline=None)
    lab.run(stop="the time limit was reached")
    assert "But its run did not finish" in lab.export()["recommendation"]["text"]


def test_a_faster_setting_that_may_miss_the_slo_is_neither_shipped_nor_ruled_out(lab):
    found = advise(lab, workload={"requests": 20}, a={}, b={"speed": 2, "first": LATE, "only_in_round": 1})
    assert ([row["outcome"] for row in found["settings"]], found["certainty"]) == (["best", "open"], "low")
    [ranking] = [one["text"] for one in lab.export()["conclusions"] if one["kind"] == "ranking"]
    assert "had 98% of its requests within the SLO, which may be chance" in ranking


def test_a_closed_loop_sizes_a_fleet_through_a_queue(lab):
    """With one slot and even times of 0.2 s, an arrival waits over 0.05 s in 1% of cases at about 0.07 req/s. The
    closed loop alone would say 5 req/s."""
    found = advise(lab, {"rate": 5}, {"concurrency": [1]}, a={})
    assert found["replicas"] == pytest.approx(5 / 0.067, rel=0.25)


def test_a_winner_whose_rounds_disagree_gives_that_as_the_reason(lab):
    advise(lab, a={"speed": [1, 1.25, 1.6]})
    headline = lab.export()["headline"]
    assert (headline["certainty"], [reason["code"] for reason in headline["reasons"]]) == ("low", ["unstable"])


def test_a_cost_is_best_at_its_lowest(lab):
    dear = priced(4, usd_per_gpu_hour=1) | {"speed": 2}
    found = advise(lab, {"metric": "usd_per_mtok"}, a=priced(0, usd_per_hour=0.36), b=dear)
    assert (found["variant"], found["value"]) == ("a", pytest.approx(1))


def test_each_variant_stands_at_its_best_load_within_the_slo(lab):
    slow_when_busy = {"speed": lambda cell: 1.25 if cell.concurrency < 8 else 0.65}
    found = advise(lab, workload={"concurrency": [2, 4, 8]}, a={"speed": 0.8}, b=slow_when_busy)
    assert (found["variant"], found["cell"]["concurrency"], found["value"]) == ("a", 8, pytest.approx(160))


def test_it_says_so_when_nothing_qualifies(lab):
    found = advise(lab, {"rate": 5}, a={"speed": 0.5}, b={"first": LATE}, c={"first": {"failure": "http"}})
    assert [found[key] for key in ("variant", "ties", "replicas", "gpus", "usd_per_hour")] == [None, [], *[None] * 3]
    assert found["text"].startswith(
        "No setting qualifies on w: of 3 settings, 2 missed the SLO and 1 had failed requests"
    )
    lab.workspace.cli("render")


def test_a_setting_that_fails_a_quality_claim_is_not_shipped_and_an_open_one_is_said(lab):
    checks = [Check(name="json", variant=name, passed=passed, total=20) for name, passed in (("a", 20), ("b", 2))]
    claims = {"claims": [{"metric": "pass_rate", "at_least": 0.9}]}
    found = advise(lab, spec=claims, findings={"checks": checks}, a={}, b={"speed": 2})
    assert [row["outcome"] for row in found["settings"]] == ["best", "quality"]
    assert ("it is not shown that pass rate is at least 0.9" in found["text"], found["certainty"]) == (True, "low")


def test_too_few_requests_for_the_slo_and_a_miss_on_another_workload_are_said(lab):
    workloads = {"w": WORKLOAD | {"slo": {"ttft_ms": 150}}, "strict": WORKLOAD | {"slo": {"ttft_ms": 10}}}
    found = advise(lab, spec={"workloads": workloads}, a={})
    assert "misses the SLO, or has failures, at every load on strict" in found["text"]
    assert "could be as low as 88%" in found["text"]
    assert found["certainty"] == "low"


def test_a_winner_among_noisy_equals_is_given_as_it_was_measured(lab):
    found = advise(lab, a={"speed": [1, 1.1, 1.05]}, b={"speed": [1.1, 1, 1.04]}, c={"speed": [1.04, 1.04, 1]})
    assert found["ties"] == ["b", "c"]
    assert found["value"] == found["measured"] == pytest.approx(100 * (1.1 * 1.05) ** (1 / 3), rel=1e-4)


def test_variants_that_got_other_prompts_are_not_ranked(lab):
    found = advise(lab, a={}, b={"speed": 2, "round": {"fingerprint": "other"}})
    assert found["text"].startswith("b qualifies, but can't be ranked")
    assert found["certainty"] == "very-low"


def test_a_goal_that_was_changed_after_the_run_leaves_a_trace(lab):
    advise(lab, a={}, b={"speed": 2})
    lab.spec(WITHIN, goal={"metric": "ttft_p50_ms"}, baseline=None)
    assert "goal went from metric: output_tok_s" in lab.limitations()["spec-changed-after-run"]["text"]
    assert "spec-changed-after-run" in [reason["code"] for reason in lab.export()["headline"]["reasons"]]


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"goal": {"metric": "output_tok"}}, "output_tok_s"),
        ({"goal": {"metric": "failed"}}, "a goal is a speed"),
        ({"goal": {"metric": "goodput_req_s"}}, "It needs an `slo`"),
        ({"goal": {"metric": "capacity_req_s"}}, "It needs a `search` over `rate`"),
        ({"goal": {"metric": "usd_per_mtok"}}, "give every variant a price"),
        ({"goal": GOAL | {"workload": "x"}}, "there is no workload 'x'"),
        ({"goal": GOAL | {"rate": 0}}, "goal.rate"),
        ({"max_rounds": 9}, "there is nothing to settle"),
        ({"max_rounds": 2, "goal": GOAL}, "must be at least `rounds`, which is 3"),
    ],
)
def test_a_goal_that_cannot_be_met_is_refused_before_measuring(lab, keys, message):
    assert message in lab.spec(**keys).workspace.cli("plan", "r", expect=2).stderr
