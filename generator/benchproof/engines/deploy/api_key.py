"""Hands the key that `api_key_env` names to the servers that benchproof starts, and sees whether they ask for it.

The key travels in the environment alone, so it is in no command that is recorded, or that Slurm or Docker keeps.
"""

from contextlib import suppress
from dataclasses import replace

from benchproof.engines.driver import Driver
from benchproof.engines.endpoint import Endpoint
from benchproof.engines.flags import flag_names

_REFUSALS = (401, 403)
# llama.cpp lists its models to anyone. The second request is empty, so that a server has nothing to compute for it.
_PROBES: tuple[tuple[str, dict[str, str] | None], ...] = (("/v1/models", None), ("/v1/chat/completions", {}))
FLAG_VARIABLE = "BENCHPROOF_API_KEY"


def key_variables(driver: Driver) -> dict[str, str]:
    """Each variable that is to hold the key, with the one that it is copied from. The spec's own `env` comes first."""
    source = driver.engine.api_key_env
    if source is None or not driver.takes_api_key:
        return {}
    name = driver.api_key_variable or (FLAG_VARIABLE if driver.api_key_flag else source)
    return {} if name in driver.engine.env else {name: source}


def with_key_flag(command: list[str], flag: str) -> list[str]:
    """For a program that reads no variable: a shell adds the flag at the last moment, and becomes the program."""
    if flag in flag_names(command):
        return command
    return ["/bin/sh", "-c", f'exec "$@" {flag}="${FLAG_VARIABLE}"', "sh", *command]


def serves_without_key(endpoint: Endpoint) -> bool:
    """True if it answers, and refuses nothing that comes without the key."""
    headers = {name: value for name, value in endpoint.headers.items() if name.lower() != "authorization"}
    stranger, has_answered = replace(endpoint, headers=headers), False
    for path, body in _PROBES:
        with suppress(ConnectionError):
            if stranger.call(path, body).status_code in _REFUSALS:
                return False
            has_answered = True
    return has_answered
