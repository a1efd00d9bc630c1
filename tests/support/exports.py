"""Sets an export against an earlier release's. Later releases may add rows and fields, and may not lose or move any."""

from collections import defaultdict

import pytest

CELL = ("group", "variant", "workload", "concurrency", "rate", "length", "depth")
# What tells a row from the others of its table.
IDENTITY = {
    "cells": CELL,
    "rounds": (*CELL, "round"),
    "probes": (*CELL, "round"),
    "comparisons": (*CELL, "metric"),
    "figures": (*CELL, "metric", "label", "round"),
    "checks": ("group", "variant", "name"),
    "claims": (*CELL, "metric", "label"),
    "limitations": ("code",),
    "runs": ("run",),
    "sources": ("kind", "name", "run"),
}


def assert_keeps(now, then):
    for table, rows in then.items():
        if table not in IDENTITY:
            assert now[table] == rows, table
            continue
        candidates = defaultdict(list)
        for row in now[table]:
            candidates[_identity(table, row)].append(row)
        for row in rows:
            identity = _identity(table, row)
            assert candidates[identity], f"{table} has lost {identity}"
            _assert_holds(candidates[identity].pop(0), row, f"{table} {identity}")


def _identity(table, row):
    return tuple(row.get(key) for key in IDENTITY[table])


def _assert_holds(now, then, where):
    if isinstance(then, dict):
        for key, value in then.items():
            assert key in now, f"{where} has lost {key}"
            _assert_holds(now[key], value, f"{where}.{key}")
    elif isinstance(then, list):
        assert len(now) == len(then), where
        for ours, theirs in zip(now, then, strict=True):
            _assert_holds(ours, theirs, where)
    else:
        assert now == (pytest.approx(then) if isinstance(then, float) else then), where
