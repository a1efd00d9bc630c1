"""An open loop with `max_concurrency`, and one that runs out of sockets."""

import resource
from itertools import accumulate

import pytest

from tests.support.dialects import reply, run

BURST = {"input_tokens": 4, "rate": 1000, "arrivals": "constant"}


def most_open(requests):
    edges = sorted(edge for r in requests for edge in ((r.start_us + r.delay_us, 1), (r.end_us - 1, -1)))
    return max(accumulate(step for _, step in edges))


@pytest.mark.parametrize("workers", [1, pytest.param(3, marks=pytest.mark.slow)])
def test_later_arrivals_wait_for_a_place_and_the_wait_is_in_their_latency(workspace, serve, workers):
    server = serve(reply("chat", 0.05, ("text", "x")))
    run(workspace, server, BURST | {"requests": 6, "max_concurrency": 2, "workers": workers})
    requests, found = workspace.rounds()[0].requests, workspace.export()
    assert most_open(requests) == 2
    # Two replies of 50 ms each go before the last two arrivals, which came within 5 ms of the first.
    assert all(request.wait_us >= 90_000 and request.ttft_us >= request.wait_us + 50_000 for request in requests[4:])
    assert [request.wait_us for request in requests[:2]] == [0, 0]
    [cell] = found["cells"]
    assert cell["cap_wait_mean_ms"] == pytest.approx(sum(request.wait_us for request in requests) / 6e3)
    assert cell["send_delay_p99_ms"] < cell["cap_wait_p99_ms"] / 2
    assert "4 arrivals waited for one of 2 places" in str(found["limitations"])


def test_without_a_cap_nothing_waits(workspace, serve):
    run(workspace, serve(reply("chat", 0.05, ("text", "x"))), BURST | {"requests": 6})
    assert {request.wait_us for request in workspace.rounds()[0].requests} == {None}
    assert workspace.export()["cells"][0]["cap_wait_mean_ms"] is None


def few_files():
    resource.setrlimit(resource.RLIMIT_NOFILE, (200, 200))


@pytest.mark.slow
@pytest.mark.parametrize("keys", [{}, {"workers": 2}])
def test_running_out_of_sockets_costs_requests_and_not_the_round(workspace, serve, keys):
    engine = {"driver": "vllm", "url": serve(reply("chat", 1.5, ("text", "x"))).url, "tokenizer": "words"}
    workspace.spec(engine=engine, workloads={"w": BURST | {"requests": 600, "warmup": 0} | keys}, rounds=2)
    with workspace.spawn("run", "r", preexec_fn=few_files) as process:
        said = "".join(process.communicate(timeout=120))
    assert process.returncode == 0, said
    for round_ in workspace.rounds():
        assert (len(round_.requests), round_.status) == (600, None)
        assert {request.failure for request in round_.requests} == {None, "client"}
    assert "max_concurrency" in said


@pytest.mark.slow
def test_a_cap_above_the_limit_on_files_is_refused(workspace):
    workspace.spec(engine={"driver": "sim"}, workloads={"w": BURST | {"requests": 600, "max_concurrency": 500}})
    with workspace.spawn("run", "r", preexec_fn=few_files) as process:
        assert "500 streams in one process need" in process.communicate(timeout=60)[1]
    assert (process.returncode, (workspace.root / "runs/r").exists()) == (2, False)
