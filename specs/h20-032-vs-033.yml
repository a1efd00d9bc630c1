# yaml-language-server: $schema=../generator/benchproof/spec/schema.json
version: 1
title: vLLM 0.32 against 0.33 on H20-3e
question: Does vLLM 0.33 serve DeepSeek-V4.1-Flash faster than 0.32?
about: >-
  These are other people's measurements, imported from a published summary. They come from two experiments,
  which this page keeps apart.
engine:
  driver: vllm
  model: deepseek-ai/DeepSeek-V4.1-Flash
  revision: fb2764a5cf321eaa5070ca8f9e892818f477c16d
  hardware: NVIDIA H20-3e
  tensor_parallel: 8
  max_model_len: 32768
  max_num_seqs: 32
  max_num_batched_tokens: 8192
  prefix_caching: false
  # The source's own flags.
  args: [--enable-expert-parallel, --gpu-memory-utilization, "0.85", --engram-config, '{"cpu_offload":false}',
    --reasoning-parser, deepseek_v41, --tool-call-parser, deepseek_v41, --enable-auto-tool-choice]
  assumed: [image]
variants:
  v032: {title: vLLM 0.32, version: "0.32", image: "vllm/vllm-openai:v0.32.0"}
  v033: {title: vLLM 0.33, version: "0.33", image: "vllm/vllm-openai:v0.33.0"}
baseline: v032
varies: [version]
groups:
  historical:
    title: Against an earlier median
    description: Three rounds of 0.33, against a median for 0.32 that was taken on another day and another node.
  supplementary:
    title: Both versions repeated
    description: Three rounds of each version, whose requests had matching fingerprints.
# These workloads name no group, so what `benchproof run` measures stays apart from the imported results.
workloads:
  short: &forced
    title: short prompts
    description: 1,024 tokens in and 128 out.
    api: completions
    input_tokens: 1024
    output_tokens: 128
    ignore_eos: true
    concurrency: [1, 8, 32]
    requests: 64
    # About 1% of the source's replies had no text. This allows 5 among a cell's 192, and leaves the imports as they are.
    tolerance_pct: 3
    assumed: [api, requests]
  prefill: {<<: *forced, title: 8k prompts, description: "8,192 tokens in and 128 out.", input_tokens: 8192}
  decode: {<<: *forced, title: long replies, description: "1,024 tokens in and 512 out.", output_tokens: 512}
  long: {<<: *forced, title: 24k prompts, description: "24,576 tokens in and 128 out.", input_tokens: 24576}
  4k:
    <<: *forced
    title: 4k prompts
    description: 4,096 tokens in and 128 out.
    input_tokens: 4096
    concurrency: 32
    requests: 128
    assumed: [api, ignore_eos]
rounds: 3
limitations:
  - The date at the top is that of the source. The historical medians of 0.32 are from an earlier day.
  - The open-loop test was not run again on 0.33, so the two versions are compared only in closed loop.
