# yaml-language-server: $schema=../generator/benchproof/spec/schema.json
# `python -m tests.support.llama_cpp` puts the engine and the weights in .cache/.
version: 1
title: Tuning llama.cpp on two cores
question: Which weights, replicas and slots should serve short completions, and what would 20 requests a second cost?
about: >-
  A race of seven settings of llama.cpp, with SmolLM2-135M-Instruct. Each replica has one thread. A setting got no more
  rounds once it missed the SLO in a round, or if its probabilities strayed too far from those of Q8_0.
engine:
  driver: llama.cpp
  executable: .cache/llama.cpp/bin/llama-server
  tokenizer: HuggingFaceTB/SmolLM2-135M-Instruct
  max_model_len: 256
  prefix_caching: false
  args: [--threads, 1]
  gpus: 0
  usd_per_hour: 0.1
variants:
  q8:
    title: Q8_0
    model: .cache/models/smollm2-q8_0.gguf
    matrix: {replicas: [1, 2], max_num_seqs: [1, 2, 4]}
  q4:
    title: Q4_0 (2 replicas, 2 slots)
    model: .cache/models/smollm2-q4_0.gguf
    replicas: 2
    max_num_seqs: 2
varies: [model]
workloads:
  short:
    title: short completions
    api: completions
    input_tokens: 8
    output_tokens: 8
    ignore_eos: true
    temperature: 0
    concurrency: 4
    requests: 40
    slo: {ttft_ms: 600, tpot_ms: 150}
goal: {metric: output_tok_s, rate: 20}
rounds: 2
max_rounds: 10
checks:
  fidelity: {reference: q8-1-1, positions: 256}
claims:
  - {metric: kl, at_most: 0.05}
replies:
  unstable: Nothing else ran, but the host is a shared virtual machine.
limitations:
  - The price of 10 cents an hour for the machine is a round figure, and no provider's.
  - Two replicas use both cores, which the load client shares. One replica leaves a core idle, at the same price.
  - Prompts and replies have 8 tokens each, so that a round takes seconds. Longer ones may favour other settings.
  - This is conda-forge's build 9222, whose log lists SSE3 and no AVX. Another build could rank the settings otherwise.
  - A trial round, which was not kept, chose the SLO and the settings.
