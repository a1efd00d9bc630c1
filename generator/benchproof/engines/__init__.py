"""Drivers and launchers. A driver in another package imports what it needs from here."""

from benchproof.engines.driver import Driver, EngineReport
from benchproof.engines.endpoint import Endpoint
from benchproof.spec.engine import Engine
from benchproof.spec.fields import Problem

__all__ = ["Driver", "Endpoint", "Engine", "EngineReport", "Problem"]
