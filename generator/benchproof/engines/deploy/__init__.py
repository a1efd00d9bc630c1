"""Where a variant's servers come from: a `Deployment` launches them, or attaches to ones that run already."""
