"""Drivers and launchers. A driver in another package imports what it needs from here."""

from benchproof.engines.driver import Counters, Driver, EngineReport, Place
from benchproof.engines.endpoint import Endpoint
from benchproof.engines.flags import flags
from benchproof.spec.engine import Engine
from benchproof.spec.fields import Problem

__all__ = ["Counters", "Driver", "Endpoint", "Engine", "EngineReport", "Place", "Problem", "flags"]
