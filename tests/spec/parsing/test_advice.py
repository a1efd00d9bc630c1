import pytest

SIM = {"engine": {"driver": "sim"}, "workloads": {"w": {"input_tokens": 8}}}


def refusal(workspace, command="plan", **keys):
    workspace.spec(**SIM | keys)
    return workspace.cli(command, "r", expect=2).stderr


@pytest.mark.parametrize(
    ("section", "key", "advice"),
    [
        ("workload", "max_tokens", "'output_tokens'?"),
        ("workload", "num_prompts", "'requests'?"),
        ("workload", "num-users", "'concurrency'?"),
        ("workload", "request_rate", "'rate'?"),
        ("workload", "--random-input-len", "'input_tokens'?"),
        ("workload", "endpoint", "'api'?"),
        ("workload", "base_url", "'url', under `engine`?"),
        ("workload", "min_p", "`extra_body`"),
        ("engine", "base_url", "'url'?"),
        ("engine", "endpoint", "'url'?"),
        ("engine", "tensor_parallel_size", "'tensor_parallel'?"),
        ("engine", "api_key", "'api_key_env'? It names the variable"),
        ("engine", "gpu_memory_utilization", "--gpu-memory-utilization in the engine's `args`"),
        ("top", "concurrency", "'concurrency', in a workload?"),
    ],
)
def test_another_tools_name_leads_to_ours(workspace, section, key, advice):
    keys = {"workload": {"workloads": {"w": {key: 1}}}, "engine": {"engine": {key: 1}}, "top": {key: 1}}
    assert advice in refusal(workspace, **keys[section])


@pytest.mark.parametrize("command", ["plan", "run"])
def test_an_unknown_driver_is_listed_with_unknown_keys(workspace, command):
    variants = {"a": {}, "b": {}, "old": {"driver": "tgi", "run": "20260101-000000"}}
    said = refusal(workspace, command, engine={"driver": "opnai", "modle": "m"}, variants=variants)
    assert said.count("engine.driver: no driver 'opnai' is installed. Did you mean 'openai'?") == 1
    assert "engine.modle: unknown key" in said
    assert "tgi" not in said


@pytest.mark.parametrize("metric", ["pass_rate", "top1_agreement", "slo_attainment", "prefix_hit_rate"])
@pytest.mark.parametrize("bound", ["at_least", "at_most"])
def test_a_fraction_is_not_claimed_in_percent(workspace, metric, bound):
    assert "For 95%, write 0.95." in refusal(workspace, claims=[{"metric": metric, bound: 95}])


def test_a_limit_must_be_in_the_metrics_range(workspace):
    assert "never below 0" in refusal(workspace, claims=[{"metric": "ttft_p50_ms", "at_most": -1}])
    workspace.spec(**SIM, claims=[{"metric": "preemptions", "at_most": 95}, {"metric": "pass_rate", "at_least": 1}])
    workspace.cli("plan", "r")


@pytest.mark.parametrize(
    ("reference", "reason"),
    [
        ("value('output_toks')", "Did you mean 'output_tok_s'?"),
        ("change('my_figure')", "there is no metric"),
        ("value('output_tok_s', varient='b')", "Did you mean 'variant'?"),
        ("valu('output_tok_s')", "write value(...)"),
        ("value(", "refers to nothing"),
    ],
)
def test_a_reference_to_nothing_is_refused_before_there_are_results(workspace, reference, reason):
    text = f"It is {{{{ {reference} }}}}."
    for key, prose in {"about": text, "limitations": [text], "replies": {"simulated": text}}.items():
        said = refusal(workspace, **{key: prose})
        assert f"specs/r.yml: {key}" in said
        assert reason in said
    assert reason in workspace.cli("export", "r", expect=2).stderr


def test_a_figure_that_an_import_could_bring_is_only_pointed_out(workspace):
    about = r"{{ value('peak_output_tok_s') }} {{ value('ttft_p75_ms') }} {{ passed('mine') }} \{{ plain }}"
    workspace.spec(**SIM, about=about)
    assert "an import brings them\n  peak_output_tok_s\n  ttft_p75_ms\n" in workspace.cli("plan", "r").stdout


def test_a_figure_that_was_imported_is_no_slip(workspace):
    workspace.spec(**SIM)
    workspace.write("a.csv", "n,speed\n5,7\n")
    workspace.write("m.yml", "version: 1\nread: [{figures: {output_tok_s: speed, output_toks: {from: n, title: N}}}]")
    workspace.cli("import", "a.csv", "--report", "r", "--map", "m.yml", "--variant", "default", "--set", "workload=w")
    workspace.spec(**SIM, about="{{ value('output_toks') }}")
    assert "output_toks" not in workspace.cli("plan", "r").stdout
