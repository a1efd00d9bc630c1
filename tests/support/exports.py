"""Sets an export against an earlier release's. A later one may add rows and fields, and may lose none. Measurements
may not move, and what is inferred from them may."""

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
INFERRED = {"low_pct", "high_pct", "confidence", "verdict", "reason", "cause"}
# Whether these rules fire, what they say and how grave they are follows from the statistics.
CALIBRATED = {"few-samples", "many-comparisons", "unstable"}


def assert_keeps(now, then):
    for table, rows in then.items():
        if table not in IDENTITY:
            assert now[table] == rows, table
            continue
        candidates = defaultdict(list)
        for row in now[table]:
            candidates[_identity(table, row)].append(row)
        for row in (row for row in rows if table != "limitations" or row["code"] not in CALIBRATED):
            identity = _identity(table, row)
            assert candidates[identity], f"{table} has lost {identity}"
            row = _unjudged(row) if table == "claims" else row
            _assert_holds(candidates[identity].pop(0), row, f"{table} {identity}")


def _unjudged(claim):
    """A claim that was open may since have been settled."""
    if claim["status"] != "not-shown":
        return claim
    return {key: value for key, value in claim.items() if key not in ("status", "parts")}


def _identity(table, row):
    return tuple(row.get(key) for key in IDENTITY[table])


def _assert_holds(now, then, where):
    if isinstance(then, dict):
        for key, value in then.items():
            assert key in now, f"{where} has lost {key}"
            if key not in INFERRED:
                _assert_holds(now[key], value, f"{where}.{key}")
    elif isinstance(then, list):
        assert len(now) == len(then), where
        for ours, theirs in zip(now, then, strict=True):
            _assert_holds(ours, theirs, where)
    else:
        assert now == (pytest.approx(then) if isinstance(then, float) else then), where
