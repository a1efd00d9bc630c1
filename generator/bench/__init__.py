"""Benchmarks of the load client, against a server that logs its true timings. `make bench` runs them."""
