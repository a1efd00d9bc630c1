"""`benchproof quick`: from a server's address to a spec that takes about a minute to measure.

`finding` asks each server what it is, `trial` sends it a few requests, and `sizing` fits a sweep to the time from how
those went. The spec is then run like any other.
"""

import os
import secrets
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from string import ascii_lowercase
from typing import Any
from urllib.parse import urlsplit

import yaml

from benchproof.api import Measured, run
from benchproof.engines.hosts.listeners import listener_at, server_name
from benchproof.engines.hosts.occupancy import Footprint, allowed_cores, occupying
from benchproof.engines.url_secrets import without_secrets
from benchproof.engines.validate import engine_problems
from benchproof.errors import InputError
from benchproof.project import SPEC_SUFFIXES, Project
from benchproof.quick import sizing
from benchproof.quick.finding import FoundServer, find_server
from benchproof.quick.trial import Keys, check, wave
from benchproof.record.layout import slug
from benchproof.spec.file import SpecFile
from benchproof.spec.load import parse_spec
from benchproof.spec.parsing.document import Document
from benchproof.spec.schema import spec_schema
from benchproof.spec.workload import WITHOUT_TOKENS
from benchproof.text import wording
from benchproof.text.terminal import printable, shortened
from benchproof.text.whole_files import write_whole

_SALT_TOKENS = 8
_HEADER = """\
# Written by `benchproof quick`, and sized to the speed that it found. `benchproof run {name}` measures it.
"""


@dataclass(frozen=True, kw_only=True)
class Wishes:
    """What the flags ask for. All else is found out."""

    addresses: list[Keys]  # each server's `url`, and where its login is
    models: list[str]  # none, one for all, or one for each
    engine: Keys
    workload: Keys
    rounds: int
    seconds: float
    name: str | None


def public_addresses(urls: Iterable[str]) -> tuple[list[Keys], dict[str, str]]:
    """The addresses as a spec may have them, and the variables that hold their secrets."""
    variables: dict[str, str] = {}
    whole = (url if "://" in url else f"http://{url}" for url in map(str.strip, urls))
    try:
        return [without_secrets(url, variables) for url in whole], variables
    except ValueError:  # its message could quote a password
        raise InputError("An address can't be read. Write it as http://HOST:PORT.") from None


def measure(project: Project, wishes: Wishes, variables: dict[str, str], say: Callable[[str], None]) -> Measured:
    """Holds the servers from the first request on, since the trial's load would spoil another measurement."""
    with _exported(variables), occupying(_footprint(project, wishes), say):
        return run(write_spec(project, wishes, say), project=project.root)


@contextmanager
def _exported(variables: dict[str, str]) -> Iterator[None]:
    before = {name: os.environ[name] for name in variables if name in os.environ}
    os.environ.update(variables)
    try:
        yield
    finally:
        for name in variables:
            del os.environ[name]
        os.environ.update(before)


def _footprint(project: Project, wishes: Wishes) -> Footprint:
    urls = [address["url"] for address in wishes.addresses]
    try:
        servers, listeners = frozenset(map(server_name, urls)), [*map(listener_at, urls)]
    except ValueError:  # the search for the servers says what is wrong with the address
        servers, listeners = frozenset(), []
    local = frozenset[int]().union(*(listener.cores for listener in listeners if listener and listener.may_compute))
    who = f"a quick look in {project.root}"
    return Footprint(who=who, servers=servers, cores=allowed_cores() | local, busy=None if local else 1)


def write_spec(project: Project, wishes: Wishes, say: Callable[[str], None]) -> str:
    """Returns the report's name. Nothing is written unless every server has answered a request."""
    began = time.monotonic()
    _free_path(project, wishes.name)
    servers = _servers(project, wishes, say)
    workload = _prompts(servers, wishes.workload)
    engines = [server.engine for server in servers]

    def pace(streams: int) -> sizing.Pace:
        return sizing.Pace.of([wave(project.root, engine, workload, streams) for engine in engines])

    sweep = sizing.fit(workload, pace, wishes.rounds, lambda: wishes.seconds - (time.monotonic() - began), say)
    say(
        f"Measuring {wording.count(wishes.rounds, 'round')}, which should take {wording.duration(sweep.seconds * 1e3)}."
    )
    spec = {"version": 1} | _subjects(servers)
    spec |= {
        "workloads": {workload["api"]: workload | sweep.keys},
        "rounds": wishes.rounds,
        "seed": secrets.randbelow(10**8),
    }
    text = yaml.safe_dump(spec, sort_keys=False, allow_unicode=True, default_flow_style=None, width=120)
    path = _free_path(project, wishes.name)  # another look may have taken a name meanwhile
    _write_valid(project, path, _HEADER.format(name=path.stem) + text)
    return path.stem


