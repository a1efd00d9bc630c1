"""Quality checks. They run once for each variant, after its timed rounds, over an ordinary HTTP client."""
