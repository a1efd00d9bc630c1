# yaml-language-server: $schema=../generator/benchproof/spec/schema.json
# `make bench` measures this, and specs/maps/load-clients.yml imports it.
version: 1
title: Three load clients against a server with known timing
question: How much of what a load client reports is the client itself?
about: >-
  The variants are clients, not servers. Each loads the same simulated server, which has no model: it sends the first
  token 50 ms after a request arrives, then one every 20 ms, and logs when it really did. The server has one core, and
  the client's whole command the other. A perfect client would report a TTFT of 50 ms, and 25,303 tokens a second
  at 512 streams or 101,214 at 2,048.
variants:
  benchproof:
    description: benchproof run, with one worker.
  vllm-rs:
    description: vllm-rs bench serve, the Rust client of vLLM 0.35.0, with token ids for prompts.
  vllm:
    description: vllm bench serve, the Python client of vLLM 0.35.0.
baseline: vllm-rs
workloads:
  paced:
    description: Four requests for each stream, with no warm-up.
    api: completions
    input_tokens: 128
    output_tokens: 128
    ignore_eos: true
    concurrency: [512, 2048]
    requests_per_stream: 4
    warmup: 0
claims:
  - {variant: benchproof, concurrency: 512, metric: ttft_p50_ms, at_most: 50.5}
  - {variant: benchproof, concurrency: 512, metric: ttft_p99_ms, at_most: 55}
  - {variant: benchproof, concurrency: 2048, metric: output_tok_s, better_by_pct: 10}
replies:
  simulated: That is the point here. The server's timing is known, so what differs from it is the client's error.
limitations:
  - At 2,048 streams one core is too little for every client here. benchproof's own runs at that load earn client-bound.
  - >-
    Other work shared the machine. A round was repeated if other processes took over a tenth of a core, which
    happened in 3 of the 30. Two earlier attempts were stopped within two rounds, to add that rule and to tune
    benchproof. In the first, benchproof's TTFT p99 at 512 streams was 21 ms out, in a round where the server ran
    late too. In the second, vllm-rs had the higher throughput at 2,048 streams.
  - benchproof's own project wrote this benchmark and its server, and tuned benchproof against it.
  - The server is simulated. Its events differ only in their text, which is the case that benchproof parses fastest.
  - >-
    benchproof opens its connections before the clock starts. vLLM's clients open theirs inside the first requests,
    which are a quarter of all, so their TTFT p99 and their throughput include connecting.
  - vllm-rs can use several cores, and was given one. Each client makes its own random prompts.
