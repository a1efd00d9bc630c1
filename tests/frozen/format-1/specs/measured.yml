version: 1
title: Every kind of record, simulated
engine: {driver: sim, ttft_ms: 10, tpot_ms: 2}
variants:
  a: {}
  b: {tpot_ms: 1}
baseline: a
varies: [tpot_ms]
workloads:
  closed: {api: completions, input_tokens: 16, output_tokens: 8, ignore_eos: true, concurrency: 2, requests: 4}
  open: {variants: [a], dataset: "builtin:chat", output_tokens: 4, rate: 20, requests: 4, slo: {ttft_ms: 500}}
  decode: {variants: [a], input_tokens: 8, output_tokens: 200, ignore_eos: true, concurrency: 1, duration_s: 0.1}
  search: {variants: [a], input_tokens: 8, output_tokens: 2, slo: {ttft_ms: 500}, search: {over: concurrency, min: 1, max: 2}}
checks:
  json: {cases: 2}
rounds: 3
claims:
  - {variant: b, metric: output_tok_s, better_by_pct: 10}
