# benchproof import mi350p-sweep.json --report mi350p-sweep --map specs/maps/mi350p-sweep.yml --hash-only
version: 1
set:
  credit: They are other people's, from the model card of EliovpAI/DeepSeek-V4.1-Flash-Paiton-CDNA4 on Hugging Face.
  model: EliovpAI/DeepSeek-V4.1-Flash-Paiton-CDNA4
  runtime: Paiton
  gpus: 1
read:
  - scope: report
    facts: {revision: revision, hardware: {from: title, pattern: "* on one {hardware}"}}

  - each: sources[]
    scope: report
    cites: {name: file, sha256: sha256, url: url}

  - each: serving.workloads[].cells[]
    facts:
      variant: profile
      workload: {from: kind, pattern: "serving-{workload}"}
      concurrency: conc
      gpus: gpus
      input_tokens: isl
      output_tokens: osl
      started: t_start
      source: source
    figures:
      requests: n
      failed: errors
      short: short
      duration_s: wall_s
      output_tok_s: out_tok_s
      user_tok_s: user_tok_s
      power_w: power_w
      tok_s_per_kw: tok_s_per_kw
      ttft_p50_ms: ttft_p50_ms
      ttft_p99_ms: ttft_p99_ms
      tpot_p50_ms: tpot_p50_ms
      tpot_p99_ms: tpot_p99_ms
      itl_p50_ms: itl_p50_ms
      itl_p99_ms: itl_p99_ms
      e2e_p50_ms: e2e_p50_ms
      e2e_p99_ms: e2e_p99_ms

  - each: decode.concurrency[]
    set: {variant: interactive, workload: sustained, duration_s: 30}
    facts: {concurrency: $value, source: source}
    figures:
      sustained_tok_s: outputTokensPerSecond[]

  # The zeros under `server_validation` mean not measured, so only the client's figures are read.
  - each: decode.prefill.*
    set: {variant: interactive, workload: prefill, concurrency: 1}
    facts: {length: $key, source: source}
    figures:
      completed: samples
      input_tokens: prompt_tokens
      prefill_tok_s: tok_per_sec
      ttft_p50_ms: {from: ttft_seconds, unit: s}

  - each: cache.rows[]
    scope: variant
    facts: {variant: profile, max_num_seqs: slots, max_model_len: maxTokensPerRequest, source: source}
    figures: {kv_cache_tokens: tokens}

  - each: accuracy.rows[]
    scope: variant
    facts: {variant: profile}
    figures:
      kl:
        - {from: chatKL, <<: &chat {label: chat, samples: chatPositions, source: "sources[0]"}}
        - {from: longKL, <<: &long {label: long context, samples: longPositions, source: "sources[1]"}}
      top1_agreement:
        - {from: chatTop1Agreement, <<: *chat}
        - {from: longTop1Agreement, <<: *long}
      fidelity_streams: {from: measuredConcurrency, title: Streams while KL was measured}

  - each: accuracy.gate
    scope: report
    facts: {source: source}
    figures:
      kl_gate: {from: longKL, title: The source's gate on long-context KL, unit: nats}
      kl:
        - from: emulatorFullSetKL
          label: full set, emulated
          samples: emulatorFullSetPositions
          stated: true
          note: From an emulator, and not from the server. It is within the gate.
        - from: projectedServedFullSetKL
          label: full set, projected
          stated: true
          note: What the source expects of the served model on the full set. It is over the gate.
