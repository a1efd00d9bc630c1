# Made-up results in the form of `vllm bench serve`.
PYTHONPATH="$REPO" python - <<'PYTHON'
import json
from pathlib import Path

from tests.importers.results import vllm

for layout, speeds in {"tp2": {1: 95, 32: 1700}, "tp4": {1: 140, 32: 2600}}.items():
    Path("results", layout).mkdir(parents=True)
    for users, speed in speeds.items():
        for repeat in (1, 2, 3):
            result = vllm(speed * (1 + repeat / 200), users, 128, date=f"20260102-03{repeat}0{users:02}")
            result["median_tpot_ms"] = 950 * users / speed
            Path("results", layout, f"c{users}-run{repeat}.json").write_text(json.dumps(result))
PYTHON
