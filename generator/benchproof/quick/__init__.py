"""`benchproof quick`: from a server's address to a spec that takes about a minute to measure.

`finding` asks each server what it is, `trial` sends it a few requests, and `sizing` fits a sweep to the time from how
those went. The spec is then run like any other.
"""

import secrets
import time
from collections.abc import Callable
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any

import yaml

from benchproof.errors import InputError
from benchproof.project import SPEC_SUFFIXES, Project
from benchproof.quick import sizing
from benchproof.quick.finding import FoundServer, find_server
from benchproof.quick.trial import Keys, check, wave
from benchproof.record.layout import slug
from benchproof.spec.workload import WITHOUT_TOKENS
from benchproof.text import wording

_SALT_TOKENS = 8
_HEADER = """\
# Written by `benchproof quick`, and sized to the speed that it found. `benchproof run {name}` measures it.
# A server may keep prompts in its cache, so change `seed` to measure the same one again.
"""


@dataclass(frozen=True, kw_only=True)
class Wishes:
    """What the flags ask for. All else is found out."""

    urls: list[str]
    models: list[str]  # none, one for all, or one for each
    engine: Keys
    workload: Keys
    rounds: int
    seconds: float
    name: str | None


def write_spec(project: Project, wishes: Wishes, say: Callable[[str], None]) -> str:
    """Returns the report's name. Nothing is written unless every server has answered a request."""
    began, path = time.monotonic(), _free_path(project, wishes.name)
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
    path.parent.mkdir(exist_ok=True)
    with path.open("x", encoding="utf-8") as file:
        file.write(_HEADER.format(name=path.stem) + text)
    return path.stem


def _servers(project: Project, wishes: Wishes, say: Callable[[str], None]) -> list[FoundServer]:
    urls = [url if "://" in url else f"http://{url}" for url in map(str.strip, wishes.urls)]
    if len(wishes.models) not in (0, 1, len(urls)):
        raise InputError(f"--model: give one, or one for each of the {len(urls)} addresses.")
    models: list[str | None] = [*wishes.models] * (1 if len(wishes.models) > 1 else len(urls)) or [None] * len(urls)
    servers: list[FoundServer] = []
    for url, model in zip(urls, models, strict=True):
        engine = {"driver": "openai", "url": url, "tokenizer": "common-words"} | wishes.engine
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
    shared: dict[str, Any] = {k: v for k, v in first.engine.items() if all(one.engine.get(k) == v for one in servers)}
    titles = [one.title for one in servers]
    titles = titles if len(set(titles)) == len(titles) else [f"{one.title} at {one.address}" for one in servers]
    variants = {
        name: {"title": title} | {key: value for key, value in server.engine.items() if key not in shared}
        for name, title, server in zip("abcdefgh", titles, servers, strict=False)
    }
    varies = [key for key in ("driver", "model") if len({one.engine.get(key) for one in servers}) > 1]
    varies += ["version"] * ("driver" not in varies and len({one.version for one in servers}) > 1)
    title = f"A quick comparison of {wording.listing(titles)}"[:200]
    return {"title": title, "engine": shared, "variants": variants, "baseline": "a"} | (
        {"varies": varies} if varies else {}
    )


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
