# `llama-batched-bench --output-format jsonl`. Both speeds are totals over the `pl` sequences of the batch.
version: 1
set: {driver: llama.cpp}
read:
  - facts:
      concurrency: pl
      input_tokens: pp
      output_tokens: tg
      workload.shared_prompt: {from: is_pp_shared, missing: [0], optional: true}
      engine.section: {from: section, optional: true}  # only a printed table has one
      engine.n_kv_max: {from: n_kv_max, optional: true}
      engine.n_batch: {from: n_batch, optional: true}
      engine.n_ubatch: {from: n_ubatch, optional: true}
      engine.flash_attn: {from: flash_attn, optional: true}
      engine.separate_decode: {from: is_tg_separate, missing: [0], optional: true}
      engine.n_gpu_layers: {from: n_gpu_layers, optional: true}
      engine.n_threads: {from: n_threads, optional: true}
      engine.n_threads_batch: {from: n_threads_batch, optional: true}
    figures:
      offline_prefill_tok_s: {from: speed_pp, missing: [0, "-nan"]}
      offline_decode_tok_s: {from: speed_tg, missing: [0, "-nan"]}
