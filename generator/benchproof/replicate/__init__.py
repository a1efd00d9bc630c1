"""Replicates a report of another project."""
