"""Other projects' files, which lie beside the repository where they are present at all."""

from pathlib import Path

import pytest

SAMPLES = Path(__file__).resolve().parents[3] / "shared/samples"


def sample_text(name):
    if not (SAMPLES / name).exists():
        pytest.skip(f"../shared/samples/{name} is absent")
    return (SAMPLES / name).read_text(encoding="utf-8")
