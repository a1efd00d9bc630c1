"""Puts the analysis into words, for a reader who has never seen the tool. It decides nothing.

`report` has a table with a function for each type of conclusion, and another for each type that can open a page.
`phrases` words places and figures for all of them.
"""
