"""A report's results from run to run. `tracks` joins the runs, `steps` finds where a series of numbers changes its
level, and `shifts` says what that means."""
