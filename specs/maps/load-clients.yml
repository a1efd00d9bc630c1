# make bench
# benchproof import .cache/bench/clients.json --report load-clients --map specs/maps/load-clients.yml
version: 1
set:
  credit: They are this project's own, from make bench.
  workload: paced
  input_tokens: 128
  output_tokens: 128
  ignore_eos: true
  interleaved: true
  simulated: true
read:
  - scope: report
    facts: {hardware: cpu}

  - each: rounds[]
    facts: {variant: client, concurrency: streams, round: round, started: started}
    figures:
      requests: requests
      completed: completed
      output_tok_s: output_tok_s
      ttft_p50_ms: ttft_p50_ms
      ttft_p99_ms: ttft_p99_ms
    ignore: [tries, others_cpu_share, true_tok_s, true_ttft_p50_ms, true_ttft_p99_ms, ttft_error_p50_ms, ttft_error_p99_ms]

  - each: medians[]
    scope: cell
    facts: {variant: client, concurrency: streams}
    figures:
      ttft_error_p50_ms: {from: ttft_error_p50_ms, title: "TTFT p50, reported less true", unit: ms}
      ttft_error_p99_ms: {from: ttft_error_p99_ms, title: "TTFT p99, reported less true", unit: ms}
      true_tok_s: {from: true_tok_s, title: Throughput by the server's log, unit: tok/s}
    ignore: [output_tok_s, ttft_p50_ms, ttft_p99_ms, true_ttft_p50_ms, true_ttft_p99_ms]
