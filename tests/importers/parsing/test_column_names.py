import pytest

from benchproof.text.column_names import near_metric, stated_units
from tests.importers.results import columns, imported, refusal


def write_map(workspace, part):
    workspace.write("map.yml", f"version: 1\nread:\n  - {part}\n")
    return "a.csv", "--map", "map.yml"


@pytest.mark.parametrize(
    ("column", "line"),
    [
        ("ttft_p50_s", "ttft_p50_ms: {from: ttft_p50_s, unit: s}"),
        ("tpot_p50", "tpot_p50_ms: {from: tpot_p50, unit: UNIT}"),
        ("ttft_ms", "ttft_p50_ms: {from: ttft_ms, unit: ms}"),
        ("p99_latency_sec", "e2e_p99_ms: {from: p99_latency_sec, unit: s}"),
        ("power_kw", "power_w: {from: power_kw, unit: kW}"),
        ("total_toks", "total_tok_s: total_toks"),
    ],
)
def test_a_near_miss_is_refused_with_the_line_that_maps_it(workspace, column, line):
    workspace.write("a.csv", f"variant,concurrency,output_tok_s,{column}\nold,1,100,\nold,1,101,0.41\n")
    said = refusal(workspace, "a.csv")
    assert f"Did you mean '{line.partition(':')[0]}'?" in said
    assert f"`{line}`" in said


@pytest.mark.parametrize("name", ["batch_size", "max_output_tokens", "power_limit_w", "kv_cache_gb", "spec_tokens"])
def test_a_setting_is_no_near_miss(name):
    assert near_metric(name) is None


def test_a_setting_can_be_marked_as_one(workspace):
    workspace.write("a.csv", "variant,concurrency,output_tok_s,engine.max_latency_ms\na,1,100,5\na,1,120,5\n")
    assert columns(imported(workspace, "a.csv")["cells"], "variant", "rounds") == [("a", 2)]


@pytest.mark.parametrize(
    ("name", "units"),
    [
        ("TTFT (s)", ["s"]),
        ("ttftSeconds", ["s"]),
        ("latency_us.p50", ["us"]),
        ("Time [min]", ["min"]),
        ("ttft_min", []),
        ("output_tok_s", ["tok/s"]),
        ("Tokens/min", ["tok/min"]),
        ("ms/token", ["ms"]),
        ("words per s", []),
        ("Power (kW)", ["kW"]),
        ("hit %", ["%"]),
        ("TTFT 99%", []),
    ],
)
def test_a_name_may_state_a_unit(name, units):
    assert stated_units(name) == units


def test_seconds_are_not_read_as_milliseconds_in_silence(workspace):
    workspace.write("a.csv", "TTFT (s),speed\n0.41,100\n")
    field = '{from: "TTFT (s)", unit: s}'
    assert f"# ttft_mean_ms: {field}" in refusal(workspace, "a.csv")
    assert f"Write {field}" in refusal(workspace, *write_map(workspace, "figures: {ttft_p50_ms: TTFT (s)}"))
    export = imported(workspace, *write_map(workspace, f"figures: {{ttft_p50_ms: {field}}}"))
    assert columns(export["cells"], "ttft_p50_ms") == [410]


@pytest.mark.parametrize(
    ("part", "advice"),
    [
        ("requests: {ttft: first_s}", "{from: first_s, unit: s}"),
        ("figures: {prefix_hit_rate: hit_pct}", '{from: hit_pct, unit: "%"}'),
        ("figures: {output_tok_s: requests_per_sec}", "req/s, which can't be converted to tok/s"),
    ],
)
def test_other_stated_units_are_heeded_too(workspace, part, advice):
    workspace.write("a.csv", "first_s,hit_pct,requests_per_sec\n1,1,1\n")
    assert advice in refusal(workspace, *write_map(workspace, part))


def test_a_count_of_preemptions_is_no_fraction(workspace):
    workspace.write("a.csv", "variant,output_tok_s,preemptions\na,100,12\n")
    assert columns(imported(workspace, "a.csv")["cells"], "preemptions") == [12]
