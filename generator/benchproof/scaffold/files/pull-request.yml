# yaml-language-server: $schema=schema.json
# The Benchmark workflow measures this. It checks out the two builds in .cache/base and .cache/head, and sets each
# one's `version` to its commit. A pull request is judged by this file as its base branch has it.
version: 1
title: Speed of this pull request

# serve.sh is yours to write: it is run in each checkout, and starts that build's server on the port that it is given.
engine:
  driver: command
  model: my-model  # the name that the server answers to
  tokenizer: common-words

variants:
  base: {command: [sh, -c, "cd .cache/base && exec sh serve.sh {port}"]}
  head: {command: [sh, -c, "cd .cache/head && exec sh serve.sh {port}"]}
baseline: base
varies: [command, version]

workloads:
  random:
    api: completions
    input_tokens: 256
    output_tokens: 64
    ignore_eos: true
    concurrency: [1, 8]
    requests: [8, 32]

# A clear result stops after 5 rounds, and a noisy one gets more.
rounds: 5
max_rounds: 15

claims:
  - {variant: head, metric: output_tok_s, no_worse_than_pct: 5}
  - {variant: head, metric: ttft_p50_ms, no_worse_than_pct: 10}
