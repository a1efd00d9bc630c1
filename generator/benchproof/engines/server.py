"""A variant's server, launched or attached, from its start to its stop."""

import os
import time
from contextlib import suppress
from pathlib import Path

from benchproof.engines.driver import Driver
from benchproof.engines.endpoint import Endpoint
from benchproof.engines.process import EngineProcess, free_port
from benchproof.engines.programs import find_program
from benchproof.errors import EngineError, InputError
from benchproof.spec.engine import Engine

TAIL_LINES = 15


def launch_command(driver: Driver, port: int) -> list[str]:
    return [*driver.command(port), *driver.engine.args]


def api_key(engine: Engine) -> str | None:
    if engine.api_key_env is None:
        return None
    key = os.environ.get(engine.api_key_env, "").strip()
    if not key.isascii() or not key.isprintable():
        raise InputError(f"The API key in ${engine.api_key_env} is not plain ASCII on one line.")
    if not key:
        # A key pasted in place of the variable's name must not be echoed.
        name = f" {engine.api_key_env}" if engine.api_key_env.isidentifier() and engine.api_key_env.isupper() else ""
        raise InputError(f"The environment variable{name} that `api_key_env` names is not set. Export it.")
    return key


def check_ready_to_start(driver: Driver) -> None:
    """Fails now on what would otherwise fail hours into a run."""
    api_key(driver.engine)
    if not driver.engine.url and find_program(program := driver.command(0)[0]) is None:
        raise InputError(f"The program `{program}` was not found. {driver.install_hint}")


class Server:
    def __init__(self, driver: Driver, folder: Path) -> None:
        self.driver = driver
        self.endpoints: list[Endpoint] = []
        self.commands: list[list[str]] = []
        self._folder = folder
        self._processes: list[EngineProcess] = []

    def start(self) -> None:
        """Returns once the server is ready. Call `stop` whether or not this raises."""
        engine = self.driver.engine
        key = api_key(engine)
        headers = ({"Authorization": f"Bearer {key}"} if key else {}) | engine.headers
        if engine.url:
            self.endpoints.append(Endpoint.parse(engine.url, headers))
            return
        port = free_port()
        command = launch_command(self.driver, port)
        self.commands.append(command)
        self.endpoints.append(Endpoint("127.0.0.1", port, headers=headers))
        program = find_program(command[0]) or command[0]
        self._processes.append(EngineProcess([program, *command[1:]], engine.env, self._folder))
        self._await_ready(self.endpoints[0])

    def check_alive(self, wait_s: float = 0) -> None:
        for process in self._processes:
            if ending := process.ending(wait_s):
                raise EngineError(f"The engine {ending}. {_tail(process)}")

    def stop(self) -> None:
        for process in self._processes:
            process.stop()

    def logs(self) -> list[str]:
        return [process.log() for process in self._processes]

    def _await_ready(self, endpoint: Endpoint) -> None:
        engine = self.driver.engine
        path = "/" + (engine.ready_path or self.driver.ready_path).lstrip("/")
        deadline = time.monotonic() + engine.startup_timeout_s
        last = "no answer"
        while time.monotonic() < deadline:
            with suppress(ConnectionError):
                status = endpoint.call(path, timeout_s=min(5, engine.startup_timeout_s)).status_code
                # A server with no such route shows by its 404 that it is serving.
                if status == 200 or (status in (404, 405, 501) and engine.ready_path is None):
                    return
                last = f"HTTP {status}"
            self.check_alive(wait_s=0.1)
        raise EngineError(
            f"The engine was not ready after {engine.startup_timeout_s:g} s ({path} gave {last}). "
            f"Raise `startup_timeout_s`, or set `ready_path`. {_tail(self._processes[0])}"
        )


def _tail(process: EngineProcess) -> str:
    lines = process.log().strip().splitlines()[-TAIL_LINES:]
    return "Its log ends:\n" + "\n".join(f"  {line[:500]}" for line in lines) if lines else "Its log is empty."
