# The lines that `ollama run --verbose` prints after one reply. A cached prompt is not evaluated, so the prompt's
# rate is no prefill speed. Replies to one prompt differ in length, which makes no other workload of them.
version: 1
set: {driver: ollama, concurrency: 1}
read:
  - facts:
      model: {from: ollama model, optional: true}
      workload.mean_input_tokens: {from: prompt eval count, optional: true}
    figures:
      user_tok_s: eval rate
      prompt_eval_rate: {from: prompt eval rate, title: Prompt eval rate, unit: tok/s, optional: true}
      eval_count: {from: eval count, title: Length of the reply, unit: tokens, optional: true}
