"""The seven committed reports, against what the release exported for them."""

import gzip
import json
from pathlib import Path

import pytest

from tests.support.exports import assert_keeps
from tests.support.workspace import Workspace

HERE = Path(__file__).parent
ROOT = HERE.parents[1]


@pytest.mark.parametrize("path", sorted(HERE.glob("exports/*.json.gz")), ids=lambda path: path.name.partition(".")[0])
def test_a_committed_report_exports_what_it_did(path, monkeypatch):
    monkeypatch.chdir(ROOT)
    then = json.loads(gzip.decompress(path.read_bytes()))
    assert_keeps(Workspace(ROOT).export(then["report"]), then)
