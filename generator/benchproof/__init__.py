"""LLM serving benchmarks that a stranger can check."""

__version__ = "0.1.0"
