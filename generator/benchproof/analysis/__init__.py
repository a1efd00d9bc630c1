"""Metrics, statistics, comparisons, claims and limitations: pure functions, with no I/O."""
