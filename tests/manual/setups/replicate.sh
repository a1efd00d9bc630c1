# Somebody's repository, with a false report: its baseline was measured with one slot, and its spec says 16.
theirs=$(mktemp -d -p "$PWD/..")
(
  cd "$theirs" || exit
  mkdir -p specs/data
  cp "$REPO/specs/data/chat.jsonl" specs/data/
  cat > specs/upgrade.yml <<'SPEC'
version: 1
title: The new build is faster
engine: {driver: sim, ttft_ms: 20, tpot_ms: 2}
variants:
  old: {max_num_seqs: 1}
  new: {max_num_seqs: 8}
baseline: old
varies: [max_num_seqs]
workloads:
  chat: {dataset: specs/data/chat.jsonl, output_tokens: 64, concurrency: 8, requests: 8}
rounds: 3
restart: once
claims:
  - {variant: new, metric: output_tok_s, better_by_pct: 200}
SPEC
  benchproof run upgrade
  sed -i 's/old: {max_num_seqs: 1}/old: {max_num_seqs: 16}/' specs/upgrade.yml
  git init && git add . && git -c user.name="Example Lab" commit -m "Add the report"
) >/dev/null 2>&1
git config --global url."file://$theirs".insteadOf https://git.example/lab/reports
