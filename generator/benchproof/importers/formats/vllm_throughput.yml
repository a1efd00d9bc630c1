# `vllm bench throughput --output-json`. Its tokens are those of prompts and replies together.
version: 1
set: {workload: offline}
read:
  - facts:
      concurrency: num_requests
    figures:
      requests: num_requests
      duration_s: elapsed_time
      req_s: requests_per_second
      total_tok_s: tokens_per_second
