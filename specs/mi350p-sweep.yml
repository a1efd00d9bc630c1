# yaml-language-server: $schema=../generator/benchproof/spec/schema.json
version: 1
title: DeepSeek-V4.1-Flash on one AMD MI350P
question: How do throughput, speed per user and efficiency trade off on one MI350P, from 1 stream to 512?
answer: >-
  More streams raise throughput and efficiency, but slow each user. With 1k tokens in and out, going from 1 stream
  to 512 lifts throughput from {{ value('output_tok_s', variant='interactive', workload='short', concurrency=1) }}
  to {{ value('output_tok_s', variant='factory', workload='short', concurrency=512) }}, and efficiency from
  {{ value('tok_s_per_kw', variant='interactive', workload='short', concurrency=1) }} to
  {{ value('tok_s_per_kw', variant='factory', workload='short', concurrency=512) }}. Each user's speed falls to
  {{ value('user_tok_s', variant='factory', workload='short', concurrency=512) }}.
about: >-
  These are other people's measurements, imported from the figures published with a model card. One GPU serves the
  model in two profiles: one for up to 64 streams, and one for up to 512.
engine:
  # The runtime has no driver. Start one profile at a time, and measure it with `benchproof run --only`.
  # Or give each profile its `up` and `down` commands, and they take turns.
  driver: openai
  url: http://127.0.0.1:8000
  model: EliovpAI/DeepSeek-V4.1-Flash-Paiton-CDNA4
  revision: 2dd8058eab24484c9e2a54884244d68c825ccd7c
  hardware: AMD Instinct MI350P
  # The tokenizer of the model that those weights were made from.
  tokenizer: deepseek-ai/DeepSeek-V4.1-Flash
  gpus: 1
  # Run benchproof on the GPU's machine, with ROCm's amdsmi, and it records that GPU's power.
  devices: [0]
  assumed: [driver, url]
variants:
  interactive: {title: Interactive profile, description: "Few slots, and long requests.", max_num_seqs: 64, max_model_len: 70000}
  factory:
    title: Factory profile
    description: Many slots, and short requests.
    url: http://127.0.0.1:8001
    max_num_seqs: 512
    max_model_len: 12288
varies: [max_num_seqs, max_model_len]
groups:
  rerun: {title: Measured again, description: "What benchproof run measures, kept apart from the imported results."}
workloads:
  # Each profile takes the loads that it was built for, with as many requests as the source sent.
  short: &few
    title: 1k in, 1k out
    description: 1,024 tokens in and 1,024 out.
    group: rerun
    variants: [interactive]
    api: completions
    input_tokens: 1024
    output_tokens: 1024
    ignore_eos: true
    concurrency: [1, 4, 16, 64]
    requests: [8, 8, 32, 64]
    assumed: [api, ignore_eos]
  long-input:
    <<: *few
    title: 8k in, 1k out
    description: 8,192 tokens in and 1,024 out.
    input_tokens: 8192
    requests: [8, 8, 17, 64]
  long-output:
    <<: *few
    title: 1k in, 8k out
    description: 1,024 tokens in and 8,192 out.
    output_tokens: 8192
    requests: [2, 4, 16, 64]
  short-bulk: &many
    <<: *few
    title: 1k in, 1k out, in bulk
    variants: [factory]
    concurrency: [256, 384, 512]
    requests: [256, 384, 512]
  long-input-bulk: {<<: *many, title: "8k in, 1k out, in bulk", description: "8,192 tokens in and 1,024 out.", input_tokens: 8192}
  long-output-bulk: {<<: *many, title: "1k in, 8k out, in bulk", description: "1,024 tokens in and 8,192 out.", output_tokens: 8192}
  sustained:
    title: sustained decode
    description: Tokens a second over 30 seconds in which every stream is decoding. It is not serving throughput.
    group: rerun
    variants: [interactive]
    api: completions
    input_tokens: 16
    output_tokens: 8192
    ignore_eos: true
    duration_s: 30
    concurrency: [1, 2, 4, 8, 16, 32, 64]
    assumed: [api, input_tokens, output_tokens, ignore_eos]
  prefill:
    description: One long prompt at a time, timed to its first token.
    group: rerun
    variants: [interactive]
    api: completions
    input_tokens: [8192, 65536]
    output_tokens: 1
    requests: 4
    assumed: [api, output_tokens, requests]
rounds: 3
claims:
  - {metric: kl, label: long context, at_most: 0.045}
  - {metric: kl, label: "full set, projected", at_most: 0.045}
limitations:
  - The runtime is proprietary and offloads experts to the CPU and the host's memory. The figures describe that whole
    machine, and rank it against no other engine.
  - The GPU's power limit of 450 W is a setting, not a reading.
  - Sustained decode is one run out of three, the one whose result at 1 stream was the median. The other two are not
    given.
  - The outputs behind the emulated KL are not published, and the projected KL comes with no interval.
