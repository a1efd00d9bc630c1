from tests.importers.results import has, imported, limitation, refusal, save, settings

# In 4 s, two replies of 11 tokens and one refusal.
SUMMARY = {
    "version": "2023-08-31",
    "name": "tiny_100_11_summary",
    "model": "tiny",
    "mean_input_tokens": 100,
    "stddev_input_tokens": 0,
    "mean_output_tokens": 11,
    "stddev_output_tokens": 0,
    "num_concurrent_requests": 2,
    "results_inter_token_latency_s_mean": 0.05,
    "results_ttft_s_mean": 0.2,
    "results_ttft_s_quantiles_p50": 0.2,
    "results_end_to_end_latency_s_mean": 0.5,
    "results_number_input_tokens_mean": 100.0,
    "results_number_output_tokens_mean": 11.0,
    "results_number_output_tokens_min": "11",
    "results_number_output_tokens_max": "11",
    "results_num_requests_started": 3,
    "results_number_errors": 1,
    "results_error_code_frequency": "{429.0: np.int64(1)}",
    "results_mean_output_throughput_token_per_s": 5.5,
    "results_num_completed_requests": 2,
    "results_num_completed_requests_per_min": 30.0,
    "gpus": "2",
}


def response(ttft, e2e, code=None):
    tokens = {"number_input_tokens": 100, "number_output_tokens": 1 if code else 11}
    return {"error_code": code, "error_msg": "", "ttft_s": ttft, "end_to_end_latency_s": e2e} | tokens


RESPONSES = [response(0.1, 0.3), response(0.3, 0.7), response(0, 0, 429)]


def test_a_summarys_inter_token_latency_is_neither_itl_nor_tpot(workspace):
    export = imported(workspace, save(workspace, "a.json", SUMMARY))
    [one] = export["rounds"]
    has(one, concurrency=2, duration_s=4, req_s=0.5, output_tokens=22, tpot_mean_ms=300 / 10, itl_mean_ms=None)
    assert (one["failures"], settings(export)) == ({"rate-limited": 1}, {"model": "tiny", "gpus": 2})


def test_replies_of_unequal_lengths_give_a_summary_no_tpot(workspace):
    uneven = SUMMARY | {"results_number_output_tokens_min": "5"}
    has(imported(workspace, save(workspace, "a.json", uneven))["rounds"][0], tpot_mean_ms=None, ttft_p50_ms=200)


def test_the_responses_join_their_summary(workspace):
    save(workspace, "out/tiny_summary.json", SUMMARY)
    save(workspace, "out/tiny_individual_responses.json", RESPONSES)
    export = imported(workspace, "out")
    [one] = export["rounds"]
    has(one, evidence="requests", output_tok_s=5.5, tpot_p50_ms=30, ttft_p90_ms=280, failed=1)
    assert limitation(export, "inconsistent-source") is None


def test_responses_of_another_run_are_refused(workspace):
    save(workspace, "out/summary/tiny.json", SUMMARY)
    save(workspace, "out/individual/tiny.json", RESPONSES[:2])
    assert "its number of requests is not the one that out/summary/tiny.json gives" in refusal(workspace, "out")
