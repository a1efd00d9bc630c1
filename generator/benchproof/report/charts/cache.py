"""Keeps drawn charts by the hash of their data. The cache is the user's, so no project can bring its own."""

import os
import tempfile
from contextlib import suppress
from functools import cache
from importlib.metadata import version
from pathlib import Path

from msgspec import json

from benchproof.record.hashes import sha256, source_sha256
from benchproof.report.charts.shapes import Shape


def svg(shape: Shape, simulated: bool) -> str:
    folder = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "benchproof" / "charts"
    path = folder / f"{sha256(json.encode((_drawn_by(), shape, simulated)))}.svg"
    with suppress(OSError):
        return path.read_text(encoding="utf-8")
    from benchproof.report.charts.draw import draw  # late: matplotlib is slow to import

    drawn = draw(shape, simulated)
    with suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile("w", encoding="utf-8", dir=folder, delete=False) as draft:
            draft.write(drawn)
        Path(draft.name).replace(path)
    return drawn


@cache
def _drawn_by() -> tuple[str, str]:
    return source_sha256(), version("matplotlib")
