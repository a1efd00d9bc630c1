# yaml-language-server: $schema=../generator/benchproof/spec/schema.json
version: 1
title: One llama.cpp server, two replicas, and n-gram speculation
question: On a CPU, what do a second replica and n-gram speculation each add to one server?
answer: >-
  A second replica helps only when there is a second user. N-gram speculation showed no gain, though the rounds varied
  too much to rule out a small one.
about: >-
  The H200 comparison at the size of a CPU. Each server has one thread and two slots, so a core stands in for a set
  of GPUs. Speculation drafts four tokens wherever the last two have been seen before in the same request.
  The model is SmolLM2-135M-Instruct in Q8_0. The command "python -m tests.support.llama_cpp" installs it and the engine.
engine:
  driver: llama.cpp
  executable: .cache/llama.cpp/bin/llama-server
  model: .cache/models/smollm2-q8_0.gguf
  max_model_len: 256
  max_num_seqs: 2
  prefix_caching: false
  # The length of the look-up does nothing while speculation is off.
  args: [--threads, 1, --spec-ngram-simple-size-n, 2]
variants:
  one:
    title: Single server
    description: One server on one core.
  two:
    title: Replica pair
    description: Two such servers, which share the load.
    replicas: 2
  ngram:
    title: N-gram speculation
    description: One server on one core, with n-gram speculation.
    speculative: {method: ngram, tokens: 4}
baseline: one
varies: [replicas, speculative]
workloads:
  chat:
    description: Open questions, whose replies have little to copy from the prompt.
    dataset: specs/data/chat.jsonl
    output_tokens: 32
    temperature: 0
    concurrency: [1, 2]
    requests: 4
    warmup: 1
  proofread:
    title: proofreading
    description: A short text to be repeated with its spelling corrected, so the reply mostly copies the prompt.
    dataset: specs/data/proofread.jsonl
    output_tokens: 32
    temperature: 0
    concurrency: [1, 2]
    requests: 4
    warmup: 1
rounds: 4
claims:
  - {variant: two, concurrency: 2, metric: output_tok_s, better_by_pct: 50}
  - {variant: ngram, workload: proofread, concurrency: 1, metric: output_tok_s, better_by_pct: 10}
replies:
  unstable: Nothing else ran, but the host is a shared virtual machine, and a round lasts under ten seconds.
  selected-runs: >-
    It was measured again to lessen the noise, on a virtual machine that was slower, though its processor has the same
    name. Speculation gained in neither run.
page:
  metrics: [output_tok_s, ttft_p50_ms, tpot_p50_ms, spec_accept_len, spec_accept_rate]
limitations:
  - Two replicas use two cores, and the other variants one. The load client shares those cores.
  - >-
    This is conda-forge's build 9222, whose log lists SSE3 and no AVX. Arithmetic, not memory, seems to limit it, so
    checking five tokens costs about as much as decoding five. On a GPU it costs about as much as decoding one.
  - The texts to proofread were written for this report by a language model, and were chosen to favour speculation.
  - A trial round, which was not kept, sized this experiment. The claims were written after it.
