"""The sentence that a report opens with."""

import pytest

from benchproof import api
from tests.support.lab import DESIGN, WORKLOAD
from tests.support.traffic import served, traffic

THREE = DESIGN["variants"] | {"c": {"max_num_seqs": 128}}
SWEEP = {"concurrency": [1, 4]}


def opening(lab):
    return lab.export()["headline"]["text"]


def by_users(alone, together):
    return {"speed": lambda cell: alone if cell.concurrency == 1 else together}


@pytest.mark.parametrize(
    ("b", "text"),
    [
        (by_users(2, 1.25), "b is faster than a, and the gap shrinks as the load rises: 2.0× the throughput for one"),
        (by_users(1, 1.25), "b is faster than a under load: 25% more throughput at 4 users. The two are level for"),
        (by_users(0.5, 1), "b is slower than a in 1 of 2 cases: 50% less throughput for one user."),
        (by_users(1.25, 0.8), "b is slower than a under load, but faster at light load: 20% less throughput at 4"),
        ({}, "b is level with a"),
        ({"speed": [0.5, 1, 2]}, "b is not clearly different from a"),
        ({"first": {"failure": "http"}}, "b can't be compared with a: b has 6 failed requests."),
    ],
)
def test_two_variants_open_with_the_pattern_of_their_change(lab, b, text):
    lab.spec(SWEEP).run(b=b)
    assert opening(lab).startswith(text)


@pytest.mark.parametrize(
    ("b", "c", "text"),
    [
        ({"speed": 1.25}, {"speed": 2}, "c is fastest at every load: 2.0× the throughput of a."),
        (by_users(2, 1), by_users(1, 2), "The lead in throughput depends on the load: b leads for one user (2.0×"),
        ({"speed": 2}, {"speed": 2}, "b and c share the lead in throughput: neither is clearly ahead."),
        ({"speed": 0.8}, {"speed": 0.5}, "a is fastest at every load: 25% more throughput than b."),
    ],
)
def test_several_variants_open_with_their_ranking(lab, b, c, text):
    lab.spec(SWEEP, variants=THREE).run(b=b, c=c)
    assert opening(lab).startswith(text)


def test_of_several_losses_the_largest_opens(lab):
    lab.spec(variants=THREE | {"d": {"max_num_seqs": 256}}).run(c={"speed": 0.9}, d={"speed": 0.5})
    assert opening(lab).startswith("d is slower than a: 50% less throughput")


def test_a_winners_loss_in_latency_stands_in_the_sentence(lab):
    lab.spec({"requests": 40, "output_tokens": 20}).run(
        a=served(40, streams=4, ttft=50, tpot=20), b=served(40, streams=4, ttft=100, tpot=10)
    )
    assert opening(lab).endswith("But its median time to the first token rises from 50 to 100 ms.")


def test_an_open_loop_opens_with_latency(lab):
    lab.spec({"concurrency": None, "rate": [2], "requests": 40, "output_tokens": 20})
    lab.run(a=served(40, rate=2, ttft=100, tpot=20), b=served(40, rate=2, ttft=50, tpot=10))
    assert opening(lab).startswith("b is faster than a: 50% lower median time for a reply at 2 req/s.")


def test_a_matrix_opens_with_the_best_setting_within_the_slo(lab):
    lab.spec({"slo": {"ttft_ms": 90}}, variants={"m": {"matrix": {"max_num_seqs": [4, 8, 16]}}}, baseline=None)
    lab.run(**{"m-4": {"speed": 1.25}, "m-8": {"speed": 2}, "m-16": {"speed": 4, "first": {"ttft_us": 95_000}}})
    assert opening(lab).startswith(
        "8 slots is the best setting: it serves 200 tokens/s at 4 users within the SLO (TTFT 90 ms)."
    )


def test_a_variant_that_is_left_out_for_its_failures_is_named(lab):
    lab.spec(variants=THREE, baseline=None).run(b={"speed": 1.25}, c={"speed": 4, "first": {"failure": "http"}})
    assert opening(lab).endswith("c is not ranked where its requests failed or had the wrong length.")


def test_a_winner_that_trails_elsewhere_says_so(lab):
    lab.spec(SWEEP, variants=THREE, baseline=None).run(b=by_users(2, 0.25))
    assert "Elsewhere it trails, with 75% less throughput than a at 4 users." in opening(lab)


def test_a_winners_failures_at_another_load_stand_in_the_sentence(lab):
    lab.spec({"concurrency": [1]}, variants=THREE).run(b={"speed": 2})
    lab.spec(variants=THREE).run(b={"request": {"failure": "http"}})
    assert "But 24 of its 24 requests failed at 4 users" in opening(lab)


