# yaml-language-server: $schema=../generator/benchproof/spec/schema.json
version: 1
title: Four vLLM layouts of DeepSeek-V4.1-Flash on H200
question: On H200 GPUs, what do a second replica and DSpark speculation each add to a four-GPU server?
answer: >-
  DSpark gains most with a single user, where it lifts total throughput from {{ value('output_tok_s', variant='tp4', workload='chat', concurrency=1) }}
  to {{ value('output_tok_s', variant='tp4-dspark', workload='chat', concurrency=1) }}. A second replica does nothing for
  one user, but at 64 users it lifts the total from {{ value('output_tok_s', variant='tp4', concurrency=64) }}
  to {{ value('output_tok_s', variant='tp4x2', concurrency=64) }}.
about: >-
  These are other people's measurements, imported from a published summary. A server split over four GPUs is set
  against two such replicas, against the same server with DSpark drafting five tokens, and against an eight-GPU server
  that has both DSpark and other weights.
engine:
  driver: vllm
  model: deepseek-ai/DeepSeek-V4.1-Flash
  revision: 2cba9e42aa026125f3ed06c6d98c1db82f7ca027
  hardware: NVIDIA H200
  tensor_parallel: 4
  max_model_len: 32768
  max_num_seqs: 32
  max_num_batched_tokens: 8192
  prefix_caching: false
  image: vllm/vllm-openai:v0.35.0
  args: [--reasoning-parser, deepseek_v41, --tool-call-parser, deepseek_v41]
  assumed: [image, args]
variants:
  tp4:
    title: TP4
    description: One server on four GPUs.
  tp4x2:
    title: TP4 × 2
    description: Two such servers, which share the load.
    replicas: 2
  tp4-dspark:
    title: TP4 + DSpark
    description: One server on four GPUs, with speculative decoding.
    speculative: {method: dspark, tokens: 5}
  tp8-fp8-dspark:
    title: TP8 FP8 + DSpark
    description: One server on eight GPUs, with speculative decoding and FP8 weights.
    model: timur136/DeepSeek-V4.1-Flash-FP8
    revision: 5eff209b3d43e46d9c1534f2e9fa0744f2e81bc4
    tensor_parallel: 8
    max_num_seqs: 64
    speculative: {method: dspark, tokens: 5}
baseline: tp4
varies: [tensor_parallel, replicas, speculative]
groups:
  rerun: {title: Measured again, description: "What benchproof run measures, kept apart from the imported results."}
workloads:
  chat:
    description: Chat prompts, with replies that may end before their limit of 256 tokens.
    group: rerun
    dataset: specs/data/chat.jsonl
    output_tokens: 256
    concurrency: [1, 16]
    requests: [8, 32]
    assumed: [api, dataset]
  random:
    title: random prompts
    description: Random prompts.
    group: rerun
    variants: [tp4, tp4x2]
    api: completions
    input_tokens: 1024
    output_tokens: 256
    ignore_eos: true
    concurrency: [16, 64]
    requests: [64, 128]
    assumed: [api, input_tokens, output_tokens, ignore_eos]
# As many cases as the source had, though not its cases.
checks:
  json: {cases: 24}
  tools: {cases: 8}
  retrieval:
  # The model reasons by default, and would spend a reply's tokens on that.
  extra_body: {chat_template_kwargs: {thinking: false}}
limitations:
  - The source ran a private image, built from a development version of vLLM 0.30. Measuring this spec again uses an
    official image, whose speeds may differ.
  - Two replicas were never run with DSpark, so nothing here shows whether their gains add up.
  - Each load of the chat workload had other prompts, so a step from 1 stream to 16 changes the prompts as well.
  - The source does not give the prompt and output lengths of the random workload.
  - The retrieval check used about 31,000 tokens of a context of 32,768, and says nothing about longer ones.
