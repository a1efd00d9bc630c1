# yaml-language-server: $schema=../generator/benchproof/spec/schema.json
version: 1
title: DeepSeek-V4.1-Flash on H200, H20 and MI350P
question: What do three published results for one model say about the GPUs that served it?
about: >-
  Nothing was measured for this page. It takes one set-up from each of three other reports, on its shortest workload.
  They come from three teams, with different prompts, reply lengths, engines and weights, so the chart shows what each
  reached, and not which GPU is better.
variants:
  h200:
    title: 4 × H200
    description: vLLM with DSpark speculation, on chat prompts.
    from: {report: h200-layouts, variant: tp4-dspark, workload: chat, as_workload: shortest}
  h20:
    title: 8 × H20
    description: vLLM 0.33, on 1,024 tokens in and 128 out.
    from: {report: h20-032-vs-033, variant: v033, group: supplementary, workload: short, as_workload: shortest}
  mi350p:
    title: 1 × MI350P
    description: A proprietary runtime with its own weights, on 1,024 tokens in and 1,024 out.
    from: {report: mi350p-sweep, variant: interactive, workload: short, as_workload: shortest}
varies: [hardware]
workloads:
  shortest: {title: Each report's shortest workload}
limitations:
  - text: The MI350P's runtime offloads experts to the host's CPU and memory, so its figure per GPU counts their work too.
    variants: [mi350p]
    metrics: [output_tok_s, output_tok_s_per_gpu, tok_s_per_kw]
  - text: The H200's figures are with speculative decoding, which more than doubles its speed for one user.
    variants: [h200]
    metrics: [output_tok_s, output_tok_s_per_gpu, user_tok_s]
