"""Reads an engine's counters and its GPUs' power around each round, from a process of its own."""
