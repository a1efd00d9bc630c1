"""Projects stored by each released format, with what they exported then. Never edit or regenerate one."""

import json
import shutil
from pathlib import Path

import pytest

from benchproof.record.types import FORMAT_VERSION

FROZEN = Path(__file__).parent / "frozen"


def test_the_present_format_is_frozen():
    assert (FROZEN / f"format-{FORMAT_VERSION}").is_dir()


@pytest.mark.parametrize("path", sorted(FROZEN.glob("*/*.json")), ids=lambda path: f"{path.parent.name}-{path.stem}")
def test_a_frozen_report_gives_the_figures_that_it_gave(workspace, path):
    shutil.copytree(path.parent, workspace.root, dirs_exist_ok=True)
    workspace.cli("verify")
    now = workspace.export(path.stem)
    for table, rows in json.loads(path.read_text()).items():
        assert len(now[table]) == len(rows), table
        for then, row in zip(rows, now[table], strict=True):
            assert {key: row[key] for key in then} == pytest.approx(then)
    workspace.cli("render")
