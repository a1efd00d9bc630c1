# Made-up results in the form of `vllm bench serve`.
PYTHONPATH="$REPO" python - <<'PYTHON'
import json
from datetime import date, timedelta
from pathlib import Path

from tests.importers.results import vllm

for layout, speeds in {"tp2": {1: 95, 32: 1700}, "tp4": {1: 140, 32: 2600}}.items():
    Path("results", layout).mkdir(parents=True)
    for users, speed in speeds.items():
        for repeat in (1, 2, 3):
            result = vllm(speed * (1 + repeat / 200), users, 128, date=f"20260102-03{repeat}0{users:02}")
            result["median_tpot_ms"] = 950 * users / speed
            Path("results", layout, f"c{users}-run{repeat}.json").write_text(json.dumps(result))

for week, speed in enumerate((1805, 1795, 1810, 1790, 1580, 1590, 1575, 1591)):
    day = date(2026, 1, 5) + timedelta(weeks=week)
    (folder := Path("weekly", f"week{week + 1}")).mkdir(parents=True)
    (folder / "result.json").write_text(json.dumps(vllm(speed, date=f"{day:%Y%m%d}-020000")))
PYTHON
