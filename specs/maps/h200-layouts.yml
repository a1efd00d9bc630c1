# benchproof import h200-layouts.json --report h200-layouts --map specs/maps/h200-layouts.yml --hash-only
version: 1
set:
  credit: They are other people's, from a published summary of trials on H200 GPUs.
  driver: vllm
  hardware: NVIDIA H200
read:
  - scope: report
    facts: {measured_on: completed_utc}

  - each: results[]
    facts:
      variant:
        from: layout
        names: &variants
          trial_tp4_a: tp4
          trial_tp4_2rep: tp4x2
          trial_tp4_a_dspark: tp4-dspark
          trial_tp8_dspark: tp8-fp8-dspark
      workload: {from: workload, names: {spec_chat: chat}}
      concurrency: concurrency
      dataset: dataset
      # The source says this of chat in its prose, and gives no lengths for random.
      output_tokens: {from: workload, names: {spec_chat: 256, random: ""}}
      ignore_eos: {from: workload, names: {spec_chat: false, random: ""}}
      model: hf_repo
      revision: model_revision
      version: engine_version
      image_digest: image_digest
      gpus: gpus
      tensor_parallel: {from: layout, pattern: "trial_tp{tensor_parallel}_*"}
      replicas:
        from: layout
        names: {trial_tp4_a: 1, trial_tp4_2rep: 2, trial_tp4_a_dspark: 1, trial_tp8_dspark: 1}
      max_model_len: max_model_len
      max_num_seqs: max_num_seqs
      max_num_batched_tokens: max_num_batched_tokens
      prefix_caching: prefix_caching
      speculative.method: spec_method
      speculative.tokens: spec_num_tokens
    figures:
      requests: num_prompts
      completed: completed
      failed: failed
      output_tok_s: out_tok_s
      ttft_p50_ms: ttft_p50_ms
      tpot_p50_ms: tpot_p50_ms
      spec_accept_len: spec_accept_len
      spec_accept_rate: spec_accept_rate
      prefix_hit_rate: prefix_hit_rate

  - each: checks[]
    scope: variant
    facts:
      variant: {from: run_id, pattern: "*__{variant}__*", names: *variants}
    checks:
      json: structured.json
      tools: structured.tool
      retrieval: {passed: retrieval.passed, total: retrieval.total}
