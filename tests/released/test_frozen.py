"""Projects stored by each released format, with what they exported then. Never edit or regenerate one."""

import json
import shutil
from pathlib import Path

import pytest

from benchproof.record.types import FORMAT_VERSION
from tests.support.exports import assert_keeps

FROZEN = Path(__file__).parents[1] / "frozen"


def test_the_present_format_is_frozen():
    assert (FROZEN / f"format-{FORMAT_VERSION}").is_dir()


@pytest.mark.parametrize("path", sorted(FROZEN.glob("*/*.json")), ids=lambda path: f"{path.parent.name}-{path.stem}")
def test_a_frozen_report_gives_the_figures_that_it_gave(workspace, path):
    shutil.copytree(path.parent, workspace.root, dirs_exist_ok=True)
    workspace.cli("verify")
    now, then = workspace.export(path.stem), json.loads(path.read_text())
    assert_keeps(now, then)
    assert [len(now[table]) for table in ("cells", "rounds")] == [len(then[table]) for table in ("cells", "rounds")]
    workspace.cli("render")


def test_rows_are_matched_by_cell_and_metric_so_a_new_metric_passes_and_a_moved_figure_does_not():
    row = {"variant": "b", "workload": "w", "metric": "output_tok_s", "change_pct": 5.0}
    new = row | {"metric": "other_tok_s", "change_pct": 7.0}
    assert_keeps({"comparisons": [new, row | {"added": 1}]}, {"comparisons": [row]})
    for rows in ([new], [row | {"change_pct": 5.1}]):
        with pytest.raises(AssertionError):
            assert_keeps({"comparisons": rows}, {"comparisons": [row]})
