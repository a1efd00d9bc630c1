# yaml-language-server: $schema=../generator/benchproof/spec/schema.json
# python -m tests.support.serving .venv/bin/benchproof run vllm-sglang-cpu
version: 1
title: vLLM and SGLang on a CPU, with replaced kernels
question: Do the real vLLM and SGLang give the same token counts, cache hits and answers when benchproof drives them?
answer: >-
  Yes. Both complete every request, and their prefix caches hit alike:
  {{ value('prefix_hit_rate', variant='vllm', concurrency=4) }} in vLLM and
  {{ value('prefix_hit_rate', variant='sglang', concurrency=4) }} in SGLang. Both pass every check, and their token
  probabilities are all but identical.
about: >-
  This report shows benchproof at work on the real servers, schedulers and counters of both engines. What can be read
  from it is what does not depend on speed: the requests completed, the cache hits, and the agreement of the two
  engines' probabilities. The model is SmolLM2-135M-Instruct, in float32 and on one thread.
engine:
  unrepresentative: >-
    The compiled kernels of both engines were replaced by plain PyTorch functions, so that their GPU builds would run on a CPU.
  model: HuggingFaceTB/SmolLM2-135M-Instruct
  dtype: float32
  gpus: 0
  max_model_len: 512
  max_num_seqs: 2
  prefix_caching: true
  env: {OMP_NUM_THREADS: "1"}
variants:
  vllm:
    title: vLLM 0.35
    driver: vllm
    executable: .cache/serving/vllm/bin/vllm
    args: [--kv-cache-memory-bytes, 96M, --block-size, 32]
  sglang:
    title: SGLang 1.0
    driver: sglang
    executable: .cache/serving/sglang/bin/sglang
    args: [--device, cpu, --attention-backend, torch_native, --max-total-tokens, 2048, --disable-overlap-schedule]
    env: {SGLANG_USE_CPU_ENGINE: "1", TORCHDYNAMO_DISABLE: "1", SGLANG_HOST_IP: 127.0.0.1, GLOO_SOCKET_IFNAME: lo}
baseline: vllm
varies: [driver, args, env]
workloads:
  prefix:
    title: a shared prefix
    description: 96 tokens that all prompts share, 32 of their own, and 8 out. So at most three quarters can hit the cache.
    api: completions
    prefix_tokens: 96
    input_tokens: 32
    output_tokens: 8
    ignore_eos: true
    temperature: 0
    concurrency: [1, 4]
    requests: [4, 8]
rounds: 3
checks:
  json: {cases: 4, max_tokens: 48}
  retrieval: {lengths: [200], max_tokens: 12}
  fidelity: {positions: 128}
page:
  metrics: [prefix_hit_rate, queue_depth, preemptions, output_tok_s, ttft_p50_ms]
limitations:
  - The load client shared the machine's two cores with the engine.
