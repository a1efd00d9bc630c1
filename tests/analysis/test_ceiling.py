"""MBU and MFU, against answers that were worked out apart from this code."""

import pytest

from benchproof.analysis.reduce.ceiling import kv_bytes, prefill_flops, weight_bytes
from benchproof.analysis.reduce.rounds import reduce_round
from benchproof.record.types import Cell, Launch, Request, Round
from benchproof.report.charts.choose import workload_charts
from benchproof.report.load import load_report
from tests.support.lab import summary
from tests.support.models import LLAMA_8B, QWEN3_30B, roofline

ON_H100 = roofline(LLAMA_8B)


def reply(start_ms=0, ttft_ms=100, tpot_ms=10, prompt=1020, output=8, **fields):
    """By default its timed tokens have 1,024 tokens of context on average."""
    times = {
        "start_us": start_ms * 1000,
        "ttft_us": ttft_ms * 1000,
        "e2e_us": (ttft_ms + tpot_ms * (output - 1)) * 1000,
    }
    counts = {"prompt_tokens": prompt, "output_tokens": output, "events": output, "chars": [4] * output}
    gaps = {"gaps_us": [tpot_ms * 1000] * (output - 1), "end_us": times["start_us"] + times["e2e_us"]}
    return Request(**times | counts | gaps | fields)


def shares(requests, found=ON_H100, settings=(), streams=1, workload=(), **fields):
    launch = Launch(id="a", variant="a", mode="launched", roofline=found, settings=dict(settings))
    round_ = Round(cell=Cell(variant="a", workload="w", concurrency=streams), number=1, requests=requests, **fields)
    return reduce_round(round_, launch, dict(workload)).utilisation


def test_the_known_sizes_of_llama_8b():
    assert ON_H100.shape.active_parameters == 6_979_321_856
    assert round(weight_bytes(ON_H100) / 1e9, 2) == 15.01
    assert kv_bytes(ON_H100, 0, 1) == 131_072


@pytest.mark.parametrize(("streams", "least_ms"), [(1, 4.52), (64, 7.04)])
def test_the_known_least_time_of_a_step(streams, least_ms):
    assert round(shares([reply()] * streams).mbu * 10, 2) == least_ms
    figures = summary(output_tok_s=streams * 100 * 8 / 7, tpot_mean_ms=10)
    from_summary = shares([], streams=streams, workload={"input_tokens": 1020, "output_tokens": 8}, figures=figures)
    assert round(from_summary.mbu * 10, 2) == least_ms


def test_the_known_least_time_of_a_prefill():
    found = shares([reply(ttft_ms=1000, prompt=8192, output=1)])
    assert (round(found.mfu * 1000), found.mbu) == (133, None)


def test_streams_that_queue_are_no_batch_and_idle_time_is_not_counted():
    queued = [reply(ttft_ms=100 + 200 * place) for place in range(4)]
    assert shares([*queued, reply(start_ms=9000)], streams=4).mbu == pytest.approx(0.452, abs=1e-3)


def test_tensor_parallelism_shares_the_weights_and_replicas_each_read_them():
    split, doubled = (roofline(LLAMA_8B, gpus=2, settings={key: 2}) for key in ("tensor_parallel", "replicas"))
    assert shares([reply()], split).mbu == pytest.approx(0.452 / 2, abs=1e-3)
    assert shares([reply()], doubled).mbu == pytest.approx(0.452 / 2, abs=1e-3)
    assert shares([reply()] * 128, doubled).mbu == pytest.approx(0.704, abs=1e-3)


def test_a_window_caps_the_context():
    found = roofline(LLAMA_8B | {"model_type": "mistral", "sliding_window": 1024})
    assert shares([reply(prompt=30_000)] * 64, found).mbu == pytest.approx(0.704, abs=1e-3)
    pairs = sum(min(position, 1024) for position in range(1, 3001))
    assert prefill_flops(found.shape, 3000) == 2 * 6_979_321_856 * 3000 + 32 * 4 * 32 * 128 * pairs


