# yaml-language-server: $schema=schema.json
version: 1
title: Two slots against eight
question: What do more slots change, for one user and for eight at once?

# `sim` is a built-in server with set timings, so this runs with no model. To measure your own server, use:
#   engine: {driver: openai, url: "http://localhost:8000", model: ORGANISATION/MODEL}
engine:
  driver: sim
  ttft_ms: 20
  tpot_ms: 2

variants:
  two-slots: {max_num_seqs: 2}
  eight-slots: {max_num_seqs: 8}
baseline: two-slots
varies: [max_num_seqs]  # any other difference between the variants becomes a limitation

workloads:
  random:
    api: completions
    input_tokens: 256
    output_tokens: 16
    ignore_eos: true
    concurrency: [1, 4, 8]
    requests: 16
rounds: 3

claims:
  - {variant: eight-slots, concurrency: 8, metric: output_tok_s, better_by_pct: 50}
