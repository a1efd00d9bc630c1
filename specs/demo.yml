# yaml-language-server: $schema=../generator/benchproof/spec/schema.json
version: 1
title: Continuous batching on a CPU
question: What does continuous batching change for one user, and for four at once?
about: >-
  A small model under transformers serve, sized to be measured in minutes on two cores. With batching off,
  the server takes requests one at a time. With it on, it decodes them together.
engine:
  driver: transformers
  model: HuggingFaceTB/SmolLM2-135M-Instruct
  dtype: float32
  # The cb flags size the cache of continuous batching, and do nothing while it is off.
  args: [--device, cpu, --cb-num-blocks, 32, --cb-block-size, 256, --cb-max-batch-tokens, 256]
variants:
  sequential: {title: Serial mode, continuous_batching: false}
  batched: {title: Continuous batching, continuous_batching: true}
baseline: sequential
varies: [continuous_batching]
workloads:
  chat:
    description: Open questions, with replies cut off at 32 tokens.
    dataset: specs/data/chat.jsonl
    output_tokens: 32
    temperature: 0
    concurrency: [1, 4]
    requests: 8
rounds: 3
claims:
  - {variant: batched, concurrency: 4, metric: output_tok_s, better_by_pct: 20}
replies:
  selected-runs: >-
    It was measured again with nothing else running. That virtual machine was slower than the first run's, though its
    processor has the same name. Both runs point the same way.
  abandoned-rounds: A time limit outside benchproof stopped the run in its last launch, and it was resumed at once.
limitations:
  - A model of 135 million parameters on a CPU says little about a large one on a GPU.
  - The engine and the load client share the machine's cores.
