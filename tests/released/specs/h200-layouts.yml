# yaml-language-server: $schema=../generator/benchproof/spec/schema.json
version: 1
title: Four vLLM layouts of DeepSeek-V4.1-Flash on H200
question: On H200 GPUs, what do a second replica and DSpark speculation each add to a four-GPU server?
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
variants:
  tp4:
    description: One server on four GPUs.
  tp4x2:
    description: Two such servers, which share the load.
    replicas: 2
  tp4-dspark:
    description: One server on four GPUs, with speculative decoding.
    speculative: {method: dspark, tokens: 5}
  tp8-fp8-dspark:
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
    requests: 32
    assumed: [api, dataset, requests]
  random:
    description: Random prompts.
    group: rerun
    variants: [tp4, tp4x2]
    api: completions
    input_tokens: 1024
    output_tokens: 256
    ignore_eos: true
    concurrency: [16, 64]
    requests: 128
    assumed: [api, input_tokens, output_tokens, ignore_eos, requests]
limitations:
  - Two replicas were never run with DSpark, so nothing here shows whether their gains add up.
  - Each load of the chat workload had other prompts, so a step from 1 stream to 16 changes the prompts as well.
  - The source does not give the prompt and output lengths of the random workload.
  - The retrieval check used about 31,000 tokens of a context of 32,768, and says nothing about longer ones.
