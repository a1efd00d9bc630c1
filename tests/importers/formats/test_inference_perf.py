from tests.importers.results import columns, has, imported, limitation, refusal, save, settings

CONFIG = {"api": {"type": "chat"}, "data": {"type": "random"}, "load": {}, "report": {}, "server": {"model_name": "m"}}


def report(**load):
    """In 4 s, 8 replies of 50 tokens and 2 failures."""
    latency = {
        "time_to_first_token": {"mean": 0.05, "median": 0.04, "p99": 0.09},
        "time_per_output_token": {"mean": 0.01},
        "normalized_time_per_output_token": {"mean": 0.011},
        "inter_token_latency": None,
    }
    rates = {"input_tokens_per_sec": 200.0, "output_tokens_per_sec": 100.0, "requests_per_sec": 2.0}
    successes = {"count": 8, "latency": latency, "throughput": rates}
    return {"load_summary": {"count": 10} | load, "successes": successes, "failures": {"count": 2}}


def test_a_stage_is_a_round(workspace):
    export = imported(workspace, save(workspace, "a.json", report(requested_rate=2.5)))
    has(export["rounds"][0], rate=2.5, failed=2, duration_s=4, output_tokens=400, ttft_p50_ms=40, tpot_mean_ms=10)
    assert limitation(export, "inconsistent-source") is None


def test_a_folders_summary_and_adapters_do_not_count_its_stages_again(workspace):
    save(workspace, "out/stage_0_lifecycle_metrics.json", report(requested_rate=10, concurrency=2))
    save(workspace, "out/stage_1_lifecycle_metrics.json", report(requested_rate=10, concurrency=4))
    save(workspace, "out/adapter_a_stage_0_lifecycle_metrics.json", report(requested_rate=10))
    save(workspace, "out/summary_lifecycle_metrics.json", report())
    save(workspace, "out/config.json", CONFIG)
    said = workspace.cli("import", "out", "--report", "r").output
    assert "out/summary_lifecycle_metrics.json is left out" in said
    export = workspace.export()
    assert (columns(export["rounds"], "concurrency", "rate"), settings(export)) == (
        [(2, None), (4, None)],
        {"model": "m"},
    )


def test_a_report_with_no_count_is_refused(workspace):
    assert "no `count` under `successes`" in refusal(workspace, save(workspace, "a.json", report() | {"successes": {}}))
