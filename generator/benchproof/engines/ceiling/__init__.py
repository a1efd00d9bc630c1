"""Finds what a launch's ceiling rests on, for the run to store. `analysis/reduce/ceiling.py` does the arithmetic.

`configs` turns a config.json into a shape, `weight_files` reads the bytes of weights from their headers, `peaks` has
the table of GPUs, and `engine_options` picks out the settings that change the work. `roofline` joins them.
"""


class NotUnderstood(Exception):
    """No true bound can be given. The message completes "There is no ceiling, as ..."."""
