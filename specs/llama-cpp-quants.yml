# yaml-language-server: $schema=../generator/benchproof/spec/schema.json
# `python -m tests.support.llama_cpp` puts the engine and the weights in .cache/.
version: 1
title: F16, Q8_0 and Q4_0 on llama.cpp
question: On a CPU, how much speed does quantisation gain, and how much quality does it cost?
answer: >-
  Q8_0 is the one to use. It lifts one user's decode speed from {{ value('user_tok_s', variant='F16', workload='decode') }}
  to {{ value('user_tok_s', variant='Q8_0', workload='decode') }}, with a KL divergence from F16 of just
  {{ value('kl', variant='Q8_0') }}. Q4_0 reaches only {{ value('user_tok_s', variant='Q4_0', workload='decode') }},
  so here it is both slower and less faithful than Q8_0.
about: >-
  One model, SmolLM2-135M-Instruct, at three precisions. Q8_0 and Q4_0 were made from the F16 file by llama-quantize,
  with no importance matrix. The chat template is ChatML with tools added, as the model's own leaves them out.
engine:
  driver: llama.cpp
  executable: .cache/llama.cpp/bin/llama-server
  tokenizer: HuggingFaceTB/SmolLM2-135M-Instruct
  max_model_len: 512
  max_num_seqs: 1
  prefix_caching: false
  args: [--threads, 1, --chat-template-file, specs/data/chatml-tools.jinja]
variants:
  F16: {model: .cache/models/smollm2-f16.gguf}
  Q8_0: {model: .cache/models/smollm2-q8_0.gguf}
  Q4_0: {model: .cache/models/smollm2-q4_0.gguf}
baseline: F16
varies: [model]
workloads:
  decode:
    description: Open questions, with every reply forced to 24 tokens.
    dataset: specs/data/chat.jsonl
    output_tokens: 24
    ignore_eos: true
    temperature: 0
    requests: 4
  prefill:
    description: Random prompts, and one output token.
    api: completions
    input_tokens: [64, 256]
    output_tokens: 1
    ignore_eos: true
    temperature: 0
    requests: 2
checks:
  json: {max_tokens: 64}
  tools: {required: true, max_tokens: 64}
  retrieval: {max_tokens: 24}
  fidelity: {positions: 256}
rounds: 5
claims:
  - {variant: Q8_0, workload: decode, metric: user_tok_s, better_by_pct: 10}
  - {variant: Q4_0, workload: decode, metric: user_tok_s, better_by_pct: 10}
  - {variant: Q8_0, metric: kl, at_most: 0.05}
  - {variant: Q4_0, metric: kl, at_most: 0.05}
replies:
  unstable: Nothing else ran, but the host is a shared virtual machine.
  selected-runs: >-
    It was measured again to lessen the noise and to give KL an interval, on a virtual machine that was slower, though
    its processor has the same name.
limitations:
  - A model of 135 million parameters loses more to quantisation than a large one, and was not trained to call tools.
  - Replies in the tool check end at 64 tokens, and most ran out before making a call.
  - This build of llama.cpp has no AVX kernels, which may be most of why F16 is so slow. Another build could rank them otherwise.
  - Q4_0 decodes more slowly than Q8_0 here, and F16's first token comes later on the short chat prompts than on 64 random
    tokens. Neither cause was looked for.
  - A first trial with two threads, on these two cores, had spreads of up to 77% and was not kept. Its order was the same.
