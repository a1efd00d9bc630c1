"""The drivers' parsers, on what real engines printed and on small texts of the same form."""

import pytest

from benchproof.engines import Endpoint, Engine
from benchproof.engines.deploy.process import log_tail
from benchproof.engines.drivers.llama_cpp import LlamaCppDriver
from benchproof.engines.drivers.sglang import SglangDriver
from benchproof.engines.drivers.trtllm import TrtllmDriver
from benchproof.engines.drivers.vllm import VllmDriver, cache_configs, configured_capacity, logged_capacity
from benchproof.engines.prometheus import read_totals
from benchproof.measure.telemetry.counters import Counted, engine_figures
from benchproof.measure.telemetry.readings import Reading, Readings
from tests.support.outside import sample_text
from tests.support.scripted import plain


def figures(before, after):
    counters = VllmDriver.counters
    before, after = (Reading(0, read_totals(page, counters.names)) for page in (before, after))
    counts = Counted.gather(counters, Readings(before=before, after=after), [])
    return {figure.metric: figure for figure in engine_figures(Engine(), counters, counts)}


def test_acceptance_in_a_real_dump():
    found = figures("", sample_text("prometheus-vllm/inferencex-spec-decode.txt"))
    length, rate = found["spec_accept_len"], found["spec_accept_rate"]
    assert (round(length.value, 3), length.samples) == (2.344, 43_680)
    assert (round(rate.value, 3), rate.samples) == (0.448, 131_040)
    assert found["prefix_hit_rate"].value is None


def test_a_real_dump_with_no_speculation_and_no_hits():
    page = sample_text("prometheus-vllm/router-snapshot.prom")
    found = figures("", page)
    assert {name: figure.value for name, figure in found.items()} == {"prefix_hit_rate": 0, "preemptions": 0}
    assert found["prefix_hit_rate"].samples == 214
    assert cache_configs(page)[0]["num_gpu_blocks"] == "22538"
    assert configured_capacity(cache_configs(page)) is None


def test_counters_are_summed_over_labels_and_their_namesakes_are_left():
    page = """# TYPE vllm:prefix_cache_hits_total counter
vllm:prefix_cache_hits_total{{engine="0",model="a }} b"}} {}
vllm:prefix_cache_hits_total{{engine="1"}} 1e1
vllm:prefix_cache_hits_created{{engine="0"}} 1.7e9
vllm:external_prefix_cache_hits_total 500
vllm:prefix_cache_queries_total {}
vllm:num_preemptions_total NaN
"""
    found = figures(page.format(5, 100), page.format(35, 220))
    assert {name: figure.value for name, figure in found.items()} == {"prefix_hit_rate": 30 / 120}
    fallen = figures(page.format(35, 220), page.format(5, 100))["prefix_hit_rate"]
    assert fallen.value is None
    assert "counters fell" in fallen.note


@pytest.mark.parametrize(("name", "tokens"), [("inferencex-tp2.log", 1_819_408), ("dstack-v0.log", None)])
def test_capacity_in_a_real_log(name, tokens):
    assert logged_capacity(sample_text(f"vllm-log/{name}")) == tokens


def test_data_parallel_engines_add_their_capacity_and_workers_do_not():
    line = "({}) INFO GPU KV cache size: 1,000 tokens\n".format
    assert logged_capacity(line("EngineCore_DP0 pid=1") + line("EngineCore_DP1 pid=2")) == 2000
    assert logged_capacity(line("Worker_TP0 pid=1") + line("Worker_TP1 pid=2")) == 1000


def test_a_real_llama_server_describes_itself(serve):
    server = serve(plain(200, sample_text("captures/llama-server/props.json").encode()))
    driver = LlamaCppDriver(Engine(max_num_seqs=4))
    report = driver.describe(Endpoint.parse(server.url, {}), "")
    assert (report.version, report.settings["max_model_len"], report.kv_cache_tokens) == ("b1-3c585b3", 1024, 4096)
    metrics = sample_text("captures/llama-server/metrics.txt")
    assert read_totals(metrics, driver.counters.names) == {
        "llamacpp:requests_deferred": 0,
        "llamacpp:requests_processing": 0,
    }


def test_a_failed_start_shows_the_error_and_not_a_warning_that_quotes_one():
    warning = "(Main pid=1) WARNING [a.py:2] This can cause errors like `OSError: [Errno 24] Too many open files`."
    log = "\n".join((warning, "(Core pid=2) ERROR [b.py:3] ValueError: no NUMA node", *["  a frame"] * 30))
    assert log_tail(log).splitlines()[1].endswith("ValueError: no NUMA node")


def test_a_real_failed_start():
    assert "ValueError: None of the NUMA" in log_tail(sample_text("captures/vllm/failed-start.log")).splitlines()[1]


def test_an_sglang_that_counts_only_at_a_replys_end_gives_no_hits_for_cut_streams():
    driver, counts = SglangDriver(Engine()), {"sglang:prompt_tokens_total": 10, "sglang:cached_tokens_total": 4}
    whole, cut = (
        next(engine_figures(Engine(), driver.counters, Counted(counts, cut=cut).read_by(driver)))
        for cut in (False, True)
    )
    assert (whole.value, cut.value) == (0.4, None)
    assert "this round's streams were cut" in cut.note


@pytest.mark.parametrize(("version", "notes"), [("1.2.1", 1), ("1.3.0rc2", 0), ("1.10.0", 0)])
def test_a_trtllm_without_the_counters_says_so(serve, version, notes):
    server = serve(plain(200, b'{"version": "%s"}' % version.encode()))
    assert len(TrtllmDriver(Engine()).describe(Endpoint.parse(server.url, {}), "").notes) == notes
