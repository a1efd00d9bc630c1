"""Tables, whichever way they were saved.

`text.tables.delimited`, `markdown` and `workbook` each give grids of text cells. `sections` finds the tables in a
grid, and a `Table` gives its rows, less those that `summary_rows` finds to only sum up the others.
"""
