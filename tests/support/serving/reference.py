"""The reference reports, in a project of their own and at a size for two cores."""

import shutil
from pathlib import Path

import yaml

from tests.support.llama_cpp import REPOSITORY as MODEL

ROOT = Path(__file__).parents[3]
__all__ = ["MODEL", "copy_report", "shrunk"]


def copy_report(workspace, report):
    """With its imports, so that the new run must live beside them."""
    shutil.copytree(ROOT / "specs/data", workspace.root / "specs/data")
    shutil.copy(ROOT / f"specs/{report}.yml", workspace.root / "specs")
    shutil.copytree(ROOT / "runs" / report, workspace.root / "runs" / report)
    return report


def shrunk(workspace, report):
    """Overrides of the sizes alone."""
    overrides = {"rounds": 1}
    for name, workload in yaml.safe_load((workspace.root / f"specs/{report}.yml").read_text())["workloads"].items():
        small = {"input_tokens": 16, "output_tokens": 4, "concurrency": 2, "requests": 2}
        overrides |= {f"workloads.{name}.{key}": value for key, value in small.items() if key in workload}
    return overrides
