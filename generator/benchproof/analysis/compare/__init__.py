"""Chooses the runs that a report shows, and sets their cells against one another."""
