"""Open loop, sustained decode, SLOs and the search. Bounds on times are wide, so that they hold on a busy machine."""

import threading
import time

import numpy as np
import pytest
from scipy import stats

from benchproof.measure.prompts.arrivals import draw_arrivals
from benchproof.spec.slo import Search
from benchproof.spec.workload import Workload
from tests.support.scripted import DONE, HANG, delta, event, healthy, plain, stream, usage
from tests.support.workers import answering, write_spec


@pytest.fixture
def measure(workspace, serve):
    """Returns the exported rounds."""

    def run(script, expect=0, **workload):
        server = serve(lambda request: script(request) if request.body else plain(404))
        workspace.spec(
            engine={"driver": "openai", "url": server.url, "model": "m"},
            workloads={"w": {"dataset": workspace.dataset(), "warmup": 0} | workload},
            rounds=1,
        )
        workspace.cli("run", "r", expect=expect)
        return workspace.export()["rounds"]

    return run


@pytest.mark.parametrize(
    ("keys", "law"),
    [({}, stats.expon(scale=1 / 50)), ({"arrivals": "gamma", "burstiness": 2}, stats.gamma(2, scale=1 / 100))],
)
def test_arrivals_follow_their_law_at_exactly_the_rate(keys, law):
    times = draw_arrivals(Workload(**keys), 50, 3001, "key")
    assert (times[0], times[-1]) == (0, 60)
    assert stats.kstest(np.diff(times), law.cdf).pvalue > 0.01
    assert times == draw_arrivals(Workload(**keys), 50, 3001, "key")
    assert times != draw_arrivals(Workload(**keys), 50, 3001, "other")


def test_an_open_loop_keeps_sending_through_a_stall_and_shows_it(measure, workspace):
    everything_came = threading.Event()
    came = []

    def script(request):
        came.append(request)
        if len(came) == 20:
            everything_came.set()
        return healthy() if everything_came.wait(20) else plain(500)

    (round_,) = measure(script, rate=50, arrivals="constant", requests=20)
    requests = workspace.rounds()[0].requests
    assert [request.start_us for request in requests] == list(range(0, 400_000, 20_000))
    assert all(0 <= request.delay_us < request.ttft_us for request in requests)
    assert round_["completed"] == 20
    assert round_["ttft_p99_ms"] > 370


@pytest.mark.slow
def test_goodput_counts_valid_requests_within_every_limit(measure):
    slow_start = stream(0.6, delta(content="a"), delta("stop"), usage(1), DONE)
    slow_tokens = stream(delta(content="a"), 0.8, delta(content="b"), delta("stop"), usage(2), DONE)
    scripts = iter([healthy(), slow_start, slow_tokens, plain(500)])
    (round_,) = measure(lambda _: next(scripts), concurrency=4, requests=4, slo={"ttft_ms": 500, "tpot_ms": 400})
    assert round_["slo_attainment"] == 1 / 4
    assert round_["goodput_req_s"] == pytest.approx(1 / round_["duration_s"])


def paced(start, tokens_each, running):
    """An event every 20 ms from a fixed start, so that lateness does not add up."""
    yield stream()[0]
    for count in range(1, 51):
        yield max(0.0, start + count * 0.02 - time.monotonic())
        counted = {"usage": {"completion_tokens": count * tokens_each}} if running else {}
        yield stream(event(choices=[{"delta": {"content": "ab"}}], **counted))[1]
    yield from stream(delta("length"), usage(50 * tokens_each), DONE)[1:]


@pytest.mark.slow
@pytest.mark.parametrize("running", [True, False])
def test_sustained_decode_counts_tokens_once_the_slowest_stream_has_started(measure, workspace, running):
    delays = iter([0, 0.2])
    (round_,) = measure(lambda _: paced(time.monotonic() + next(delays, 0), 3, running), concurrency=2, duration_s=0.5)
    stored = workspace.rounds()[0]
    assert stored.window_us[0] >= max(r.start_us + r.ttft_us for r in stored.requests[:2]) > 200_000
    assert round_["sustained_tok_s"] == pytest.approx(2 * 3 / 0.02, rel=0.25)
    assert round_["output_tok_s"] is None
    assert round_["short"] == 0


def test_sustained_decode_does_not_flood_a_server_that_refuses(measure):
    (round_,) = measure(lambda _: plain(503), expect=1, concurrency=3, duration_s=30)
    assert (round_["requests"], round_["sustained_tok_s"]) == (3, None)


@pytest.mark.parametrize("capacity", [0.5, 1, 7.3, 61, 100])
def test_the_search_brackets_any_capacity_within_its_precision(capacity):
    search, passed = Search(over="rate", min=1, max=100, precision_pct=5), {}
    while (load := search.next_load(passed)) is not None:
        passed[load] = load <= capacity
    best, ceiling = search.bracket(passed)
    assert (best is None, ceiling is None) == (capacity < 1, capacity >= 100)
    assert best is None or capacity / 1.06 < best <= capacity
    assert len(passed) <= 12


@pytest.mark.slow
def test_the_search_finds_a_servers_slots_and_records_every_probe(measure, workspace):
    slots = threading.Semaphore(3)

    def script(_):
        if not slots.acquire(blocking=False):
            return plain(429)
        time.sleep(0.25)
        slots.release()
        return healthy()

    measure(script, search={"over": "concurrency", "max": 16}, slo={"e2e_ms": 60_000}, requests_per_stream=1)
    assert [round_.cell.concurrency for round_ in workspace.rounds()] == [1, 2, 4, 3]
    assert [cell["capacity_streams"] for cell in workspace.export()["cells"] if cell["concurrency"] is None] == [3]


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"rate": 2, "concurrency": 2}, "not both"),
        ({"rate": 2, "arrivals": "gamma"}, "go together"),
        ({"search": {"over": "rate", "max": 5}}, "needs `slo`"),
        ({"concurrency": [1, 2], "requests": [4]}, "it lists 1"),
        ({"concurrency": 8, "requests": 4}, "can't fill 8 streams"),
        ({"extra_body": {"max_tokens": 3}}, "`output_tokens`"),
        ({"turns": 2, "api": "completions"}, "`api: chat`"),
    ],
)
def test_a_workload_that_makes_no_sense_is_refused(workspace, keys, words):
    workspace.spec(engine={"driver": "sim"}, workloads={"w": {"input_tokens": 8} | keys})
    assert words in workspace.cli("plan", "r", expect=2).stderr


@pytest.mark.slow
@pytest.mark.parametrize("load", [{"requests": 500}, {"rate": 2, "arrivals": "constant", "requests": 500}])
def test_a_server_that_hangs_ends_the_run_with_a_message(workspace, serve, load):
    write_spec(workspace, serve(answering(lambda _: [HANG])), stall_s=0.1, **load)
    assert "The server hangs" in workspace.cli("run", "r", expect=1).stderr
    assert workspace.export()["rounds"][0]["failures"] == {"timeout": 500}
