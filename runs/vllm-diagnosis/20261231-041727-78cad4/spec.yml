version: 1
title: Four faults in vLLM, and the cause that is found for each
question: Four builds answer more slowly than the sound one. Why?
about: >-
  Four builds each have one planted fault, and the one called equal has none. The analysis never reads their names: it has the engine's times
  and counters. The server, its scheduler and its counters are those of the real vLLM 0.36, with
  SmolLM2-135M-Instruct in float32 on one thread.
engine:
  driver: vllm
  executable: .cache/serving/vllm/bin/vllm
  model: HuggingFaceTB/SmolLM2-135M-Instruct
  dtype: float32
  gpus: 0
  gpu_peak: {bandwidth_gb_s: 13.1, tflops: 0.129}
  max_model_len: 256
  max_num_seqs: 4
  prefix_caching: true
  args: [--block-size, 32, --kv-cache-memory-bytes, 96M]
  env: {OMP_NUM_THREADS: "1"}
variants:
  sound: {}
  equal: {}
  one-slot: {max_num_seqs: 1}
  no-cache: {prefix_caching: false}
  small-kv: {args: [--block-size, 32, --kv-cache-memory-bytes, 15M]}
  slow-proxy:
    router: {command: [python3, specs/data/slow_proxy.py, "{port}", "{urls}", "1500"]}
baseline: sound
varies: [max_num_seqs, prefix_caching, args, router]
workloads:
  prefix:
    title: a shared prefix
    description: 160 tokens that all prompts share, 24 of their own, and 16 out.
    api: completions
    prefix_tokens: 160
    input_tokens: 24
    output_tokens: 16
    ignore_eos: true
    temperature: 0
    concurrency: [1, 4]
    requests: [3, 12]
rounds: 3
page:
  metrics: [output_tok_s, ttft_mean_ms, server_queue_ms, server_prefill_ms, server_decode_ms, outside_engine_ms]
limitations:
  - >-
    vLLM's compiled kernels were replaced by plain PyTorch functions, so that its GPU build would run on a CPU. The
    speeds say nothing of vLLM on any hardware.
  - >-
    The peaks are not a maker's. They are the best of six tries on one core of this machine with PyTorch: of a 1 GiB
    matrix times a vector, and of a product of two matrices, in float32.
  - The load client shared the machine's two cores with the engine.
