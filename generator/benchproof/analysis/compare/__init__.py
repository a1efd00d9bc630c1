"""Sets results against each other. It gives ratios, intervals and differences, and leaves verdicts to `assess`."""
