"""Several workloads under one load."""

import json
import re
from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchproof.spec.workload import Workload
from tests.support.dialects import reply, run

UNMEASURED = {"variants": []}
PARTS = {
    "chat": UNMEASURED | {"dataset": "builtin:chat", "output_tokens": 3, "temperature": 0, "slo": {"ttft_ms": 60_000}},
    "long": UNMEASURED | {"input_tokens": 500, "output_tokens": 1, "api": "responses"},
}


def answer(request):
    return reply("responses", 0.03, ("text", "x")) if "input" in request.body else reply("chat", ("text", "x"))


@settings(derandomize=True, database=None)
@given(st.lists(st.floats(0.001, 1000), min_size=2, max_size=6), st.integers(6, 500))
def test_shares_add_up_and_leave_no_part_out(weights, total):
    shares = Workload(mix=dict(zip("abcdef", weights, strict=False))).shares(total)
    assert (sum(shares.values()), min(shares.values()) >= 1) == (total, True)
    if min(weights) / sum(weights) * total >= 1:
        assert all(abs(n - total * w / sum(weights)) < 1 for n, w in zip(shares.values(), weights, strict=True))


def test_each_part_sends_its_own_requests_and_has_its_own_figures(workspace, serve):
    server = serve(answer)
    said = run(workspace, server, {"mix": {"chat": 3, "long": 1}, "requests": 8, "slo": {"ttft_ms": 29}}, others=PARTS)
    sent = Counter((one.path, one.body.get("max_tokens"), one.body.get("temperature")) for one in server.received)
    assert sent == {("/v1/chat/completions", 3, 0): 6, ("/v1/responses", None, None): 2}
    found = workspace.export()
    assert [cell["workload"] for cell in found["cells"]] == ["w"]
    assert [(row["part"], row["requests"], row["slo_attainment"]) for row in found["parts"]] == [
        ("chat", 6, 1),
        ("long", 2, 0),
    ]
    assert sum(row["output_tok_s"] for row in found["parts"]) == pytest.approx(found["cells"][0]["output_tok_s"])
    assert "p99" not in said
    assert re.search(r"long +2/2 ", said)


def test_variants_get_the_same_order_and_rounds_other_prompts(workspace, serve):
    server = serve(answer)
    workload = {"mix": {"chat": 3, "long": 1}, "requests": 8, "warmup": 1}
    variants = {name: {"prefix_caching": False} for name in "ab"}
    run(workspace, server, workload, others=PARTS, variants=variants, rounds=2)
    orders = {
        (r.cell.variant, r.number): [(one.part, one.prompt_sha256) for one in r.requests] for r in workspace.rounds()
    }
    assert orders["a", 1] == orders["b", 1]
    assert len({prompt for _, prompt in orders["a", 1] + orders["a", 2]}) == 16
    assert len({json.dumps(one.body) for one in server.received}) == 2 * (8 + 2)


def test_a_change_to_a_part_withholds_the_comparison_with_an_earlier_run(workspace, serve):
    server, workload = serve(answer), {"mix": {"chat": 1, "long": 1}, "requests": 2}
    run(workspace, server, workload, others=PARTS, variants={"new": {}})
    variants = {"old": {"run": workspace.runs()[0].id, "run_variant": "new"}, "new": {}}
    hotter = PARTS | {"chat": PARTS["chat"] | {"temperature": 1}}
    run(workspace, server, workload, others=hotter, variants=variants, baseline="old")
    assert {row["reason"] for row in workspace.export()["comparisons"]} == {"the workloads differ in chat.temperature"}


@pytest.mark.parametrize(
    ("keys", "part", "words"),
    [
        ({"mix": {"chat": 1, "lung": 1}}, {}, "no workload 'lung'. Did you mean 'long'?"),
        ({"mix": {"chat": 1, "w": 1}}, {}, "a mix can't be part of a mix"),
        ({"mix": {"chat": 1}}, {}, "mix"),
        ({"output_tokens": 5}, {}, "a mix gives only the load"),
        ({"duration_s": 5}, {}, "sustained decode can't be mixed"),
        ({"requests": 1}, {}, "can't be shared among 2"),
        ({}, {"input_tokens": [5, 6]}, "it sweeps a length"),
        ({}, {"api": "embeddings", "output_tokens": None}, "can't be mixed with what generates"),
    ],
)
def test_what_cannot_be_mixed_is_refused(workspace, keys, part, words):
    workloads = {"w": {"mix": {"chat": 1, "long": 1}} | keys, "chat": PARTS["chat"], "long": PARTS["long"] | part}
    workspace.spec(engine={"driver": "sim"}, workloads=workloads)
    assert words in workspace.cli("plan", "r", expect=2).stderr


@pytest.mark.slow
def test_the_page_shows_what_long_replies_do_to_chat(workspace):
    """Behind two slots, a chat request waits for the long ones before it."""
    chat = {"input_tokens": 8, "output_tokens": 2, "concurrency": 4, "requests": 24}
    long = UNMEASURED | {"input_tokens": 200, "output_tokens": 30}
    workspace.spec(
        engine={"driver": "sim", "ttft_ms": 10, "tpot_ms": 5},
        variants={"two": {"max_num_seqs": 2}, "many": {"max_num_seqs": 8}},
        baseline="two",
        workloads={
            "chat": chat,
            "long": long,
            "both": {"mix": {"chat": 1, "long": 1}, "concurrency": 4, "requests": 24},
        },
        claims=[{"metric": "ttft_p50_ms", "workload": "both", "part": "chat", "better_by_pct": 20}],
        rounds=3,
    )
    workspace.cli("run", "r")
    found = workspace.export()
    rows = {
        (row["variant"], row.get("part")): row
        for row in (*found["cells"], *found["parts"])
        if row["workload"] != "both" or "part" in row
    }
    assert rows["two", "chat"]["ttft_p50_ms"] > 2 * rows["two", None]["ttft_p50_ms"]
    assert rows["many", "chat"]["ttft_p50_ms"] == pytest.approx(rows["many", None]["ttft_p50_ms"], rel=0.3)
    texts = [conclusion["text"] for conclusion in found["conclusions"]]
    assert any(text.startswith("chat is slower within both than alone: ") for text in texts)
    [compared] = [text for text in texts if text.startswith("many against two, for chat within both: ")]
    assert "median time to the first token changes by -" in compared
    assert found["claims"][0]["status"] == "holds"
    workspace.cli("build")
    page = (workspace.root / "site/reports/r/index.html").read_text()
    assert "Each part of the mix" in page
    assert "against alone:" in page
