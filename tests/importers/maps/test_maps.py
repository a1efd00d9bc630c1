import json
import textwrap

import pytest
from pytest import approx

from tests.importers.results import columns, imported, limitation, refusal, save


def mapped(workspace, data, parts, run=imported):
    """`data` is text for a CSV, or else JSON."""
    workspace.write("map.yml", f"version: 1\nread:\n{textwrap.indent(textwrap.dedent(parts), '  ')}\n")
    workspace.write("data.txt", data if isinstance(data, str) else json.dumps(data))
    return run(workspace, "data.txt", "--map", "map.yml")


def test_nested_arrays_inherit_from_what_encloses_them(workspace):
    cases = [
        {
            "name": "prefill-c8",
            "by": {"old": {"runs": [{"tps": "10.5"}, {"tps": 11.5}]}, "new": {"runs": [{"tps": 30}]}},
        }
    ]
    parts = """
    - each: cases[].by.*.runs[]
      facts:
        variant: $key
        round: $position
        gpus: host.gpus
        workload: &name {from: name, pattern: "{workload}-c{concurrency}"}
        concurrency: *name
      figures: {output_tok_s: tps}
    """
    export = mapped(workspace, {"host": {"gpus": "2"}, "cases": cases}, parts)
    assert columns(export["rounds"], "variant", "workload", "concurrency", "round", "output_tok_s_per_gpu") == [
        ("old", "prefill", 8, 1, 5.25),
        ("old", "prefill", 8, 2, 5.75),
        ("new", "prefill", 8, 1, 15),
    ]


def test_a_key_that_one_item_lacks_is_not_filled_in_from_outside(workspace):
    data = {"n": 100, "rounds": [{"n": 50, "tps": 1}, {"tps": 2}]}
    parts = "- {each: 'rounds[]', facts: {max_num_seqs: ../n, gpus: /n}, figures: {requests: n, output_tok_s: tps}}"
    export = mapped(workspace, data, parts)
    assert columns(export["rounds"], "requests") == [50, None]
    assert export["runs"][0]["launches"][0]["settings"] == {"max_num_seqs": 100, "gpus": 100}


PARALLEL = "- {each: 'streams[]', facts: {concurrency: $value}, figures: {output_tok_s: 'speed.tps[]'}}"


def test_parallel_arrays_go_by_position(workspace):
    export = mapped(workspace, {"streams": [1, 4], "speed": {"tps": [10, 35]}}, PARALLEL)
    assert columns(export["cells"], "concurrency", "output_tok_s") == [(1, 10), (4, 35)]


def test_parallel_arrays_of_unequal_length_are_refused(workspace):
    assert "it has 1 values" in mapped(workspace, {"streams": [1, 4], "speed": {"tps": [10]}}, PARALLEL, refusal)


def test_units_filters_renames_and_missing_values_in_a_csv(workspace):
    table = """\
    Engine,State,Users,TTFT [s],p99.9,Accepted,Power
    L,done,1,0.6878,7,51.5,0.3
    L,done,2,not-tested,8,,0
    L,draft,4,9,9,9,9
    """
    parts = """
    - where: {state: Done}
      facts: {variant: {from: engine, names: {L: llama}}, concurrency: users}
      figures:
        ttft_p50_ms: {from: "TTFT [s]", unit: s, missing: [not-tested]}
        spec_accept_rate: {from: accepted, unit: "%"}
        power_w: {from: power, unit: kW, missing: [0.0]}
        tail: {from: p99.9, title: The slowest, unit: s}
        e2e_p50_ms: {from: absent, optional: true}
    """
    export = mapped(workspace, textwrap.dedent(table), parts)
    keys = ("variant", "ttft_p50_ms", "spec_accept_rate", "power_w")
    assert columns(export["cells"], *keys) == [("llama", 687.8, 0.515, 300), ("llama", None, None, None)]
    assert columns(export["figures"], "title", "value", "unit") == [("The slowest", 7, "s"), ("The slowest", 8, "s")]


def test_medians_variants_checks_statements_and_citations(workspace):
    data = {"median": 90, "kv": 4096, "tools": "7/8", "guess": 0.04, "files": [{"name": "raw.json", "sha": "a" * 64}]}
    parts = """
    - {scope: cell, set: {variant: v, concurrency: 1}, figures: {output_tok_s: median}}
    - {scope: variant, set: {max_num_seqs: 4}, figures: {kv_cache_tokens: kv}, checks: {tools: tools}}
    - {scope: report, figures: {kl: {from: guess, stated: true, label: projected}}}
    - {scope: report, each: "files[]", cites: {name: name, sha256: sha}}
    """
    export = mapped(workspace, data, parts)
    assert columns(export["cells"], "rounds", "output_tok_s") == [(0, 90)]
    assert columns(export["figures"], "variant", "value", "evidence") == [
        ("v", 4096, "summary"),
        (None, 0.04, "stated"),
    ]
    assert columns(export["checks"], "variant", "passed", "total") == [("v", 7, 8)]
    assert columns(export["sources"][-3:], "kind", "name") == [
        ("import", "data.txt"),
        ("map", "map.yml"),
        ("outside", "raw.json"),
    ]


