"""Turns other tools' command lines into a spec.

`commands` splits what was pasted, and finds the tool in each command, behind any launcher or `docker run`. `servers`
gives an engine's keys, and `benchmarks` a workload's. `assemble` joins them, and `conversion` writes the YAML and
checks it. Each step puts whatever it can't carry over into the `Remarks`.
"""