def _write_valid(project: Project, path: Path, text: str) -> None:
    """One invalid spec would stop the build of every report, so none is left: not even half of one."""
    try:
        spec = parse_spec(text, project.show(path))
        document = Document(text, project.show(path), spec_schema())
        document.fail_on(engine_problems(SpecFile(path.stem, text, text.encode(), document, spec), project.root))
    except InputError as error:
        raise InputError(f"These servers and flags give no valid spec, so none was written:\n{error}") from None
    write_whole(path, text.encode())


def _servers(project: Project, wishes: Wishes, say: Callable[[str], None]) -> list[FoundServer]:
    urls = wishes.addresses
    if len(wishes.models) not in (0, 1, len(urls)):
        raise InputError(f"--model: give one, or one for each of the {len(urls)} addresses.")
    models: list[str | None] = [*wishes.models] * (1 if len(wishes.models) > 1 else len(urls)) or [None] * len(urls)
    servers: list[FoundServer] = []
    for address, model in zip(urls, models, strict=True):
        engine = {"driver": "openai", **address, "tokenizer": "common-words"} | wishes.engine
        api = servers[0].api if servers else wishes.workload.get("api")
        check(project.root, engine, _prompts([], {"api": api} | wishes.workload), guessing=api is None)
        servers.append(find_server(project.root, engine, model, api, say))
    return servers


def _prompts(servers: list[FoundServer], asked: Keys) -> Keys:
    """By default chat prompts, each behind a few random words so that none is found in a cache."""
    api = servers[0].api if servers else asked.get("api") or "chat"
    given = asked.keys() & {"dataset", "input_tokens"}
    usual = {"input_tokens": 128} if api in WITHOUT_TOKENS else {"dataset": "builtin:chat", "depth": _SALT_TOKENS}
    keys = ({} if given else usual) | asked | {"api": api}
    if keys.pop("ignore_eos", bool(servers) and all(server.forces_length for server in servers)):
        keys["ignore_eos"] = True
    return keys


def _subjects(servers: list[FoundServer]) -> Keys:
    """The keys that say what is measured. Two servers are compared as they are, whatever they differ in."""
    first = servers[0]
    if len(servers) == 1:
        variant = {"title": first.title}
        return {"title": f"A quick look at {first.title}", "engine": first.engine, "variants": {"server": variant}}
    shared: dict[str, Any] = {
        k: v for k, v in first.engine.items() if all(server.engine.get(k) == v for server in servers)
    }
    titles = _distinct_titles(servers)
    variants = {
        name: {"title": title} | {key: value for key, value in server.engine.items() if key not in shared}
        for name, title, server in zip(ascii_lowercase, titles, servers, strict=False)
    }
    varies = [key for key in ("driver", "model") if len({server.engine.get(key) for server in servers}) > 1]
    if "driver" not in varies and len({server.version for server in servers}) > 1:
        varies += ["version"]
    title = f"A quick comparison of {wording.listing(titles)}"[:200]
    return {"title": title, "engine": shared, "variants": variants, "baseline": "a"} | (
        {"varies": varies} if varies else {}
    )


def _distinct_titles(servers: list[FoundServer]) -> list[str]:
    """With no more of the addresses than tells the servers apart."""
    routes = [shortened(printable(urlsplit(server.engine["url"]).path), 40) for server in servers]
    choices = (
        [server.title for server in servers],
        [f"{server.title} at {server.address}" for server in servers],
        [f"{one.title} at {one.address}{route}" for one, route in zip(servers, routes, strict=True)],
        [f"{one.title} ({name})" for one, name in zip(servers, ascii_lowercase, strict=False)],
    )
    return next(titles for titles in choices if len(set(titles)) == len(titles))


def _free_path(project: Project, name: str | None) -> Path:
    def is_taken(stem: str) -> bool:
        return any(
            path.exists() for path in (project.runs / stem, *(project.specs / (stem + end) for end in SPEC_SUFFIXES))
        )

    if name is None:
        name = next(stem for number in count(1) if not is_taken(stem := f"quick-{number}".removesuffix("-1")))
    elif name != slug(name):
        raise InputError(f"--name: use small letters, digits and hyphens, as in '{slug(name)}'.")
    elif is_taken(name):
        raise InputError(f"--name: there is a report '{name}' already. `benchproof run {name}` measures it again.")
    return project.inside(project.specs / f"{name}.yml")
