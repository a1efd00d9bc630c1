# One job of InferenceX's agentic scenario. Its `itl` is a mean for each request, and only repeats its `tpot`.
version: 1
read:
  - facts:
      concurrency: conc
      hardware: hw
      model: model
      driver: framework
      engine.precision: precision
      workload: scenario_type
      dataset: {from: dataset.hf_dataset_name, optional: true}
      image: {from: image, optional: true}
      gpus: {from: num_gpus, optional: true}
      tensor_parallel: {from: tp, optional: true}
      engine.ep: {from: ep, optional: true}
      engine.pp: {from: pp, optional: true}
      engine.dcp_size: {from: dcp_size, optional: true}
      engine.pcp_size: {from: pcp_size, optional: true}
      engine.dp_attention: {from: dp_attention, optional: true}
      engine.spec_decoding: {from: spec_decoding, optional: true}
      engine.kv_offloading: {from: kv_offloading, optional: true}
      engine.kv_offload_backend: {from: kv_offload_backend, optional: true}
      engine.allocated_cpu_dram_gb: {from: allocated_cpu_dram_gb, optional: true}
      engine.recipe_fingerprint: {from: recipe_fingerprint, optional: true}
      engine.disagg: {from: disagg, optional: true}
      engine.num_prefill_gpu: {from: num_prefill_gpu, optional: true}
      engine.num_decode_gpu: {from: num_decode_gpu, optional: true}
      engine.prefill_tp: {from: prefill_tp, optional: true}
      engine.prefill_ep: {from: prefill_ep, optional: true}
      engine.prefill_dp_attention: {from: prefill_dp_attention, optional: true}
      engine.decode_tp: {from: decode_tp, optional: true}
      engine.decode_ep: {from: decode_ep, optional: true}
      engine.decode_dp_attention: {from: decode_dp_attention, optional: true}
    figures:
      completed: request_accounting.records_profiled
      errors_with_warmup: {from: request_accounting.records_error_dropped, title: "Errors, warm-up included"}
      duration_s: request_metrics.throughput.duration_seconds
      output_tok_s: request_metrics.throughput.output.tokens_per_second
      total_tok_s: request_metrics.throughput.total.tokens_per_second
      total_tok_s_per_gpu: request_metrics.throughput.per_gpu.total_tput_tps
      ttft_mean_ms: {from: request_metrics.latency.ttft.mean, unit: s}
      ttft_p50_ms: {from: request_metrics.latency.ttft.p50, unit: s, optional: true}
      ttft_p90_ms: {from: request_metrics.latency.ttft.p90, unit: s, optional: true}
      ttft_p95_ms: {from: request_metrics.latency.ttft.p95, unit: s, optional: true}
      tpot_mean_ms: {from: request_metrics.latency.tpot.mean, unit: s}
      tpot_p50_ms: {from: request_metrics.latency.tpot.p50, unit: s, optional: true}
      tpot_p90_ms: {from: request_metrics.latency.tpot.p90, unit: s, optional: true}
      tpot_p95_ms: {from: request_metrics.latency.tpot.p95, unit: s, optional: true}
      e2e_mean_ms: {from: request_metrics.latency.e2el.mean, unit: s}
      e2e_p50_ms: {from: request_metrics.latency.e2el.p50, unit: s, optional: true}
      e2e_p90_ms: {from: request_metrics.latency.e2el.p90, unit: s, optional: true}
      e2e_p95_ms: {from: request_metrics.latency.e2el.p95, unit: s, optional: true}
