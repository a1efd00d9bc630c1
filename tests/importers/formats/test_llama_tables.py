"""What llama-bench and llama-batched-bench print."""

import pytest

from tests.importers.results import columns, imported, refusal, save, settings

BENCH = """\
ggml_cuda_init: found 2 CUDA devices:
  Device 0: Big GPU, compute capability 9.0, VMM: yes
  Device 1: Big GPU, compute capability 9.0, VMM: yes
| model   |    size | backend | fa | ot                |         test |            t/s |
| ------- | ------: | ------- | -: | ----------------- | -----------: | -------------: |
a log line between the header and the rows
| tiny Q8 | 1.0 GiB | CUDA    |  {0} | ffn_(up|down)=CPU |        pp512 | 1200.50 ± 6.95 |
| tiny Q8 | 1.0 GiB | CUDA    |  {0} | ffn_(up|down)=CPU | tg128 @ d512 |   35.25 ± 0.10 |

build: abc123 ({1})
"""
BATCHED = """\
main: n_kv_max = 4096, n_batch = 2048, flash_attn = -1, is_pp_shared = 0, n_threads = 8

|    PP |     TG |    B |   N_KV |   T_PP s | S_PP t/s |   T_TG s | S_TG t/s |      T s |    S t/s |
|-------|--------|------|--------|----------|----------|----------|----------|----------|----------|
|   128 |     32 |    1 |    160 |    0.100 |  1280.00 |    0.800 |    40.00 |    0.900 |   177.78 |
|   128 |     32 |    4 |    640 |    0.320 |  1600.00 |    1.000 |   128.00 |    1.320 |   484.85 |
"""
SPEEDS = ("offline_prefill_tok_s", "offline_decode_tok_s")


def test_each_table_in_a_log_has_its_own_build(workspace):
    workspace.write("a.log", (BENCH.format(0, 100) + BENCH.format(1, 200)).encode())
    export = imported(workspace, "a.log")
    expected = [("pp512", 0, 1200.5, None), ("tg128", 512, None, 35.25)]
    assert sorted(columns(export["cells"], "workload", "depth", *SPEEDS)) == sorted(expected * 2)
    given = [launch["settings"] for launch in export["runs"][0]["launches"]]
    assert sorted(columns(given, "version", "flash_attn")) == [("100 abc123", 0), ("200 abc123", 1)]
    assert set(columns(given, "hardware", "tensor_buft_overrides")) == {("2 × Big GPU", "ffn_(up|down)=CPU")}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (BENCH.partition("5.25")[0], "a.log:8: this row does not have the table's 7 columns"),
        (BENCH.replace("pp512", "xx512"), "a.log:7: expected a test such as pp512"),
        (BATCHED.replace("1600.00", "fast"), "a.log:6: speed_pp: expected a number"),
    ],
    ids=["cut", "test", "speed"],
)
def test_a_bad_row_is_named(workspace, text, message):
    workspace.write("a.log", text.encode())
    assert message in refusal(workspace, "a.log")


def test_the_batched_table_and_json_lines_give_one_set_up(workspace):
    workspace.write("1.log", BATCHED)
    line = {"n_kv_max": 4096, "n_batch": 2048, "flash_attn": -1, "is_pp_shared": 0, "n_threads": 8}
    line |= {"pp": 128, "tg": 32, "pl": 4, "speed_pp": 1500.0, "speed_tg": 132.0}
    export = imported(workspace, "1.log", save(workspace, "2.jsonl", line), "--variant", "a")
    assert columns(export["cells"], "concurrency", "rounds", *SPEEDS) == [(1, 1, 1280, 40), (4, 2, 1550, 130)]
    assert settings(export)["n_batch"] == 2048
    assert not export["runs"][0]["launches"][0].get("declared")


def test_a_write_ups_headings_keep_its_tables_apart_and_other_tables_are_named(workspace):
    workspace.write("a.txt", f"## small\n{BATCHED}\n## large\n{BATCHED}\n{BENCH}".encode())
    said = workspace.cli("import", "a.txt", "--report", "r").output
    assert "as tables of another kind: line 20." in said
    assert set(columns(workspace.export()["cells"], "variant", "rounds")) == {("small", 1), ("large", 1)}
