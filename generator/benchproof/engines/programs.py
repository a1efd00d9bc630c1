"""Finds an engine's program."""

import os
import shutil
import sysconfig
from pathlib import Path


def find_program(name: str) -> str | None:
    """Looks beside benchproof first, so that its virtual environment need not be activated."""
    folders = os.pathsep.join((sysconfig.get_path("scripts"), os.environ.get("PATH", os.defpath)))
    return shutil.which(str(Path(name).expanduser()) if name.startswith("~") else name, path=folders)
