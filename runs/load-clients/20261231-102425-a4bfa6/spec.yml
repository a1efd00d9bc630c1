# yaml-language-server: $schema=../generator/benchproof/spec/schema.json
# `make bench` measures this, and `python -m bench publish` stores it.
version: 1
title: Three load clients against a server with known timing
question: How much of what a load client reports is the client itself?
answer: >-
  It depends on the client. The server's first token takes 50 ms. At 2,048 streams, benchproof reports a median of
  {{ value('ttft_p50_ms', variant='benchproof', concurrency=2048) }}, vllm-rs
  {{ value('ttft_p50_ms', variant='vllm-rs', concurrency=2048) }}, and vLLM's Python client
  {{ value('ttft_p50_ms', variant='vllm', concurrency=2048) }}. Anything above 50 ms is the client's overhead.
about: >-
  The variants are clients, not servers. Each loads the same simulated server, which has no model: it sends the first
  token 50 ms after a request arrives, then one every 20 ms, and logs when it really did. The server has one core, and
  the client's whole command the other. A perfect client would report a TTFT of 50 ms, and 25,303 tokens a second
  at 512 streams or 101,214 at 2,048. To measure it again, run make bench.
variants:
  benchproof:
    description: benchproof run, with one worker.
  vllm-rs:
    description: vllm-rs bench serve, the Rust client of vLLM 0.35.0, with token ids for prompts.
  vllm:
    title: vllm (Python)
    description: vllm bench serve, the Python client of vLLM 0.35.0.
baseline: vllm-rs
workloads:
  paced:
    title: HTTP
    description: Four requests for each stream, on connections that are already open.
    api: completions
    input_tokens: 128
    output_tokens: 128
    ignore_eos: true
    concurrency: [512, 2048]
    requests_per_stream: 4
    warmup: 0
  paced-tls:
    title: HTTPS
    description: The same requests under TLS.
    api: completions
    input_tokens: 128
    output_tokens: 128
    ignore_eos: true
    concurrency: [1024]
    requests_per_stream: 4
    warmup: 0
claims:
  - {variant: benchproof, concurrency: 512, metric: ttft_p50_ms, at_most: 50.5}
  - {variant: benchproof, concurrency: 512, metric: ttft_p99_ms, at_most: 55}
  - {variant: benchproof, concurrency: 2048, metric: ttft_p50_ms, at_most: 51.5}
  - {variant: benchproof, concurrency: 2048, metric: ttft_p99_ms, at_most: 70}
  - {variant: benchproof, workload: paced-tls, metric: ttft_p50_ms, at_most: 50.5}
  - {variant: benchproof, workload: paced-tls, metric: ttft_p99_ms, at_most: 55}
replies:
  simulated: That is the point here. The server's timing is known, so what differs from it is the client's error.
limitations:
  - >-
    At 2,048 streams one core is too little for benchproof to read every token by itself. It reads first tokens first,
    so nearly all of those keep their times. Some later tokens are read together with the next one, which lengthens the ITL.
  - >-
    benchproof and vllm-rs were also run at 4,096 streams, where the server can't keep its own pace. Those results are
    under Other figures and in the source file, with no records of their requests.
  - vLLM's Python client was not run at 4,096 streams or under TLS, since it is far behind at the lighter loads.
  - benchproof's own project wrote this benchmark and its server, and tuned benchproof against it.
  - The server is simulated. Its events differ only in their text, which is the case that benchproof parses fastest.
  - >-
    benchproof opens its connections before the clock starts. vLLM's clients open theirs in a warm-up of one request for
    each stream, and the machine's count of connections shows that they opened no more. Of their requests the run keeps the
    times of the first and the last token, so their ITL is as they reported it.
  - A round is repeated if other processes take over a tenth of a core. The source file has the tries of each.
  - vllm-rs can use several cores, and was given one. Each client makes its own random prompts.
