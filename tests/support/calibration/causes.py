"""Faults that are planted in a batching engine: the cause that is named for each, and the bottleneck."""

import random
from dataclasses import replace
from functools import cache

from tests.support.batching import Batching, batching_server
from tests.support.calibration.targets import Target, Trials
from tests.support.simulation import Experiment

WORKLOAD = {"requests": None, "input_tokens": 200, "output_tokens": 24, "ignore_eos": None}
# Each plants a fault of a size from 0, which is small, to 1.
FAULTS = {
    "queue": lambda engine, users, size: {"slots": max(1, round(min(users, engine.slots) * (0.75 - size / 2)))},
    "prefill": lambda engine, users, size: {"prefill_ms_a_token": engine.prefill_ms_a_token * (2 + 4 * size)},
    "decode": lambda engine, users, size: {"step_ms": engine.step_ms * (1.2 + size)},
    "cache-misses": lambda engine, users, size: {"hit_rate": 0.5 * (1 - size)},
    "preemption": lambda engine, users, size: {
        "kv_tokens": 205 * max(2, round(min(users, engine.slots) * (1 - size / 2)))
    },
    "speculation": lambda engine, users, size: {"accepted": 2.2 - size},
    "throttling": lambda engine, users, size: {"throttled": 0.2 + 0.6 * size},
    "outside-engine": lambda engine, users, size: {"gateway_ms": 20 + 200 * size},
}


@cache
def _pair(users):
    return Experiment("ab", WORKLOAD | {"concurrency": [users]}, baseline="a")


def _sound(seed):
    """In half of the trials, there are more users than slots, so that any slowness lengthens a queue."""
    draw = random.Random(f"engine {seed}")
    users = draw.choice((4, 8))
    return Batching(slots=draw.choice((64, users * 3 // 4)), prefill_ms_a_token=draw.uniform(0.1, 0.3)), users, draw


def _causes(engines, users, seed):
    report = _pair(users).anew(batching_server(engines, seed))
    return [conclusion for conclusion in report.conclusions if conclusion.kind == "cause"]


def planted_cause(seed):
    """In a third of the trials the fault is in the baseline, so that the variant is the faster one."""
    truth, (sound, users, draw) = [*FAULTS][seed % len(FAULTS)], _sound(seed)
    sound = replace(sound, accepted=2.8) if truth == "speculation" else sound
    faulty = replace(sound, **FAULTS[truth](sound, users, draw.random()))
    engines = dict(zip("ba" if seed % 3 == 0 else "ab", (sound, faulty), strict=True))
    named = [cause.cause for cause in _causes(engines, users, seed) if cause.cause != "unknown"]
    yield Target("One of eight faults is planted: another cause is named", most=0.05), bool({*named} - {truth})
    yield Target("The same: its own cause is named", least=0.8), truth in named


def equal_builds(seed):
    sound, users, _ = _sound(seed)
    yield Target("Equal builds get a cause", most=0.05), bool(_causes({"a": sound, "b": sound}, users, seed))


LIMITS = {
    "slots": lambda size: Batching(slots=2 + round(6 * size)),
    "kv-cache": lambda size: Batching(kv_tokens=450 + round(1200 * size)),
    "prefill": lambda size: Batching(hit_rate=0, prefill_ms_a_token=0.5 + size),
    "unknown": lambda size: Batching(sequence_ms=0.02 + 3 * size, prefill_ms_a_token=0.005),
}


@cache
def _sweep():
    return Experiment("a", WORKLOAD | {"concurrency": [1, 4, 16]}, rounds=3)


def planted_limit(seed):
    """The last kind is limited by its arithmetic or by nothing, for which there is no name."""
    truth = [*LIMITS][seed % len(LIMITS)]
    report = _sweep().anew(batching_server({"a": LIMITS[truth](random.Random(seed).random())}, seed))
    [named] = (conclusion.bound_by for conclusion in report.conclusions if conclusion.kind == "bottleneck")
    yield (
        Target("One of four limits is planted: another bottleneck is named", most=0.05),
        named not in (truth, "unknown"),
    )
    yield Target("The same: its own is named", least=0.8), named == truth


EXPERIMENTS = [Trials(planted_cause, 48, 480), Trials(equal_builds, 20, 200), Trials(planted_limit, 16, 160)]
