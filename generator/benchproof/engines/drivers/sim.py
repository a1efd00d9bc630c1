"""Launches the built-in simulated server: for tests, and for trying a spec with no model."""

import sys

from benchproof.engines.driver import CONTINUOUS_USAGE, Driver, EngineReport
from benchproof.engines.endpoint import Endpoint
from benchproof.engines.flags import flags
from benchproof.spec.engine import applied_by


class SimDriver(Driver):
    applies = frozenset({"ttft_ms", "tpot_ms", "max_num_seqs"})
    uses_hardware = takes_api_key = False
    running_count_fields = CONTINUOUS_USAGE
    default_tokenizer = "words"

    @property
    def simulated(self) -> bool:
        return True

    def command(self, port: int) -> list[str]:
        engine = self.engine
        settings = {
            "--port": port,
            "--ttft-ms": engine.ttft_ms,
            "--tpot-ms": engine.tpot_ms,
            "--slots": engine.max_num_seqs,
        }
        return [sys.executable, "-m", "benchproof.sim_server", *flags(settings)]

    def describe(self, endpoint: Endpoint, log: str) -> EngineReport:
        about = endpoint.read("/version").json()
        return EngineReport(version=about["version"], settings=about["settings"])

    def declared(self) -> set[str]:
        """Any setting is accepted and has no effect, so that a real spec can be tried by changing its driver."""
        return self.engine.settings().keys() - applied_by("client", "launch") - self.applies
