"""Servers at a `url` that the user's own `up` and `down` commands bring up and take down, for each launch."""

import os
import re
import shlex
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from benchproof.engines.deploy.api_key import key_variables, serves_without_key
from benchproof.engines.deploy.attached import Attached
from benchproof.engines.deploy.deployment import NO_SUCH_ROUTE, Process, Say, not_ready, status_at
from benchproof.engines.deploy.invocation import Invocation
from benchproof.engines.deploy.named_files import NamedFile, named_files
from benchproof.engines.deploy.process import EngineProcess, log_tail
from benchproof.engines.driver import Driver
from benchproof.engines.endpoint import Endpoint
from benchproof.engines.hosts.machines import Machines
from benchproof.engines.placeholders import Placeholders
from benchproof.engines.programs import at_home, find_program
from benchproof.errors import EngineError, InputError
from benchproof.spec.fields import Problem

POLL_S = 0.2
REMIND_S = 15  # of a server that answers while `up` goes on
GONE_S = 300  # for a server to stop answering once `down` has returned
_WARNING = "The servers may still be running."
_SCRIPT = re.compile(r"\s*(\.\.?/[\w./-]+)(?:[\s;]|$)")  # with which a shell's text begins


class Deployed(Attached):
    """`up` must return. What it leaves in the background, such as a port-forward, lasts until `down` has run."""

    mode = "launched"
    restarts = True

    def __init__(self, driver: Driver, root: Path) -> None:
        super().__init__(driver, root)
        self._placeholders = Placeholders(self.engine, for_shell=True)
        self._commands = {"up": self.engine.up, "down": self.engine.down}
        self._up: EngineProcess | None = None
        self._say: Say = lambda _: None
        self._is_down_due = False

    def problems(self) -> Iterator[Problem]:
        yield from super().problems()
        for key, command in self._commands.items():
            if not (command.strip() if isinstance(command, str) else command):
                given = "down" if key == "up" and self.engine.down else "up" if self.engine.up is not None else "down"
                yield Problem((given,), "give both `up` and `down`, each with a command.", at_key=True)
                return
            for typed, name in self._placeholders.mistyped(command).items():
                yield Problem((key,), f"`{{{typed}}}` is no engine key. Did you mean `{{{name}}}`?")
            for name in sorted(self._placeholders.used(command)):
                if (value := self._placeholders.values.get(name)) is None:
                    yield Problem((key,), f"it uses `{{{name}}}`, which is not set.")
                elif isinstance(command, str) and shlex.quote(value) != value:
                    message = f"a shell would act on the value of `{{{name}}}`. Give the command as a list of words."
                    yield Problem((key,), message)

    def outline(self, machines: Machines) -> list[str]:
        up, down = (f"{key}: {self._shown(key)}" for key in self._commands)
        return [up, *super().outline(machines), down, *(f"hash {name}" for name in self.named_files())]

    def requirements(self, machines: Machines) -> list[Callable[[], object]]:
        return [*super().requirements(machines), self._find_programs]

    def place(self, machines: Machines, say: Say) -> None:
        super().place(machines, say)
        self._say = say

    def start(self) -> list[Endpoint]:
        super().start()
        self.startup_s = None
        if answering := self._answering():
            raise EngineError(
                f"{answering.address('')} answers before `up` has run, and would be measured in place of this variant. "
                "Take that server down."
            )
        for pool, devices in self.shares:
            pool.await_free(devices)
        began = time.monotonic()
        deadline = began + self.engine.startup_timeout_s
        # The guard runs `down` should benchproof be killed.
        self._up = up = self._run("up", cleanup=self._words("down"))
        self._await_up(up, deadline)
        for endpoint in self._watched:
            while (status := self._status(endpoint)) != 200:
                if time.monotonic() > deadline:
                    cause = not_ready(endpoint.address(""), self.engine.startup_timeout_s, self._ready_path, status)
                    raise EngineError(cause, log_tail(up.log()))
                time.sleep(POLL_S)
        self.startup_s = round(time.monotonic() - began, 1)
        self.is_unprotected = bool(self.engine.api_key_env) and any(map(serves_without_key, self.endpoints))
        return self.endpoints

    def check_alive(self, wait_s: float = 0) -> None:
        """It is asked three times, and patiently: it may only be overloaded. A gateway can hide a worker's end."""
        for endpoint in self._watched if wait_s or self.engine.metrics_urls else ():
            for _ in range(3):
                if self._status(endpoint, timeout_s=20) == 200:
                    break
                time.sleep(wait_s)
            else:
                raise EngineError(f"{endpoint.address('')} has stopped answering.")

    def stop(self) -> None:
        """If `down` is cut short, the guard runs it once more."""
        up, self._up, self.left_running, self._is_down_due = self._up, None, None, True
        if up is None:
            return
        try:
            if up.ending() is None:  # it could bring the servers up after `down` had looked for them
                up.ask_to_stop()
                up.ending(GONE_S / 10)
            self._take_down()
        finally:
            if self._is_down_due:
                self.left_running = f"`down` was cut short. {_WARNING}"
            up.stop(cleaned=not self._is_down_due)
        deadline = time.monotonic() + GONE_S
        while not self.left_running and (answering := self._answering()):
            if time.monotonic() > deadline:
                self.left_running = f"{answering.address('')} still answers {GONE_S:g} s after `down`."
            time.sleep(POLL_S)

    @property
    def shared_address(self) -> tuple[str, ...]:
        return ()

    @property
    def expected_startup_s(self) -> float | None:
        return self.engine.startup_s

    def declared_keys(self) -> list[str]:
        """A key that goes into `up` has been applied, as far as benchproof can see."""
        return sorted(set(super().declared_keys()) - self._placeholders.used(self.engine.up) - {"env"})

    def named_files(self) -> dict[str, NamedFile]:
        commands = {key: self._shown(key) for key in self._commands}
        return named_files(self.engine.settings() | commands, self.root)

    @property
    def _ready_path(self) -> str:
        return self.engine.ready_path or self.driver.ready_path

    @property
    def _watched(self) -> list[Endpoint]:
        return list(dict.fromkeys((*(endpoint for _, endpoint in self.servers), *self.endpoints)))

    def _status(self, endpoint: Endpoint, timeout_s: float = 5) -> int | None:
        """An ingress with nothing behind it gives 404 too, so a server with no such route must list its models."""
        status = status_at(endpoint, self._ready_path, timeout_s)
        no_route = status in NO_SUCH_ROUTE and not self.engine.ready_path
        return status_at(endpoint, "/v1/models", timeout_s) if no_route else status

    def _answering(self) -> Endpoint | None:
        """Where a gateway's workers are listed, the gateway itself may stay."""
        return next((endpoint for _, endpoint in self.servers if self._status(endpoint) == 200), None)

    def _words(self, key: str) -> list[str]:
        if isinstance(command := self._commands[key], str):
            return ["/bin/sh", "-c", self._placeholders.fill(command)]
        return [at_home(self._placeholders.fill(word)) for word in command or ()]

    def _shown(self, key: str) -> str:
        return self._words(key)[-1] if isinstance(self._commands[key], str) else shlex.join(self._words(key))

    def _find_programs(self) -> None:
        for key in self._commands:
            script = _SCRIPT.match(self._shown(key))
            program = script[1] if script else self._words(key)[0]
            is_on_path = not script and find_program(program, self.engine.env)
            if not is_on_path and not os.access(self.root / program, os.X_OK):
                raise InputError(f"The program `{program}` in `{key}` was not found, or can't be run.")

    def _run(self, key: str, cleanup: list[str]) -> EngineProcess:
        env = {name: at_home(value) for name, value in self.engine.env.items()}
        self.processes.append(Process(name=key, role="command", command=self._words(key)))
        running = EngineProcess(
            Invocation(self._words(key), env, cleanup, secrets=key_variables(self.driver)), self.root
        )
        self.processes[-1] = replace(self.processes[-1], log=running.log)
        return running

    def _await_up(self, up: EngineProcess, deadline: float) -> None:
        """An answer alone is not enough: it may come from the first of several replicas."""
        advice, reminded = "It must return: put `&` after a command that stays in the foreground.", False
        while (ending := up.ending(max(0, min(REMIND_S, deadline - time.monotonic())))) is None:
            if time.monotonic() >= deadline:
                cause = f"`up` had not ended after {self.engine.startup_timeout_s:g} s. {advice}"
                raise EngineError(cause, log_tail(up.log()))
            if not reminded and (reminded := bool(self._answering())):
                self._say(f"The server answers, and `up` is still running. {advice}")
        if not up.succeeded:
            raise EngineError(f"`up` {ending}.", log_tail(up.log()))

    def _take_down(self) -> None:
        try:
            down = self._run("down", cleanup=[])
        except EngineError as error:
            self.left_running, self._is_down_due = f"{error} {_WARNING}", False
            return
        try:
            self._await_down(down)
        except KeyboardInterrupt:
            with suppress(OSError):  # the terminal may be gone
                self._say("Waiting for `down` to end. Another Ctrl-C cuts it short.")
            self._await_down(down)
            raise
        finally:
            down.stop()

    def _await_down(self, down: EngineProcess) -> None:
        ending = down.ending(self.engine.startup_timeout_s + GONE_S) or "did not end in time"
        self._is_down_due = False
        if not down.succeeded:
            self.left_running = f"`down` {ending}. {_WARNING} {log_tail(down.log())}"
