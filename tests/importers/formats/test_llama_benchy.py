import pytest

from tests.importers.results import columns, has, imported, refusal, save

TABLE = """\
| model |                 test |    t/s (total) |     t/s (req) | est_ppt (ms) | e2e_ttft (ms) |
|:------|---------------------:|---------------:|--------------:|-------------:|--------------:|
| m     |  ctx_pp @ d4096 (c2) | 1800.00 ± 1.00 | 900.00 ± 1.00 | 4.00 ± 0.10  |  45.00 ± 0.10 |
| m     |  ctx_tg @ d4096 (c2) |   96.00 ± 1.00 |  48.00 ± 1.00 |              |               |
| m     |   pp512 @ d4096 (c2) | 1600.00 ± 1.00 | 800.00 ± 1.00 | 6.00 ± 0.10  |  65.00 ± 0.10 |
| m     |    tg32 @ d4096 (c2) |   90.00 ± 1.00 |  46.00 ± 1.00 |              |               |
"""
CSV = """\
model,test_name,t_s_mean,t_s_std,t_s_req_mean,est_ppt_mean,e2e_ttft_mean
m,ctx_pp @ d4096 (c2),1800.0,1.0,900.0,4.0,45.0
m,ctx_tg @ d4096 (c2),96.0,1.0,48.0,,
m,pp512 @ d4096 (c2),1600.0,1.0,800.0,6.0,65.0
m,tg32 @ d4096 (c2),90.0,1.0,46.0,,
"""


def report(ttfts, speeds):
    """Two runs of two requests."""
    test = {"concurrency": 2, "context_size": 0, "prompt_size": 512, "response_size": 32}
    lists = {"tg_throughput": [85.0, 40.0], "e2e_ttft": ttfts, "tg_req_throughput": speeds}
    return {"latency_mode": "api", "model": "m", "benchmarks": [test | {k: {"values": v} for k, v in lists.items()}]}


def test_each_run_is_a_round(workspace):
    result = report([100.0, 200.0, 300.0, 500.0], [50.0, 40.0, 25.0, 20.0])
    first, second = imported(workspace, save(workspace, "a.json", result))["rounds"]
    has(first, sustained_tok_s=85, ttft_mean_ms=150, tpot_mean_ms=22.5, failed=0, output_tok_s=None)
    has(second, sustained_tok_s=40, ttft_mean_ms=400, tpot_mean_ms=45)


def test_runs_that_lost_a_request_are_one_round(workspace):
    [one] = imported(workspace, save(workspace, "a.json", report([100.0, 200.0, 600.0], [50.0] * 3)))["rounds"]
    has(one, sustained_tok_s=62.5, ttft_mean_ms=300, completed=3, requests=None)


@pytest.mark.parametrize("text", [TABLE, CSV], ids=["table", "csv"])
def test_a_tests_two_rows_are_one_round(workspace, text):
    workspace.write("a.txt", text)
    keys = ("workload", "concurrency", "depth", "prefill_tok_s", "ttft_mean_ms", "sustained_tok_s", "user_tok_s")
    assert columns(imported(workspace, "a.txt")["rounds"], *keys) == [
        ("context", 2, 4096, 900, 45, 96, 48),
        ("pp512-tg32", 2, 4096, 800, 65, 90, 46),
    ]


def test_an_unknown_test_is_refused(workspace):
    workspace.write("a.txt", TABLE.replace("tg32", "xx32"))
    assert "a.txt:6: expected a test" in refusal(workspace, "a.txt")
