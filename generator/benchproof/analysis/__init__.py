"""From a spec and its reduced runs to conclusions. It does no I/O, and `pipeline` takes these steps in order.

`reduce` turns records into each cell's figures. `select` chooses the runs that count, and `compare` sets cells against
each other. Together they give an `Experiment`. `rules` look for what is wrong with it, and give `Issue`s. `assess`
sets those against each statement, and alone gives a verdict or a certainty. `claims` judges what the author claimed,
`rank` alone chooses a winner, and `conclusions` are the frozen values that `report.words` puts into sentences.
"""
