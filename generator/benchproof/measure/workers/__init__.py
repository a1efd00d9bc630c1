"""Spreads a round's load over worker processes, on this machine or on a Ray cluster.

A worker is the same program either way. It times requests on its own clock; the coordinator measures each clock's
offset, starts the workers together, and merges their records.

Unless the spec gives the number, `executor` takes as many as the load's `demand` calls for and the free `cores` allow.
"""
