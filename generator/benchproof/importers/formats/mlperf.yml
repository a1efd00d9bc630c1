# The lines of `mlperf_log_summary.txt`. A sample is one request.
version: 1
read:
  - facts:
      workload: scenario
      rate: {from: target_qps, optional: true}
      concurrency: {from: samples_per_query, optional: true}
      workload.ttft_bound_ns: {from: ttft_latency (ns), optional: true}
      workload.tpot_bound_ns: {from: tpot_latency (ns), optional: true}
      engine.sut: {from: sut name, optional: true}
      status: {from: result is, names: {VALID: ""}}
    figures:
      req_s: {from: completed samples per second, optional: true}
      output_tok_s: {from: completed tokens per second, optional: true}
      e2e_mean_ms: {from: mean latency (ns), unit: ns, missing: [0], optional: true}
      e2e_p50_ms: {from: 50.00 percentile latency (ns), unit: ns, missing: [0], optional: true}
      e2e_p90_ms: {from: 90.00 percentile latency (ns), unit: ns, missing: [0], optional: true}
      e2e_p95_ms: {from: 95.00 percentile latency (ns), unit: ns, missing: [0], optional: true}
      e2e_p99_ms: {from: 99.00 percentile latency (ns), unit: ns, missing: [0], optional: true}
      ttft_mean_ms: {from: mean first token latency (ns), unit: ns, missing: [0], optional: true}
      ttft_p50_ms: {from: 50.00 percentile first token latency (ns), unit: ns, missing: [0], optional: true}
      ttft_p90_ms: {from: 90.00 percentile first token latency (ns), unit: ns, missing: [0], optional: true}
      ttft_p95_ms: {from: 95.00 percentile first token latency (ns), unit: ns, missing: [0], optional: true}
      ttft_p99_ms: {from: 99.00 percentile first token latency (ns), unit: ns, missing: [0], optional: true}
      tpot_mean_ms: {from: mean time to output token (ns), unit: ns, missing: [0], optional: true}
      tpot_p50_ms: {from: 50.00 percentile time to output token (ns), unit: ns, missing: [0], optional: true}
      tpot_p90_ms: {from: 90.00 percentile time to output token (ns), unit: ns, missing: [0], optional: true}
      tpot_p95_ms: {from: 95.00 percentile time to output token (ns), unit: ns, missing: [0], optional: true}
      tpot_p99_ms: {from: 99.00 percentile time to output token (ns), unit: ns, missing: [0], optional: true}
