"""A request log and a cancelled request, on a real engine. Its own counts and its own log bear them out."""

import pytest

from tests.support.llama_cpp import MODELS, REPOSITORY, SERVER

pytestmark = pytest.mark.llama_cpp

ENGINE = {"driver": "llama.cpp", "executable": str(SERVER), "model": str(MODELS["q8_0"]), "tokenizer": REPOSITORY}
LOG = """\
time,prompt_tokens,completion_tokens,session_id,tenant
2026-12-01T09:00:00.0Z,40,5,a,search
2026-12-01T09:00:00.2Z,70,3,a,search
2026-12-01T09:00:00.3Z,20,4,,support
"""


def measure(workspace, workload):
    engine = ENGINE | {"max_model_len": 4096, "max_num_seqs": 1, "args": ["--threads", "1"]}
    workspace.spec(
        engine=engine, workloads={"w": {"api": "completions", "ignore_eos": True, "warmup": 0} | workload}, rounds=1
    )
    workspace.cli("run", "r")
    return workspace.rounds()[0].requests


def test_the_engine_counts_the_logs_lengths(workspace):
    workspace.write("log.csv", LOG)
    requests = measure(workspace, {"trace": "log.csv"})
    assert sorted((one.prompt_tokens, one.output_tokens, one.part) for one in requests) == [
        (20, 4, "tenant 2"),
        (40, 5, "tenant 1"),
        (70, 3, "tenant 1"),
    ]


def test_a_sessions_next_turn_hits_the_engines_cache(workspace):
    workspace.write("log.csv", LOG)
    first, second = measure(workspace, {"trace": "log.csv", "requests": 2})
    assert (first.cached_tokens, second.cached_tokens) == (0, 40)


def test_the_engine_stops_work_on_a_cancelled_request(workspace):
    """The first of the two is the one that is chosen, and its 4,000 tokens would take far longer than a second."""
    workspace.write("log.csv", "time_s,prompt_tokens,completion_tokens\n0,8,4000\n0.1,8,2\n")
    given_up, kept = measure(workspace, {"trace": "log.csv", "cancel": {"share_pct": 50, "after_s": 1}})
    assert (given_up.cancelled, given_up.failure, kept.is_valid) == (True, None, True)
    assert "cancel task" in workspace.stored_text()
