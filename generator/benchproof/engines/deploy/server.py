"""A variant's servers, launched or attached, from their start to their stop."""

import os
import re
import time
from contextlib import ExitStack

from benchproof.engines.deploy.launcher import Launcher
from benchproof.engines.deploy.listeners import older_listener
from benchproof.engines.deploy.process import EngineProcess, free_ports
from benchproof.engines.endpoint import Endpoint
from benchproof.engines.gpus.shares import replica_count
from benchproof.errors import EngineError, InputError
from benchproof.record.redact import shortened
from benchproof.spec.engine import Engine

TAIL_LINES = 15
TAIL_WIDTH = 500

_COLOURS = re.compile(r"\x1b\[[0-9;]*[A-Za-z]")
_FAULT = re.compile(r"\w(?:Error|Exception): ")
_PORT_TAKEN = re.compile(r"address already in use|couldn't bind", re.IGNORECASE)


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


class Server:
    def __init__(self, launcher: Launcher) -> None:
        self.launcher = launcher
        self.driver = launcher.driver
        self.endpoints: list[Endpoint] = []
        self.commands: list[list[str]] = []
        self._processes: list[EngineProcess] = []

    def start(self) -> None:
        """Returns once every replica is ready. Call `stop` whether or not this raises."""
        engine = self.driver.engine
        key = api_key(engine)
        headers = ({"Authorization": f"Bearer {key}"} if key else {}) | engine.headers
        if engine.url:
            self.endpoints += [Endpoint.parse(url, headers) for url in engine.urls]
            return
        for name, text in self.driver.files().items():
            path = self.launcher.root / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text, encoding="utf-8")
        for replica, port in enumerate(free_ports(replica_count(engine))):
            self._spawn(replica, port)
            self.endpoints.append(Endpoint("127.0.0.1", port, headers=headers))
        deadline = time.monotonic() + engine.startup_timeout_s
        for replica in range(len(self.endpoints)):
            self._await_ready(replica, deadline)
            self._check_port(replica)

    def check_alive(self, wait_s: float = 0) -> None:
        for replica, process in enumerate(self._processes):
            if ending := process.ending(wait_s / len(self._processes)):
                tail = log_tail(process.log())
                cause = ", as a port that it needs is taken" if _PORT_TAKEN.search(tail) else ""
                raise EngineError(f"{self._name(replica)} {ending}{cause}. {tail}")

    def stop(self) -> None:
        """Every replica is stopped, even if the wait for one is interrupted."""
        with ExitStack() as stack:
            for process in self._processes:
                stack.callback(process.stop)
                process.ask_to_stop()

    def logs(self) -> list[str]:
        return [process.log() for process in self._processes]

    def _spawn(self, replica: int, port: int) -> None:
        invocation = self.launcher.invocation(replica, port)
        for folder in invocation.folders:
            folder.mkdir(parents=True, exist_ok=True)
        self.commands.append(invocation.command)
        self._processes.append(EngineProcess(invocation, self.launcher.root))

    def _await_ready(self, replica: int, deadline: float) -> None:
        engine = self.driver.engine
        path = "/" + (engine.ready_path or self.driver.ready_path).lstrip("/")
        while True:
            try:
                status = self.endpoints[replica].call(path, timeout_s=min(5, engine.startup_timeout_s)).status_code
            except ConnectionError:
                status = None
            # A server with no such route shows by its 404 that it is serving.
            if status == 200 or (status in (404, 405, 501) and engine.ready_path is None):
                return
            self.check_alive(wait_s=0.1)
            if time.monotonic() > deadline:
                raise EngineError(
                    f"{self._name(replica)} was not ready after {engine.startup_timeout_s:g} s "
                    f"({path} gave {f'HTTP {status}' if status else 'no answer'}). "
                    f"Raise `startup_timeout_s`, or set `ready_path`. {log_tail(self._processes[replica].log())}"
                )

    def _check_port(self, replica: int) -> None:
        """A stranger's answers would pass for the engine's. A user's own command may have a daemon listen for it."""
        engine, port = self.driver.engine, self.endpoints[replica].port
        if not engine.wrap and not engine.command and (other := older_listener(port, self._processes[replica].pid)):
            raise EngineError(f"{self._name(replica)} was to serve on port {port}, but process {other} has taken it.")

    def _name(self, replica: int) -> str:
        return f"Replica {replica}" if len(self._processes) > 1 else "The engine"


def log_tail(log: str) -> str:
    """A worker's error is the cause, and the tracebacks of its parents follow it, so the first error is shown too."""
    lines = _COLOURS.sub("", log).strip().splitlines()
    if not lines:
        return "Its log is empty."
    earlier = [line for line in lines[-500:-TAIL_LINES] if _FAULT.search(line)]
    shown = [*earlier[:1], "..."] if earlier else []
    return "Its log ends:\n" + "\n".join(f"  {shortened(line, TAIL_WIDTH)}" for line in (*shown, *lines[-TAIL_LINES:]))
