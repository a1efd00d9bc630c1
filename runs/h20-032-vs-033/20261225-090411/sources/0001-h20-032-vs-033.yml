# benchproof import h20-032-vs-033.json --report h20-032-vs-033 --map specs/maps/h20-032-vs-033.yml --hash-only
version: 1
set:
  credit: They are other people's, published in runzhliu/aik8s on GitHub.
  driver: vllm
  prefix_caching: false
read:
  - scope: report
    facts:
      measured_on: date
      model: model
      revision: model_revision
      gpus: {from: hardware, pattern: "{gpus} x {hardware}"}
      hardware: {from: hardware, pattern: "{gpus} x {hardware}"}
    cites: {name: {value: The benchmark client}, sha256: client_sha256}

  # The historical cases have only a median for 0.32.
  - each: main_cases[].v032
    scope: cell
    set: {group: historical, variant: v032, version: "0.32"}
    facts: &case
      workload: &workload {from: ../case, pattern: "{workload}-c{concurrency}"}
      concurrency: *workload
      # The author's write-up gives the lengths. For 4k it gives only the output's.
      input_tokens: {<<: *workload, pattern: "{workload}-c*", names: {short: 1024, prefill: 8192, decode: 1024, long: 24576, 4k: ""}}
      output_tokens: {<<: *workload, pattern: "{workload}-c*", names: {short: 128, prefill: 128, decode: 512, long: 128, 4k: 128}}
      ignore_eos: {<<: *workload, pattern: "{workload}-c*", names: {short: true, prefill: true, decode: true, long: true, 4k: ""}}
    figures: {output_tok_s: median_output_tps, completed: success, requests: requests}

  # Rounds count by their position, since every round of 4k says `repeat: 1`.
  - each: main_cases[].v033.rounds[]
    set: &historical {group: historical, variant: v033, version: "0.33"}
    facts: {<<: *case, round: $position, status: status, source_sha256: source_sha256}
    figures:
      <<: &round
        requests: requests
        completed: completed
        duration_s: duration
        output_tok_s: output_throughput
        ttft_p95_ms: p95_ttft_ms
        tpot_p95_ms: p95_tpot_ms
        e2e_p95_ms: p95_e2el_ms
      failed: failed

  - each: main_cases[].v033
    scope: cell
    set: *historical
    facts: *case
    figures:
      output_tok_s: median_output_tps
      completed: success
      requests: requests_completed_rounds
      source_change_pct: {from: change_pct_historical_reference, title: Change in throughput by the source's own account, unit: "%"}

  - each: supplement_cases[].variants.*.rounds[]
    set: {group: supplementary}
    facts:
      <<: &supplement
        <<: *case
        variant: $key
        version: {from: $key, names: {v032: "0.32", v033: "0.33"}}
      round: $position
      source_sha256: source_sha256
    figures: *round
    ignore: [case]

  - each: supplement_cases[].variants.*
    scope: cell
    set: {group: supplementary}
    facts: *supplement
    figures: {output_tok_s: output_token_per_s_median, completed: success, requests: requests}

  - each: main_requests.*
    scope: variant
    set: {group: historical}
    facts: {variant: $key}
    figures: &totals {completed: successful, requests: total}

  - each: supplement_requests.*
    scope: variant
    set: {group: supplementary}
    facts: {variant: $key}
    figures: *totals

  - each: main_invalid_033
    scope: variant
    set: {group: historical, variant: v033}
    figures:
      invalid_replies:
        - {from: http_200_and_done_and_usage, title: &invalid Invalid replies, label: "with HTTP 200, usage and an ending"}
        - {from: empty_text, title: *invalid, label: with no text}
        - {from: finish_reason_length, title: *invalid, label: that stopped at their limit}
        - {from: completion_tokens_128, title: *invalid, label: that counted 128 tokens}
        - {from: completion_tokens_512, title: *invalid, label: that counted 512 tokens}
