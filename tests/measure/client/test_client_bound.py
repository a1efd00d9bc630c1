"""`client-bound` fires when the client's lag distorts a figure, and not otherwise."""

import asyncio
import time

import pytest

from benchproof.measure.client.clock import LagMeter, run_quietly
from benchproof.record.masking import Masker
from benchproof.record.types import Cell, ClientLoad, Request, Round
from benchproof.record.writer import RunWriter


@pytest.mark.parametrize("after_s", [0, 0.05])
def test_one_freeze_weighs_as_much_as_the_time_it_took(after_s):
    async def freeze():
        meter = LagMeter()
        await asyncio.sleep(0.05)
        time.sleep(0.5)
        await asyncio.sleep(after_s) if after_s else None
        return meter.stop()

    load = run_quietly(freeze)
    assert load.lag_max_ms > 480
    assert load.lag_p50_ms > 50


@pytest.mark.parametrize(
    ("lags_ms", "ttfts_ms", "gaps_ms", "figure"),
    [
        ((0.5, 2, 5), (50, 52), (20, 21), None),
        ((8, 9, 9), (58, 60), (20, 21), "TTFT p50"),
        ((8, 9, 9), (2000, 2010), (20, 21), None),
        ((0.5, 40, 45), (50, 90), (20, 21), "TTFT p99"),
        ((0.5, 40, 45), (50, 51), (20, 21), None),  # the lag met no event
        ((0.5, 40, 45), (50, 5000), (20, 21), None),  # the tail is the server's
        ((0.5, 40, 45), (2000, 2040), (20, 60), "ITL p99"),
        ((0.5, 2, 900), (50, 52), (20, 21), "duration"),
    ],
)
def test_each_figure_is_weighed_against_the_lag(workspace, lags_ms, ttfts_ms, gaps_ms, figure):
    texts = warnings(workspace, ClientLoad(**lags(*lags_ms)), ttfts_ms, gaps_ms)
    assert [figure in text for text in texts] == [True] * bool(figure)


@pytest.mark.parametrize(
    ("measured", "figure"),
    [
        ({}, None),
        ({"merged_segments": 900, "merged_share": 0.005, "merged_first_share": 0.005}, None),
        ({"merged_first_share": 0.1}, "TTFT p99"),
        ({"merged_share": 0.1}, "ITL p99"),
        ({"end_delay_mean_ms": 10}, None),
        ({"end_delay_mean_ms": 30}, "duration"),  # nine times in each stream's 10 s
    ],
)
def test_with_the_kernels_clock_a_late_client_counts_only_where_it_made_something_late(workspace, measured, figure):
    load = ClientLoad(**lags(8, 40, 45), clock="kernel", read_delay_p50_ms=8, read_delay_p99_ms=19, **measured)
    texts = warnings(workspace, load, (58, 90), (20, 60), streams=10)
    assert [figure in text for text in texts] == [True] * bool(figure)


def lags(*lags_ms):
    return dict(zip(("lag_p50_ms", "lag_p99_ms", "lag_max_ms"), lags_ms, strict=True), cpu_share=0.5)


def warnings(workspace, load, ttfts_ms, gaps_ms, streams=100):
    """Of the requests of a round of 10 s, a tenth take the second of each pair of times."""
    spec = workspace.spec().read_text()
    requests = [
        Request(start_us=0, end_us=10**7, ttft_us=1000 * ttfts_ms[n > 89], gaps_us=[1000 * gaps_ms[n > 89]])
        for n in range(100)
    ]
    cell = Cell(variant="v", workload="w", concurrency=streams)
    writer = RunWriter.create(workspace.project.runs / "r", "measured", spec, Masker(workspace.root, []))
    writer.add_round(Round(cell=cell, number=1, client=load, requests=requests))
    writer.close()
    return [found["text"] for found in workspace.export()["limitations"] if found["code"] == "client-bound"]
