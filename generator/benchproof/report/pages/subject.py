"""Says what was measured, on what and when, for a picture that leaves its page."""

from collections.abc import Sequence

from benchproof.analysis.compare.setups import launch_settings
from benchproof.analysis.reduce.cells import CellResult
from benchproof.record.types import Launch
from benchproof.text import wording

MOST_NAMES = 3


def subject_of(cells: Sequence[CellResult]) -> str:
    """Such as "Qwen3-8B on NVIDIA H200. Measured 2026-10-11." What the records lack is said to be missing."""
    models = wording.listing((cell.setup.model.rpartition("/")[2] for cell in cells if cell.setup.model), MOST_NAMES)
    hardware = wording.listing((name for cell in cells if cell.launch and (name := _hardware(cell.launch))), MOST_NAMES)
    runs = dict.fromkeys(result.run for cell in cells for result in cell.results)
    days = [day for run in runs for day in run.measured_days]
    verb = "Measured" if days else "Imported"
    days = days or [run.manifest.started[:10] for run in runs]
    dates = " to ".join(dict.fromkeys((min(days), max(days))))
    return f"{models or 'An unnamed model'} on {hardware or 'hardware that is not stated'}. {verb} {dates}."


def _hardware(launch: Launch) -> str | None:
    if hardware := launch_settings(launch).get("hardware"):
        return str(hardware)
    if not launch.host or not launch.host.cpu:
        return None
    return f"{launch.host.cpu} ({wording.count(launch.host.cores, 'core')})" if launch.host.cores else launch.host.cpu
