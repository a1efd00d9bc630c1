"""A comparison on one screen, for where there is no page: a pull request, a chat or a terminal.

`rows` lists the figures that the analysis has judged, and `model` chooses the few that lead, counts the rest and names
the builds. `comment`, `chat` and `screen` only lay that out. None of them judges anything.
"""
