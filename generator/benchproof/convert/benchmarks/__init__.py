"""From a benchmark's command to a workload's keys."""
