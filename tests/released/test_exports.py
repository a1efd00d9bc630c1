"""The seven committed reports, under the specs that they had then, against what the release exported for them."""

import gzip
import json
import shutil
from pathlib import Path

import pytest

from tests.support.exports import assert_keeps

HERE = Path(__file__).parent
ROOT = HERE.parents[1]
NOISE = {("h20-032-vs-033", "outputs-differ")}  # the totals give the lengths
NARROWED = {"missing-cells"}  # it leaves out what another code says


@pytest.mark.parametrize("path", sorted(HERE.glob("exports/*.json.gz")), ids=lambda path: path.name.partition(".")[0])
def test_a_committed_report_exports_what_it_did(path, workspace):
    then = json.loads(gzip.decompress(path.read_bytes()))
    report = then["report"]
    workspace.write(f"specs/{report}.yml", (HERE / f"specs/{report}.yml").read_bytes())
    for run in (f"runs/{report}/{row['run']}" for row in then["runs"]):
        shutil.copytree(ROOT / run, workspace.root / run)
    assert_keeps(workspace.export(report), _corrected(then))


def _corrected(then):
    """Less what was wrong in it. Sentences may be reworded."""
    report = then["report"]
    then["limitations"] = [one for one in then["limitations"] if (report, one["code"]) not in NOISE]
    for limitation in then["limitations"]:
        limitation.pop("title", None)
        limitation.pop("remedy", None)
        if limitation["code"] in NARROWED:
            del limitation["text"], limitation["cells"]
    for launch in (launch for run in then["runs"] for launch in run["launches"]):
        launch.get("host", {}).pop("id", None)  # a plain hash of the host's name
    for claim in then["claims"]:
        del claim["text"]
        for judged in (claim, *claim["parts"]):
            del judged["rounds_needed"]  # it was enough only about half the time
            judged.pop("evidence", None)
        if (report, claim["metric"], claim["status"]) == ("llama-cpp-quants", "kl", "holds"):
            claim |= {"status": "not-shown", "parts": [{"status": "not-shown"}]}  # its KL has no interval
    return {key: value for key, value in then.items() if key != "answer"}  # which the manual never showed
