"""Sends a few requests as a run would, and stores nothing."""

import secrets
from contextlib import closing, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec

from benchproof.engines.deploy.deployment import Deployment
from benchproof.engines.registry import make_deployment
from benchproof.errors import InputError
from benchproof.measure.apis import APIS
from benchproof.measure.run.workloads import Workloads
from benchproof.measure.step import Step
from benchproof.measure.target import Target
from benchproof.record.types import Request
from benchproof.spec.model import Spec
from benchproof.spec.workload import WITHOUT_TOKENS
from benchproof.spec.workload_rules import workload_problems

Keys = dict[str, Any]  # of a spec's section

TRIAL_TOKENS = 16
PATIENCE_S = 120  # a server may load its model for the first request
_OF_THE_LOAD = ("concurrency", "rate", "max_concurrency", "requests", "slo")


@dataclass(frozen=True)
class Tried:
    requests: list[Request]
    failure: str | None  # the first, with where it was sent and what may mend it


def attach(root: Path, engine: Keys) -> Deployment:
    deployment = make_deployment(_spec(engine, {}).variants["v"].engine, root)
    if problem := next(deployment.problems(), None):
        raise InputError(f"{problem.path[-1]}: {problem.message}")
    deployment.start()
    return deployment


def check(root: Path, engine: Keys, workload: Keys, guessing: bool) -> None:
    """Refuses flags that don't go together, and files that can't be used, before anything is sent."""
    spec = _spec(engine, {key: value for key, value in workload.items() if not (guessing and key == "batch_size")})
    if problems := workload_problems(spec.workloads["w"], spec.workloads):
        raise InputError(
            "\n".join(
                f"--{str(problem.path[0] if problem.path else 'requests').replace('_', '-')}: {problem.message}"
                for problem in problems
            )
        )
    with closing(Workloads(spec, root, 1)) as workloads:
        workloads.check_prompts(spec.cells("v")[0], attach(root, engine).driver, fetch=True)


def wave(root: Path, engine: Keys, workload: Keys, streams: int) -> Tried:
    """One short request on each of so many streams. Of a sweep of lengths, it takes the longest."""
    keys = {key: value for key, value in workload.items() if key not in _OF_THE_LOAD}
    keys |= {} if keys["api"] in WITHOUT_TOKENS else {"output_tokens": TRIAL_TOKENS}
    keys |= {"input_tokens": max(lengths)} if isinstance(lengths := keys.get("input_tokens"), list) else {}
    return send(root, engine, keys | {"concurrency": streams, "requests": streams})


def send(root: Path, engine: Keys, workload: Keys) -> Tried:
    spec = _spec(engine, {"requests": 1, "warmup": 0, "timeout_s": PATIENCE_S} | workload)
    target = Target(attach(root, engine))
    with closing(Workloads(spec, root, 1)) as workloads:
        [round_] = workloads.measure(Step(spec.cells("v")[0], 1), target, lambda *_: nullcontext())
    failed = next((request for request in round_.requests if request.failure), None)
    said = f"{failed.error}{target.whereabouts(failed, APIS[workload['api']].path)}" if failed else None
    return Tried(round_.requests, said)


def _spec(engine: Keys, workload: Keys) -> Spec:
    """Each has a seed of its own, so that no prompt is met again."""
    keys = {"variants": {"v": {"engine": engine, "written_as": "v"}}, "workloads": {"w": workload}}
    try:
        return msgspec.convert(keys | {"version": 1, "title": "A trial", "seed": secrets.randbelow(10**8)}, Spec)
    except msgspec.ValidationError as error:
        what, _, where = str(error).rpartition(" - at ")
        raise InputError(f"--{where.strip('`').rpartition('.')[2].replace('_', '-')}: {what}.") from None
