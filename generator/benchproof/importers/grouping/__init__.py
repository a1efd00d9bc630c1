"""Decides which rows are rounds of one cell, and what the variants and workloads are called.

`cells` takes each row's `Placement` through the steps. `file_names` reads what a name says, and `from_names` acts on
it. `sweeps` and `lengths` settle the workload, `names` names it and the variant, and `prompts` parts unequal rounds.
`gpu_counts` reads `tp4`, and `unjoined` says why two variants share no workload.
"""
