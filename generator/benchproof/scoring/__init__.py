"""Turns what a model replied into verdicts and figures. Measuring, importing and rendering share it, so that a build
can work a run's results out again from its records.

`rules` judges a stored case by what it expected, with `marked_answer` and `schemas`. `fidelity` compares stored scores,
with `divergence`. `lm_eval` reads that tool's files. `recount` applies the first two to a whole run.
"""