def test_a_row_for_each_request(workspace):
    table = """\
    users,sent,first,total,tokens,error
    2,1700000000.0,0.1,1.1,11,
    2,1700000000.5,0.3,1.5,13,
    2,1700000001.0,,3.0,,Connection refused
    1,1700000100.0,0.1,1.0,10,
    """
    parts = """
    - facts: {concurrency: users}
      requests:
        start: {from: sent, unit: s}
        ttft: {from: first, unit: s}
        e2e: {from: total, unit: s}
        output_tokens: tokens
        error: error
    """
    one, two = mapped(workspace, textwrap.dedent(table), parts)["rounds"]
    assert (two["evidence"], two["failures"], one["output_tok_s"]) == ("requests", {"connect": 1}, 10)
    assert (two["duration_s"], two["output_tok_s"], two["ttft_p50_ms"], two["tpot_p50_ms"]) == approx((4, 6, 200, 100))


def test_requests_inside_a_round_are_set_against_its_summary(workspace):
    data = {"ttft": 5, "log": {"first": [10, 30], "gaps": [[2, 4], [6, 8]], "ok": [True, True]}}
    parts = """
    - figures: {ttft_p50_ms: ttft}
      requests: {each: "log.first[]", ttft: $value, gaps: "gaps[]", ok: "ok[]"}
    """
    export = mapped(workspace, data, parts)
    assert columns(export["rounds"], "ttft_p50_ms", "itl_p50_ms", "e2e_p50_ms") == [(20, 5, 30)]
    assert "ttft_p50_ms is given as 5" in limitation(export, "inconsistent-source")


def test_a_corrected_map_replaces_the_import_and_the_same_one_changes_nothing(workspace):
    mapped(workspace, {"first": 0.25}, "- figures: {ttft_p50_ms: first}")
    for _ in range(2):
        export = mapped(workspace, {"first": 0.25}, "- figures: {ttft_p50_ms: {from: first, unit: s}}")
    assert columns(export["rounds"], "ttft_p50_ms") == [250]
    assert columns(export["runs"], "role") == ["replaced", "shown"]


def test_a_setting_that_the_map_forgets_is_named_on_the_page(workspace):
    mapped(workspace, "card,run_id,tps\nH100,x1,10\nB200,x2,30\n", "- figures: {output_tok_s: tps}")
    [note] = workspace.runs()[0].manifest.notes
    assert note == "Rows that became rounds of one cell differ in 1 key that the map does not read."
    again = workspace.cli("import", "data.txt", "--map", "map.yml", "--report", "r", "--dry-run")
    assert "differ in card, which the map does not read." in again.stdout


@pytest.mark.parametrize(
    ("parts", "words"),
    [
        ("- figurs: {}", "map.yml:3:5: read[0].figurs: unknown key. Did you mean 'figures'?"),
        ("- figures: {output_toks: tps}", "Did you mean 'output_tok_s'?"),
        ("- figures: {output_tok_s: tsp}", "the map reads 'tsp', which no item has. Did you mean 'tps'?"),
        ("- figures: {output_tok_s: name}", "data.txt: item 1: name: expected a number, but found 'a-c1'"),
        ("- figures: {ttft_p50_ms: {from: tps, unit: W}}", "'W' can't be converted to ms"),
        ("- figures: {ttft_p50_ms: {unit: s}}", "give either `from` or `value`"),
        ("- figures: {spec_accept_rate: tps}", "is a fraction, but is 10"),
        ("- figures: {kl: [{from: tps}, {from: tps}]}", "a `label` of its own"),
        ("- {each: 'rows[]', figures: {kl: tps}}", "`each: rows[]` leads to nothing"),
        ("- {each: 'tps[]', figures: {kl: tps}}", "`[]` needs a list"),
        ("- {scope: cell, figures: {output_tok_s: tps}}", "two rows give output_tok_s"),
        ("- {facts: {rate: {from: name, pattern: 'q{rate}'}}, figures: {kl: tps}}", "does not fit the pattern"),
        ("- {scope: variant, checks: {json: name}}", "expected a score such as 8/9"),
        ("- {where: {name: other}, figures: {kl: tps}}", "it holds no result"),
        ("- facts: {variant: name}", "this part reads nothing"),
    ],
)
def test_a_mistake_is_named_with_its_place(workspace, parts, words):
    assert words in mapped(workspace, [{"name": "a-c1", "tps": 10}, {"name": "a-c1", "tps": 20}], parts, refusal)


def test_a_newer_map_asks_for_an_upgrade(workspace):
    workspace.write("map.yml", "version: 2\nshapes: []\n")
    assert "Upgrade benchproof" in refusal(workspace, save(workspace, "a.json", {}), "--map", "map.yml")


@pytest.mark.parametrize(
    "text",
    [
        "Users,Card,Agg tps,p95 TTFT (s),Temp\n4,H100,120.5,0.25,61\n",
        '{"a.b": {"rows": [{"users": 4, "card": "H100", "agg": {"tps": 120.5}, "ttft_s": {"p95": 0.25}, "temp": 61}]}}',
    ],
)
def test_an_unknown_format_gets_its_columns_and_a_map_that_works(workspace, text):
    workspace.write("a.txt", text)
    message, starter = refusal(workspace, "a.txt").split("\n\n")
    assert "needs a map. its columns are: users, card, agg" in message.lower()
    workspace.write("map.yml", starter)
    export = imported(workspace, "a.txt", "--map", "map.yml")
    assert columns(export["cells"], "concurrency", "output_tok_s", "ttft_p95_ms") == [(4, 120.5, 250)]
