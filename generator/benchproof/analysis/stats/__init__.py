"""Intervals and tests on plain numbers. Nothing here knows about benchmarks, or imports the rest of the analysis."""
