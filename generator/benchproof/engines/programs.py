"""Finds an engine's program."""

import os
import shutil
import sysconfig
from collections.abc import Mapping
from pathlib import Path


def find_program(name: str, env: Mapping[str, str] | None = None) -> str | None:
    """Looks beside benchproof first, so that its virtual environment need not be activated.

    A PATH in the spec's `env` is the only place to look.
    """
    folders = os.pathsep.join((sysconfig.get_path("scripts"), os.environ.get("PATH", os.defpath)))
    return shutil.which(at_home(name), path=(env or {}).get("PATH", folders))


def at_home(word: str) -> str:
    """No shell is involved, so `~/` is expanded here."""
    return f"{Path.home()}{word[1:]}" if word.startswith("~/") else word
