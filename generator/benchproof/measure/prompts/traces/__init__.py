"""Request logs, from the user's file to what a round replays.

`rows` reads CSV and JSON in batches, `columns` finds what each column holds, and `times`, `cells` and `bodies`
convert the values. `log` joins these into a `Log` of compact arrays. A `Trace` is a log as one workload replays it,
and `shape` sums that up for the plan and for the run's record.
"""