def test_a_winner_per_gpu_is_not_said_to_give_more_in_all(lab):
    gpus = {name: {"launch": {"gpu_count": count}} for name, count in zip("abc", (8, 8, 1), strict=True)}
    lab.spec(variants=THREE).run(**gpus | {"c": gpus["c"] | {"speed": 0.5}})
    assert "4.0× the throughput per GPU of a. It uses 1 GPU against 8." in opening(lab)


def test_under_load_is_not_said_of_another_workload(lab):
    lab.spec(workloads={"chat": WORKLOAD | {"concurrency": [1]}, "rag": WORKLOAD}).run(b=by_users(1, 2))
    assert opening(lab).startswith("b is faster than a in 1 of 2 cases")


def test_a_load_with_failures_is_not_usable_and_the_wait_is_given(lab):
    lab.spec({"concurrency": [1, 2, 4]}, variants={"a": {}}, baseline=None).run()
    lab.spec({"concurrency": [8]}, variants={"a": {}}, baseline=None).run(a={"first": {"failure": "http"}})
    text = opening(lab)
    assert text.startswith("The server serves 4 users at a usable speed: at least 10 tokens/s for each user")
    assert any("At 4 users, the median TTFT is 100 ms." in finding for finding in lab.findings())
    assert "Requests failed at 8 users." in text


def test_a_variant_outside_the_matrix_competes_within_the_slo(lab):
    lab.spec({"slo": {"ttft_ms": 90}}, variants={"a": {}, "m": {"matrix": {"max_num_seqs": [4, 8]}}}).run(
        a={"speed": 2}
    )
    assert opening(lab).startswith("a is the best setting: it serves 200 tokens/s at 4 users within the SLO")


def test_a_report_with_no_results_has_none(lab):
    assert lab.export()["headline"] is None


def test_a_winner_that_trails_in_another_workloads_metric_says_so(lab):
    prefill = WORKLOAD | {"output_tokens": 1}
    lab.spec(workloads={"chat": WORKLOAD, "prefill": prefill}, variants=THREE)
    lab.run(b={"speed": lambda cell: 2 if cell.workload == "chat" else 0.25})
    assert "Elsewhere it trails, with 75% lower prefill speed than a" in opening(lab)


def test_a_usable_speed_is_not_taken_from_the_easiest_prompt_length_alone(lab):
    lab.spec({"concurrency": [1, 2, 4], "input_tokens": [100, 200]}, variants={"a": {}}, baseline=None)
    lab.run(a={"speed": lambda cell: 0.2 if cell.length == 200 and cell.concurrency > 1 else 1})
    assert opening(lab).startswith("The longer the prompts, the fewer users get a usable speed")
    assert "4 users with 100-token prompts, but 1 user with 200-token prompts." in opening(lab)


def test_a_speed_that_only_the_median_request_gets_is_not_usable(lab):
    lab.spec({"concurrency": [1, 2]}, variants={"a": {}}, baseline=None).run()
    lab.spec({"concurrency": [4], "requests": 40}, variants={"a": {}}, baseline=None)
    lab.run(a={"requests": lambda _: [*traffic(32, streams=1, tpot=25), *traffic(8, streams=3, tpot=250)]})
    assert opening(lab).startswith("The server serves 2 users at a usable speed")


def test_a_tolerance_is_part_of_what_a_setting_had_to_meet(lab):
    grid = {"m": {"matrix": {"max_num_seqs": [4, 8]}}}
    lab.spec({"slo": {"ttft_ms": 900}}, variants=grid, baseline=None, tolerance_pct=1).run()
    assert "at most 1% failed, short or long replies" in lab.findings()[0]


def test_speeds_that_their_author_disowns_open_the_page_and_give_no_ratio(lab):
    claims = [{"metric": "output_tok_s", "better_by_pct": 10}]
    lab.spec(engine=DESIGN["engine"] | {"unrepresentative": "The kernels were replaced"}, claims=claims)
    lab.run(b={"speed": 2})
    assert (
        str(api.load("r").analysis.opening) == "This report's speeds must not be compared: the kernels were replaced."
    )
    assert (lab.comparison()["verdict"], lab.export()["claims"][0]["status"]) == ("withheld", "not-shown")


@pytest.mark.parametrize(
    ("change", "text"),
    [
        ({"speed": [0.1, 1, 1]}, "Some rounds there fell short."),
        ({"first": {"output_tokens": 50}, "only_in_round": 1}, "In some rounds there, the speed per user is unknown."),
    ],
)
def test_a_round_whose_speed_is_unknown_is_not_said_to_be_slow(lab, change, text):
    lab.spec({"concurrency": [1, 2, 4]}, variants={"a": {}}, baseline=None).run(a=change)
    [usable] = [one for one in lab.export()["conclusions"] if one.get("usable_users")]
    assert usable["text"].endswith(text)
    assert usable["certainty"] == "low"
