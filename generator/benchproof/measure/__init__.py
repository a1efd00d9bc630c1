"""The runner, the load client and the workloads."""