def test_only_one_tokens_experts_are_a_floor():
    found = roofline(QWEN3_30B)
    one, many = (shares([reply(prompt=1, output=2)] * streams, found) for streams in (1, 16))
    assert many.mbu == pytest.approx(one.mbu, rel=1e-3)
    further_bytes = (128 * (1 - (120 / 128) ** 16) - 8) * 48 * 3 * 2048 * 768 * 2
    assert many.evenly_routed_mbu - many.mbu == pytest.approx(further_bytes / 3350e9 / 0.01)


def test_a_speculative_step_gives_several_tokens():
    settings = {"speculative": {"method": "mtp", "tokens": 3}}
    found, fast = roofline(LLAMA_8B, settings=settings), [reply(tpot_ms=2)]
    assert shares(fast, found, settings, figures=summary(spec_accept_len=2.5)).mbu == pytest.approx(0.904, abs=1e-3)
    assert shares(fast, found, settings).mbu == pytest.approx(0.565, abs=1e-3)
    assert shares(fast, roofline(LLAMA_8B, settings={"args": ["--speculative-config", "{...}"]})).mbu is None


def test_cached_tokens_are_not_computed_and_a_shared_prefix_may_be_read_once():
    quick = {"ttft_ms": 20, "prompt": 8192}
    assert shares([reply(**quick)]).prefill_mfu > 6
    assert shares([reply(**quick, cached_tokens=7680)]).prefill_mfu < 0.5
    assert shares([reply(**quick)], figures=summary(prefix_hit_rate=15 / 16)).prefill_mfu < 0.5
    assert shares([reply(**quick)], shared_prompt_share=15 / 16).prefill_mfu < 0.5
    assert shares([reply(**quick, turn=2)]).prefill_mfu is None
    assert shares([reply(cached_tokens=1020)] * 64).mbu == pytest.approx(0.453, abs=1e-3)


def test_tokens_that_a_proxy_held_back_were_not_decoded_at_once():
    assert shares([reply(tpot_ms=0, gaps_us=[10] * 7, e2e_us=100_070)]).mbu is None


def test_sustained_decode_goes_by_its_window():
    streams = [reply(prompt=1023, output=50, ttft_ms=100 + place) for place in range(64)]
    assert shares(streams, streams=64, window_us=(200_000, 500_000)).mbu == pytest.approx(0.704, abs=2e-3)


def test_first_tokens_that_come_too_soon_are_above_the_ceiling(lab):
    lab.run(b={"launch": {"roofline": ON_H100}, "requests": lambda _: [reply(ttft_ms=20, prompt=8192, output=200)]})
    assert "its first tokens would need 6.7 times" in lab.limitations()["above-ceiling"]["text"]


def test_the_keys_make_no_difference_between_variants(lab):
    described = {"model_config": "config.json", "gpu_peak": {"tflops": 989}}
    lab.spec(variants={"a": {}, "b": described}, varies=None).run()
    assert "undeclared-difference" not in lab.limitations()


def test_the_page_has_the_shares_and_draws_the_ceiling_where_it_fits(lab):
    lab.spec({"concurrency": [2, 4]})
    lab.run(a={"launch": {"roofline": roofline(LLAMA_8B, bandwidth_gb_s=1000)}}, b={"launch": {"roofline": ON_H100}})
    assert lab.export()["cells"][0]["mbu"] == pytest.approx(15.036 / 25, abs=1e-3)
    report = load_report(lab.workspace.project, "r")
    charts = {chart.name: chart.shape for chart in workload_charts(report, report.cells)}
    near, far = charts["throughput"].series
    assert near.ceiling[0] == (2, pytest.approx(10 / (4 * 0.015036), rel=1e-3))
    assert not far.ceiling
    assert (charts["mbu"].level, charts["mbu"].normal) == (100, pytest.approx((55, 60)))
