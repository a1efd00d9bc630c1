"""YAML in, a validated Spec and its Plan out."""
